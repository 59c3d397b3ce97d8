"""Whether a robot's odometry shows that its commands have any effect."""

import math

import numpy as np

from tandem.robots.motion import Velocity, relative
from tandem.robots.robot_type import RobotType

COMMANDED_TRAVEL = 0.5
MIN_TRAVEL = 0.05
"""In the robot's radii. It is stuck if it is told to go the first, and goes under the second."""
REACTION = 1.0
"""Seconds that any robot gets to start moving, besides twice its type's `delay`."""
MEMORY = 10.0
"""Seconds. Commands too small to turn a wheel must not add up for ever."""


class Progress:
    """It notices blocked wheels, and odometry that keeps coming with one pose."""

    def __init__(self, body: RobotType) -> None:
        self._radius = body.outer_radius
        self._reaction = REACTION + 2 * body.delay
        self._last_moved_at: np.ndarray | None = None
        self.reset()

    def reset(self) -> None:
        self._commanded = np.zeros(3)
        self._commanded_seconds = 0.0

    def add_command(self, velocity: Velocity, seconds: float) -> None:
        if any(velocity):
            self._commanded += np.multiply(velocity, seconds)
            self._commanded_seconds += seconds

    def is_stuck(self, pose: np.ndarray) -> bool:
        """Takes each new `pose` of the odometry."""
        if self._last_moved_at is None or self._moved_to(pose) or self._commanded_seconds > MEMORY:
            self._last_moved_at = pose
            self.reset()
        waited = self._commanded_seconds > self._reaction
        return waited and self._travel(self._commanded) > COMMANDED_TRAVEL * self._radius

    def _moved_to(self, pose: np.ndarray) -> bool:
        assert self._last_moved_at is not None
        return self._travel(relative(self._last_moved_at, pose)) > MIN_TRAVEL * self._radius

    def _travel(self, motion: np.ndarray) -> float:
        """The most that a point on the robot's rim moves."""
        ahead, left, turn = motion
        return math.hypot(ahead, left) + self._radius * abs(turn)
