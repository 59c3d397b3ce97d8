"""Where and how fast the leader drives."""

import cmath
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from tandem.settings import Settings

# (length in metres, curvature in 1/m). These turn by 180 degrees, so twice over they close.
_HALF_LAP = [
    (0.30, 0.0),
    (0.14 * math.radians(120), 1 / 0.14),
    (0.15, 0.0),
    (0.14 * math.radians(90), -1 / 0.14),
    (0.10, 0.0),
    (0.25 * math.radians(150), 1 / 0.25),
    (0.28, 0.0),
]
_POINTS = 4000
_ARC_PIECES = 24
LINE_WIDTH = 0.015


class Pace(Settings):
    """The leader moves at `speed` times a random factor, drawn anew every few seconds."""

    speed: float = Field(0.06, ge=0, le=5)
    factors: tuple[float, float] = (-0.5, 1.0)
    redraw_seconds: tuple[float, float] = (1.0, 3.0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, (low, high) in ("factors", self.factors), ("redraw_seconds", self.redraw_seconds):
            if low > high:
                raise ValueError(f"{name} is [{low:g}, {high:g}]; give the lower number first")
        return self

    def draw(self, rng: np.random.Generator) -> tuple[float, float]:
        """A speed, and the seconds to keep it for."""
        return self.speed * rng.uniform(*self.factors), rng.uniform(*self.redraw_seconds)


class Waypoint(Settings):
    """It may be written as a list: [x, y] or [x, y, pause]."""

    x: float = Field(ge=-100, le=100)
    y: float = Field(ge=-100, le=100)
    pause: float = Field(0.0, ge=0, le=3600)
    """Seconds to stand there."""

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, data: Any) -> Any:
        if isinstance(data, list | tuple):
            if len(data) not in (2, 3):
                raise ValueError(f"found {list(data)}; give [x, y] or [x, y, pause]")
            return dict(zip(("x", "y", "pause"), data, strict=False))
        return data


class Course(Settings):
    scale: float = Field(1.0, ge=0.1, le=100)
    """Of the standard lap, which at 1 is 4 m long and bends both ways down to 0.14 m."""
    waypoints: tuple[Waypoint, ...] = Field((), max_length=200)
    """In place of the lap: metres in `map`, from the leader's start on."""
    closed: bool = True
    """Go on from the last waypoint to the first. If not, the leader stays at the last."""
    corner_radius: float = Field(0.0, ge=0, le=100)
    """Metres, or less where the waypoints are too near. At 0 the leader turns on the spot."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.waypoints and (self.corner_radius or not self.closed):
            raise ValueError("corner_radius and closed have no effect without waypoints; add some")
        if self.waypoints and len(self.corners) < 2 + self.closed:
            raise ValueError(
                f"there are {len(self.corners)} different waypoints; give 3 or more, or 2 with "
                "`closed: false`"
            )
        return self

    @property
    def corners(self) -> list[tuple[complex, float]]:
        """Each waypoint and its pause, with those that repeat the one before joined to it."""
        found: list[tuple[complex, float]] = []
        for point, pause in ((complex(w.x, w.y), w.pause) for w in self.waypoints):
            repeats = found and abs(found[-1][0] - point) < 1e-3
            found.append((point, pause + (found.pop()[1] if repeats else 0)))
        if self.closed and len(found) > 1 and abs(found[-1][0] - found[0][0]) < 1e-3:
            found[0] = found[0][0], found[0][1] + found.pop()[1]
        return found

    @property
    def path(self) -> "Path":
        return _path_of(self)


class Route(Course):
    """A course as a user gives it. It changes only what it names of a policy's own."""

    pace: Pace = Pace()
    """On waypoints, the leader keeps a steady speed unless `factors` are given."""


class Stop(NamedTuple):
    """Where the leader stands, and then turns on the spot."""

    distance: float
    seconds: float
    yaw: float


