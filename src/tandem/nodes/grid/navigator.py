"""The navigator node: drives the whole team, one step of the policy at a time."""

import functools
import math
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import KeyValue
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from pydantic import Field
from sensor_msgs.msg import MultiDOFJointState
from std_msgs.msg import Bool, String, UInt32

from tandem.errors import TandemError
from tandem.missions.judge import Truth
from tandem.missions.mission import Site, Steps
from tandem.missions.navigator import Navigator
from tandem.missions.report import Record, write_report
from tandem.nodes.base import ERROR, OK, WARN, TandemNode
from tandem.nodes.commands import CHECK_PERIOD, CommandSender
from tandem.nodes.grid.actions import Actions
from tandem.nodes.grid.team import STEP, TRUTH, TeamParameters
from tandem.nodes.grid.wiring import Wiring
from tandem.nodes.messages import SECOND, pose_of, stamp_of
from tandem.nodes.overhead.feeds import POSES, poses_of
from tandem.nodes.stopping.hold import Stop
from tandem.nodes.topics import LATCHED, RELIABLE, sensor_qos
from tandem.robots.motion import STILL, Velocity
from tandem.safety.stop_file import RELEASE
from tandem.scenarios.result import Result
from tandem.scenarios.spec import HeldStart
from tandem.util import files

PERIOD = 0.05
"""Seconds between commands, unless in lockstep."""
MAX_LATENCY = 0.5
"""Poses that are always older than this are taken to be stamped by a clock that is set wrong."""
MAX_STOPPED_SHARE = 0.5


class NavigatorParameters(TeamParameters, HeldStart):
    horizon: Steps = 10
    """The most steps to take, or inf."""
    seed: int = Field(0, ge=0)
    """Draws the task's facts and observations, where no sensor gives them."""
    twist: tuple[str, ...] = ()
    """Robots whose cmd_vel is Twist, not TwistStamped."""
    lockstep: bool = False
    """A simulator waits for the answer to each message on /overhead/poses."""
    out: str | None = None
    """The folder to write a report in."""


