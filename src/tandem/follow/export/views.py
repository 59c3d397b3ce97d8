"""What sight's networks are shown of a frame. Spots are arrays (N, 3)."""

import math

import cv2
import numpy as np

from tandem.follow.export.parts import blur, shrink
from tandem.follow.inference.graph import Tensor, op, whole
from tandem.follow.perception import views
from tandem.vision.camera import Camera


class View:
    def __init__(self, frame: Tensor, camera: Camera) -> None:
        self._shape, self._focal = (camera.height, camera.width), camera.focal_length
        self.plain = views.View(np.zeros(self._shape, np.uint8), self._focal)
        """For its scales, which are those of every frame."""
        levels, shapes = [frame], [self._shape]
        for _ in range(math.floor(self._halvings(views.MOST_SPOT[2]))):
            half = shrink(shapes[-1], 2 if min(shapes[-1]) > 8 else 1)
            levels.append(half(levels[-1]))
            shapes.append(half.shape)
        # All sizes of the frame in one image, one below the other.
        edges = [whole([0, 0, 0, camera.width - width]) for _, width in shapes]
        self._atlas = np.concatenate([op("Pad", *one) for one in zip(levels, edges, strict=True)])
        *tops, self._height = np.cumsum([0, *(height for height, _ in shapes)]).tolist()
        self._levels = np.column_stack([0.5 ** np.arange(len(shapes)), tops, shapes])
        search = shrink(self._shape, self.plain.factor)
        self.overview_shape, self.overview = (
            search.shape,
            _channels(search(frame)[None], search.shape),
        )

    def close_ups(self, spots: Tensor) -> Tensor:
        (width, height), (rows, columns) = views.CLOSE_UP, self._shape
        x, y, size = (spots[:, index, None, None] for index in range(3))
        right = size / views.RIM * (np.arange(width) - (width - 1) / 2)
        down = size / views.RIM * (np.arange(height) - (height - 1) / 2)[:, None]
        *ray, depth = (a * right + b * down + c for a, b, c in views.axes_towards(x, y))
        column, row = (self._focal * ray[i] / depth + self.plain.middle[i] for i in range(2))
        inside = (abs(column - (columns - 1) / 2) < columns / 2) & (
            abs(row - (rows - 1) / 2) < rows / 2
        )
        level = self._halvings(spots[:, 2]).clip(0, len(self._levels) - 1).astype(np.int64)
        table = op("Gather", self._levels, level)
        scale, top, rows, columns = (table[:, index, None, None] for index in range(4))
        column = ((column + 0.5) * scale - 0.5).clip(0, columns - 1)
        row = ((row + 0.5) * scale - 0.5).clip(0, rows - 1) + top
        places = np.stack([column, row], axis=-1).reshape(1, -1, width, 2)
        pixels = sampled(self._atlas, (self._height, self._shape[1]), places)
        return _channels(pixels.reshape(-1, height, width), (height, width), inside)

    def _halvings(self, size: Tensor) -> Tensor:
        return np.log(size / views.RIM * self._focal) / math.log(2) + 0.25


def sampled(image: Tensor, shape: tuple[int, int], places: Tensor) -> Tensor:
    """The image (rows, columns) at `places` (1, H, W, 2), each a column and a row."""
    grid = np.rint(places * cv2.INTER_TAB_SIZE) / cv2.INTER_TAB_SIZE  # as OpenCV rounds them
    grid = grid * (2 / (np.array(shape[::-1]) - 1)) - 1
    return op("GridSample", image[None, None], grid, align_corners=1, padding_mode="border")[0, 0]


def corrections(spots: Tensor) -> Tensor:
    """(N, N, 3): where each column's spot is in the close-up of each row's."""
    own, other = spots[:, None], spots[None]
    axes = zip(*views.axes_towards(own[..., 0], own[..., 1]), strict=True)
    x, y, depth = (a * other[..., 0] + b * other[..., 1] + c for a, b, c in axes)
    reach = np.maximum(depth, 1e-3) * own[..., 2]
    return np.stack([x / reach, y / reach, np.log(other[..., 2] / own[..., 2])], axis=-1)


def corrected(spots: Tensor, changes: Tensor) -> Tensor:
    changes, size = changes.clip(-1, 1), spots[:, 2]
    axes = views.axes_towards(spots[:, 0], spots[:, 1])
    x, y, depth = ((a * changes[:, 0] + b * changes[:, 1]) * size + c for a, b, c in axes)
    depth = np.maximum(depth, 0.1)
    return views.limited(np.stack([x / depth, y / depth, size * np.exp(changes[:, 2])], axis=1))


def _channels(images: Tensor, shape: tuple[int, int], inside: Tensor | None = None) -> Tensor:
    counted = op("Identity", np.ones((1, *shape))) if inside is None else inside.astype(np.float32)

    def mean(values: Tensor) -> Tensor:
        return (values * counted).sum((1, 2), True) / np.maximum(counted.sum((1, 2), True), 1)

    nearby, centred = blur(shape, views.NEIGHBOURHOOD[0]), images - mean(images)
    detail = centred - nearby(centred)
    brightness = centred / (np.sqrt(mean(centred * centred)) + views.NOISE_FLOOR)
    contrast = detail / (nearby(abs(detail)) + views.NOISE_FLOOR)
    return np.stack([brightness * counted, contrast * counted], axis=-1)
