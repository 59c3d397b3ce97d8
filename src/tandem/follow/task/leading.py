"""Driving the leader along its course, from its measured pose."""

import bisect
import math

import numpy as np

from tandem.follow.task.course import Course, Pace
from tandem.robots.motion import STILL, Velocity, relative, wrap
from tandem.robots.robot_type import RobotType

REVERSE_SHARE = 0.6
"""Of its `max_reverse`, which leaves a twin behind it some to spare."""
SPOT_TURN_RATE = 0.6
"""rad/s, at a sharp corner."""
HEADING_TOLERANCE = 0.03
"""Radians within which it then drives on."""


class PathFollower:
    def __init__(
        self, robot: RobotType, course: Course, pace: Pace, rng: np.random.Generator
    ) -> None:
        self._robot = robot
        self._path = course.path
        self._pace = pace
        self._rng = rng
        # Metres driven while an offset from the path dies away, at any speed and in reverse.
        self._settling = max(
            robot.outer_radius / 0.9, 4 * (robot.delay + robot.motor_lag) * pace.speed
        )
        self.max_offset = 2.5 * self._settling
        """Metres from the path. From further off, it would drive in circles."""
        self._speed = 0.0
        self._redraw_at = -math.inf
        self._along: float | None = None
        """Metres into the lap, and less than none just after a stop at the lap's end."""
        self._last_stop = -math.inf
        """Where it last stopped. It does not reverse past that."""
        self._found_at = self._furthest = 0.0
        self._stopped_at: float | None = None

    def command(self, pose: np.ndarray, now: float) -> Velocity | None:
        """For a leader at `pose`, at `now` seconds. None if it is too far from the path."""
        if now >= self._redraw_at:
            self._speed, seconds = self._pace.draw(self._rng)
            self._redraw_at = now + seconds
        path = self._path
        if (
            self._along is None
            or math.dist(path.pose_at(self._along)[:2], pose[:2]) > self.max_offset
        ):
            self._along = self._find(pose)
            if self._along is None:
                return None
        if not (ahead := self._next_stop()):
            return self._steer(pose, math.inf)
        distance, seconds, yaw = ahead
        if self._along < distance - 2e-6:
            return self._steer(pose, distance - 1e-6)
        self._stopped_at = now if self._stopped_at is None else self._stopped_at
        if now - self._stopped_at < seconds:
            return STILL
        if abs(turn := float(wrap(yaw - pose[2]))) > HEADING_TOLERANCE:
            rate = turn / (0.25 + 2 * (self._robot.delay + self._robot.motor_lag))
            return Velocity(turn=min(max(rate, -SPOT_TURN_RATE), SPOT_TURN_RATE))
        self._along = self._last_stop = distance + 1e-6
        self._stopped_at = None
        return STILL

    def _find(self, pose: np.ndarray) -> float | None:
        """The nearest place on the path, of those that it faces along."""
        distances = np.linspace(1e-6, self._path.length, 4000, endpoint=False)
        ahead, aside, turned = relative(self._path.pose_at(distances), pose).T
        away = np.hypot(ahead, aside)
        nearest = int(np.argmin(away + self._settling * np.abs(turned)))
        if away[nearest] > self.max_offset:
            return None
        found = self._found_at = self._furthest = float(distances[nearest])
        self._stopped_at = None
        ends = [stop.distance - self._path.length for stop in self._path.stops]
        ends += [stop.distance for stop in self._path.stops]
        self._last_stop = max((end + 1e-6 for end in ends if end < found), default=-math.inf)
        self._last_stop = self._last_stop if self._path.closed else max(self._last_stop, 0)
        return found

    @property
    def _reverse_limit(self) -> float:
        """Some robots reverse only a little, and only over floor that they have just driven."""
        if (most := self._robot.max_reverse) is None:
            return self._last_stop
        return max(self._last_stop, self._found_at, self._furthest - REVERSE_SHARE * most)

    def _next_stop(self) -> tuple[float, float, float] | None:
        if not (stops := self._path.stops):
            return None
        laps, since = divmod(self._last_stop, self._path.length)
        more, index = divmod(bisect.bisect(stops, (since,)), len(stops))
        distance, seconds, yaw = stops[index]
        return distance + (laps + more) * self._path.length, seconds, yaw

    def _steer(self, pose: np.ndarray, until: float) -> Velocity:
        assert self._along is not None
        path = self._path
        settling = self._settling
        along = self._along + float(relative(path.pose_at(self._along), pose)[0])
        self._along = along = min(max(along, self._last_stop), until)
        self._furthest = max(self._furthest, along)
        if along >= until or (along <= self._reverse_limit and self._speed < 0):
            return STILL
        here, next_to_it = path.pose_at(np.array([along, min(along + 1e-3, until)]))
        _, aside, turned = relative(here, pose)
        curvature = wrap(next_to_it[2] - here[2]) / 1e-3
        curvature -= aside / settling**2 + 2 * turned * np.sign(self._speed) / settling
        curvature = np.clip(curvature, -0.8 / settling, 0.8 / settling)
        return Velocity(self._speed, 0.0, float(self._speed * curvature))
