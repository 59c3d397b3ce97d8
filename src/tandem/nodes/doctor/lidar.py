"""Checking a robot's scans, and that its lidar is mounted as its type says."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import LaserScan

from tandem.nodes.doctor.finding import Finding
from tandem.nodes.messages import SECOND, stamp_of
from tandem.nodes.scans import is_in_base_link, points_of
from tandem.nodes.topics import sensor_qos
from tandem.robots.robot_type import RobotType
from tandem.robots.scan import obstacles_among
from tandem.safety.obstacles import MARGIN, MAX_SCAN_AGE, SCAN_TIMEOUT

PLACING_ERROR = 0.15
"""Metres by which a leader that was set down by hand may be off its place."""


class Leader(NamedTuple):
    """Where a follower's leader should stand, as metres ahead + i left, and its radius."""

    place: complex
    radius: float


class LidarCheck:
    """It listens while `node` spins."""

    def __init__(self, node: Node, name: str, topic: str, body: RobotType) -> None:
        self._name, self._topic, self._body = name, topic, body
        self._arrivals: dict[int, float] = {}
        """When the scan with each stamp came, in Unix time."""
        self._last: LaserScan | None = None
        node.create_subscription(LaserScan, topic, self._on_scan, sensor_qos(False))

    def findings(self, real: bool, leader: Leader | None) -> Iterator[Finding]:
        subject = f"{self._name}: scan"
        if len(self._arrivals) < 2 or not self._last:
            text = (
                f"no new scans on {self._topic}; start the lidar or give its scan_topic, or for a "
                "robot without one give `lidar: false`"
            )
            yield Finding(subject, not real, text)
            return
        pause = max(np.diff(sorted(self._arrivals.values())))
        age = min(arrival - stamp / SECOND for stamp, arrival in self._arrivals.items())
        if real and pause > SCAN_TIMEOUT:
            text = f"{pause:.1f} s passed between two scans, and it stands after {SCAN_TIMEOUT:g} s"
            yield Finding(subject, False, f"{text}; move closer, or use a quieter network")
        elif real and age > MAX_SCAN_AGE:
            text = f"scans are stamped {age:.1f} s before they come; set the clocks by NTP"
            yield Finding(subject, False, text)
        else:
            yield Finding(subject, True, f"{len(self._last.ranges)} beams on {self._topic}")
        yield Finding(f"{self._name}: lidar mount", *self._mount(self._last, leader))

    def _on_scan(self, scan: LaserScan) -> None:
        self._arrivals.setdefault(stamp_of(scan.header) or time.time_ns(), time.time())
        self._last = scan

    def _mount(self, scan: LaserScan, leader: Leader | None) -> tuple[bool, str]:
        body = self._body
        mount = self._body.lidar
        assert mount
        points = obstacles_among(points_of(scan, body), body) @ [1, 1j]
        if not len(points):
            return False, "no beam hits anything; uncover the lidar, or stand it nearer to a wall"
        nearest = points[np.abs(points).argmin()]
        where = f"{abs(nearest):.2f} m away, {math.degrees(np.angle(nearest)):.0f} degrees left"
        if abs(nearest) < body.outer_radius + MARGIN:
            advice = "move the robot clear, or if that is a part of it, correct its `size`"
            return False, f"something touches the robot, {where} of ahead; {advice}"
        if leader and _stands_alone(points, leader):
            return True, "the scan shows the leader in its place"
        centre = complex(mount.ahead, mount.left)
        for turn in (90, 180, -90) if leader and not is_in_base_link(scan) else ():
            turned = centre + (points - centre) * np.exp(1j * math.radians(turn))
            if leader and _stands_alone(turned, leader):
                yaw = (mount.yaw_deg + turn + 180) % 360 - 180
                return False, (
                    f"the scan shows the leader {-turn} degrees left of its place; if it is in its "
                    f"place, give the robot file `lidar: {{yaw_deg: {yaw:g}}}`"
                )
        advice = "if it is elsewhere, correct `lidar` in the robot file"
        return True, f"the nearest thing is {where} of ahead; {advice}"


def _stands_alone(points: np.ndarray, leader: Leader) -> bool:
    """Whether there is something in the leader's place that, unlike a wall, does not go on."""
    distances = np.abs(points - leader.place)
    radius = leader.radius + PLACING_ERROR
    around = (distances >= radius) & (distances < radius + PLACING_ERROR / 2)
    return bool((distances < radius).any() and not around.any())
