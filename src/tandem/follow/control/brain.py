"""The learned part of a follower, which the pilot consults and may overrule."""

import cmath
import math
from typing import NamedTuple, Protocol

import numpy as np

from tandem.follow.control import control
from tandem.follow.control.control import Control
from tandem.follow.perception.geometry import Geometry
from tandem.follow.perception.sight import Sight
from tandem.follow.task.definition import Task
from tandem.vision.frames import STACK


class Sighting(NamedTuple):
    """A robot that looks like the leader."""

    place: complex
    """Of its centre: metres ahead of the follower's, and to the left."""
    confidence: float
    spread: float = 0.0
    """The likely error of its gap, in metres."""
    blocked: float = 0.0
    """The probability that something stands in front of it."""
    spot: tuple[float, ...] = ()
    """Where it is in the frame, as `views` describes. Its place does not say how high."""

    @property
    def gap(self) -> float:
        return abs(self.place)

    @property
    def bearing(self) -> float:
        """Radians, positive to the left."""
        return cmath.phase(self.place)


class Brain(Protocol):
    """For each frame: `see`, and then `steer`."""

    sighted: bool
    """If not, its sightings only repeat where the leader should be."""

    def see(self, stack: np.ndarray, sent: np.ndarray, expected: complex | None) -> list[Sighting]:
        """`sent` (4, 2) are the last commands, newest first, as shares of their limits."""

    def steer(self, leader: Sighting | None, sent: np.ndarray, afresh: bool) -> np.ndarray:
        """A speed and a turn rate. With `afresh`, earlier frames say nothing about this one."""


class Eye:
    """Sight, with the geometry of one robot's camera."""

    def __init__(self, task: Task, sight: Sight) -> None:
        self._sight, self._geometry = sight, Geometry(task)
        self._focal_length = task.camera.focal_length

    def __call__(self, frame: np.ndarray, expected: complex | None = None) -> list[Sighting]:
        geometry, sightings = self._geometry, []
        spot = None if expected is None else geometry.spot(expected)
        for one in self._sight(frame, self._focal_length, [] if spot is None else [spot]):
            if (place := geometry.place(one.spot)) is not None:
                spread, seen_at = one.spread * geometry.sensitivity(abs(place)), tuple(one.spot)
                sightings.append(Sighting(place, one.confidence, spread, one.blocked, seen_at))
        return sightings


def reading_of(task: Task, leader: Sighting | None, last: np.ndarray) -> np.ndarray:
    """What control is told of one frame."""
    if leader is None:
        return last * (np.arange(control.READING) != control.SEEN)
    aside = math.remainder(leader.bearing - task.formation.angle, math.tau)
    return np.array([leader.gap - task.formation.gap, aside, leader.spread, 1])


class SightAndControl:
    sighted = True

    def __init__(self, task: Task, eye: Eye, control_network: Control) -> None:
        self._task, self._eye, self._control = task.practice, eye, control_network
        self._readings = np.zeros((STACK, control.READING))

    def see(self, stack: np.ndarray, sent: np.ndarray, expected: complex | None) -> list[Sighting]:
        return self._eye(stack[-1], expected)

    def steer(self, leader: Sighting | None, sent: np.ndarray, afresh: bool) -> np.ndarray:
        reading = reading_of(self._task, leader, self._readings[-1])
        self._readings = np.vstack([self._readings[1:], reading])
        if afresh or not self._readings[:-1, control.SEEN].any():
            self._readings[:] = reading
        return self._control(self._readings, sent) if leader else np.zeros(2)
