"""The guard node: Tandem's motion guard and hold, in front of a robot's own ROS driver."""

import queue
import time
from typing import Any

from nav_msgs.msg import Odometry

from tandem.errors import TandemError
from tandem.links.link import LINK_TIMEOUT, Link, LinkError, Reading
from tandem.nodes.commands import CommandSender
from tandem.nodes.drivers.base import DriverNode
from tandem.nodes.drivers.placement import why_guard_is_misplaced
from tandem.nodes.messages import pose_of, velocity_of
from tandem.nodes.topics import sensor_qos
from tandem.robots.motion import STILL, Velocity
from tandem.scenarios.drivers import GUARDED, GuardParameters

REPEAT = 0.05
"""Seconds between commands that say the same."""
LAST_ZEROS = 3
"""The robot's driver may subscribe best effort, and have no time-out."""


class TopicLink:
    """A robot's own command topic and its odometry, as a link."""

    def __init__(self, sender: CommandSender, odom_topic: str) -> None:
        self._sender = sender
        self._odom_topic = odom_topic
        self._readings = queue.Queue[Reading](maxsize=100)
        self._last = STILL
        self._due = 0.0

    def sense(self, odometry: Odometry) -> None:
        if not self._readings.full():
            pose = pose_of(odometry.pose.pose)
            velocity = velocity_of(odometry.twist.twist)
            self._readings.put(Reading(time.monotonic(), pose, velocity))

    def drive(self, velocity: Velocity) -> None:
        if velocity != self._last or time.monotonic() >= self._due:
            self._last = velocity
            self._due = time.monotonic() + REPEAT
            self._sender.send(velocity, time.time_ns())

    def read(self) -> Reading:
        try:
            return self._readings.get(timeout=LINK_TIMEOUT / 4)
        except queue.Empty:
            raise LinkError(f"nothing on {self._odom_topic}") from None

    def close(self) -> None:
        for _ in range(LAST_ZEROS):
            self._sender.send(STILL, time.time_ns())
            time.sleep(REPEAT / 5)


class GuardNode(DriverNode[GuardParameters]):
    COMMANDS = GUARDED
    OWN_ODOMETRY = False

    def __init__(self, **options: Any) -> None:
        super().__init__(GuardParameters, **options)
        given = self.settings
        self._sender = CommandSender(self, given.address, self.robot, given.twist)
        self._odom_topic = self.resolve_topic_name(given.odom_topic)
        self._link = TopicLink(self._sender, self._odom_topic)
        self.create_subscription(Odometry, given.odom_topic, self._link.sense, sensor_qos(False))
        self._check_driver()
        self.every(0.1, self._check_driver)
        self.begin()

    @property
    def takes_twist(self) -> bool:
        return False

    @property
    def address(self) -> str:
        return self._sender.topic_name

    @property
    def place(self) -> str:
        return f"{self.address} in ROS domain {self.context.get_domain_id()}"

    def connect(self) -> Link:
        return self._link

    def _check_driver(self) -> None:
        if fault := why_guard_is_misplaced(self, self.robot, self.settings, self._odom_topic):
            self.connection.hold("driver", fault)
            raise TandemError(fault)
        if not self._sender.drivers:
            fault = f"nothing subscribes to {self.address}"
        elif not self.count_publishers(self._odom_topic):
            fault = f"nothing publishes {self._odom_topic}"
        self.connection.hold("driver", fault or self._sender.rival)
