"""What every source of a robot's pose provides. Times are seconds on the caller's clock."""

import cmath
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

MAX_AGE = 1.0
"""Seconds after which a pose, or odometry, is stale."""


class Pose(NamedTuple):
    point: complex
    yaw: float

    @classmethod
    def of(cls, values: Iterable[float]) -> Self:
        """From x, y and yaw."""
        x, y, yaw = map(float, values)
        return cls(complex(x, y), yaw)

    @property
    def array(self) -> np.ndarray:
        return np.array([self.point.real, self.point.imag, self.yaw])


def turn_between(start: float, end: float) -> float:
    """The shortest turn from one yaw to another."""
    return math.remainder(end - start, math.tau)


class PoseSource(ABC):
    """One robot's pose in `map`: its readings, carried forward by its odometry."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._odometry: deque[tuple[float, Pose]] = deque(maxlen=100)
        self._commanded_since = math.inf

    @property
    @abstractmethod
    def pose(self) -> Pose: ...

    @property
    @abstractmethod
    def std(self) -> float:
        """The standard deviation of each coordinate of `pose`, in metres."""

    @abstractmethod
    def add_reading(self, reading: Pose, when: float) -> None:
        """`when` is the time at which it was true."""

    @abstractmethod
    def missing(self, now: float) -> str:
        """Which input has never come or is stale, if any, as in "no odometry from ada"."""

    @abstractmethod
    def fault(self) -> str:
        """Why the pose is not to be trusted although its inputs come, if so, and what to do."""

    def pose_at(self, when: float) -> Pose:
        """A moment ago, as when a scan was taken."""
        now, then = self._odometry_at(math.inf), self._odometry_at(when)
        pose = self.pose
        shift = (then.point - now.point) * cmath.rect(1, pose.yaw - now.yaw)
        return Pose(pose.point + shift, pose.yaw + turn_between(now.yaw, then.yaw))

    def add_odometry(self, odometry: Pose, now: float) -> None:
        self._odometry.append((now, odometry))

    def add_command(self, moving: bool, now: float) -> None:
        """Whether the robot has just been told to move."""
        self._commanded_since = min(self._commanded_since, now) if moving else math.inf

    def _missing_odometry(self, now: float) -> str:
        fresh = self._odometry and now - self._odometry[-1][0] <= MAX_AGE
        return "" if fresh else f"no odometry from {self.name}"

    def _odometry_at(self, when: float) -> Pose:
        """Interpolated, or else the oldest or the newest."""
        later: tuple[float, Pose] | None = None
        for then, before in reversed(self._odometry):
            if then <= when:
                if later is None:
                    return before
                share = (when - then) / (later[0] - then)
                after = later[1]
                point = before.point + share * (after.point - before.point)
                return Pose(point, before.yaw + share * turn_between(before.yaw, after.yaw))
            later = then, before
        return later[1] if later else Pose(0j, 0.0)
