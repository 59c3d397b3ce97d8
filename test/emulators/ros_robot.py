"""A robot behind its maker's ROS driver, which obeys its last command for ever."""

import threading
import time
from contextlib import ExitStack

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data

from emulators.robot import Robot
from tandem.nodes.context import ros_context
from tandem.nodes.messages import to_odometry, velocity_of
from tandem.robots.motion import Velocity


class RosRobot(Robot):
    ODOMETRY_QOS = COMMAND_QOS = qos_profile_sensor_data

    def __init__(self, name, pose=(0.0, 0.0, 0.0), twist=False, odom="odom"):
        super().__init__(pose)
        self.name, self.silent = name, False
        self.frozen_odometry = None
        """A pose that it keeps reporting, wherever it is."""
        self._context = context = self._cleanup.enter_context(ros_context())
        self._nodes = self._cleanup.enter_context(ExitStack())
        self.node = self.other_node("base")
        self._odometry = self.node.create_publisher(Odometry, odom, self.ODOMETRY_QOS)
        self.node.create_subscription(
            Twist if twist else TwistStamped,
            "cmd_vel",
            lambda message: self._obey(velocity_of(message if twist else message.twist)),
            self.COMMAND_QOS,
        )
        self.node.create_timer(0.05, self._report)
        executor = SingleThreadedExecutor(context=context)
        executor.add_node(self.node)
        thread = threading.Thread(target=self._spin, args=(executor,))
        thread.start()
        self._cleanup.callback(thread.join)

    def other_node(self, name):
        node = Node(name, namespace=self.name, context=self._context)
        # Or it would listen in later tests, until the garbage collector came by.
        self._nodes.callback(node.destroy_node)
        return node

    def _spin(self, executor):
        while not self._ended.is_set():
            executor.spin_once(timeout_sec=0.05)

    def _obey(self, velocity):
        self._tell(velocity)
        self._order(tuple(velocity))

    def _report(self):
        if not self.silent:
            velocity = Velocity(*np.array(self.velocity, float))
            pose = self.odometry if self.frozen_odometry is None else self.frozen_odometry
            self._odometry.publish(to_odometry(time.time_ns(), self.name, pose, velocity))
