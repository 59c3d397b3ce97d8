"""The policy node: answers each stack of frames with one command, and says where the leader is."""

from collections import deque
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, TransformStamped
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.parameter import Parameter

from tandem import settings
from tandem.errors import TandemError
from tandem.follow.control.safety import State
from tandem.follow.fit import posted
from tandem.follow.follower import pilots
from tandem.follow.policy import Policy
from tandem.follow.task.team import Change
from tandem.nodes.base import ERROR, OK, WARN, TandemNode
from tandem.nodes.commands import Commander
from tandem.nodes.follow.formations import TOPIC, to_formation
from tandem.nodes.follow.stacks import StackFeed
from tandem.nodes.messages import frame_of, to_header, to_pose
from tandem.nodes.topics import LATCHED, RELIABLE
from tandem.robots.motion import STILL
from tandem.settings import Settings
from tandem.vision.frames import STACK

IMMOVABLE = "a policy without sight keeps only the formation that it learned; use recipe robust"


class PolicyParameters(Settings):
    policy: str = "front"
    """A file, a run folder or a shipped name."""
    gap: float | None = None
    """Metres to the leader, centre to centre. It can be set during a run."""
    angle_deg: float | None = None
    """The leader's bearing, positive to the left. It can be set during a run."""
    follows: str = "leader"
    """The leader's name. Set it during a run to take another of the robots in view."""
    camera_yaw_deg: float | None = None
    """How far the camera is turned to the left, if not as the policy was trained."""
    changes: tuple[Change, ...] = ()
    """When to set those three by itself."""
    twist: bool = False
    """Publish cmd_vel as Twist, not TwistStamped."""
    lockstep: bool = False
    """A simulator waits for every answer."""


class PolicyNode(TandemNode[PolicyParameters]):
    CHANGEABLE = ("gap", "angle_deg", "follows")

    def __init__(self, **options: Any) -> None:
        super().__init__("follow_policy", PolicyParameters, **options)
        given = self.settings
        policy, source = (
            Policy.load(given.policy),
            f"parameters of {self.get_fully_qualified_name()}",
        )
        self._task = posted(policy.task, source, given.gap, given.angle_deg, given.camera_yaw_deg)
        self._movable = policy.sight is not None
        if not self._movable and (self._task is not policy.task or given.changes):
            raise TandemError(f"{source}: {IMMOVABLE}")
        new_pilot, camera = pilots(policy, self._task), policy.task.camera
        # The first call may compile and allocate, which no real frame should wait for.
        edge = np.zeros((STACK, camera.height, camera.width), np.uint8)
        edge[..., : camera.width // 2] = 200
        new_pilot()(edge, 0)
        self._pilot, self._command = new_pilot(), STILL
        self._stamp: int | None = None
        self._commander = Commander(self, self.settings.twist)
        self._poses = self.create_publisher(PoseStamped, "leader_pose", RELIABLE)
        self._frame = frame_of(self.get_namespace(), "base_link")
        StackFeed(self, policy.task, self._commander, self.settings.lockstep, self._on_stack)
        self._formations = self.create_publisher(TransformStamped, TOPIC, LATCHED)
        self._told: tuple[str, complex] | None = None
        self._follows = self._wanted = given.follows
        self._changes, self._seconds = deque(sorted(given.changes, key=lambda one: one.at)), 0.0
        formation = self._task.formation
        for name, value in zip(
            self.CHANGEABLE, (formation.gap, formation.angle_deg, given.follows), strict=True
        ):
            about = PolicyParameters.model_fields[name].description or ""
            descriptor = ParameterDescriptor(description=about, dynamic_typing=True)
            self.declare_parameter(name, value, descriptor, ignore_override=True)
        self.add_on_set_parameters_callback(self._on_parameters)

    def close(self) -> None:
        self._commander.stop()

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        asked = {one.name: one.value for one in parameters if one.name in self.CHANGEABLE}
        try:
            if asked and not self._movable:
                raise TandemError(IMMOVABLE)
            change = settings.parse(Change, {"at": 0, **asked}, self.get_fully_qualified_name())
            self._task = posted(
                self._task, self.get_fully_qualified_name(), change.gap, change.angle_deg
            )
        except TandemError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._wanted = change.follows or self._wanted
        self._pilot.keep(self._task.formation.goal, another=self._wanted != self._follows)
        return SetParametersResult(successful=True)

    def _keep_to_changes(self) -> None:
        self._seconds += self._task.period * (not self._commander.held)
        while self._changes and self._changes[0].at <= self._seconds:
            values = self._changes.popleft().model_dump(exclude={"at"}, exclude_none=True)
            done = self.set_parameters_atomically(
                [Parameter(k, value=v) for k, v in values.items()]
            )
            if not done.successful:
                raise TandemError(done.reason)

    def _tell_formation(self, stamp: int) -> None:
        self._follows = self._follows if self._pilot.seeking else self._wanted
        if self._told != (now := (self._follows, self._pilot.goal)):
            self._told = now
            self._formations.publish(to_formation(stamp, self.get_namespace(), *now))

    def _on_stack(self, stack: np.ndarray, stamp: int) -> None:
        if stamp == self._stamp and self.settings.lockstep:  # the answer did not get through
            self._commander.send(self._command, stamp)
            return
        self._keep_to_changes()
        decision = self._pilot(stack, stamp, self._commander.held)
        self._command, self._stamp, state, leader = (
            decision.velocity,
            stamp,
            decision.state,
            decision.leader,
        )
        self._tell_formation(stamp)
        self._commander.send(self._command, stamp)
        if leader:  # its heading is not known, so the pose faces along the line of sight
            pose = to_pose(np.array([leader.place.real, leader.place.imag, leader.bearing]))
            self._poses.publish(PoseStamped(header=to_header(stamp, self._frame), pose=pose))
        if self._commander.held and not state.blind:
            self.report(WARN, "stopped: held by /stop", standing=True)
        else:
            level = ERROR if state.blind else OK if state is State.FOLLOWING else WARN
            self.report(level, state.value, standing=state.standing)
