"""From labelled pictures to what sight's networks are given, and what they should answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tandem.follow.networks.layers import Weights
from tandem.follow.networks.sight import SightShape
from tandem.follow.perception import views
from tandem.follow.perception.sight import USUAL_RADIUS, CompiledNetworks
from tandem.follow.pictures.picture import Label, Picture

SAME_ROBOT = np.array([0.45, 0.55, 0.35])
"""A close-up within this `views.correction` of a robot shows that robot."""


class FinderExamples(NamedTuple):
    """Each is (pictures, rows, columns, ...)."""

    features: np.ndarray
    circles: np.ndarray
    """What each cell should propose: the offset right and down in radii, and the log radius."""
    on_robot: np.ndarray
    """Adds up to 1 over the cells at each leader's middle."""
    empty: np.ndarray


class CheckerExamples(NamedTuple):
    """A row for each close-up."""

    features: np.ndarray
    robot: np.ndarray
    correction: np.ndarray
    occluded: np.ndarray
    """NaN where that is unknown."""
    boxed: np.ndarray
    """Whether its correction comes from a box that was drawn round it."""

    @classmethod
    def of_no_robot(cls, features: np.ndarray) -> "CheckerExamples":
        zeros = np.zeros(len(features))
        return cls(features, zeros, np.zeros((len(features), 3)), zeros + np.nan, zeros)


class Features:
    """The backbone's features of images or, for a sight with none, the images themselves."""

    def __init__(self, shape: SightShape, weights: Weights) -> None:
        self.shape = shape
        self._backbone = CompiledNetworks(shape, weights) if shape.backbone else None

    def __call__(self, images: Sequence[np.ndarray]) -> np.ndarray:
        if not self._backbone:
            return np.array(images)
        # One at a time, so that each stays in the processor's cache.
        return np.concatenate([self._backbone.run(None, [image]) for image in images])


class PictureBatch:
    """Pictures of one size, with the examples that can be made before the finder has seen them."""

    def __init__(
        self, pictures: Sequence[Picture], features: Features, rng: np.random.Generator
    ) -> None:
        shape = features.shape
        self.pictures = pictures
        self.views = [views.View(one.frame, one.focal_length, shape) for one in pictures]
        overviews = [view.overview() for view in self.views]
        rows, columns, _ = overviews[0].shape
        grid = shape.grid((rows, columns))
        targets = [
            _finder_targets(picture, view, shape, grid)
            for picture, view in zip(pictures, self.views, strict=True)
        ]
        self.finder = FinderExamples(
            features(overviews), *map(np.array, zip(*targets, strict=True))
        )
        looks = [
            (view, views.corrected(label.spot, rng.normal(0, rough * SAME_ROBOT)), label)
            for picture, view in zip(pictures, self.views, strict=True)
            for label in picture.robots
            for rough in _roughnesses(label, rng)
            if label.distinct
        ]
        self.leaders = [_close_ups(looks, features)] if looks else []


def _finder_targets(
    picture: Picture, view: views.View, shape: SightShape, grid: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The last three of `FinderExamples`, for one picture."""
    down = shape.cell_middles(grid[0])[:, None]
    across = shape.cell_middles(grid[1])
    circles = np.zeros((*grid, 3), np.float32)
    on_robot = np.zeros(grid, np.float32)
    empty = np.ones(grid, bool)
    for label in picture.robots:
        x, y, radius = view.to_overview(label.spot)
        # From its middle, or from the nearest cell if that is outside the frame.
        distance = np.maximum(
            np.abs(across - min(max(x, across[0]), across[-1])),
            np.abs(down - min(max(y, down[0, 0]), down[-1, 0])),
        )
        empty &= distance > max(0.6 * radius, shape.stride)
        if label.distinct:
            middle = distance <= max(0.3 * radius, 0.6 * shape.stride)
            on_robot[middle] = 1 / middle.sum()
            wanted = (x - across) / radius, (y - down) / radius, np.log(radius / USUAL_RADIUS)
            circles[middle] = np.stack(np.broadcast_arrays(*wanted), axis=-1)[middle]
    return circles, on_robot, empty


def _close_ups(
    looks: Sequence[tuple[views.View, np.ndarray, Label]], features: Features
) -> CheckerExamples:
    """Of leaders, each from a spot that is a little off."""
    return CheckerExamples(
        features([view.close_up(spot) for view, spot, _ in looks]),
        robot=np.ones(len(looks)),
        correction=np.array([views.correction(spot, label.spot) for _, spot, label in looks]),
        occluded=np.array([label.occluded for *_, label in looks], float),
        boxed=np.array([not label.exact for *_, label in looks]),
    )


def _roughnesses(label: Label, rng: np.random.Generator) -> list[float]:
    """How far off each of a leader's close-ups is, in shares of SAME_ROBOT."""
    if not label.exact:  # well beyond a box's own error, or the checker learns to leave it be
        return [0.25, 0.45]
    # The first look comes from the finder and the second from the checker itself.
    return [rng.choice((0.1, 0.2, 0.4))] + [0.1] * (rng.random() < 0.6)
