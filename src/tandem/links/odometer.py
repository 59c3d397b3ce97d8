"""Odometry that starts at zero and never jumps, from a robot's own, which may do neither."""

import dataclasses
import math
from collections import deque

import numpy as np

from tandem.links.link import Reading
from tandem.robots.motion import Velocity, compose, relative, wrap

VELOCITY_WINDOW = 0.15
"""Seconds. Over less, the jitter of arrival times would drown a velocity."""


class Odometer:
    def __init__(self, max_speed: float) -> None:
        self._max_speed = max_speed
        self._pose = np.zeros(3)
        self.reconnected()

    def reconnected(self) -> None:
        """The robot may have restarted, so its next pose says nothing about the way there."""
        self._last: Reading | None = None
        self._recent: deque[tuple[float, np.ndarray]] = deque(maxlen=100)

    def __call__(self, reading: Reading) -> Reading:
        """The reading with a continuous pose, and with a velocity."""
        last = self._last or reading
        self._last = reading
        step = relative(last.pose, reading.pose)
        # More than the robot can have moved is a garbled packet, or a reset by another program.
        if math.hypot(*step[:2]) < 2 * self._max_speed * (reading.taken - last.taken + 1):
            self._pose = compose(self._pose, step)
        self._recent.append((reading.taken, self._pose))
        while len(self._recent) > 2 and reading.taken - self._recent[1][0] > VELOCITY_WINDOW:
            self._recent.popleft()
        then, before = self._recent[0]
        turn = float(wrap(self._pose[2] - before[2]))
        forward, left, _ = relative(np.add(before, (0, 0, turn / 2)), self._pose)
        seconds = max(reading.taken - then, VELOCITY_WINDOW / 2)
        velocity = reading.velocity or Velocity(forward / seconds, left / seconds, turn / seconds)
        return dataclasses.replace(reading, pose=self._pose, velocity=velocity)
