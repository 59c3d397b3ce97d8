"""What the graphs of a follower are made of, besides arrays: memory, places and image filters."""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from tandem.follow.inference.graph import Tensor, given


class Memory:
    """All that one step tells the next, in one vector that starts at zero."""

    def __init__(self) -> None:
        self.vector = given("memory", (None,))
        self._kept: dict[str, Tensor] = {}
        self.size = 0

    def recall(self, name: str, *shape: int) -> Tensor:
        start, self.size = self.size, self.size + math.prod(shape)
        self._kept[name] = self.vector[start : self.size].reshape(*shape)
        return self._kept[name]

    def keep(self, name: str, value: Tensor) -> None:
        self._kept[name] = value

    @property
    def next(self) -> Tensor:
        return np.concatenate([one.astype(np.float32).reshape(-1) for one in self._kept.values()])


class Place(NamedTuple):
    """A complex number, or an array of them: ahead, and to the left."""

    real: Tensor
    imag: Tensor

    @classmethod
    def of(cls, pairs: Tensor) -> "Place":
        return cls(pairs[..., 0], pairs[..., 1])

    @classmethod
    def heading(cls, angle: Tensor) -> "Place":
        return cls(np.cos(angle), np.sin(angle))

    @property
    def pairs(self) -> Tensor:
        return np.stack([self.real, self.imag], axis=-1)

    @property
    def length(self) -> Tensor:
        """Never quite zero, so that it can be divided by."""
        return (self.real * self.real + self.imag * self.imag + 1e-18) ** 0.5

    @property
    def unit(self) -> "Place":
        return self.scaled(1 / self.length)

    @property
    def phase(self) -> Tensor:
        return 2 * np.arctan(self.imag / (self.length + self.real + 1e-18))

    def plus(self, other: "Place | complex") -> "Place":
        return Place(self.real + other.real, self.imag + other.imag)

    def minus(self, other: "Place | complex") -> "Place":
        return Place(self.real - other.real, self.imag - other.imag)

    def scaled(self, factor: Tensor) -> "Place":
        return Place(self.real * factor, self.imag * factor)

    def times(self, other: "Place | complex") -> "Place":
        a, b, c, d = *self, other.real, other.imag
        return Place(a * c - b * d, a * d + b * c)

    def seen_along(self, way: "Place") -> "Place":
        """With `way` as straight ahead."""
        return self.times(Place(way.real, -way.imag).unit)

    def after(self, command: Tensor, seconds: float) -> "Place":
        """As `steering.seen_after`."""
        half = Place.heading(command[2] * (-seconds / 2))
        return self.times(half).minus(Place(command[0], command[1]).scaled(seconds)).times(half)


class Filter:
    """One of OpenCV's filters that treats rows and columns alike, as two matrix products."""

    def __init__(self, shape: tuple[int, ...], down: Callable[[np.ndarray], np.ndarray]) -> None:
        """`down` is what it does along the columns of an image."""
        self._rows, self._columns = (down(np.eye(side, dtype=np.float32)) for side in shape)
        self.shape = len(self._rows), len(self._columns)

    def __call__(self, images: Tensor) -> Tensor:
        return self._rows @ images @ self._columns.T


def blur(shape: tuple[int, ...], side: int) -> Filter:
    return Filter(shape, lambda image: cv2.blur(image, (1, side)))


def shrink(shape: tuple[int, ...], factor: int) -> Filter:
    area = cv2.INTER_AREA
    return Filter(
        shape, lambda image: cv2.resize(image, None, fx=1, fy=1 / factor, interpolation=area)
    )
