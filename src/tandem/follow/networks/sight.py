"""Sight's two networks. The finder scores each cell of a frame, and the checker one close-up."""

import math
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from tandem.follow.networks.graph import Tensor
from tandem.follow.networks.layers import (
    Convolution,
    Layers,
    Shapes,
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
CHANNELS = 2
CLOSE_UP = (80, 56)
"""Width and height."""


class SightShape(Settings):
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

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.stride > MOST_STRIDE or min(self._checked_sides) < 1:
            raise ValueError("these layers leave nothing of an image; use smaller strides")
        return self

    @property
    def stride(self) -> int:
        """Pixels from one of the finder's cells to the next."""
        return math.prod(stride for _, _, stride, _ in self.finder)

    @property
    def _checked_sides(self) -> list[int]:
        return [side_after(self.checker, side) for side in CLOSE_UP]

    def shapes(self) -> Shapes:
        """Of its weights."""
        finder = self.finder[-1][0], FINDER_OUTPUTS
        checker = math.prod(self._checked_sides) * self.checker[-1][0], self.hidden, CHECKER_OUTPUTS
        return {
            **stack_shapes("finder", CHANNELS, self.finder, finder),
            **stack_shapes("checker", CHANNELS, self.checker, checker),
        }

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
        return side_after(self.finder, overview[0]), side_after(self.finder, overview[1])

    def cell_middles(self, cells: int) -> np.ndarray:
        """In pixels, along a row or a column of so many."""
        return (np.arange(cells) + 0.5) * self.stride - 0.5
