"""Where a leader has driven. Points are complex numbers, x + 1j * y, in a frame on the floor."""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Trail:
    """A leader's path, as points `spacing` metres apart. It grows as the leader drives on, and
    shrinks as the leader backs along it."""

    def __init__(self, start: complex, leader: complex, spacing: float) -> None:
        """It begins as a straight line from `start` to the leader."""
        self._spacing = spacing
        self.points = [start]
        self.extend(leader)

    def extend(self, leader: complex) -> None:
        points = self.points
        while len(points) > 1 and self._is_behind_last(leader):
            points.pop()
        while abs(way := leader - points[-1]) >= self._spacing:
            points.append(points[-1] + self._spacing * way / abs(way))
        self.end = leader

    def _is_behind_last(self, leader: complex) -> bool:
        """Whether it has come back past the last point. One far to the side has gone round."""
        to_last, to_previous = abs(leader - self.points[-1]), abs(leader - self.points[-2])
        if to_last > 10 * self._spacing:
            return to_last - to_previous > 0.8 * self._spacing
        return to_previous < max(to_last, self._spacing)

    def trim(self, metres: float) -> float:
        """Forget up to so much of its start. Returns how much that was."""
        count = min(max(int(metres / self._spacing), 0), max(len(self.points) - 2, 0))
        del self.points[:count]
        return count * self._spacing


class Projection(NamedTuple):
    along: float
    """Metres from a curve's start to its nearest point."""
    left: float
    """Metres to the left of the curve."""


class Curve:
    """A line through at least two points, measured along its length."""

    def __init__(self, points: Sequence[complex] | np.ndarray) -> None:
        given = np.asarray(points, complex)
        self.points = given[np.abs(np.diff(given, prepend=math.inf)) > 1e-9]
        self._segments = np.diff(self.points)
        self.distances = np.concatenate([[0], np.cumsum(np.abs(self._segments))])
        self.length = float(self.distances[-1])
        self._middles = (self.distances[1:] + self.distances[:-1]) / 2
        self._headings = np.unwrap(np.angle(self._segments))

    def smoothed(self, std: float) -> "Curve":
        """Averaged by a Gaussian of `std` metres. Both ends stay where they are."""
        count = max(math.ceil(3 * self.length / std), 2)
        points = self.point_at(np.linspace(0, self.length, count + 1))
        offsets = np.arange(-9, 10)
        weights = np.exp(-0.5 * (offsets * self.length / count / std) ** 2)
        padded = np.pad(points, offsets[-1], "reflect", reflect_type="odd")
        return Curve(np.convolve(padded, weights / weights.sum(), "valid"))

    def point_at(self, along: np.ndarray) -> np.ndarray:
        return np.interp(along, self.distances, self.points)

    def heading_at(self, along: np.ndarray | float) -> np.ndarray:
        return np.interp(along, self._middles, self._headings)

    def curvature_at(self, along: np.ndarray | float, span: float) -> np.ndarray:
        """1/m, positive to the left, as the mean over `span` metres."""
        return (self.heading_at(along + span / 2) - self.heading_at(along - span / 2)) / span

    def project(self, point: complex, first: float = 0.0, last: float = math.inf) -> Projection:
        """Onto the stretch from `first` to `last` metres, since a curve may cross itself."""
        offsets = (point - self.points[:-1]) / self._segments
        shares = offsets.real.clip(0, 1)
        misses = np.abs((offsets - shares) * self._segments)
        misses[(self.distances[1:] < min(first, self.length)) | (self.distances[:-1] > last)] = (
            np.inf
        )
        index = int(misses.argmin())
        along = self.distances[index] + shares[index] * abs(self._segments[index])
        return Projection(float(along), math.copysign(misses[index], offsets[index].imag))

    def beyond_end(self, point: complex) -> float:
        """Metres by which `point` lies past the end, in the curve's last direction."""
        return ((point - self.points[-1]) * cmath.rect(1, -self._headings[-1])).real
