"""`perception.views` as a graph. Images are (channels, rows, columns), and spots (N, 3)."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from tandem.follow.networks.graph import Tensor, op, whole
from tandem.follow.networks.sight import SightShape
from tandem.follow.perception import views
from tandem.vision.camera import Camera

Shape = tuple[int, int]


class Filter:
    """One of OpenCV's filters that treats rows and columns alike, as two matrix products."""

    def __init__(self, shape: Shape, down: Callable[[np.ndarray], np.ndarray]) -> None:
        """`down` is what it does along the columns of an image."""
        self._rows, self._columns = (down(np.eye(side, dtype=np.float32)) for side in shape)
        self.shape = len(self._rows), len(self._columns)

    @classmethod
    def shrinking(cls, shape: Shape, factor: int) -> "Filter":
        return cls(shape, lambda x: cv2.resize(x, None, None, 1, 1 / factor, cv2.INTER_AREA))

    def __call__(self, images: Tensor) -> Tensor:
        return self._rows @ images @ self._columns.T


class GraphView:
    def __init__(self, frame: Tensor, camera: Camera, shape: SightShape) -> None:
        self._shape = camera.height, camera.width
        self.plain = views.View(np.zeros(self._shape, np.uint8), camera.focal_length, shape)
        """For its scales, which are those of every frame."""
        shrink = Filter.shrinking(self._shape, self.plain.factor)
        self.overview_shape = shrink.shape
        self.overview = self._normalised(shrink(frame)[None], shrink.shape, np.ones(shrink.shape))

        # The image pyramid is one image, with each level below the last.
        levels, shapes = [frame], [self._shape]
        for _ in range(math.floor(self.plain.halvings(views.MOST_SPOT[2]))):
            halve = Filter.shrinking(shapes[-1], 2 if min(shapes[-1]) > views.LEAST_SIDE else 1)
            levels.append(halve(levels[-1]))
            shapes.append(halve.shape)
        paddings = [whole([0] * 5 + [camera.width - width]) for _, width in shapes]
        padded = [op("Pad", *pair) for pair in zip(levels, paddings, strict=True)]
        self._pyramid = np.concatenate(padded, axis=1)
        *tops, self._pyramid_height = np.cumsum([0, *(height for height, _ in shapes)]).tolist()
        self._levels = np.column_stack([0.5 ** np.arange(len(shapes)), tops, shapes])

    def close_ups(self, spots: Tensor) -> Tensor:
        plain = self.plain
        width, height = plain.input.close_up
        x, y, size = (spots[:, index, None, None] for index in range(3))
        right = size / plain.input.rim * (np.arange(width) - (width - 1) / 2)
        down = size / plain.input.rim * (np.arange(height) - (height - 1) / 2)[:, None]
        *ray, depth = (a * right + b * down + c for a, b, c in views.axes_towards(x, y))
        across, below = (plain.focal_length * part / depth for part in ray)
        inside = (abs(across) < self._shape[1] / 2) & (abs(below) < self._shape[0] / 2)
        level = plain.halvings(spots[:, 2]).clip(0, len(self._levels) - 1).astype(np.int64)
        table = op("Gather", self._levels, level)
        scale, top, rows, columns = (table[:, index, None, None] for index in range(4))
        column = ((across + self._shape[1] / 2) * scale - 0.5).clip(0, columns - 1)
        row = ((below + self._shape[0] / 2) * scale - 0.5).clip(0, rows - 1) + top
        places = np.stack([column, row], axis=-1).reshape(1, -1, width, 2)
        pixels = sampled(self._pyramid, (self._pyramid_height, self._shape[1]), places)
        pixels = pixels.reshape(0, -1, height, width).permute(1, 0, 2, 3)
        return self._normalised(pixels, (height, width), inside.float()[:, None])

    def _normalised(self, images: Tensor, shape: Shape, inside: Tensor) -> Tensor:
        """From (N, channels, rows, columns), to what a network is given."""
        inside = op("Identity", inside)

        def mean(values: Tensor) -> Tensor:
            pixels = np.maximum(inside.sum((-2, -1), True), 1)
            return (values * inside).sum((-2, -1), True) / pixels

        centred = images - mean(images)
        std = mean(centred * centred) ** 0.5
        if self.plain.input.colour:
            colours = centred / (std.sum(1, True) / 3 + views.COLOUR_NOISE_FLOOR)
            return (colours * inside).permute(0, 2, 3, 1)
        nearby = Filter(shape, lambda image: cv2.blur(image, (1, views.NEIGHBOURHOOD[0])))
        detail = centred - nearby(centred)
        brightness = centred / (std + views.NOISE_FLOOR)
        contrast = detail / (nearby(abs(detail)) + views.NOISE_FLOOR)
        return (np.concatenate([brightness, contrast], axis=1) * inside).permute(0, 2, 3, 1)


def sampled(image: Tensor, shape: Shape, places: Tensor) -> Tensor:
    """An image of `shape` at `places` (1, H, W, 2), each a column and a row."""
    grid = np.rint(places * cv2.INTER_TAB_SIZE) / cv2.INTER_TAB_SIZE  # as OpenCV rounds them
    grid = grid * (2 / (np.array(shape[::-1]) - 1)) - 1
    return op("GridSample", image[None], grid, align_corners=1, padding_mode="border")[0]


def corrections(spots: Tensor) -> Tensor:
    """(N, N, 3): where each column's spot is in the close-up of each row's."""
    own, other = spots[:, None], spots[None]
    axes = zip(*views.axes_towards(own[..., 0], own[..., 1]), strict=True)
    x, y, depth = (a * other[..., 0] + b * other[..., 1] + c for a, b, c in axes)
    radius = np.maximum(depth, 1e-3) * own[..., 2]
    return np.stack([x / radius, y / radius, np.log(other[..., 2] / own[..., 2])], axis=-1)


def corrected(spots: Tensor, changes: Tensor) -> Tensor:
    right, down, growth = (changes[:, index].clip(-1, 1) for index in range(3))
    size = spots[:, 2]
    axes = views.axes_towards(spots[:, 0], spots[:, 1])
    x, y, depth = ((a * right + b * down) * size + c for a, b, c in axes)
    depth = np.maximum(depth, 0.1)
    return views.limited(np.stack([x / depth, y / depth, size * np.exp(growth)], axis=1))
