"""The node of `tandem drive`, which gives a person's commands to one robot.

It speaks only to Tandem's own nodes, whose motion guard stops the robot if this one is killed.
"""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.topic_endpoint_info import TopicEndpointInfo

from tandem.errors import TandemError
from tandem.nodes.base import BLOCKED, OK, TandemNode
from tandem.nodes.commands import CommandSender
from tandem.nodes.context import DISCOVERY
from tandem.nodes.executables import OBEYING_NODES
from tandem.nodes.messages import pose_of, velocity_of
from tandem.nodes.stopping.hold import Stop
from tandem.nodes.topics import name_of, publishing, sensor_qos, type_name
from tandem.robots.hands import Hand
from tandem.robots.motion import STILL, Velocity, relative, wrap
from tandem.scenarios.drivers import GUARDED, GuardParameters
from tandem.settings import Settings

PERIOD = 0.05
LISTENING = 1.2
"""Seconds in which to hear every node's status, and any other sender, before publishing."""
SENDING_ZEROS = 0.4
"""Seconds of zero that follow, while the driver finds this node."""
MIN_COASTING, MAX_COASTING = 0.3, 2.0
"""Seconds of zero at the end, while the robot comes to rest."""
OBEYING = {
    "teleop": {"leader"},
    GUARDED: {GuardParameters.EXECUTABLE},
    "cmd_vel": {name for name in OBEYING_NODES if not name.endswith("guard")},
}
"""The topics on which a robot may be driven, the best first, and the nodes that obey each."""


