"""Triangle meshes of one colour each, which every renderer can draw."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

Colour = tuple[float, ...]
"""Red, green and blue, from 0 to 1."""
_SIDES = 32


class Piece(NamedTuple):
    vertices: np.ndarray
    faces: np.ndarray
    """int32 (faces, 3), anticlockwise from outside."""
    colour: Colour

    def moved(self, by: Sequence[float] | np.ndarray, turn: np.ndarray | None = None) -> Self:
        """Turned by a matrix, and then shifted."""
        turned = self.vertices if turn is None else self.vertices @ turn.T
        return self._replace(vertices=(turned + by).astype(np.float32))


def by_colour(pieces: Sequence[Piece]) -> list[Piece]:
    """Those of each colour joined into one, in the order that the colours first come."""
    joined = []
    for colour in dict.fromkeys(piece.colour for piece in pieces):
        same = [piece for piece in pieces if piece.colour == colour]
        starts = itertools.accumulate((len(piece.vertices) for piece in same), initial=0)
        faces = [piece.faces + start for piece, start in zip(same, starts, strict=False)]
        joined.append(Piece(np.vstack([p.vertices for p in same]), np.vstack(faces), colour))
    return joined


def block(halves: Sequence[float] | np.ndarray, colour: Colour) -> Piece:
    return _hull(np.array(list(itertools.product((-1, 1), repeat=3))) * halves, colour)


def cylinder(halves: Sequence[float], colour: Colour) -> Piece:
    """Upright. A thin one has fewer sides."""
    sides = _SIDES if halves[0] > halves[2] / 4 else 8
    return _hull(_rings(np.ones(2), np.array([-1, 1]), sides) * halves, colour)


def ball(halves: Sequence[float], colour: Colour, stretch: float = 0.0) -> Piece:
    """With `stretch`, its halves are pulled so far up and down, into a capsule."""
    angles = np.radians([-80, -50, -25, -1, 1, 25, 50, 80])
    points = _rings(np.cos(angles), np.sin(angles) / np.sin(angles[-1]), 12) * halves
    points[:, 2] += stretch * np.sign(points[:, 2])
    return _hull(points, colour)


def ribbon(points: np.ndarray, width: float, height: float, colour: Colour) -> Piece:
    """A level strip through `points` (x, y). Its straight lengths overlap a little."""
    starts, ends = points[:-1] @ [1, 1j], points[1:] @ [1, 1j]
    starts, ends = starts[starts != ends], ends[starts != ends]
    ahead = (ends - starts) / np.abs(ends - starts) * width / 2
    starts, ends, left = starts - ahead / 4, ends + ahead / 4, 1j * ahead
    corners = np.column_stack([starts + left, starts - left, ends + left, ends - left]).ravel()
    vertices = np.column_stack([corners.real, corners.imag, np.full(len(corners), height)])
    faces = 4 * np.arange(len(starts))[:, None] + [0, 1, 2, 1, 3, 2]
    return Piece(vertices.astype(np.float32), faces.reshape(-1, 3).astype(np.int32), colour)


def _rings(radii: np.ndarray, heights: np.ndarray, sides: int) -> np.ndarray:
    around = np.outer(radii, np.exp(2j * np.pi * np.arange(sides) / sides)).ravel()
    return np.column_stack([around.real, around.imag, heights.repeat(sides)])


def _hull(points: np.ndarray, colour: Colour) -> Piece:
    from scipy.spatial import ConvexHull

    hull = ConvexHull(points)
    a, b, c = points[hull.simplices].swapaxes(0, 1)
    outwards = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(axis=1) > 0
    faces = np.where(outwards[:, None], hull.simplices, hull.simplices[:, ::-1])
    return Piece(points.astype(np.float32), faces.astype(np.int32), colour)
