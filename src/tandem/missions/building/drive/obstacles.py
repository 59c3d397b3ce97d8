"""What one robot's lidar shows that the map lacks."""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from tandem.missions.building.floor import Floor
from tandem.missions.poses.source import Pose

RANGE = 2.0
"""Metres. Further away, a small error in the robot's yaw makes a wall look like an obstacle."""
POSE_ERROR = 0.2
"""Metres from a mapped wall, or from a teammate's hull, within which a point belongs to that."""
SECTORS = 120


class Obstacles:
    """Points in `map`. One is remembered until the lidar looks there again."""

    def __init__(self, floor: Floor) -> None:
        self._floor = floor
        self.scan = np.zeros(0, complex)
        """Everything within range in the latest scan, mapped or not."""
        self.points = np.zeros(0, complex)

    def add_scan(self, offsets: np.ndarray, pose: Pose) -> None:
        """`offsets` are ahead and to the left of the robot, which took the scan at `pose`."""
        self.scan = pose.point + offsets[np.abs(offsets) < RANGE] * cmath.rect(1, pose.yaw)

    def update(self, robot: complex, teammates: Sequence[complex]) -> None:
        """Bring `points` up to date with the latest scan."""
        free_range = np.full(SECTORS, RANGE - POSE_ERROR)
        np.minimum.at(free_range, _sector(self.scan - robot), np.abs(self.scan - robot))
        offsets = self.points - robot
        hidden = np.abs(offsets) > free_range[_sector(offsets)] + POSE_ERROR
        to_teammates = np.abs(np.subtract.outer(self.scan, teammates)).min(axis=1, initial=np.inf)
        new = self.scan[to_teammates > self._floor.radius + POSE_ERROR]
        if len(new):
            new = new[self._floor.clearance(new) > POSE_ERROR]
        self.points = np.append(self.points[hidden], new)

    def forget(self) -> None:
        self.points = self.points[:0]


def _sector(offsets: np.ndarray) -> np.ndarray:
    return (np.angle(offsets) * SECTORS // math.tau).astype(int)
