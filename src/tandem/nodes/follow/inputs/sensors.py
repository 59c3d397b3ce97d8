"""A follower's `odom` and `scan`."""

from collections.abc import Callable

import numpy as np
from nav_msgs.msg import Odometry

from tandem.follow.control.sensors import Sensors
from tandem.nodes.base import TandemNode
from tandem.nodes.messages import SECOND, frame_of, pose_of, stamp_of
from tandem.nodes.scans import on_scans
from tandem.nodes.topics import sensor_qos
from tandem.robots.robot_type import RobotType


class SensorTopics:
    """Feeds `sensors`, and then calls `callback`. Without any, it only learns `base_frame`."""

    def __init__(
        self,
        node: TandemNode,
        robot: RobotType,
        sensors: Sensors | None,
        lockstep: bool,
        callback: Callable[[], None],
    ) -> None:
        self._node = node
        self._sensors = sensors
        self._callback = callback
        self._stamps: dict[str, int] = {}
        """The newest on each topic that it feeds."""
        self.base_frame = frame_of(node.get_namespace(), "base_link")
        """As the robot's odometry names it. A stock robot's has no prefix."""
        if sensors or not lockstep:
            qos = sensor_qos(lockstep, 10)
            self._odometry = node.create_subscription(Odometry, "odom", self._on_odometry, qos)
        if sensors:
            self._stamps["odom"] = -1
        if sensors and robot.lidar:
            self._stamps["scan"] = -1
            on_scans(node, "scan", robot, self._on_scan, lockstep)

    def have_reached(self, stamp: int) -> bool:
        return all(newest >= stamp for newest in self._stamps.values())

    def _on_odometry(self, odometry: Odometry) -> None:
        self.base_frame = odometry.child_frame_id or self.base_frame
        if not self._sensors:
            self._node.destroy_subscription(self._odometry)
            return
        stamp = self._stamps["odom"] = stamp_of(odometry.header)
        x, y, yaw = pose_of(odometry.pose.pose).tolist()
        self._sensors.add_odometry(x, y, yaw, stamp / SECOND)
        self._callback()

    def _on_scan(self, points: np.ndarray, stamp: int) -> None:
        assert self._sensors
        self._stamps["scan"] = stamp
        self._sensors.add_scan(points, stamp / SECOND)
        self._callback()
