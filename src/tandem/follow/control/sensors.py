"""A follower's odometry and scans, looked up by the stamp of a frame. Times are in seconds."""

import bisect
import cmath
import math
from collections import deque
from typing import NamedTuple

import numpy as np

from tandem.robots.robot_type import RobotType
from tandem.robots.scan import obstacles_among

ODOMETRY_TIMEOUT = 0.5
SCAN_TIMEOUT = 0.8
"""How far each may be from a frame's stamp. A scan's stamp is that of its first beam."""
KEPT_POSES = 200


class Pose(NamedTuple):
    """In the odometry's frame. Points are complex numbers, x + 1j * y."""

    position: complex
    heading: float

    def to_odom(self, places: complex | np.ndarray) -> np.ndarray:
        """From ahead of the robot and to its left."""
        return np.asarray(self.position + places * cmath.rect(1, self.heading))

    def to_robot(self, points: complex | np.ndarray) -> np.ndarray:
        return np.asarray((points - self.position) * cmath.rect(1, -self.heading))


class Sensors:
    def __init__(self, robot: RobotType) -> None:
        self._robot = robot
        self._times = deque[float](maxlen=KEPT_POSES)
        self._poses = deque[Pose](maxlen=KEPT_POSES)
        self._scan = np.zeros(0, complex)
        self._scan_time = -math.inf

    @property
    def ever_scanned(self) -> bool:
        return self._scan_time > -math.inf

    def add_odometry(self, x: float, y: float, yaw: float, seconds: float) -> None:
        if not math.isfinite(x + y + yaw):
            return
        while self._times and self._times[-1] >= seconds:  # sent again, or its clock was reset
            self._times.pop()
            self._poses.pop()
        self._times.append(seconds)
        self._poses.append(Pose(complex(x, y), yaw))

    def add_scan(self, points: np.ndarray, seconds: float) -> None:
        """`points` are (n, 2): metres ahead of the robot's centre, and to its left."""
        self._scan = obstacles_among(points, self._robot) @ np.array([1, 1j])
        self._scan_time = seconds

    def pose_at(self, seconds: float) -> Pose | None:
        """Interpolated or extrapolated. None if there is no odometry from about then."""
        times = self._times
        if not (times and times[0] - ODOMETRY_TIMEOUT < seconds < times[-1] + ODOMETRY_TIMEOUT):
            return None
        if len(times) == 1 or seconds <= times[0]:
            return self._poses[0]
        later = min(bisect.bisect_left(times, seconds), len(times) - 1)
        # Extrapolating far from two close poses would magnify their noise.
        earlier = max(min(bisect.bisect_left(times, 2 * times[later] - seconds), later) - 1, 0)
        share = (seconds - times[earlier]) / (times[later] - times[earlier])
        before, after = self._poses[earlier], self._poses[later]
        turn = math.remainder(after.heading - before.heading, math.tau)
        way = after.position - before.position
        return Pose(before.position + share * way, before.heading + share * turn)

    def scan_at(self, seconds: float) -> np.ndarray | None:
        """The last scan as the robot would see it now, or None if it is stale."""
        if abs(seconds - self._scan_time) > SCAN_TIMEOUT:
            return None
        then, now = self.pose_at(self._scan_time), self.pose_at(seconds)
        return now.to_robot(then.to_odom(self._scan)) if then and now else self._scan