class NavigatorNode(TandemNode[NavigatorParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("navigator", NavigatorParameters, **options)
        given, site = self.settings, Site(self.settings.mission)
        self._names = names = given.names(site)
        horizon = None if given.horizon == "inf" else given.horizon
        self._navigator, self._record = Navigator(site, names, horizon, given.seed), Record()
        self._wiring = Wiring(self, self._navigator, names)
        self._rivals, self._announced, self._report = "", -1, ""
        self._pushing: tuple[str, ...] = ()
        self._sim_time = self.get_parameter("use_sim_time").value
        self._least_age, self._pose_stamps = math.inf, dict[str, int]()
        # For lockstep: the latest stamp on each input, and the commands that answer the last frame.
        self._frame, self._odometry_stamps = MultiDOFJointState(), dict.fromkeys(names, -1)
        self._answer: tuple[int, Sequence[Velocity]] = (-1, ())

        def publishers(kind: type, topic: str, qos: Any) -> list[Any]:
            return [self.create_publisher(kind, f"/{name}/{topic}", qos) for name in names]

        self._commands = [CommandSender(self, f"/{n}/cmd_vel", n, n in given.twist) for n in names]
        self._observations = publishers(KeyValue, "observation", LATCHED)
        self._pushes = publishers(Bool, "pushing", RELIABLE)
        self._steps = self.create_publisher(UInt32, STEP, LATCHED)
        # On a busy computer, a queue of poses would be stale by the time that it was read.
        qos = sensor_qos(given.lockstep, 5 if given.lockstep else 1)
        for name in names:
            self.create_subscription(
                Odometry, f"/{name}/odom", functools.partial(self._odom, name), qos
            )
        Actions(self, names, self._action)
        self._truths = self.create_inbox(String, TRUTH, LATCHED)
        self._truth: Truth | None = None
        self._stop = Stop(self, start=given)
        self.every(CHECK_PERIOD, self._look_for_rivals)
        if given.lockstep:
            self.create_subscription(MultiDOFJointState, POSES, self._on_frame, qos)
            return
        for name in self._navigator.team.estimators:
            on_pose = functools.partial(self._on_pose, name)
            self.create_subscription(PoseStamped, f"/{name}/pose", on_pose, qos)
        self.every(PERIOD, self._on_timer)

    def outcome(self) -> Result:
        navigator = self._navigator
        taken = [step.actions for step in navigator.steps if step.decided]
        success, reason = self._verdict()
        return Result(
            success=success,
            reason=reason,
            seconds=round(navigator.team.elapsed, 3),
            steps=max((step.number + 1 for step in navigator.steps if step.decided), default=0),
            actions={name: [step[i] for step in taken] for i, name in enumerate(self._names)},
            report=Path(self._report) if self._report else None,
        )

    def close(self) -> None:
        self._navigator.team.pushing = ()
        self._send([STILL] * len(self._names), 0)
        if self.settings.out and self._navigator.started:
            site = self._navigator.site
            stem = re.sub(r"[^\w-]+", "_", f"{site.task.name}-{site.body.name}-{files.moment()}")
            path = Path(self.settings.out) / f"{stem}.html"
            try:
                write_report(path, self._navigator, self._record, *self._verdict(), self._truth)
            except TandemError as error:  # the run's result matters more than its picture
                self.get_logger().error(str(error))
            else:
                self._report = str(path)
        written = f"; report: {self._report}" if self._report else ""
        self.get_logger().info(self._verdict()[1] + written)

    def _verdict(self) -> tuple[bool | None, str]:
        """Whether the mission succeeded, and why. A simulator's truth can overturn a success."""
        for data, _ in self._truths.take():
            self._truth = Truth.model_validate_json(self._truths.read(data).data)
        navigator = self._navigator
        success, reason = (
            (navigator.succeeded, navigator.status) if navigator.ended else self._cut_short()
        )
        if success is not False and self._truth and self._truth.fault:
            return False, self._truth.fault
        return success, reason

    def _cut_short(self) -> tuple[bool, str]:
        """A mission with neither a goal nor an end succeeds by working for most of its run."""
        navigator = self._navigator
        stopped = navigator.stopped_seconds
        if self.settings.horizon == "inf" and not navigator.site.task.goal and self._announced > 0:
            if (share := stopped / (stopped + navigator.team.elapsed)) > MAX_STOPPED_SHARE:
                return False, f"the team was stopped for {share:.0%} of the run"
            return True, "it went on until the run was ended"
        held = self._rivals or f"the team was held, until {RELEASE}" * self._stop.held
        return False, f"the run was ended while {held or navigator.status}"

    def _now(self) -> float:
        return self.get_clock().now().nanoseconds / SECOND if self._sim_time else time.monotonic()

    def _look_for_rivals(self) -> None:
        self._rivals = next(filter(None, (sender.rival for sender in self._commands)), "")
        self.overrule(self._rivals)

    def _saw(self, name: str, pose: np.ndarray, when: float) -> None:
        if name in self._navigator.team.estimators:
            self._navigator.team.saw(name, pose, when)
            self._record.add(self._navigator, name, pose, when)

    def _on_pose(self, name: str, pose: PoseStamped) -> None:
        stamp, age = stamp_of(pose.header), 0.0
        if stamp:
            if stamp == self._pose_stamps.get(name):
                return  # an old pose, sent again
            self._pose_stamps[name] = stamp
            age = (self.get_clock().now().nanoseconds - stamp) / SECOND
            self._least_age = min(self._least_age, age)
            if not 0 <= self._least_age <= MAX_LATENCY:
                age -= self._least_age
        self._saw(name, pose_of(pose.pose), self._now() - age)

    def _odom(self, name: str, odometry: Odometry) -> None:
        pose, stamp = pose_of(odometry.pose.pose), stamp_of(odometry.header)
        if not self.settings.lockstep:
            self._navigator.team.moved(name, pose, self._now())
        elif stamp > self._odometry_stamps[name]:
            self._odometry_stamps[name] = stamp
            self._navigator.team.moved(name, pose, stamp / SECOND)
            self._answer_frame()

    def _action(self, name: str, step: int, action: str) -> None:
        self._navigator.decide(name, step, action)
        if self.settings.lockstep:
            self._answer_frame()

    def _on_frame(self, frame: MultiDOFJointState) -> None:
        self._frame = frame
        self._answer_frame()

    def _answer_frame(self) -> None:
        stamp, steps = stamp_of(self._frame.header), self._navigator.steps
        if any(other != stamp for other in self._odometry_stamps.values()):
            return
        if stamp != self._answer[0]:
            for name, pose in poses_of(self._frame).items():
                self._saw(name, pose, stamp / SECOND)
            self._answer = stamp, self._think(stamp / SECOND)
        # Simulated time stands still for the planners, so that a run does not depend on timing.
        if not steps or steps[-1].decided:
            self._send(self._answer[1], stamp)

    def _on_timer(self) -> None:
        if now := self._now():  # a simulated clock reads 0 until its first message
            self._send(self._think(now), self.get_clock().now().nanoseconds)

    def _think(self, now: float) -> Sequence[Velocity]:
        navigator, held = self._navigator, self._stop.held or bool(self._rivals)
        velocities = navigator.commands(now, held)
        if not (navigator.ended or held):
            self._wiring.call()
        if navigator.steps and (step := navigator.steps[-1]).number > self._announced:
            self._announced = step.number
            for publisher, seen in zip(self._observations, step.observations, strict=True):
                publisher.publish(KeyValue(key=str(step.number), value=seen))
            self._steps.publish(UInt32(data=step.number))
        if navigator.succeeded is False:
            self.report(ERROR, f"stopped the team: {navigator.status}", standing=True)
        elif self._stop.held:
            self.report(WARN, "held by /stop", standing=True)
        else:
            self.report(OK, navigator.status, steps=self._announced + 1)
        self.done = navigator.at_rest
        return velocities

    def _send(self, velocities: Sequence[Velocity], stamp: int) -> None:
        was_pushing, self._pushing = self._pushing, self._navigator.team.pushing
        for robot, (name, velocity) in enumerate(zip(self._names, velocities, strict=True)):
            # It is repeated, so that a driver can let it lapse if this node dies.
            if name in self._pushing or name in was_pushing:
                self._pushes[robot].publish(Bool(data=name in self._pushing))
            self._commands[robot].send(velocity, stamp)
