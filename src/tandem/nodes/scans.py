"""Between LaserScan messages and points round a robot."""

import array
from collections.abc import Callable

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import LaserScan

from tandem.nodes.messages import frame_of, stamp_of, to_header
from tandem.nodes.topics import sensor_qos
from tandem.robots.robot_type import RobotType
from tandem.robots.scan import Scan

BASE_FRAMES = ("base_link", "base_footprint")


def to_laser_scan(scan: Scan, stamp: int, robot: str) -> LaserScan:
    return LaserScan(
        header=to_header(stamp, frame_of(robot, "lidar")),
        angle_min=float(scan.angle_min),
        angle_max=float(scan.angle_min + scan.angle_increment * (len(scan.ranges) - 1)),
        angle_increment=float(scan.angle_increment),
        range_min=float(scan.range_min),
        range_max=float(scan.range_max),
        ranges=array.array("f", scan.ranges.astype(np.float32).tobytes()),
    )


def is_in_base_link(message: LaserScan) -> bool:
    """Such a scan needs no mount."""
    return message.header.frame_id.rpartition("/")[2] in BASE_FRAMES


def points_of(message: LaserScan, body: RobotType) -> np.ndarray:
    """Its hits, as (n, 2) metres ahead and to the left of the robot's centre."""
    scan = Scan(
        np.asarray(message.ranges),
        message.angle_min,
        message.angle_increment,
        message.range_min,
        message.range_max,
    )
    return scan.points(None if is_in_base_link(message) else body.lidar)


def on_scans(
    node: Node,
    topic: str,
    body: RobotType,
    callback: Callable[[np.ndarray, int], None],
    lockstep: bool = False,
) -> None:
    """Call back with each new scan's points and stamp.

    A scan with no beams is none, and nor is one that is sent again with the same stamp.
    """
    last_stamp = 0

    def on_scan(message: LaserScan) -> None:
        nonlocal last_stamp
        stamp = stamp_of(message.header)
        if len(message.ranges) and (stamp != last_stamp or not stamp):
            last_stamp = stamp
            callback(points_of(message, body), stamp)

    node.create_subscription(LaserScan, topic, on_scan, sensor_qos(lockstep, 1))
