"""Between ROS messages and plain values. Stamps are whole nanoseconds; poses are (x, y, yaw)."""

import math
from typing import TypeAlias

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Twist, TwistStamped, Vector3
from nav_msgs.msg import Odometry
from std_msgs.msg import Header

from tandem.robots.motion import Velocity

SECOND = 10**9
Command: TypeAlias = Twist | TwistStamped


def to_time(stamp: int) -> Time:
    return Time(sec=stamp // SECOND, nanosec=stamp % SECOND)


def to_header(stamp: int, frame: str) -> Header:
    return Header(stamp=to_time(stamp), frame_id=frame)


def stamp_of(header: Header) -> int:
    return header.stamp.sec * SECOND + header.stamp.nanosec


def to_pose(pose: np.ndarray, height: float = 0.0) -> Pose:
    x, y, yaw = map(float, pose)
    turn = Quaternion(z=math.sin(yaw / 2), w=math.cos(yaw / 2))
    return Pose(position=Point(x=x, y=y, z=height), orientation=turn)


def pose_of(pose: Pose) -> np.ndarray:
    q = pose.orientation
    yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y * q.y + q.z * q.z))
    return np.array([pose.position.x, pose.position.y, yaw])


def to_twist(velocity: Velocity) -> Twist:
    forward, left, turn = map(float, velocity)
    return Twist(linear=Vector3(x=forward, y=left), angular=Vector3(z=turn))


def velocity_of(twist: Twist) -> Velocity:
    return Velocity(twist.linear.x, twist.linear.y, twist.angular.z)


def to_command(velocity: Velocity, stamp: int, robot: str, twist: bool) -> Command:
    if twist:
        return to_twist(velocity)
    header = to_header(stamp, frame_of(robot, "base_link"))
    return TwistStamped(header=header, twist=to_twist(velocity))


def contents_of(command: Command) -> tuple[Velocity, int]:
    """Its velocity and its stamp, which for a Twist is zero."""
    if isinstance(command, Twist):
        return velocity_of(command), 0
    return velocity_of(command.twist), stamp_of(command.header)


def frame_of(robot: str, link: str) -> str:
    """A frame's id. Namespaces do not reach frames, so each carries its robot's name."""
    return f"{robot}/{link}".lstrip("/")


def to_odometry(stamp: int, robot: str, pose: np.ndarray, velocity: Velocity) -> Odometry:
    header = to_header(0, frame_of(robot, "odom"))
    child = frame_of(robot, "base_link")
    return refilled(Odometry(header=header, child_frame_id=child), stamp, pose, velocity)


def refilled(odometry: Odometry, stamp: int, pose: np.ndarray, velocity: Velocity) -> Odometry:
    """The same message with new values, which is much quicker than a new one."""
    time = odometry.header.stamp
    place = odometry.pose.pose
    twist = odometry.twist.twist
    time.sec, time.nanosec = divmod(stamp, SECOND)
    place.position.x, place.position.y, yaw = map(float, pose)
    place.orientation.z = math.sin(yaw / 2)
    place.orientation.w = math.cos(yaw / 2)
    twist.linear.x, twist.linear.y, twist.angular.z = map(float, velocity)
    return odometry
