"""What every navigator node does: pass poses to a `Navigator`, and its commands to the robots."""

import functools
import math
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, KeyValue
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import MultiDOFJointState
from std_msgs.msg import String

from tandem.errors import TandemError
from tandem.missions.judge import Truth
from tandem.missions.navigator import Navigator
from tandem.missions.poses.source import Pose
from tandem.missions.report import Tracks, verdict_page
from tandem.nodes.base import ERROR, OK, WARN, TandemNode
from tandem.nodes.commands import CHECK_PERIOD, CommandSender
from tandem.nodes.messages import SECOND, pose_of, stamp_of
from tandem.nodes.mission.actions import Actions
from tandem.nodes.mission.user_nodes import UserNodes
from tandem.nodes.mission.wiring import TRUTH
from tandem.nodes.overhead.feeds import POSES, poses_of
from tandem.nodes.stopping.confirmation import HELD
from tandem.nodes.stopping.hold import Stop
from tandem.nodes.topics import LATCHED, sensor_qos
from tandem.robots.motion import STILL, Velocity
from tandem.safety.stop_file import RELEASE
from tandem.scenarios.mission.parameters import NavigatorParameters
from tandem.scenarios.result import Result
from tandem.util import files
from tandem.util.pages import Page

PERIOD = 0.05
"""Seconds between commands, unless in lockstep."""
MAX_LATENCY = 0.5
"""Poses that are always older than this are taken to be stamped by a clock that is set wrong."""


Parameters = TypeVar("Parameters", bound=NavigatorParameters)


