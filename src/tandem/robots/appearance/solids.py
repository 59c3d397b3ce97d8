"""Simple solids, from which the look of a robot or of anything else is put together."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

CYLINDER, BOX, BALL = range(3)


class Paint(NamedTuple):
    """Brightness runs from 0 to 1."""

    shade: float
    opacity: float = 1.0
    pattern: float = 0.0
    """How strongly a texture shows on it."""
    gloss: float = 0.0


class Solid(NamedTuple):
    """Upright until it is rolled about its x axis and then turned about the vertical."""

    shape: int
    centre: tuple[float, float, float]
    halves: tuple[float, float, float]
    """Half its length, width and height."""
    paint: Paint
    yaw: float = 0.0
    roll: float = 0.0
    taper: float = 0.0
    """The share by which a cylinder is wider at its top than at its middle."""


class Mesh(NamedTuple):
    """Opaque triangles."""

    vertices: np.ndarray
    faces: np.ndarray
    paint: Paint


Shape = Solid | Mesh


def shade_of(colour: Sequence[float]) -> float:
    """The grey that a camera makes of red, green and blue."""
    return 0.299 * colour[0] + 0.587 * colour[1] + 0.114 * colour[2]


def layer(radius: float, bottom: float, top: float, paint: Paint, taper: float = 0.0) -> Solid:
    """An upright cylinder on the vertical axis."""
    middle, half = (top + bottom) / 2, (top - bottom) / 2
    return Solid(CYLINDER, (0, 0, middle), (radius, radius, half), paint, taper=taper)


def rod(start: np.ndarray, end: np.ndarray, radius: float, paint: Paint) -> Solid:
    """A cylinder from one point to another."""
    x, y, z = (end - start).tolist()
    halves = radius, radius, max(math.hypot(x, y, z) / 2, 1e-6)
    roll = math.atan2(math.hypot(x, y), z)
    return Solid(
        CYLINDER, tuple(((start + end) / 2).tolist()), halves, paint, math.atan2(x, -y), roll
    )