class Path:
    def __init__(
        self, distances: np.ndarray, poses: np.ndarray, stops: Sequence[Stop], closed: bool
    ) -> None:
        self.distances = distances
        self.poses = poses
        self.stops = stops
        self.closed = closed
        self.length = float(distances[-1])
        self.points = poses[:, :2]
        self.middle = complex(*(self.points.min(axis=0) + self.points.max(axis=0)) / 2)
        self.reach = float(np.abs(self.points @ [1, 1j] - self.middle).max())

    def loop(self, spacing: float) -> list[complex]:
        """Evenly spaced points all the way round it, or there and back."""
        points = (self.pose_at(np.arange(0, self.length, spacing)) @ [1, 1j, 0]).tolist()
        return points + ([] if self.closed else points[-2:0:-1])

    def pose_at(self, distance: np.ndarray | float) -> np.ndarray:
        """The pose after driving `distance` metres along it, any number of laps either way."""
        lap = np.mod(distance, self.length) if self.closed else distance
        return np.stack([np.interp(lap, self.distances, column) for column in self.poses.T], -1)


@functools.lru_cache(maxsize=8)
def _path_of(course: Course) -> Path:
    return _through(course) if course.waypoints else _lap(course.scale)


def _lap(scale: float) -> Path:
    """Centred on the origin of `map`."""
    lengths, curvatures = np.array(2 * _HALF_LAP).T
    ends = np.concatenate([[0], np.cumsum(lengths)])
    distances = np.linspace(0, ends[-1], _POINTS + 1)
    yaws = np.interp(distances, ends, np.concatenate([[0], np.cumsum(lengths * curvatures)]))
    strides = np.exp(0.5j * (yaws[1:] + yaws[:-1])) * ends[-1] / _POINTS
    points = np.concatenate([[0], np.cumsum(strides)])
    points = scale * (points - points[:-1].mean())
    return Path(scale * distances, np.column_stack([points.real, points.imag, yaws]), (), True)


def _through(course: Course) -> Path:
    """Straight lines, and an arc or a stop at each corner. It begins as the first corner ends."""
    corners = course.corners
    closed = course.closed
    points = np.array([point for point, _ in corners])
    legs = (np.roll(points, -1) - points)[: None if closed else -1]
    turns = np.angle(np.roll(legs, -1) / legs)  # at the end of each leg
    room = np.minimum(np.abs(legs), np.roll(np.abs(legs), -1)) / 2
    cuts = np.minimum(course.corner_radius * np.tan(np.abs(turns) / 2), room)
    cuts[np.abs(turns) > 3] = 0  # no arc doubles back
    if not closed:
        turns[-1] = cuts[-1] = 0
    yaw = cmath.phase(legs[0])
    distance = 0.0
    point = points[0] + cmath.rect(cuts[-1], yaw)
    rows = [(distance, point.real, point.imag, yaw)]
    stops = []
    for index, (leg, turn, cut) in enumerate(zip(legs, turns, cuts, strict=True)):
        pause = corners[(index + 1) % len(corners)][1]
        straight = abs(leg) - cut - cuts[index - 1]
        arc = cut / math.tan(abs(turn) / 2) * abs(turn) if cut else 0.0
        ends = not closed and index == len(legs) - 1
        if pause or ends or (abs(turn) > 1e-3 and not cut):
            after = yaw + (turn / 2 if cut else turn)
            stops.append(Stop(distance + straight + arc / 2, math.inf if ends else pause, after))
        for length, bend in (
            (straight, 0.0),
            *[(arc / _ARC_PIECES, turn / _ARC_PIECES)] * _ARC_PIECES,
        ):
            point += cmath.rect(length * np.sinc(bend / 2 / math.pi), yaw + bend / 2)
            distance += max(length, 1e-9)
            yaw += bend
            rows.append((distance, point.real, point.imag, yaw))
    table = np.array(rows)
    return Path(table[:, 0], table[:, 1:], stops, closed)
