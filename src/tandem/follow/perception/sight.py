"""Sight: where in one frame are robots that look like the leader, and how sure is that?

A fully convolutional finder scores each place in the frame. A checker then looks at a close-up of
each likely place, twice: it rules out what is no robot, and measures what is.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from tandem.follow.inference.graph import Tensor, compiled, given
from tandem.follow.inference.layers import Layer, Shapes, Weights, forward, shrunk, weight_shapes
from tandem.follow.perception import views
from tandem.settings import Settings

FINDER_OUTPUTS = 4
"""For each cell: the log odds of a robot, its offset right and down in radii, and log radius."""
CHECKER_OUTPUTS = 6
"""The log odds of a robot, `views.correction`, the log of the size's likely error, and the log odds
that something stands in front of it."""
MIRRORED = np.array([1, -1, 1, 1, 1, 1], np.float32)
"""What a mirror does to those."""
USUAL_RADIUS = 16.0
"""Pixels. The finder's log radius is 0 there."""
PROPOSALS, LEAST_PROPOSED, LEAST_CHECKED = 4, -3.0, -4.0
"""How many places are checked, and the log odds below which each network drops one."""
FINDERS_SAY, FINDERS_RANGE = 0.5, (-2.0, 8.0)
"""The weight of the finder's log odds beside the checker's, and their bounds. The finder sees the
surroundings and the checker the detail, so they are seldom fooled by the same thing."""
SAME_SPOT = np.array([0.5, 0.5, 0.4])
"""Spots within this `views.correction` of each other are of one thing."""
SMALLEST_RADIUS = 3.5
"""Pixels of the overview. Nothing smaller can be made out."""


