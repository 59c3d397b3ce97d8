"""The velocity that takes one robot along its route: pure pursuit, kept clear by the scan."""

import cmath
import math

import numpy as np

from tandem.missions.poses.source import Pose, turn_between
from tandem.robots.motion import STILL, Velocity
from tandem.robots.robot_type import RobotType

LOOKAHEAD_POINTS = 4
TURN_GAIN = 1.4
"""Per second, for a type with no `delay`. It is low enough for 0.5 s of lag in the network."""
TURN_SMOOTHING = 0.12
"""Seconds: the time constant of a filter on the turn rate, against the noise of the pose."""
MAX_HEADING_ERROR = 0.9
"""Radians at which it has slowed to a turn on the spot."""
BRAKING = 0.3
ACCELERATION = 0.5
"""Both are in m/s²."""
LIMIT_SHARE = 0.6
"""Of a robot's own limit. The rest is left for turning, since a late turn makes it weave."""
STOP_TOLERANCE = 0.4
"""Of the spacing of a route's points."""
BERTHS = (1.7, 1.45, 1.25)
"""Radii by which it tries to pass what it scans. It takes the widest that leaves a way."""


class RouteFollower:
    def __init__(self, body: RobotType, speed: float, spacing: float) -> None:
        self._body = body
        self._acceleration = min(ACCELERATION, (body.max_acceleration or math.inf) * LIMIT_SHARE)
        self._speed = speed
        self._spacing = spacing
        self.velocity = STILL
        """The last command."""

    def progress(self, point: complex, route: np.ndarray) -> int:
        """Which of the first few points of `route` the robot is at. The last takes arriving."""
        nearest = int(np.abs(route[: 2 * LOOKAHEAD_POINTS] - point).argmin())
        short = nearest == len(route) - 1 and self._distance_to_go(point, route[-2:]) > 0
        return max(nearest - short, 0)

    def follow(
        self, pose: Pose, route: np.ndarray, permitted: int, scan: np.ndarray, seconds: float
    ) -> Velocity:
        """Along `route`, which begins where the robot is, and no further than point `permitted`.

        `scan` has points in `map`, and `seconds` have passed since the last command.
        """
        reach = min(LOOKAHEAD_POINTS, len(route) - 1)
        onwards = _direction(route[reach - 1], route[reach])
        aim = route[reach] + onwards * self._spacing * (LOOKAHEAD_POINTS - reach)
        heading = self._clear_heading(scan - pose.point, aim - pose.point, reach * self._spacing)
        error = turn_between(pose.yaw, heading)
        to_go = self._distance_to_go(pose.point, route[: permitted + 1]) if permitted else 0.0
        to_go -= self.velocity.forward * self._body.delay
        speed = min(self._speed, math.sqrt(2 * BRAKING * max(to_go, 0.0)))
        speed *= max(1 - (error / MAX_HEADING_ERROR) ** 2, 0.0)
        turn = TURN_GAIN * error / (1 + 3 * self._body.delay)
        turn += (self.velocity.turn - turn) * math.exp(-seconds / TURN_SMOOTHING)
        if not permitted and abs(error) < MAX_HEADING_ERROR / 4:
            turn = 0.0
        change = self._acceleration * seconds
        speed = min(max(speed, self.velocity.forward - change), self.velocity.forward + change)
        self.velocity = self._body.limit(Velocity(speed, 0.0, turn))
        return self.velocity

    def stop(self) -> Velocity:
        self.velocity = STILL
        return STILL

    def _distance_to_go(self, point: complex, route: np.ndarray) -> float:
        """Until the robot is near enough to the end of `route`."""
        if len(route) < 2:
            return 0.0
        past_first = ((point - route[0]) / _direction(route[0], route[1])).real
        return float(np.abs(np.diff(route)).sum()) - past_first - STOP_TOLERANCE * self._spacing

    def _clear_heading(self, offsets: np.ndarray, aim: complex, distance: float) -> float:
        """The nearest to `aim` that passes the points at `offsets`, for the next `distance`."""
        radius = self._body.outer_radius
        near = offsets[np.abs(offsets) < distance + radius]
        bearings = np.angle(near / aim)
        left = bearings > 0
        for berth in BERTHS:
            widths = np.arcsin((berth * radius / np.abs(near)).clip(max=1))
            highest = (bearings - widths)[left].min(initial=math.pi)
            lowest = (bearings + widths)[~left].max(initial=-math.pi)
            if lowest <= highest:
                return cmath.phase(aim) + min(max(0.0, lowest), highest)
        return cmath.phase(aim)


def _direction(start: complex, end: complex) -> complex:
    return cmath.rect(1, cmath.phase(end - start))
