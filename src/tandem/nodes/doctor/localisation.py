"""Checking where the robots in a building get their poses, and their Nav2 if they use it."""

import cmath
import time
from collections.abc import Iterator

import numpy as np
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node

from tandem.missions.building.floor import to_points, to_xy
from tandem.missions.building.navigator import pose_fault, pose_source
from tandem.missions.poses.amcl import ADVICE, AmclPose
from tandem.missions.poses.source import Pose
from tandem.missions.poses.tracked import TrackedPose
from tandem.nodes.doctor.finding import Finding
from tandem.nodes.messages import pose_of
from tandem.nodes.mission import nav2
from tandem.nodes.mission.wiring import on_amcl_poses, stds_of
from tandem.nodes.scans import on_scans
from tandem.nodes.topics import sensor_qos
from tandem.scenarios.mission.building import BuildingRobot, ResolvedBuilding
from tandem.scenarios.resolved import Resolved

MAX_START_ERROR = 2.0
"""Metres. The plan shares the places out by the robots' starts."""
SCAN_RANGE = 4.0
MATCH_DISTANCE = 0.25
MIN_MATCHED_SHARE = 0.5
"""Of the scan's points within that range, so many must lie within that distance of a wall."""


def checks_for(node: Node, resolved: Resolved) -> list["LocalisationCheck"]:
    if not isinstance(resolved, ResolvedBuilding):
        return []
    return [LocalisationCheck(node, resolved, robot) for robot in resolved.scenario.robots]


class LocalisationCheck:
    """One robot's. It listens while `node` spins."""

    def __init__(self, node: Node, resolved: ResolvedBuilding, robot: BuildingRobot) -> None:
        self._node = node
        self._building = building = resolved.building
        self._robot = robot
        self._topic = resolved.scenario.pose_topic(robot)
        self._source = pose_source(building, robot.name)
        self._frame: str | None = None
        self._heard_at = 0.0
        self._scan = np.zeros(0, complex)
        odom = robot.topic(robot.odom_topic)
        node.create_subscription(Odometry, odom, self._on_odometry, sensor_qos(False))
        if building.mission.pose == "amcl":
            on_amcl_poses(node, self._topic, self._on_amcl)
        else:
            node.create_subscription(PoseStamped, self._topic, self._on_pose, sensor_qos(False))
        if robot.fitted(building.body).lidar:
            on_scans(node, robot.topic(robot.scan_topic), building.body, self._on_scan)

    def findings(self) -> Iterator[Finding]:
        name, mission = self._robot.name, self._building.mission
        if mission.pose != "tracker":  # the overhead camera has checks of its own
            ok, text = self._pose()
            yield Finding(f"{name}: pose", ok, text)
            if ok and len(self._scan):
                yield Finding(f"{name}: scan on the map", *self._scan_match())
        if mission.drive == "nav2":
            yield Finding(f"{name}: Nav2", *self._nav2())

    def _pose(self) -> tuple[bool, str]:
        source = self._source
        amcl = isinstance(source, AmclPose)
        if self._frame is None:
            advice = f"start AMCL with this map, and {ADVICE}" if amcl else "publish PoseStamped"
            return False, f"nothing on {self._topic}; {advice}, or give the robot's pose_topic"
        if self._frame.rpartition("/")[2] not in ("map", ""):
            return False, f"{self._topic} is in the frame '{self._frame}'; publish it in map"
        if fault := pose_fault(self._building, source, self._heard_at):
            return False, fault
        x, y, _ = source.pose.array
        std = source.reading_std if isinstance(source, TrackedPose) else source.std
        text = f"[{x:.2f}, {y:.2f}] in map, give or take {std:.2f} m, from {self._topic}"
        off = abs(source.pose.point - self._building.starts[source.name].point)
        if off > MAX_START_ERROR:
            return False, f"{text}; that is {off:.1f} m from its start, so move it or change that"
        return True, text

    def _scan_match(self) -> tuple[bool, str]:
        pose = self._source.pose
        points = to_xy(pose.point + self._scan * cmath.rect(1, pose.yaw))
        share = float(np.mean(self._building.floor.map.clearance(points) < MATCH_DISTANCE))
        text = f"{share:.0%} of what it sees within {SCAN_RANGE:g} m is on the map"
        if share >= MIN_MATCHED_SHARE:
            return True, text
        advice = ADVICE if isinstance(self._source, AmclPose) else "check the poses' origin"
        return False, f"{text}; {advice}, and check the map and the robot file's lidar"

    def _nav2(self) -> tuple[bool, str]:
        goal, status = self._robot.topic(nav2.GOAL), self._robot.topic(nav2.STATUS)
        if self._node.count_subscribers(goal) and self._node.count_publishers(status):
            return True, f"it takes goals on {goal}"
        return False, f"nothing takes {goal} and gives {status}; start Nav2 in that namespace"

    def _on_odometry(self, odometry: Odometry) -> None:
        self._heard_at = time.monotonic()
        self._source.add_odometry(Pose.of(pose_of(odometry.pose.pose)), self._heard_at)

    def _on_pose(self, message: PoseStamped) -> None:
        self._frame = message.header.frame_id
        self._heard_at = time.monotonic()
        if np.isfinite(pose := pose_of(message.pose)).all():
            self._source.add_reading(Pose.of(pose), self._heard_at)

    def _on_amcl(self, message: PoseWithCovarianceStamped) -> None:
        assert isinstance(self._source, AmclPose)
        self._on_pose(PoseStamped(header=message.header, pose=message.pose.pose))
        self._source.add_uncertainty(*stds_of(message))

    def _on_scan(self, points: np.ndarray, stamp: int) -> None:
        offsets = to_points(points)
        self._scan = offsets[np.abs(offsets) < SCAN_RANGE]
