"""Sight's two networks. The finder scores each cell of a frame, and the checker one close-up."""

import math
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from tandem.follow.networks import mobilenet
from tandem.follow.networks.graph import Tensor
from tandem.follow.networks.layers import (
    Convolution,
    Layers,
    Shapes,
    Weights,
    convolved,
    side_after,
    stack_shapes,
)
from tandem.settings import Settings

FINDER_OUTPUTS = 4
"""For each cell: the log odds of a robot, its offset right and down in radii, and log radius."""
CHECKER_OUTPUTS = 6
"""The log odds of a robot, `views.correction`, the log of the size's likely error, and the log odds
that something stands in front of it."""
MOST_STRIDE = 32


class InputFormat(NamedTuple):
    """How a frame is shown to the networks, and how their answers are taken."""

    colour: bool
    close_up: tuple[int, int]
    """Width and height."""
    rim: float
    """Pixels from the middle of a close-up to the rim of a robot that fits it."""
    finding_focal_length: float
    """Frames are scaled down by a whole factor, to no less than this, to be searched."""
    smallest_radius: float
    """Pixels of the searched frame. Nothing smaller can be made out."""
    least_proposed: float
    least_checked: float
    """The log odds below which the finder, and the checker's first look, drop a place."""
    prior: float
    """Log odds that are added to the networks' own, which were learned with many leaders about."""

    def shrinking(self, focal_length: float) -> int:
        return max(int(focal_length / self.finding_focal_length), 1)

    def smallest_spot(self, focal_length: float) -> float:
        return self.smallest_radius * self.shrinking(focal_length) / focal_length


GREY = InputFormat(False, (80, 56), 28.0, 90, 3.5, least_proposed=-3, least_checked=-4, prior=0)
GREY_CHANNELS = 2
COLOUR = InputFormat(
    True, (96, 96), 38.0, 160, 5.5, least_proposed=-1.5, least_checked=-1, prior=-1
)


class SightShape(Settings):
    backbone: Literal["mobilenet_v3_small"] | None = None
    """With it, both networks work on its fixed features of colour images, and not on grey ones."""
    finder: tuple[Convolution, ...] = Field(
        ((32, 6, 4, 1), (64, 4, 2, 1), (64, 3, 1, 1), (64, 3, 1, 2), (64, 3, 1, 3)),
        min_length=1,
        max_length=12,
    )
    """Channels, kernel, stride and dilation of each layer."""
    checker: tuple[Convolution, ...] = Field(
        ((16, 4, 2, 1), (48, 3, 2, 1), (48, 3, 1, 1), (64, 3, 2, 1), (64, 3, 1, 1), (64, 3, 2, 1)),
        min_length=1,
        max_length=12,
    )
    hidden: int = Field(160, ge=8, le=4096)
    """The width of the checker's dense layer."""
    distance_gain: float = Field(1.0, ge=0.01, le=10)
    distance_offset: float = Field(0.0, ge=0, le=10)
    """From the distance that the networks give to that of the leader's centre, in radii. A sight
    that has learned from boxes alone measures to the leader's near face."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.stride > MOST_STRIDE or min(self._checked_sides) < 1:
            raise ValueError("these layers leave nothing of an image; use smaller strides")
        return self

    @property
    def stride(self) -> int:
        """Pixels from one of the finder's cells to the next."""
        return self._feature_stride * math.prod(stride for _, _, stride, _ in self.finder)

    @property
    def input(self) -> InputFormat:
        return COLOUR if self.backbone else GREY

    @property
    def _feature_stride(self) -> int:
        return mobilenet.STRIDE if self.backbone else 1

    @property
    def _checked_sides(self) -> list[int]:
        return [
            side_after(self.checker, side // self._feature_stride) for side in self.input.close_up
        ]

    def shapes(self) -> Shapes:
        """Of its weights."""
        return self.learned_shapes() | (mobilenet.shapes() if self.backbone else {})

    def learned_shapes(self) -> Shapes:
        channels = mobilenet.CHANNELS if self.backbone else GREY_CHANNELS
        finder = self.finder[-1][0], FINDER_OUTPUTS
        checker = math.prod(self._checked_sides) * self.checker[-1][0], self.hidden, CHECKER_OUTPUTS
        return {
            **stack_shapes("finder", channels, self.finder, finder),
            **stack_shapes("checker", channels, self.checker, checker),
        }

    def features(self, weights: Weights, images: Tensor, shape: tuple[int, ...]) -> Tensor:
        """The graph of what `find` and `check` are given, from images of `shape`."""
        return mobilenet.features(weights, images, shape) if self.backbone else images

    def find(self, layers: Layers, overviews: Tensor) -> Tensor:
        """(batch, rows, columns, FINDER_OUTPUTS)."""
        maps = convolved(layers, "finder", self.finder, overviews)
        return layers.linear(f"finder.{len(self.finder)}", maps.float())

    def check(self, layers: Layers, close_ups: Tensor) -> Tensor:
        """(batch, CHECKER_OUTPUTS)."""
        maps = convolved(layers, "checker", self.checker, close_ups)
        hidden = layers.linear(f"checker.{len(self.checker)}", maps.flatten(1)).relu_()
        return layers.linear(f"checker.{len(self.checker) + 1}", hidden.float())

    def grid(self, overview: tuple[int, int]) -> tuple[int, int]:
        """The finder's rows and columns of cells, for an overview of that shape."""
        rows, columns = (math.ceil(side / self._feature_stride) for side in overview)
        return side_after(self.finder, rows), side_after(self.finder, columns)

    def true_size(self, size: Tensor) -> Tensor:
        """Of a spot, from the size that the networks give it."""
        return size / (self.distance_gain + self.distance_offset * size)

    def learned_size(self, size: float) -> float:
        """The inverse of `true_size`."""
        return self.distance_gain * size / max(1 - self.distance_offset * size, 0.1)

    def cell_middles(self, cells: int) -> np.ndarray:
        """In pixels, along a row or a column of so many."""
        return (np.arange(cells) + 0.5) * self.stride - 0.5


PRETRAINED = SightShape(
    backbone="mobilenet_v3_small",
    finder=((64, 1, 1, 1), (48, 3, 1, 1), (48, 3, 1, 2)),
    checker=((64, 1, 1, 1), (64, 3, 1, 1), (64, 3, 2, 1)),
    hidden=128,
)
"""For any leader but an e-puck, which is measured more finely by layers of its own."""
