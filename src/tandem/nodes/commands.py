"""Both ends of cmd_vel.

A rival is a second node that sends on it. One that only has a publisher there is none: stock robots
keep a joystick node, and Nav2 several more, that are silent until they are used.
"""

import math
import struct
import threading
import time
from collections import deque
from collections.abc import Callable

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node
from rclpy.subscription import Subscription
from rclpy.topic_endpoint_info import TopicEndpointInfo

from tandem.errors import TandemError
from tandem.nodes.base import TandemNode
from tandem.nodes.executables import NODES, OBEYING_NODES
from tandem.nodes.messages import Command, contents_of, to_command
from tandem.nodes.stopping.hold import Stop
from tandem.nodes.topics import (
    RELIABLE,
    name_of,
    on_any_publisher,
    publishing,
    sensor_qos,
    type_name,
)
from tandem.robots.motion import STILL, Velocity

CHECK_PERIOD = 0.2
RIVAL_SILENCE = 1.0
"""Seconds after its last command until a rival counts as gone."""
WRONG_TYPE_TIMEOUT = 4.0
"""Seconds in which a subscriber of the right type may yet be discovered."""


def _rivalry(node: Node, topic: str) -> str:
    names = publishing(node, topic)
    if len(names) < 2:
        return ""
    return f"{' and '.join(names)} each publish {topic}, and more than one is sending; end one"


class CommandReceiver:
    """Follows a robot's cmd_vel. `callback` gets each command's velocity and stamp."""

    def __init__(
        self, node: Node, topic: str, twist: bool, callback: Callable[[Velocity, int], None]
    ) -> None:
        self._node = node
        self._kind = Twist if twist else TwistStamped
        self._callback = callback
        self.topic_name: str = node.resolve_topic_name(topic)
        self._heard = self._rival_heard = -math.inf
        self._last_number = 0
        on_any_publisher(node, self._kind, topic, self._on_command, RELIABLE.depth, reliable=True)

    def fault(self, mend: str) -> str:
        """Why these commands cannot be obeyed, if so. `mend` is how to take the other type."""
        if time.monotonic() - self._rival_heard < RIVAL_SILENCE:
            return _rivalry(self._node, self.topic_name)
        if time.monotonic() - self._heard < RIVAL_SILENCE:
            return ""
        for publisher in self._node.get_publishers_info_by_topic(self.topic_name):
            if publisher.topic_type != type_name(self._kind):
                return (
                    f"{name_of(publisher)} publishes {publisher.topic_type} on {self.topic_name}, "
                    f"which goes unheard; publish {self._kind.__name__}, {mend}"
                )
        return ""

    def _on_command(self, command: Command, info: dict[str, int]) -> None:
        # rclpy does not say who sent a message. But each publisher numbers its own, so with two
        # senders the numbers do not always rise. Cyclone DDS gives none: any second one counts.
        now = time.monotonic()
        number = info["publication_sequence_number"] or 0
        if number <= self._last_number and now - self._heard < RIVAL_SILENCE:
            self._rival_heard = now
        self._last_number = number
        self._heard = now
        self._callback(*contents_of(command))


class CommandSender:
    """Publishes a robot's cmd_vel. It leaves heeding /stop and `rival` to its caller.

    It ends the node if the robot takes the other type of command.
    """

    def __init__(self, node: TandemNode, topic: str, robot: str, twist: bool) -> None:
        self._node = node
        self._robot = robot
        self._twist = twist
        self._kind = Twist if twist else TwistStamped
        self._publisher = node.create_publisher(self._kind, topic, RELIABLE)
        self.topic_name: str = self._publisher.topic_name
        self._echo: Subscription | None = None
        self._unechoed: deque[bytes] = deque(maxlen=100)
        self._lock = threading.Lock()
        self._rival_heard = -math.inf
        self._wrong_type_seconds = 0.0
        if not node.get_parameter("use_sim_time").value:
            node.moves_robots = True
            node.every(CHECK_PERIOD, self._check_type)
        node.every(CHECK_PERIOD, self._listen_for_rivals)

    def send(self, velocity: Velocity, stamp: int) -> None:
        with self._lock:
            self._unechoed.append(_fingerprint(velocity, 0 if self._twist else stamp))
        self._publisher.publish(to_command(velocity, stamp, self._robot, self._twist))

    @property
    def rival(self) -> str:
        """Says so, while another node sends on this topic too."""
        sending = time.monotonic() - self._rival_heard < RIVAL_SILENCE
        return _rivalry(self._node, self.topic_name) if sending else ""

    @property
    def drivers(self) -> list[TopicEndpointInfo]:
        """The subscribers that may act on the commands, as opposed to those that only look."""
        subscribers = self._node.get_subscriptions_info_by_topic(self.topic_name)
        return [one for one in subscribers if not _only_looks(one, self._node)]

    def _listen_for_rivals(self) -> None:
        if not self._echo and self._node.count_publishers(self.topic_name) > 1:
            qos = sensor_qos(False, RELIABLE.depth)
            self._echo = self._node.create_subscription(
                self._kind, self.topic_name, self._on_echo, qos
            )

    def _on_echo(self, command: Command) -> None:
        """Each of our own commands comes back once. Whatever else comes is a rival's."""
        with self._lock:
            try:
                self._unechoed.remove(_fingerprint(*contents_of(command)))
            except ValueError:
                self._rival_heard = time.monotonic()

    def _check_type(self) -> None:
        drivers = self.drivers
        if not drivers or any(one.topic_type == type_name(self._kind) for one in drivers):
            self._wrong_type_seconds = 0.0
            return
        self._wrong_type_seconds += CHECK_PERIOD
        if self._wrong_type_seconds > WRONG_TYPE_TIMEOUT:
            raise TandemError(
                f"{name_of(drivers[0])} takes {drivers[0].topic_type} on {self.topic_name}; set "
                f"twist: {str(not self._twist).lower()} for this robot"
            )


def _fingerprint(velocity: Velocity, stamp: int) -> bytes:
    return struct.pack("dddq", *velocity, stamp)  # bytes, since NaN does not equal itself


def _only_looks(subscriber: TopicEndpointInfo, sender: Node) -> bool:
    name = subscriber.node_name
    if name_of(subscriber) == sender.get_fully_qualified_name():
        return True
    return name.startswith(("_ros2cli", "rosbag2")) or (name in NODES and name not in OBEYING_NODES)


class Commander:
    """Publishes cmd_vel in the node's namespace.

    It sends only zero while /stop holds, and while another node sends there too.
    """

    def __init__(self, node: TandemNode, twist: bool) -> None:
        self._node = node
        self._sender = CommandSender(node, "cmd_vel", node.get_namespace(), twist)
        self._stop = Stop(node, lambda _: self._update())
        self.held = self._stop.held
        node.every(CHECK_PERIOD, self._update)

    @property
    def heard(self) -> bool:
        """Whether anything subscribes to its commands."""
        return bool(self._node.count_subscribers(self._sender.topic_name))

    def send(self, velocity: Velocity, stamp: int) -> None:
        """`stamp` is that of the measurement which this answers."""
        self._sender.send(STILL if self.held else velocity, stamp)

    def stop(self) -> None:
        """Send a zero that answers nothing. Its stamp is zero, which drivers take as now."""
        self.send(STILL, 0)

    def _update(self) -> None:
        rival = self._sender.rival
        self._node.overrule(rival)
        was_held = self.held
        self.held = self._stop.held or bool(rival)
        if self.held and not was_held:
            self.stop()
