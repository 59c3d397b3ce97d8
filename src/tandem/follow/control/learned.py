"""The learned part of a follower, which its safety rules may overrule."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from tandem.follow.control.dqn import READING, SEEN, Dqn, reading_of
from tandem.follow.perception.detector import Detection, Detector
from tandem.follow.task.definition import Task
from tandem.vision.frames import STACK


class LearnedControl(Protocol):
    """A detector and a DQN, or one network that does both. For each frame: `detect`, then `act`.

    `actions` (4, 2) are the last ones, newest first, as shares of the top speed and turn rate.
    """

    has_detector: bool
    """If not, its detections only repeat where the leader should be."""

    def detect(
        self, frames: Sequence[np.ndarray], actions: np.ndarray, expected: complex | None
    ) -> list[Detection]:
        """The candidates in the last of `frames`."""

    def act(self, leader: Detection | None, actions: np.ndarray, reset: bool) -> np.ndarray:
        """A speed and a turn rate. With `reset`, earlier frames say nothing about this one."""


class DetectorAndDqn:
    has_detector = True

    def __init__(self, task: Task, detector: Detector, dqn: Dqn) -> None:
        self._task = task.practice
        self._detector = detector
        self._dqn = dqn
        self._readings = np.zeros((STACK, READING))

    def detect(
        self, frames: Sequence[np.ndarray], actions: np.ndarray, expected: complex | None
    ) -> list[Detection]:
        return self._detector.detect(frames[-1], expected)

    def act(self, leader: Detection | None, actions: np.ndarray, reset: bool) -> np.ndarray:
        reading = reading_of(self._task, leader, self._readings[-1])
        self._readings = np.vstack([self._readings[1:], reading])
        if reset or not self._readings[:-1, SEEN].any():
            self._readings[:] = reading
        if not leader:
            return np.zeros(2)
        limits = self._task.max_speed, self._task.max_turn_rate
        return self._dqn.peak(self._readings, actions).clip(-1, 1) * limits
