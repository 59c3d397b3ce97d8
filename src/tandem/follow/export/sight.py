"""From a frame to sightings: sight, and the geometry of one robot's camera."""

from typing import NamedTuple

import numpy as np

from tandem.follow.export.parts import Place
from tandem.follow.export.views import View, corrected, corrections
from tandem.follow.inference.graph import Tensor, op, whole
from tandem.follow.inference.layers import shrunk
from tandem.follow.perception import sight as plain
from tandem.follow.perception.geometry import TOP_SIZE_TOLERANCE, Geometry
from tandem.follow.perception.views import SHIFT_UNIT, limited
from tandem.follow.task.definition import Task

NEVER = -1e9
"""Log odds."""


class Sightings(NamedTuple):
    """Each is a vector of one or more. What only holds a place has confidence 0."""

    place: Place
    confidence: Tensor
    spread: Tensor
    blocked: Tensor


def sightings(
    sight: plain.Sight, task: Task, frame: Tensor, expected: Place, tracked: Tensor
) -> Sightings:
    """`expected` counts only if `tracked`."""
    view, geometry = View(frame, task.camera), Geometry(task)
    cells, shape = sight.network("finder", view.overview)[0], view.overview_shape
    for layer in sight.shape.finder:
        shape = shrunk(shape[0], layer), shrunk(shape[1], layer)
    found, odds = _proposals(sight.shape, view, cells, shape)
    spot, ahead = _spot(geometry, task, expected)
    spots = np.concatenate([spot[None], found])
    real = np.concatenate([(tracked & ahead)[None], odds > plain.LEAST_PROPOSED])
    spots, real = _only(spots, _distinct(spots, real))

    first = sight.network("checker", view.close_ups(spots))
    odds = np.where(real, first[:, 0], NEVER)
    order = op("TopK", odds, op("Shape", odds)).indices
    spots = corrected(spots, SHIFT_UNIT * first[:, 1:4])[order]
    real = _distinct(spots, odds[order] > plain.LEAST_CHECKED)
    large = spots[:, 2] >= plain.SMALLEST_RADIUS / view.plain.overview_focal_length
    spots, real = _only(spots, real & large)

    close_ups = view.close_ups(spots)
    both = sight.network("checker", np.concatenate([close_ups, close_ups[:, :, ::-1]]))
    both = both.reshape(2, -1, plain.CHECKER_OUTPUTS)
    verdicts = (both[0] + plain.MIRRORED * both[1]) / 2
    spots = corrected(spots, SHIFT_UNIT * verdicts[:, 1:4])
    circles = view.plain.to_overview(spots) / sight.shape.stride
    odds = verdicts[:, 0] + plain.FINDERS_SAY * _finders_odds(circles, cells, shape)
    place, possible = _place(geometry, task, spots)
    return Sightings(
        place,
        np.where(real & possible, op("Sigmoid", odds), 0),
        SHIFT_UNIT * np.exp(np.minimum(verdicts[:, 4], 2)) * geometry.sensitivity(place.length),
        op("Sigmoid", verdicts[:, 5]),
    )


def _proposals(
    sight: plain.SightShape, view: View, cells: Tensor, shape: tuple[int, int]
) -> tuple[Tensor, Tensor]:
    odds = cells[..., 0]
    best = op("MaxPool", odds[None, None], kernel_shape=[3, 3], pads=[1] * 4)[0, 0]
    peaks = np.where(odds >= best, odds, NEVER).reshape(-1)
    odds = op("TopK", peaks, whole([min(plain.PROPOSALS, shape[0] * shape[1])]))
    middles = np.meshgrid(sight.cell_middles(shape[1]), sight.cell_middles(shape[0]))
    columns, rows = (op("Gather", one.ravel(), odds.indices) for one in middles)
    found = cells.reshape(-1, plain.FINDER_OUTPUTS)[odds.indices]
    return plain.spots_of(view.plain, found, columns, rows), odds


def _distinct(spots: Tensor, real: Tensor) -> Tensor:
    """Which of the `real` ones repeat no earlier one that is kept."""
    same = ~(abs(corrections(spots)) >= plain.SAME_SPOT).any(-1)
    repeats, kept = op("Trilu", same.astype(np.float32), whole(1)), real
    for _ in range(plain.PROPOSALS):  # each turn settles one more
        kept = real & ((kept.astype(np.float32) @ repeats) < 0.5)
    return kept


def _only(spots: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    """The real ones, or else the last: networks cannot be given nothing."""
    kept = np.concatenate([real[:-1], real[-1:] | ~real.any(0)])
    return np.compress(kept, spots, 0), np.compress(kept, real, 0)


def _finders_odds(circles: Tensor, cells: Tensor, shape: tuple[int, int]) -> Tensor:
    def near(at: Tensor, count: int) -> Tensor:
        reach, index = circles[:, 2:] / 2, np.arange(count)
        first, last = np.floor(at - reach).clip(0, count - 1), np.maximum(np.floor(at + reach), 0)
        return (first <= index) & (index <= last)

    around = near(circles[:, 1:2], shape[0])[:, :, None] & near(circles[:, :1], shape[1])[:, None]
    return np.where(around, cells[..., 0], NEVER).max((1, 2)).clip(*plain.FINDERS_RANGE)


def _apparent_size(radius: float, distance: Tensor) -> Tensor:
    return np.tan(np.arcsin(np.minimum(radius / distance, 0.99)))


def _spot(geometry: Geometry, task: Task, place: Place) -> tuple[Tensor, Tensor]:
    """And whether it is in front of the lens."""
    seen = place.minus(geometry.lens)
    x, y, depth = (a * seen.real + b * seen.imag - c * geometry.drop for a, b, c in geometry.axes.T)
    size = _apparent_size(task.look.radius, Place(seen.length, geometry.drop).length)
    ahead, depth = depth >= 1e-3, np.maximum(depth, 1e-3)
    spot = np.stack([x / depth, y / depth, size])
    return np.where(ahead, spot, limited(spot)), ahead


def _place(geometry: Geometry, task: Task, spots: Tensor) -> tuple[Place, Tensor]:
    """And whether a leader can be there."""
    (x, y, size), radius, drop = (spots[:, i] for i in range(3)), task.look.radius, geometry.drop
    way = Place(*(a * x + b * y + c for a, b, c in geometry.axes[:2]))
    if task.camera.view == "front":
        along = np.sqrt(np.maximum(radius**2 * (1 + 1 / (size * size)) - drop**2, 1e-6))
        return way.unit.scaled(along).plus(geometry.lens), size > 0
    place = way.scaled(drop).plus(geometry.lens)
    usual = _apparent_size(radius, drop * np.sqrt(1 + x * x + y * y))
    return place, (place.length >= radius) & (abs(np.log(size / usual)) <= TOP_SIZE_TOLERANCE)
