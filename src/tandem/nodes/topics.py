"""Qualities of service, and the two topics that every moving node shares: cmd_vel and /stop."""

import time
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from std_msgs.msg import Bool

from tandem.nodes.messages import frame_of, stamp_of, to_header, to_twist, velocity_of
from tandem.robots.bodies import STILL, Velocity
from tandem.robots.stop_file import RELEASE, StopFile

RELIABLE = QoSProfile(depth=5)
"""For publishing: it reaches reliable and best-effort subscribers alike."""
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def sensor_qos(lockstep: bool, depth: int = 2) -> QoSProfile:
    """For subscribing. Best effort hears every publisher, but lockstep can lose nothing."""
    reliability = ReliabilityPolicy.RELIABLE if lockstep else ReliabilityPolicy.BEST_EFFORT
    return QoSProfile(depth=depth, reliability=reliability)


def on_large_images(node: Node, kind: type, topic: str, callback: Callable[[Any], None]) -> None:
    """Follow the newest image: reliable where every publisher offers that, or else best effort.

    Best effort loses most megapixel images, even between two processes on one computer.
    """
    reliable = False
    subscription = node.create_subscription(kind, topic, callback, sensor_qos(reliable, 1))

    def adapt() -> None:
        nonlocal reliable, subscription
        offers = {info.qos_profile.reliability for info in node.get_publishers_info_by_topic(topic)}
        if offers and reliable != (offers == {ReliabilityPolicy.RELIABLE}):
            reliable = not reliable
            node.destroy_subscription(subscription)
            subscription = node.create_subscription(kind, topic, callback, sensor_qos(reliable, 1))

    adapt()
    node.create_timer(1.0, adapt, clock=Clock(clock_type=ClockType.STEADY_TIME))


def on_stop(node: Node, callback: Callable[[bool], None]) -> None:
    """Call back with True at each stop and False at each release, on /stop or by `tandem stop`."""
    kept, began = StopFile(), time.time_ns()

    def on_message(message: Bool) -> None:
        kept.changed()
        callback(message.data or kept.held)

    def on_latched(message: Bool, info: dict[str, int]) -> None:
        # A release that was latched before this node began was not meant for it.
        if message.data or info["source_timestamp"] > began:
            on_message(message)

    def look() -> None:
        if kept.changed():
            callback(kept.held)

    node.create_subscription(Bool, "/stop", on_latched, LATCHED)
    node.create_subscription(Bool, "/stop", on_message, sensor_qos(lockstep=False))
    node.create_timer(0.05, look, clock=Clock(clock_type=ClockType.STEADY_TIME))
    if kept.held:
        node.get_logger().warning(f"held by an earlier `tandem stop`, until {RELEASE}")
        callback(True)


def on_command(
    node: Node, topic: str, twist: bool, callback: Callable[[Velocity, int], None]
) -> Subscription:
    """Follow a robot's cmd_vel. `callback` gets the velocity and its stamp, which Twist lacks."""
    if twist:
        return node.create_subscription(
            Twist, topic, lambda m: callback(velocity_of(m), 0), RELIABLE
        )
    return node.create_subscription(
        TwistStamped, topic, lambda m: callback(velocity_of(m.twist), stamp_of(m.header)), RELIABLE
    )


def command_sender(
    node: Node, topic: str, robot: str, twist: bool
) -> Callable[[Velocity, int], None]:
    """The other end of `on_command`. It leaves heeding /stop to its caller."""
    publisher = node.create_publisher(Twist if twist else TwistStamped, topic, RELIABLE)
    frame = frame_of(robot, "base_link")

    def send(velocity: Velocity, stamp: int) -> None:
        plain, header = to_twist(velocity), to_header(stamp, frame)
        publisher.publish(plain if twist else TwistStamped(header=header, twist=plain))

    return send


class Commander:
    """Publishes cmd_vel in the node's namespace, and only zero while /stop holds."""

    def __init__(self, node: Node, twist: bool) -> None:
        self._send = command_sender(node, "cmd_vel", node.get_namespace(), twist)
        self.held = False
        on_stop(node, self._hold)

    def send(self, velocity: Velocity, stamp: int) -> None:
        """`stamp` is that of the measurement which this answers."""
        self._send(STILL if self.held else velocity, stamp)

    def stop(self) -> None:
        """Send a zero that answers nothing. Its stamp is zero, which drivers take as now."""
        self.send(STILL, 0)

    def _hold(self, held: bool) -> None:
        was_held, self.held = self.held, held
        if held and not was_held:
            self.stop()
