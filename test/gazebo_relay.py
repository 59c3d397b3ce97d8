"""Carries the topics of a ros_gz_bridge configuration, where that bridge is not installed.

Run it with Gazebo's prefix and the configuration's path. It copies the fields that Tandem reads.
"""

import importlib
import sys
from pathlib import Path

# Gazebo's bindings come first: they need a newer libstdc++ than the one that numpy would load.
[BINDINGS] = {
    path.parent.resolve() for path in Path(sys.argv[1]).glob("lib/python3*/site-packages/gz")
}
sys.path.insert(0, str(BINDINGS))


def newest(package):
    """Each one's name ends in its version."""
    return f"gz.{max(BINDINGS.glob(f'gz/{package}[0-9]*')).name}"


transport = importlib.import_module(newest("transport"))
importlib.import_module(f"{newest('msgs')}.clock_pb2")
sys.path.pop(0)

import array  # noqa: E402

import rclpy  # noqa: E402
from ruamel.yaml import YAML  # noqa: E402


def copy(source, target, *fields):
    for field in fields:
        setattr(target, field, getattr(source, field))


def copy_time(gz, ros):
    ros.sec, ros.nanosec = gz.sec, gz.nsec


def copy_pose(gz, ros):
    copy(gz.position, ros.position, *"xyz")
    copy(gz.orientation, ros.orientation, *"xyzw")


def copy_twist(source, target):
    copy(source.linear, target.linear, *"xyz")
    copy(source.angular, target.angular, *"xyz")


def to_ros(gz, ros):
    kind = type(gz).__name__
    if kind == "Clock":
        copy_time(gz.sim, ros.clock)
        return ros
    copy_time(gz.header.stamp, ros.header.stamp)
    frames = {pair.key: pair.value[0].replace("::", "/") for pair in gz.header.data}
    ros.header.frame_id = frames.get("frame_id", "")
    if kind == "Pose":
        copy_pose(gz, ros.pose)
    elif kind == "Odometry":
        ros.child_frame_id = frames["child_frame_id"]
        copy_pose(gz.pose, ros.pose.pose)
        copy_twist(gz.twist, ros.twist.twist)
    elif kind == "LaserScan":
        copy(gz, ros, "angle_min", "angle_max", "range_min", "range_max")
        ros.header.frame_id = gz.frame.replace("::", "/")
        ros.angle_increment = gz.angle_step
        ros.ranges = array.array("f", gz.ranges)
    elif kind == "Image":
        copy(gz, ros, "width", "height", "step")
        ros.encoding = "rgb8"
        ros.data = array.array("B", gz.data)
    elif kind == "CameraInfo":
        copy(gz, ros, "width", "height")
        ros.distortion_model = "plumb_bob"
        ros.d = list(gz.distortion.k)
        ros.k = list(gz.intrinsics.k)
        ros.p = list(gz.projection.p)
        ros.r = list(gz.rectification_matrix)
    return ros


def relay(entry, ros_node, gz_node):
    package, _, name = entry["ros_type_name"].split("/")
    ros_type = getattr(importlib.import_module(f"{package}.msg"), name)
    name = entry["gz_type_name"].removeprefix("gz.msgs.")
    module = "camera_info" if name == "CameraInfo" else name.lower()
    gz_type = getattr(importlib.import_module(f"{newest('msgs')}.{module}_pb2"), name)
    if entry["direction"] == "GZ_TO_ROS":
        out = ros_node.create_publisher(ros_type, entry["ros_topic_name"], 10)
        gz_node.subscribe(
            gz_type, entry["gz_topic_name"], lambda gz: out.publish(to_ros(gz, ros_type()))
        )
        return
    publisher = gz_node.advertise(entry["gz_topic_name"], gz_type)

    def to_gazebo(command):
        copy_twist(command.twist, twist := gz_type())
        publisher.publish(twist)

    ros_node.create_subscription(ros_type, entry["ros_topic_name"], to_gazebo, 10)


if __name__ == "__main__":
    rclpy.init(args=[])
    nodes = rclpy.create_node("ros_gz_bridge"), transport.Node()
    for entry in YAML(typ="safe").load(Path(sys.argv[2])):
        relay(entry, *nodes)
    rclpy.spin(nodes[0])