class NavigatorNode(TandemNode[Parameters]):
    """A subclass calls `begin`, and provides `describe`."""

    navigator: Navigator

    def begin(
        self, navigator: Navigator, task: str, commands: bool = True, tracked: bool = True
    ) -> None:
        """With `commands` it sends on cmd_vel, and if `tracked` it reads each robot's `pose`."""
        given = self.settings
        names = navigator.names
        self.navigator = navigator
        self.tracks = Tracks()
        self._task = task
        self._user_nodes = UserNodes(self, navigator)
        self._rivals = ""
        self._report: Path | None = None
        self._announced = dict.fromkeys(names, -1)
        self._sim_time = self.get_parameter("use_sim_time").value
        self._least_age = math.inf
        self._pose_stamps: dict[str, int] = {}
        # For lockstep: the latest stamp on each input, and the commands that answer the last frame.
        self._frame = MultiDOFJointState()
        self.input_stamps = {f"/{name}/odom": -1 for name in names}
        self._answer: tuple[int, Sequence[Velocity]] = (-1, ())

        self._senders = [
            CommandSender(self, f"/{n}/cmd_vel", n, n in given.twist) for n in names if commands
        ]
        self._observations = {
            name: self.create_publisher(KeyValue, f"/{name}/observation", LATCHED) for name in names
        }
        Actions(self, names, self._on_action)
        self._truths = self.create_inbox(String, TRUTH, LATCHED)
        self._truth: Truth | None = None
        self._stop = Stop(self, start=given)
        self.every(CHECK_PERIOD, self._look_for_rivals)
        # On a busy computer, a queue of poses would be stale by the time that it was read.
        qos = sensor_qos(given.lockstep, 5 if given.lockstep else 1)
        for name in names:
            on_odometry = functools.partial(self._on_odometry, name)
            self.create_subscription(Odometry, f"/{name}/odom", on_odometry, qos)
        if given.lockstep:
            self.create_subscription(MultiDOFJointState, POSES, self._on_frame, qos)
            return
        for name in navigator.sources if tracked else ():
            on_pose = functools.partial(self._on_pose, name)
            self.create_subscription(PoseStamped, f"/{name}/pose", on_pose, qos)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)
        self.every(PERIOD, self._on_timer)

    def describe(self, page: Page) -> None:
        """Add to the report what follows its verdict."""
        raise NotImplementedError

    def announce(self, name: str) -> None:
        """Pass a robot's new observation to its planner."""
        decision = self.navigator.decisions[name][-1]
        self._announced[name] = decision.number
        message = KeyValue(key=str(decision.number), value=decision.observation)
        self._observations[name].publish(message)

    def send(self, velocities: Sequence[Velocity], stamp: int) -> None:
        for sender, velocity in zip(self._senders, velocities, strict=False):
            sender.send(velocity, stamp)

    def outcome(self) -> Result:
        decisions = self.navigator.decisions.items()
        taken = {name: [one for one in own if one.action] for name, own in decisions}
        success, reason = self._verdict()
        return Result(
            success=success,
            reason=reason,
            seconds=round(self.navigator.clock.elapsed, 3),
            steps=max((own[-1].number + 1 for own in taken.values() if own), default=0),
            actions={name: [str(one.action) for one in own] for name, own in taken.items()},
            report=self._report,
        )

    def close(self) -> None:
        self.send([STILL] * len(self._senders), 0)
        success, reason = self._verdict()
        if self.settings.out and self.navigator.started:
            stem = f"{self._task}-{self.navigator.body.name}-{files.moment()}"
            path = Path(self.settings.out) / (re.sub(r"[^\w-]+", "_", stem) + ".html")
            try:
                page = verdict_page(self._task, success, reason, self._truth)
                self.describe(page)
                page.write(path)
                self._report = path
            except TandemError as error:  # the run's result matters more than its picture
                self.get_logger().error(str(error))
        self.get_logger().info(f"{reason}; report: {self._report}" if self._report else reason)

    def _verdict(self) -> tuple[bool | None, str]:
        """Whether the mission succeeded, and why. A simulator's truth can overturn a success."""
        for data, _ in self._truths.take():
            self._truth = Truth.model_validate_json(self._truths.read(data).data)
        success, reason = self.navigator.verdict()
        if success is not False and self._truth and self._truth.fault:
            return False, self._truth.fault
        if self._held and not (success or self.navigator.ended):
            return False, f"{reason}, and {self._rivals or f'held until {RELEASE}'}"
        return success, reason

    @property
    def _held(self) -> bool:
        return self._stop.held or bool(self._rivals)

    def now(self) -> float:
        return self.get_clock().now().nanoseconds / SECOND if self._sim_time else time.monotonic()

    def _look_for_rivals(self) -> None:
        self._rivals = next(filter(None, (sender.rival for sender in self._senders)), "")
        self.overrule(self._rivals)

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        for status in array.status:
            is_a_drivers = any(pair.key == HELD for pair in status.values)
            if is_a_drivers and status.hardware_id in self.navigator.names:
                fault = status.message if status.level == ERROR else ""
                self.navigator.driver_faults[status.hardware_id] = fault

    def add_reading(self, name: str, values: np.ndarray, when: float) -> None:
        if name in self.navigator.sources and np.isfinite(values).all():
            source = self.navigator.sources[name]
            reading = Pose.of(values)
            source.add_reading(reading, when)
            if self.navigator.started:
                self.tracks.add(name, reading.point, source.pose.point, when)

    def _on_pose(self, name: str, pose: PoseStamped) -> None:
        age = 0.0
        if stamp := stamp_of(pose.header):
            if stamp == self._pose_stamps.get(name):
                return  # an old pose, sent again
            self._pose_stamps[name] = stamp
            age = (self.get_clock().now().nanoseconds - stamp) / SECOND
            self._least_age = min(self._least_age, age)
            if not 0 <= self._least_age <= MAX_LATENCY:
                age -= self._least_age
        self.add_reading(name, pose_of(pose.pose), self.now() - age)

    def _on_odometry(self, name: str, odometry: Odometry) -> None:
        values = pose_of(odometry.pose.pose)
        stamp = stamp_of(odometry.header)
        lockstep = self.settings.lockstep
        topic = f"/{name}/odom"
        if not np.isfinite(values).all() or (lockstep and stamp <= self.input_stamps[topic]):
            return
        when = stamp / SECOND if lockstep else self.now()
        self.navigator.sources[name].add_odometry(Pose.of(values), when)
        self.add_input(topic, stamp)

    def add_input(self, topic: str, stamp: int) -> None:
        self.input_stamps[topic] = stamp
        self._answer_frame()

    def _on_action(self, name: str, number: int, action: str) -> None:
        self.navigator.add_action(name, number, action)
        self._answer_frame()

    def _on_frame(self, frame: MultiDOFJointState) -> None:
        self._frame = frame
        self._answer_frame()

    def _answer_frame(self) -> None:
        """In lockstep, send the commands for a frame once all of its inputs have come."""
        stamp = stamp_of(self._frame.header)
        if not self.settings.lockstep or set(self.input_stamps.values()) != {stamp}:
            return
        if stamp != self._answer[0]:
            for name, pose in poses_of(self._frame).items():
                self.add_reading(name, pose, stamp / SECOND)
            self._answer = stamp, self._tick(stamp / SECOND)
        # Simulated time stands still for the planners, so that a run does not depend on timing.
        if not self.navigator.awaits_planners:
            self.send(self._answer[1], stamp)

    def _on_timer(self) -> None:
        if now := self.now():  # a simulated clock reads 0 until its first message
            self.send(self._tick(now), self.get_clock().now().nanoseconds)

    def _tick(self, now: float) -> Sequence[Velocity]:
        navigator = self.navigator
        velocities = navigator.commands(now, self._held)
        if not (navigator.ended or navigator.paused):
            self._user_nodes.call()
        for name, own in navigator.decisions.items():
            if own and own[-1].number > self._announced[name]:
                self.announce(name)
        self.report_status()
        self.done = navigator.at_rest
        return velocities

    def report_status(self) -> None:
        navigator = self.navigator
        if navigator.succeeded is False:
            self.report(ERROR, f"stopped the team: {navigator.status}", standing=True)
        elif self._stop.held:
            self.report(WARN, "held by /stop", standing=True)
        elif waits_for := navigator.waits_for_driver():
            self.report(WARN, f"waiting for the driver of {waits_for}", standing=True)
        else:
            self.report(OK, navigator.status, steps=max(self._announced.values()) + 1)
