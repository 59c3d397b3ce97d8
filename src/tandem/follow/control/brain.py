"""The learned part of a follower, which the pilot consults and may overrule."""

import math
from typing import Protocol

import numpy as np

from tandem.follow.control import control
from tandem.follow.control.control import Control
from tandem.follow.perception.detector import Detection, Detector
from tandem.follow.task.definition import Task
from tandem.vision.frames import STACK


class Brain(Protocol):
    """For each frame: `see`, and then `steer`."""

    sighted: bool
    """If not, its sightings only repeat where the leader should be."""

    def see(self, stack: np.ndarray, sent: np.ndarray, expected: complex | None) -> list[Detection]:
        """`sent` (4, 2) are the last commands, newest first, as shares of their limits."""

    def steer(self, leader: Detection | None, sent: np.ndarray, afresh: bool) -> np.ndarray:
        """A speed and a turn rate. With `afresh`, earlier frames say nothing about this one."""


def reading_of(task: Task, leader: Detection | None, last: np.ndarray) -> np.ndarray:
    """What control is told of one frame."""
    if leader is None:
        return last * (np.arange(control.READING) != control.SEEN)
    aside = math.remainder(leader.bearing - task.formation.angle, math.tau)
    return np.array([leader.gap - task.formation.gap, aside, leader.gap_std, 1])


class SightAndControl:
    sighted = True

    def __init__(self, task: Task, detector: Detector, control_network: Control) -> None:
        self._task, self._detector, self._control = task.practice, detector, control_network
        self._readings = np.zeros((STACK, control.READING))

    def see(self, stack: np.ndarray, sent: np.ndarray, expected: complex | None) -> list[Detection]:
        return self._detector.detect(stack[-1], expected)

    def steer(self, leader: Detection | None, sent: np.ndarray, afresh: bool) -> np.ndarray:
        reading = reading_of(self._task, leader, self._readings[-1])
        self._readings = np.vstack([self._readings[1:], reading])
        if afresh or not self._readings[:-1, control.SEEN].any():
            self._readings[:] = reading
        return self._control(self._readings, sent) if leader else np.zeros(2)
