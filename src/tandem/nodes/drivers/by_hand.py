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
from tandem.safety.stop_file import RELEASE
from tandem.scenarios.drivers import GUARDED, GuardParameters
from tandem.settings import Settings

PERIOD = 0.05
LISTENING, SENDING_ZEROS = 1.2, 0.4
"""Seconds in which to hear every node's status before publishing, and then to send only zero."""
LEAST_COASTING, MOST_COASTING = 0.3, 2.0
"""Seconds of zero at the end, while the robot comes to rest."""
OBEYING = {
    "teleop": {"leader"},
    GUARDED: {GuardParameters.EXECUTABLE},
    "cmd_vel": {name for name in OBEYING_NODES if not name.endswith("guard")},
}
"""The topics on which a robot may be driven, the best first, and the nodes that obey each."""


class HandNode(TandemNode[Settings]):
    """`say` is told each change of state. `check` raises if a driver of this process has ended."""

    def __init__(
        self,
        robot: str,
        hand: Hand,
        say: Callable[[str], None],
        check: Callable[[], object],
        **options: Any,
    ) -> None:
        super().__init__(
            "tandem_drive", Settings, namespace=robot, start_parameter_services=False, **options
        )
        self._robot, self._hand, self._say, self._check = robot, hand, say, check
        self._stop = Stop(self, self._on_stop)
        self._faults: dict[str, str] = {}
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)
        self.create_subscription(Odometry, "odom", self._on_odometry, sensor_qos(False))
        self._sender: CommandSender | None = None
        self._odometry: Odometry | None = None
        self._start: np.ndarray | None = None
        self._began = time.monotonic()
        self._found = math.inf
        self._turned = 0.0
        self._said = ""
        self.topic = ""
        self._phase: Callable[[float], None] = self._find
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

    def _tick(self) -> None:
        self._check()
        self._phase(time.monotonic())

    def _find(self, now: float) -> None:
        if not (found := self._obeying()):
            if now - self._began > DISCOVERY + LISTENING:
                raise TandemError(self._no_subscriber_error())
            return
        topic, subscriber = found
        twist = subscriber.topic_type == type_name(Twist)
        if self._found == math.inf:
            self._found = now
            kind = Twist if twist else TwistStamped
            self._others = self.create_inbox(kind, topic, sensor_qos(False))
        if now - self._found < LISTENING:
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
        self._subscriber = name_of(subscriber)
        self._since = now
        self._sender = CommandSender(self, topic, self._robot, twist)
        self._phase = self._send_zeros

    def _send_zeros(self, now: float) -> None:
        self._command(STILL)
        if now - self._since > SENDING_ZEROS:
            if self._hand.patient:  # what was typed meanwhile
                self._hand.forget()
            self._start = self._odometry and pose_of(self._odometry.pose.pose)
            self._turned, self._phase = 0.0, self._drive

    def _drive(self, now: float) -> None:
        if fault := self._sender and self._sender.rival:
            raise TandemError(fault)
        if self._subscriber not in map(name_of, self.get_subscriptions_info_by_topic(self.topic)):
            raise TandemError(f"{self._subscriber}, which drove {self._robot}, has ended")
        held = f"held until {RELEASE}" * self._stop.held
        if fault := next(filter(None, [held, *self._faults.values()]), ""):
            if not self._hand.patient:
                raise TandemError(f"{self._robot} is stopped: {fault}")
            self._hand.forget()
        if (state := f"Stopped: {fault}" if fault else f"Driving on {self.topic}.") != self._said:
            self._said = state
            self._say(state)
        velocity = self._hand.velocity(now)
        self._command(velocity if velocity and not fault else STILL)
        if velocity is None:
            self._since, self._phase = now, self._coast

    def _coast(self, now: float) -> None:
        self._command(STILL)
        rolling = self._odometry and max(map(abs, velocity_of(self._odometry.twist.twist))) > 1e-3
        self.done = now - self._since > (MOST_COASTING if rolling else LEAST_COASTING)

    def _command(self, velocity: Velocity) -> None:
        if self._sender:
            self._sender.send(velocity, time.time_ns())

    def _on_stop(self, held: bool) -> None:
        if held and self._phase == self._drive:  # even if a release follows before the next turn
            self._drive(time.monotonic())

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
        return (
            f"no driver or simulator takes {topic}; "
            + f"name one of {', '.join(robots)}, or " * bool(robots)
            + "give --robot TYPE and --address URL, which start a driver; or check ROS_DOMAIN_ID"
        )

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        for status in array.status:
            space, _, name = status.name.rpartition("/")
            obeys = any(name in nodes for nodes in OBEYING.values())
            if obeys and space in ("", self.get_namespace()):
                cause = status.message.removeprefix("stopped: ")
                # Keys must be able to drive it clear of what blocks it.
                passing = self._hand.patient and cause.startswith(BLOCKED)
                self._faults[status.name] = "" if status.level == OK or passing else cause

    def _on_odometry(self, odometry: Odometry) -> None:
        if self._odometry:
            change = pose_of(odometry.pose.pose) - pose_of(self._odometry.pose.pose)
            self._turned += float(wrap(change[2]))
        self._odometry = odometry