class SightShape(Settings):
    finder: tuple[Layer, ...] = Field(
        ((32, 6, 4, 1), (64, 4, 2, 1), (64, 3, 1, 1), (64, 3, 1, 2), (64, 3, 1, 3)),
        min_length=1,
        max_length=12,
    )
    """Channels, kernel, stride and dilation of each layer."""
    checker: tuple[Layer, ...] = Field(
        ((16, 4, 2, 1), (48, 3, 2, 1), (48, 3, 1, 1), (64, 3, 2, 1), (64, 3, 1, 1), (64, 3, 2, 1)),
        min_length=1,
        max_length=12,
    )
    hidden: int = Field(160, ge=8, le=4096)
    """The width of the checker's dense layer."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.stride > 32 or min(self._checked) < 1:
            raise ValueError("these layers leave nothing of an image; use smaller strides")
        return self

    @property
    def stride(self) -> int:
        """Pixels from one of the finder's cells to the next."""
        return math.prod(layer[2] for layer in self.finder)

    @property
    def _checked(self) -> tuple[int, int]:
        width, height = views.CLOSE_UP
        for layer in self.checker:
            width, height = shrunk(width, layer), shrunk(height, layer)
        return width, height

    def shapes(self) -> Shapes:
        found = self.finder[-1][0], FINDER_OUTPUTS
        checked = math.prod(self._checked) * self.checker[-1][0], self.hidden, CHECKER_OUTPUTS
        return weight_shapes("finder", views.CHANNELS, self.finder, found) | weight_shapes(
            "checker", views.CHANNELS, self.checker, checked
        )

    def cell_middles(self, cells: int) -> np.ndarray:
        return (np.arange(cells) + 0.5) * self.stride - 0.5

    def proposals(self, view: views.View, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest spots in the finder's output (rows, columns, 4), and their log odds."""
        odds = np.ascontiguousarray(cells[..., 0])
        rows, columns = (odds >= cv2.dilate(odds, None)).nonzero()  # type: ignore[call-overload]
        best = (-odds[rows, columns]).argsort()[:PROPOSALS]
        rows, columns = rows[best], columns[best]
        found = cells[rows, columns]
        middles = self.cell_middles(max(cells.shape))
        return spots_of(view, found, middles[columns], middles[rows]), found[:, 0]


def spots_of(view: views.View, cells: Tensor, columns: Tensor, rows: Tensor) -> Tensor:
    """What some of the finder's cells (N, 4) propose, whose middles are at these pixels."""
    radius = USUAL_RADIUS * np.exp(np.minimum(np.maximum(cells[:, 3], -3), 3))
    circles = [columns + cells[:, 1] * radius, rows + cells[:, 2] * radius, radius]
    return views.limited(view.from_overview(np.stack(circles, axis=1)))


class Glimpse(NamedTuple):
    """One robot in one frame."""

    spot: np.ndarray
    confidence: float
    spread: float
    """The likely error of its size, as a share."""
    blocked: float
    """The probability that something stands in front of it."""


class Sight:
    def __init__(self, shape: SightShape, weights: Weights) -> None:
        self.shape, self.weights = shape, {name: weights[name] for name in shape.shapes()}
        self._compiled: dict[tuple, Callable[..., list[np.ndarray]]] = {}

    def network(self, name: str, images: Tensor) -> Tensor:
        """The graph of the `finder` or the `checker`."""
        return forward(name, getattr(self.shape, name), self.weights, images)

    def __call__(
        self, frame: np.ndarray, focal_length: float, expected: Sequence[np.ndarray] = ()
    ) -> list[Glimpse]:
        """All that may be a robot, the likeliest first. `expected` spots are checked as well."""
        view = views.View(frame, focal_length)
        cells = self._run("finder", view.overview()[None])[0]
        found, odds = self.shape.proposals(view, cells)
        spots = _distinct([*expected, *found[odds > LEAST_PROPOSED]])
        if not spots:
            return []
        first = self._run("checker", np.array([view.close_up(spot) for spot in spots]))
        spots = _distinct(
            [
                views.corrected(spots[index], views.SHIFT_UNIT * first[index, 1:4])
                for index in np.argsort(-first[:, 0])
                if first[index, 0] > LEAST_CHECKED
            ]
        )
        smallest = SMALLEST_RADIUS / view.overview_focal_length
        spots = [spot for spot in spots if spot[2] >= smallest]
        if not spots:
            return []
        # The mean of a close-up and its mirror image, in which a lean to one side cancels.
        close_ups = [view.close_up(spot) for spot in spots]
        both = self._run(
            "checker", np.array([*close_ups, *(cv2.flip(one, 1) for one in close_ups)])
        )
        verdicts = (both[: len(spots)] + MIRRORED * both[len(spots) :]) / 2
        glimpses = [self._glimpse(view, cells, *one) for one in zip(spots, verdicts, strict=True)]
        return sorted(glimpses, key=lambda glimpse: -glimpse.confidence)

    def _run(self, name: str, images: np.ndarray) -> np.ndarray:
        if (key := (name, *images.shape[1:3])) not in self._compiled:
            inputs = given("images", (None, *images.shape[1:]))
            self._compiled[key] = compiled(self.network(name, inputs))
        return self._compiled[key](images)[0]

    def _glimpse(
        self, view: views.View, cells: np.ndarray, spot: np.ndarray, verdict: np.ndarray
    ) -> Glimpse:
        odds, *change, spread, blocked = verdict.tolist()
        spot = views.corrected(spot, views.SHIFT_UNIT * np.array(change))
        return Glimpse(
            spot,
            _probability(odds + FINDERS_SAY * self._finders_odds(view.to_overview(spot), cells)),
            views.SHIFT_UNIT * math.exp(min(spread, 2)),
            _probability(blocked),
        )

    def _finders_odds(self, circle: np.ndarray, cells: np.ndarray) -> float:
        """The best of the cells round the circle's middle, or nearest it if that is outside."""
        column, row, reach = (circle / self.shape.stride).tolist()
        rows, columns = (
            slice(min(max(int(at - reach / 2), 0), count - 1), max(int(at + reach / 2), 0) + 1)
            for at, count in zip((row, column), cells.shape, strict=False)
        )
        least, most = FINDERS_RANGE
        return min(max(float(cells[rows, columns, 0].max()), least), most)


def _probability(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def _distinct(spots: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Without those that repeat an earlier one."""
    kept: list[np.ndarray] = []
    for spot in spots:
        if not any((np.abs(views.correction(one, spot)) < SAME_SPOT).all() for one in kept):
            kept.append(spot)
    return kept
