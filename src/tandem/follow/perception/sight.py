"""Sight: where in one frame are robots that look like the leader, and how sure is that?

A fully convolutional finder scores each place in the frame. A checker then looks at a close-up of
each likely place, twice: it rules out what is no robot, and measures what is.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from tandem.follow.networks.graph import Tensor, compiled, given
from tandem.follow.networks.layers import GraphLayers, Layers, Weights
from tandem.follow.networks.sight import SightShape
from tandem.follow.perception import views

MIRRORED = np.array([1, -1, 1, 1, 1, 1], np.float32)
"""What a mirror does to the checker's outputs."""
USUAL_RADIUS = 16.0
"""Pixels. The finder's log radius is 0 there."""
PROPOSALS = 4
"""How many places are checked, at most."""
FINDER_WEIGHT = 0.5
"""Of the finder's log odds beside the checker's. The finder sees the surroundings and the checker
the detail, so they are seldom fooled by the same thing."""
FINDER_RANGE = (-2.0, 8.0)
SAME_SPOT = np.array([0.5, 0.5, 0.4])
"""Spots within this `views.correction` of each other are of one thing."""


class Candidate(NamedTuple):
    """What may be a robot, in one frame."""

    spot: np.ndarray
    confidence: float
    size_std: float
    """As a share of its size."""
    occlusion: float
    """The probability that something stands in front of it."""


class CompiledNetworks:
    """Sight's networks in ONNX Runtime, each compiled when it first meets a size of image."""

    def __init__(self, shape: SightShape, weights: Weights) -> None:
        self._shape = shape
        self._weights = weights
        self._compiled: dict[tuple[object, ...], Callable[..., list[np.ndarray]]] = {}

    def run(
        self, network: Callable[[Layers, Tensor], Tensor] | None, images: Sequence[np.ndarray]
    ) -> np.ndarray:
        """Without a `network`, it gives the backbone's features."""
        size = images[0].shape
        if (key := (network and network.__name__, size)) not in self._compiled:
            features = self._shape.features(self._weights, given("images", (None, *size)), size)
            outputs = network(GraphLayers(self._weights), features) if network else features
            self._compiled[key] = compiled(outputs)
        return self._compiled[key](np.array(images))[0]


class Sight:
    def __init__(self, shape: SightShape, weights: Weights) -> None:
        self.shape = shape
        self.weights = {name: weights[name] for name in shape.shapes()}
        self._run = CompiledNetworks(shape, self.weights).run

    def __call__(
        self, frame: np.ndarray, focal_length: float, expected: Sequence[np.ndarray] = ()
    ) -> list[Candidate]:
        """The likeliest first. `expected` spots are checked as well as the finder's."""
        view = views.View(frame, focal_length, self.shape)
        cells = self._run(self.shape.find, [view.overview()])[0]
        found, odds = proposals(self.shape, view, cells)
        expected = [np.array([x, y, self.shape.learned_size(size)]) for x, y, size in expected]
        proposed = odds > view.input.least_proposed
        if expected and _is_same(expected[0], found[0]):
            # The leader is where it was. Something doubtful and further off cannot be in the way,
            # and checking such things would take a fifth of the time of a usual frame.
            proposed &= (odds > 0) | (found[:, 2] >= found[0, 2])
        spots = _distinct([*expected, *found[proposed]])
        if not spots:
            return []
        first = self._run(self.shape.check, [view.close_up(spot) for spot in spots])
        spots = _distinct(
            [
                views.corrected(spots[index], views.SHIFT_UNIT * first[index, 1:4])
                for index in np.argsort(-first[:, 0])
                if first[index, 0] > view.input.least_checked
            ]
        )
        spots = [spot for spot in spots if spot[2] >= view.smallest_spot]
        if not spots:
            return []
        # The mean of a close-up and its mirror image, in which a lean to one side cancels.
        close_ups = [view.close_up(spot) for spot in spots]
        both = self._run(self.shape.check, [*close_ups, *(cv2.flip(one, 1) for one in close_ups)])
        verdicts = (both[: len(spots)] + MIRRORED * both[len(spots) :]) / 2
        candidates = [
            self._candidate(view, cells, *one) for one in zip(spots, verdicts, strict=True)
        ]
        return sorted(candidates, key=lambda candidate: -candidate.confidence)

    def _candidate(
        self, view: views.View, cells: np.ndarray, spot: np.ndarray, verdict: np.ndarray
    ) -> Candidate:
        odds, *change, log_std, occlusion_odds = verdict.tolist()
        spot = views.corrected(spot, views.SHIFT_UNIT * np.array(change))
        odds += view.input.prior + FINDER_WEIGHT * self._finder_odds(view.to_overview(spot), cells)
        spot[2] = self.shape.true_size(spot[2])
        size_std = views.SHIFT_UNIT * math.exp(min(log_std, 2))
        return Candidate(spot, _probability(odds), size_std, _probability(occlusion_odds))

    def _finder_odds(self, circle: np.ndarray, cells: np.ndarray) -> float:
        """The best of the cells round the circle's middle, or nearest it if that is outside."""
        column, row, radius = (circle / self.shape.stride).tolist()
        rows, columns = (
            slice(min(max(int(at - radius / 2), 0), count - 1), max(int(at + radius / 2), 0) + 1)
            for at, count in zip((row, column), cells.shape, strict=False)
        )
        least, most = FINDER_RANGE
        return min(max(float(cells[rows, columns, 0].max()), least), most)


def proposals(
    shape: SightShape, view: views.View, cells: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest spots in the finder's output (rows, columns, 4), and their log odds."""
    odds = np.ascontiguousarray(cells[..., 0])
    rows, columns = (odds >= cv2.dilate(odds, np.ones((3, 3), np.uint8))).nonzero()
    best = (-odds[rows, columns]).argsort()[:PROPOSALS]
    rows, columns = rows[best], columns[best]
    found = cells[rows, columns]
    middles = shape.cell_middles(max(cells.shape))
    return spots_of(view, found, middles[columns], middles[rows]), found[:, 0]


def spots_of(view: views.View, cells: Tensor, columns: Tensor, rows: Tensor) -> Tensor:
    """What some of the finder's cells (N, 4) propose, whose middles are at these pixels."""
    radius = USUAL_RADIUS * np.exp(np.minimum(np.maximum(cells[:, 3], -3), 3))
    circles = [columns + cells[:, 1] * radius, rows + cells[:, 2] * radius, radius]
    return views.limited(view.from_overview(np.stack(circles, axis=1)))


def _probability(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def _is_same(spot: np.ndarray, other: np.ndarray) -> bool:
    return bool((np.abs(views.correction(spot, other)) < SAME_SPOT).all())


def _distinct(spots: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Without those that repeat an earlier one."""
    kept: list[np.ndarray] = []
    for spot in spots:
        if not any(_is_same(one, spot) for one in kept):
            kept.append(spot)
    return kept