class HandNode(TandemNode[Settings]):
    """Its phases are `_find` the robot, `_listen` for others, `_send_zeros`, `_drive` and `_coast`.

    `say` is told each change of state. `own_driver` is given if this process has started the
    robot's driver, and raises once that has ended.
    """

    def __init__(
        self,
        robot: str,
        hand: Hand,
        say: Callable[[str], None],
        own_driver: Callable[[], object] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(
            "tandem_drive", Settings, namespace=robot, start_parameter_services=False, **options
        )
        self._robot = robot
        self._hand = hand
        self._say = say
        self._own_driver = own_driver
        self._stop = Stop(self, self._on_stop)
        self._faults: dict[str, str] = {}
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)
        self.create_subscription(Odometry, "odom", self._on_odometry, sensor_qos(False))
        self._sender: CommandSender | None = None
        self._odometry: Odometry | None = None
        self._start: np.ndarray | None = None
        self._turned = 0.0
        self._said = ""
        self.topic = ""
        self._enter(self._find)
        self.every(PERIOD, self._tick)

    @property
    def moved(self) -> dict[str, float] | None:
        """By the robot's odometry, from where it stood."""
        if self._start is None or not self._odometry:
            return None
        forward, left, _ = relative(self._start, pose_of(self._odometry.pose.pose)).tolist()
        return {"forward": forward, "left": left, "turn_deg": math.degrees(self._turned)}

    def close(self) -> None:
        self._command(STILL)

    def _enter(self, phase: Callable[[], None]) -> None:
        self._phase = phase
        self._phase_began = time.monotonic()

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._phase_began

    def _tick(self) -> None:
        if self._own_driver:
            self._own_driver()
        self._phase()

    def _find(self) -> None:
        """DDS may find a run's leader node seconds after the robot's guard, so it gets its time."""
        if not (found := self._obeying()):
            if self._elapsed > DISCOVERY + LISTENING:
                raise TandemError(self._no_subscriber_error())
            return
        topic, subscriber = found
        if self._own_driver or topic.endswith("/teleop") or self._elapsed > DISCOVERY - LISTENING:
            self._candidate = topic
            self._subscriber = name_of(subscriber)
            self._twist = subscriber.topic_type == type_name(Twist)
            kind = Twist if self._twist else TwistStamped
            self._others = self.create_inbox(kind, topic, sensor_qos(False))
            self._enter(self._listen)

    def _listen(self) -> None:
        topic = self._candidate
        if (found := self._obeying()) and found[0] != topic:
            self.destroy_subscription(self._others.subscription)
            self._enter(self._find)
            return
        if self._elapsed < LISTENING:
            return
        # A second sender would stop the robot, and with it a team that is under way.
        if self._others.take():
            others = publishing(self, topic)
            raise TandemError(
                f"{' and '.join(others)} already publishes {topic}; end that first, or in a follow "
                "scenario set `leader: hand` and drive the leader"
            )
        self.destroy_subscription(self._others.subscription)
        self.topic = topic
        self._sender = CommandSender(self, topic, self._robot, self._twist)
        self._enter(self._send_zeros)

    def _send_zeros(self) -> None:
        self._command(STILL)
        if self._elapsed > SENDING_ZEROS:
            if self._hand.outlasts_stops:  # what was typed meanwhile
                self._hand.forget()
            self._start = self._odometry and pose_of(self._odometry.pose.pose)
            self._turned = 0.0
            self._enter(self._drive)

    def _drive(self) -> None:
        if fault := self._sender and self._sender.rival:
            raise TandemError(fault)
        if self._subscriber not in map(name_of, self.get_subscriptions_info_by_topic(self.topic)):
            raise TandemError(f"{self._subscriber}, which drove {self._robot}, has ended")
        if fault := self._stop.reason or next(filter(None, self._faults.values()), ""):
            if not self._hand.outlasts_stops:
                raise TandemError(f"{self._robot} is stopped: {fault}")
            self._hand.forget()
        if (state := f"Stopped: {fault}" if fault else f"Driving on {self.topic}.") != self._said:
            self._said = state
            self._say(state)
        velocity = self._hand.velocity(time.monotonic())
        self._command(velocity if velocity and not fault else STILL)
        if velocity is None:
            self._enter(self._coast)

    def _coast(self) -> None:
        self._command(STILL)
        rolling = self._odometry and max(map(abs, velocity_of(self._odometry.twist.twist))) > 1e-3
        self.done = self._elapsed > (MAX_COASTING if rolling else MIN_COASTING)

    def _command(self, velocity: Velocity) -> None:
        if self._sender:
            self._sender.send(velocity, time.time_ns())

    def _on_stop(self, held: bool) -> None:
        if held and self._phase == self._drive:  # even if a release follows before the next turn
            self._drive()

    def _obeying(self) -> tuple[str, TopicEndpointInfo] | None:
        for name, nodes in OBEYING.items():
            for one in self.get_subscriptions_info_by_topic(topic := self.resolve_topic_name(name)):
                if one.node_name in nodes and one.node_namespace in ("/", self.get_namespace()):
                    return topic, one
        return None

    def _no_subscriber_error(self) -> str:
        topic = self.resolve_topic_name("cmd_vel")
        if others := self.get_subscriptions_info_by_topic(topic):
            return (
                f"{name_of(others[0])} takes {topic}, and may drive on if commands cease; give "
                "--robot TYPE, which puts a guard in front of it"
            )
        topics = (name.rpartition("/") for name, _ in self.get_topic_names_and_types())
        robots = sorted({space.strip("/") for space, _, name in topics if name in OBEYING})
        known = f"name one of {', '.join(robots)}, or " if robots else ""
        return (
            f"no driver or simulator takes {topic}; {known}give --robot TYPE and --address URL, "
            "which start a driver; or check ROS_DOMAIN_ID"
        )

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        for status in array.status:
            space, _, name = status.name.rpartition("/")
            obeys = any(name in nodes for nodes in OBEYING.values())
            if obeys and space in ("", self.get_namespace()):
                cause = status.message.removeprefix("stopped: ")
                # Keys must be able to drive it clear of what blocks it.
                passing = self._hand.outlasts_stops and cause.startswith(BLOCKED)
                self._faults[status.name] = "" if status.level == OK or passing else cause

    def _on_odometry(self, odometry: Odometry) -> None:
        if self._odometry:
            change = pose_of(odometry.pose.pose) - pose_of(self._odometry.pose.pose)
            self._turned += float(wrap(change[2]))
        self._odometry = odometry
