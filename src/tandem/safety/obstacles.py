"""Slowing a robot so that it can always stop short of what its lidar sees."""

import math

import numpy as np

from tandem.robots.motion import STILL, Velocity, advance, relative
from tandem.robots.robot_type import RobotType
from tandem.robots.scan import free_distance, obstacles_among

MARGIN = 0.03
"""Metres to keep between the robot and anything in its scan."""
SCAN_TIMEOUT = 0.6
"""Seconds without a new scan, after which the robot stands. A TurtleBot 3's come every 0.2 s."""
MAX_SCAN_AGE = 1.0
"""Seconds by which a real robot's scan may be late. Its stamp is that of its first beam."""
REACTION = 0.25
"""Seconds for a scan to be taken and a command to arrive, besides the robot's own delays."""
BRAKING = 0.5
"""m/s² at which to plan a stop, unless the robot can only do less."""
CREEP = 0.005
"""m/s. With room for less than this, the robot stands."""

PERSON_STANDOFF = 0.25
"""Near people it stops so many metres sooner. A scan shows shins, and feet reach further."""
PERSON_MARGIN = 0.2
PASSING_SPEED = 0.4
"""It passes nearer than that margin at this many m/s at most, which still lets it through doors."""
REAR_SECTORS = np.radians([-50, -30, -10, 10, 30, 50])
"""A scan covers what is behind if it has a hit between each two of these. No hit may be open
floor, but it may as well be a masked or shorter scan."""


def stopping_distance(body: RobotType, speed: float) -> float:
    return speed * _reaction(body) + speed**2 / (2 * _braking(body))


def stopping_speed(body: RobotType, distance: float) -> float:
    """The inverse of `stopping_distance`. It is zero for no distance, or less."""
    lag = _braking(body) * _reaction(body)
    return math.sqrt(lag**2 + 2 * _braking(body) * max(distance, 0)) - lag


def _reaction(body: RobotType) -> float:
    return REACTION + body.delay + body.motor_lag


def _braking(body: RobotType) -> float:
    return min(BRAKING, body.max_acceleration or math.inf)


class ObstacleBrake:
    """Times are seconds on the caller's clock."""

    def __init__(self, body: RobotType) -> None:
        self._body = body
        self._points = np.empty((0, 2))
        self._scanned = -math.inf
        self._moved = np.zeros(3)
        """The robot's pose relative to where it took the scan, by the commands since then."""

    @property
    def ever_scanned(self) -> bool:
        return self._scanned > -math.inf

    @property
    def sees_behind(self) -> bool:
        from_behind = np.arctan2(-self._points[:, 1], -self._points[:, 0])
        return bool(np.histogram(from_behind, REAR_SECTORS)[0].all())

    def add_scan(self, points: np.ndarray, now: float) -> None:
        """`points` are (n, 2), in `base_link`."""
        self._points = obstacles_among(points, self._body)
        self._scanned = now
        self._moved = np.zeros(3)

    def add_command(self, velocity: Velocity, seconds: float) -> None:
        if any(velocity):
            steady = np.array(velocity)
            self._moved, _ = advance(self._moved, steady, steady, seconds, self._body.motor_lag)

    def is_blind(self, now: float) -> bool:
        return now - self._scanned > SCAN_TIMEOUT

    def limit(self, velocity: Velocity) -> Velocity:
        """`velocity`, slowed along the same path. A round robot may always turn on the spot."""
        as_poses = np.column_stack([self._points, np.zeros(len(self._points))])
        points = relative(self._moved, as_poses)[:, :2]
        speed = math.hypot(velocity.forward, velocity.left)
        if not speed:
            within_its_sweep = np.hypot(*points.T) < self._body.outer_radius
            return STILL if self._body.has_corners and within_its_sweep.any() else velocity
        if self._body.near_people:
            passing = max(self._safe_speed(points, velocity, PERSON_MARGIN), PASSING_SPEED)
            allowed = min(self._safe_speed(points, velocity, MARGIN, PERSON_STANDOFF), passing)
        else:
            allowed = self._safe_speed(points, velocity, MARGIN)
        if allowed >= speed:
            return velocity
        if allowed < CREEP:
            return self.limit(Velocity(turn=velocity.turn))
        return velocity.scaled(allowed / speed)

    def _safe_speed(
        self, points: np.ndarray, velocity: Velocity, margin: float, standoff: float = 0.0
    ) -> float:
        """At which it can stop `standoff` before it comes within `margin` of a point."""
        body = self._body
        needed = stopping_distance(body, math.hypot(velocity.forward, velocity.left)) + standoff
        room = free_distance(points, velocity, body.outer_radius + margin, needed)
        return math.inf if room >= needed else stopping_speed(body, room - standoff)
