"""A lidar's scan as points round the robot, and how far the robot can drive among them."""

import math
from typing import NamedTuple

import numpy as np

from tandem.robots.motion import Velocity
from tandem.robots.robot_type import Lidar, RobotType

PATH_STEP = 0.01
"""Metres between the places at which a path is checked."""


class Scan(NamedTuple):
    """The fields of a LaserScan, in the lidar's own frame."""

    ranges: np.ndarray
    angle_min: float
    angle_increment: float
    """It may be negative."""
    range_min: float = 0.0
    range_max: float = math.inf

    def points(self, mount: Lidar | None) -> np.ndarray:
        """Every hit, as (n, 2) metres ahead and to the left of the robot's centre.

        Without a `mount`, the scan is in `base_link` already.
        """
        ranges = np.asarray(self.ranges, float)
        # Drivers say "no hit" with NaN, infinity, zero, or any range outside their limits.
        valid = (ranges > 0) & (ranges >= self.range_min) & (ranges <= self.range_max)
        beams = np.flatnonzero(valid & np.isfinite(ranges))
        yaw = math.radians(mount.yaw_deg) if mount else 0.0
        angles = yaw + self.angle_min + self.angle_increment * beams
        points = ranges[beams, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        return points + np.array([mount.ahead, mount.left]) if mount else points


def obstacles_among(points: np.ndarray, body: RobotType) -> np.ndarray:
    """`points`, less those on the robot itself, such as its own posts."""
    half_size = np.array([body.size.length, body.size.width]) / 2
    own = (np.abs(points) <= half_size).all(axis=1) & (np.hypot(*points.T) <= body.outer_radius)
    return points[~own]


def free_distance(points: np.ndarray, velocity: Velocity, radius: float, limit: float) -> float:
    """Metres that a disc can drive along the arc of `velocity` before it touches one of `points`.

    It is infinite if nothing is touched within `limit`. A disc that is too close to something
    already may drive on as long as that takes it no closer.
    """
    speed = math.hypot(velocity.forward, velocity.left)
    distances = np.hypot(*points.T)
    near = points[distances < limit + radius]
    if not (speed and len(near)):
        return math.inf
    travelled = np.arange(0.0, limit + PATH_STEP, PATH_STEP)
    turned = velocity.turn / speed * travelled
    # The chord of an arc is shorter than the arc, and points halfway through its turn.
    chords = travelled * np.sinc(turned / (2 * np.pi))
    headings = math.atan2(velocity.left, velocity.forward) + turned / 2
    path = chords[:, None] * np.column_stack([np.cos(headings), np.sin(headings)])
    clearances = np.linalg.norm(path[:, None] - near, axis=2).min(axis=1)
    touching = np.flatnonzero(clearances < min(radius, clearances[0] - 1e-9))
    return float(travelled[touching[0] - 1]) if len(touching) else math.inf
