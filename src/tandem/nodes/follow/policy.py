"""The policy node: answers each frame with one command, and says where the leader is."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, TransformStamped
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.parameter import Parameter

from tandem import settings
from tandem.errors import TandemError
from tandem.follow.control.loop import ONLY_IN_LINE, ControlLoop
from tandem.follow.control.states import Decision, FollowState
from tandem.follow.fit import posted
from tandem.follow.follower import FIXED_FORMATION, control_loops
from tandem.follow.people.policy import PersonPolicy
from tandem.follow.people.task import USUAL_ROBOT, person_task
from tandem.follow.policy import Policy
from tandem.follow.policy_file import is_person
from tandem.follow.task.definition import Task
from tandem.follow.task.scorecard import Driving
from tandem.follow.task.team import Change
from tandem.nodes.base import ERROR, OK, WARN, TandemNode
from tandem.nodes.commands import Commander
from tandem.nodes.follow.formations import TOPIC, to_formation
from tandem.nodes.follow.inputs.camera import CameraFrames, StackFrames
from tandem.nodes.follow.inputs.driver_watch import DriverWatch
from tandem.nodes.follow.inputs.frame_timing import FrameTiming
from tandem.nodes.follow.inputs.sensors import SensorTopics
from tandem.nodes.follow.person_topics import PersonTopics
from tandem.nodes.follow.reporter import FAILURE
from tandem.nodes.messages import to_header, to_pose
from tandem.nodes.topics import LATCHED, RELIABLE
from tandem.robots.motion import STILL
from tandem.robots.robot_file import shipped
from tandem.scenarios.follow.parameters import PolicyParameters
from tandem.scenarios.result import Result
from tandem.vision.frames import STACK


class PolicyNode(TandemNode[PolicyParameters]):
    CHANGEABLE = ("gap", "angle_deg", "follows")

    def __init__(self, **options: Any) -> None:
        super().__init__("follow_policy", PolicyParameters, **options)
        given = self.settings
        self._person: PersonTopics | None = None
        self._has_detector = True
        self._colour = True
        if is_person(given.policy):
            own_task, self._loop = self._load_person()
        else:
            own_task, self._loop = self._load_policy()
        self._command = STILL
        self._stamp: int | None = None
        self._waiting_frames: tuple[Sequence[np.ndarray], int] | None = None
        self._driving = Driving()

        # In its place, a follower needs neither: the guard behind it heeds the scan.
        sensors = self._loop.sensors if given.keep == "trail" or self._person else None
        self._sensors = SensorTopics(self, self._task.robot, sensors, given.lockstep, self._answer)
        self._commander = Commander(self, given.twist)
        self._driver = None if given.lockstep else DriverWatch(self)
        self._leader_poses = self.create_publisher(PoseStamped, "leader_pose", RELIABLE)
        self._formations = self.create_publisher(TransformStamped, TOPIC, LATCHED)
        self._timing = FrameTiming(
            self, own_task, self._commander, given.lockstep, lambda: self._frames.missing
        )
        self._frames: CameraFrames | StackFrames
        if given.source == "camera" or self._person:
            self._frames = CameraFrames(self, own_task, given, self._on_frames, self._colour)
        else:
            self._frames = StackFrames(self, own_task, given.lockstep, self._on_frames)

        self._published_formation: tuple[str, complex] | None = None
        self._follows = given.follows
        self._told_to_follow = given.follows
        self._missed_change = ""
        self._changes = deque(sorted(given.changes, key=lambda change: change.at))
        self._seconds = 0.0
        self._declare_changeable()

    def _load_policy(self) -> tuple[Task, ControlLoop]:
        """The task that it was trained for, and its loop."""
        given = self.settings
        source = f"parameters of {self.get_fully_qualified_name()}"
        policy = Policy.load(given.policy)
        self._task = posted(policy.task, source, given.gap, given.angle_deg, given.camera_yaw_deg)
        detector = policy.detector()
        self._has_detector = detector is not None
        self._colour = bool(detector and detector.colour)
        if not detector and (self._task is not policy.task or given.changes):
            raise TandemError(f"{source}: {FIXED_FORMATION}")
        if given.source == "stack" and (given.calibration or given.compressed):
            raise TandemError(
                f"{source}: calibration and compressed are for the node that reads the camera; "
                "give them to preprocess, or add source:=camera"
            )
        if given.robot:
            self._task = self._task.model_copy(update={"robot": given.robot})
        new_loop = control_loops(policy, self._task, given.keep)
        # The first call may compile and allocate, which no real frame should wait for.
        camera = policy.task.camera
        edge = np.zeros((STACK, camera.height, camera.width), np.uint8)
        edge[..., : camera.width // 2] = 200
        new_loop().step(list(edge), 0)
        return policy.task, new_loop()

    def _load_person(self) -> tuple[Task, ControlLoop]:
        given = self.settings
        robot = given.robot or shipped(USUAL_ROBOT)
        self._task = person_task(robot, given.gap, given.angle_deg, given.camera_yaw_deg)
        own = Path(given.detector) if given.detector else None
        loop = PersonPolicy(self._task, own).control_loops(given.keep)()
        self._person = PersonTopics(self, loop, given.depth)
        return self._task, loop

    def close(self) -> None:
        self._commander.stop()

    def outcome(self) -> Result:
        return Result(success=False, reason=self._failure) if self._failure else Result()

    @property
    def _failure(self) -> str:
        """A change of leader that was asked for and has not happened."""
        if self._missed_change or not self._loop.switching:
            return self._missed_change
        return (
            f"{self.get_namespace().strip('/')} was told to follow {self._told_to_follow}, but saw "
            f"no other robot than {self._follows}; first give it a place from which it sees both"
        )

    def _declare_changeable(self) -> None:
        formation = self._task.formation
        values = formation.gap, formation.angle_deg, self._follows
        for name, value in zip(self.CHANGEABLE, values, strict=True):
            about = PolicyParameters.model_fields[name].description or ""
            descriptor = ParameterDescriptor(description=about, dynamic_typing=True)
            self.declare_parameter(name, value, descriptor, ignore_override=True)
        self.add_on_set_parameters_callback(self._on_parameters)

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        asked = {one.name: one.value for one in parameters if one.name in self.CHANGEABLE}
        name = self.get_fully_qualified_name()
        try:
            if asked and not self._has_detector:
                raise TandemError(FIXED_FORMATION)
            change = settings.parse(Change, {"at": 0, **asked}, name)
            if change.angle_deg and self.settings.keep == "trail":
                raise TandemError(ONLY_IN_LINE)
            task = posted(self._task, name, change.gap, change.angle_deg)
            if self._person:
                self._person.check_change(task, change)
            self._task = task
        except TandemError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if change.follows and change.follows != self._told_to_follow:
            self._missed_change = self._failure
            self._told_to_follow = change.follows
        self._loop.move_to(self._task.formation.goal, switch=self._told_to_follow != self._follows)
        return SetParametersResult(successful=True)

    def _apply_due_changes(self) -> None:
        if not self._commander.held:
            self._seconds += self._task.period
        while self._changes and self._changes[0].at <= self._seconds:
            values = self._changes.popleft().model_dump(exclude={"at"}, exclude_none=True)
            parameters = [Parameter(name, value=value) for name, value in values.items()]
            if not (done := self.set_parameters_atomically(parameters)).successful:
                raise TandemError(done.reason)

    def _on_frames(self, frames: Sequence[np.ndarray], stamp: int) -> None:
        if self._timing.admits(stamp):
            self._waiting_frames = frames, stamp
            self._answer()

    def _answer(self) -> None:
        """In lockstep a frame waits for its step's odometry and scan, so that runs repeat."""
        if not self._waiting_frames:
            return
        frames, stamp = self._waiting_frames
        if self.settings.lockstep and not self._sensors.have_reached(stamp):
            return
        self._waiting_frames = None
        if stamp == self._stamp and self.settings.lockstep:  # the answer did not get through
            self._commander.send(self._command, stamp)
            return
        self._apply_due_changes()
        if self._driver and self._driver.withheld_commands():
            self._loop.camera_watch.reset()
        if self._person:
            assert isinstance(self._frames, CameraFrames) and self._frames.framer
            lens = self._frames.framer.lens(frames[-1].shape)
            self._person.prepare(self._task, lens, stamp, self._commander.held)
        decision = self._loop.step(frames, stamp, self._commander.held or not self._commander.heard)
        self._command = decision.velocity
        self._stamp = stamp
        self._publish_formation(stamp)
        self._commander.send(self._command, stamp)
        if leader := decision.leader:  # its heading is unknown: face along the line of sight
            pose = to_pose(np.array([leader.place.real, leader.place.imag, leader.bearing]))
            header = to_header(stamp, self._sensors.base_frame)
            self._leader_poses.publish(PoseStamped(header=header, pose=pose))
        self._driving.add_command(self._command, self._task.period)
        self._driving.add_clearance(self._loop.clearance)
        if (offset := self._loop.trail_offset) is not None:
            self._driving.add_offset(offset)
        if self._person:
            self._person.show(frames, decision, stamp)
        self._report(decision)

    def _publish_formation(self, stamp: int) -> None:
        if not self._loop.switching:
            self._follows = self._told_to_follow
        formation = self._follows, self._loop.goal
        if formation != self._published_formation:
            self._published_formation = formation
            self._formations.publish(to_formation(stamp, self.get_namespace(), *formation))

    def _report(self, decision: Decision) -> None:
        state = decision.state
        values = {key: round(value, 3) for key, value in self._driving.figures().items()}
        values |= {FAILURE: self._failure} if self._failure else {}
        if state.is_fault:
            self.report(ERROR, state.value, standing=state.standing, **values)
        elif self._commander.held:
            self.report(WARN, "stopped: held by /stop", standing=True, **values)
        elif state not in (FollowState.FOLLOWING, FollowState.OUT_OF_VIEW):
            self.report(WARN, state.value, standing=state.standing, **values)
        elif self._loop.switching:
            message = f"following {self._follows} until it sees {self._told_to_follow}"
            self.report(WARN, message, standing=False, **values)
        else:
            self.report(OK, state.value, standing=False, **values)
