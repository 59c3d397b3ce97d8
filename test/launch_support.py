"""What the launch tests share. Importing it skips the test where `launch` is not installed."""

import shutil
from contextlib import contextmanager

import pytest

from support import PATIENCE, Process, wait_for

pytest.importorskip("launch_testing", reason="launch tests need a full ROS 2 installation")

import rclpy
from ament_index_python.packages import get_package_share_path
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_testing import parametrize, post_shutdown_test, ready_to_test_action_timeout
from launch_testing.actions import ReadyToTest
from launch_testing.asserts import assertExitCodes
from rclpy.executors import SingleThreadedExecutor

__all__ = [
    "PATIENCE",
    "assert_clean_exit",
    "launched",
    "listening",
    "parametrize",
    "post_shutdown_test",
    "ready_to_test_action_timeout",
    "ros2_launch",
]


def launched(name, **arguments):
    """The description of one installed launch file."""
    path = get_package_share_path("tandem") / "launch" / f"{name}.launch.py"
    source = PythonLaunchDescriptionSource(str(path))
    given = [(key, str(value)) for key, value in arguments.items()]
    return LaunchDescription(
        [IncludeLaunchDescription(source, launch_arguments=given), ReadyToTest()]
    )


def ros2_launch(name, *arguments):
    """The log of a launch that ends by itself. A test that fails leaves no node behind."""
    words = "launch", "tandem", f"{name}.launch.py", *arguments, f"sigterm_timeout:={PATIENCE}"
    with Process(shutil.which("ros2"), *words) as process:
        assert process.wait() == 0, process.log
        assert "process has died" not in process.log
        return process.log


@contextmanager
def listening(topics, qos=None):
    """Yields the messages by topic, and a function that spins until a condition holds."""
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    node, executor = (
        rclpy.create_node("probe", context=context),
        SingleThreadedExecutor(context=context),
    )
    executor.add_node(node)
    heard = {topic: [] for topic in topics}
    for topic, kind in topics.items():
        node.create_subscription(kind, topic, heard[topic].append, (qos or {}).get(topic, 100))
    try:
        yield heard, lambda condition: wait_for(condition, lambda: executor.spin_once(0.05))
    finally:
        node.destroy_node()
        context.try_shutdown()


def assert_clean_exit(proc_info, proc_output):
    assertExitCodes(proc_info)
    assert not [event for event in proc_output if b"Traceback" in event.text]
