"""The guard node: Tandem's motion guard and hold, in front of a robot's own ROS driver."""

import queue
import time
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node

from tandem.links.link import LINK_TIMEOUT, Link, LinkError, Reading
from tandem.nodes.drivers.base import DriverNode
from tandem.nodes.messages import frame_of, pose_of, to_header, to_twist, velocity_of
from tandem.nodes.process.context import DISCOVERY, lone_node
from tandem.nodes.topics import RELIABLE, name_of, rivals, sensor_qos, type_name
from tandem.robots.motion import STILL, Velocity
from tandem.scenarios.drivers import GUARDED, GuardParameters

REPEAT = 0.05
"""Seconds between commands that say the same."""


class TopicLink:
    """A robot's own command topic and its `odom`, as a link."""

    def __init__(self, node: Node, topic: str, twist: bool) -> None:
        self._kind, self._node = Twist if twist else TwistStamped, node
        self._out = node.create_publisher(self._kind, topic, RELIABLE)
        self._readings = queue.Queue[Reading](maxsize=100)
        self._last, self._due = STILL, 0.0

    @property
    def heard(self) -> bool:
        return bool(self._out.get_subscription_count())

    @property
    def fault(self) -> str:
        """Why the robot would not do as it is told, if so."""
        topic, own = self._out.topic_name, type_name(self._kind)
        others = [
            one
            for one in self._node.get_subscriptions_info_by_topic(topic)
            if one.topic_type != own
        ]
        if others and not self.heard:
            return (
                f"{name_of(others[0])} takes {others[0].topic_type} on {topic}; set twist: "
                f"{str(self._kind is not Twist).lower()} for this robot"
            )
        return rivals(self._node, [topic]) if self.heard else f"nothing subscribes to {topic}"

    def sense(self, odometry: Odometry) -> None:
        if not self._readings.full():
            pose, velocity = pose_of(odometry.pose.pose), velocity_of(odometry.twist.twist)
            self._readings.put(Reading(time.monotonic(), pose, velocity))

    def drive(self, velocity: Velocity) -> None:
        if velocity != self._last or time.monotonic() >= self._due:
            self._last, self._due = velocity, time.monotonic() + REPEAT
            header = to_header(time.time_ns(), frame_of(self._node.get_namespace(), "base_link"))
            plain = to_twist(velocity)
            self._out.publish(
                plain if self._kind is Twist else TwistStamped(header=header, twist=plain)
            )

    def read(self) -> Reading:
        try:
            return self._readings.get(timeout=LINK_TIMEOUT / 4)
        except queue.Empty:
            raise LinkError(f"nothing on {self._node.resolve_topic_name('odom')}") from None

    def close(self) -> None:
        """Several times, since its driver may subscribe best effort and have no time-out."""
        for _ in range(3):
            self._due = 0.0
            self.drive(STILL)
            time.sleep(REPEAT / 5)


class GuardNode(DriverNode[GuardParameters]):
    COMMANDS, OWN_ODOMETRY = GUARDED, False

    def __init__(self, **options: Any) -> None:
        super().__init__(GuardParameters, **options)
        self._link = TopicLink(self, self.settings.address, self.settings.twist)
        self.create_subscription(Odometry, "odom", self._link.sense, sensor_qos(False))
        self.every(0.1, lambda: self.connection.hold("driver", self._link.fault))
        self.begin()

    @property
    def takes_twist(self) -> bool:
        return False

    @property
    def place(self) -> str:
        topic = self.resolve_topic_name(self.settings.address)
        return f"{topic} in ROS domain {self.context.get_domain_id()}"

    def connect(self) -> Link:
        return self._link


def stop_unguarded(given: GuardParameters) -> None:
    """Stop the robot of a guard that was killed."""
    with lone_node("tandem_stop_robot") as node:
        link, deadline = TopicLink(node, given.address, given.twist), time.monotonic() + DISCOVERY
        while not link.heard and time.monotonic() < deadline:
            time.sleep(0.01)
        for _ in range(10):  # the driver may find us later than we found it
            link.close()
