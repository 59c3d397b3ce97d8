"""What sight's two networks are shown of a frame, and what their answers mean.

A spot is where a robot appears: (x, y, size). x and y are right and down, as shares of the focal
length. Size is the tangent of the angle from its middle to its rim.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from tandem.follow.networks.graph import Tensor
from tandem.follow.networks.sight import SightShape

SHIFT_UNIT = 0.1
"""Of a close-up's corrections, so that the usual ones are near 1."""
LEAST_SPOT, MOST_SPOT = np.array([-2, -2, 0.005]), np.array([2, 2, 1.2])
LEAST_SIDE = 8
"""Pixels. An image so small is not halved again."""
NEIGHBOURHOOD = (5, 5)
NOISE_FLOOR, COLOUR_NOISE_FLOOR = 3.0, 8.0
"""Grey levels. Contrast well below this is noise, and is not amplified."""


class View:
    """One frame of a centred pinhole camera, which may be grey or RGB whatever the sight needs."""

    def __init__(self, frame: np.ndarray, focal_length: float, shape: SightShape) -> None:
        self.input = shape.input
        self.focal_length = focal_length
        self.factor = self.input.shrinking(focal_length)
        self.smallest_spot = self.input.smallest_spot(focal_length)
        if self.input.colour != (frame.ndim == 3):
            frame = cv2.cvtColor(
                frame, cv2.COLOR_GRAY2RGB if frame.ndim == 2 else cv2.COLOR_RGB2GRAY
            )
        self._pyramid: list[np.ndarray] = [frame.astype(np.float32)]
        self._inside = np.ones(frame.shape[:2], np.uint8)
        self._middle = [(side - 1) / 2 for side in frame.shape[1::-1]]
        self._overview_middle = np.array(
            [*((at + 0.5) / self.factor - 0.5 for at in self._middle), 0]
        )

    def overview(self) -> np.ndarray:
        """The whole frame (H, W, channels), for the finder."""
        frame = self._pyramid[0]
        return normalised(_shrunk(frame, self.factor) if self.factor > 1 else frame, None)

    def to_overview(self, spots: Tensor) -> Tensor:
        """Spots as the column, the row and the radius in the overview's pixels."""
        return spots * (self.focal_length / self.factor) + self._overview_middle

    def from_overview(self, circles: Tensor) -> Tensor:
        return (circles - self._overview_middle) * (self.factor / self.focal_length)

    def halvings(self, size: Tensor) -> Tensor:
        """How often the frame may be halved for the close-up of a spot of `size`."""
        return np.log(size / self.input.rim * self.focal_length) / math.log(2) + 0.25

    def close_up(self, spot: np.ndarray) -> np.ndarray:
        """What a camera would see that was turned and zoomed to `spot`: (H, W, channels).

        A robot then looks the same wherever it is in the frame, and whatever the lens.
        """
        size = self.input.close_up
        to_frame = close_up_warp(spot, self.input.rim, size, self.focal_length, self._middle)
        # From a halved frame, where sampling the full one would skip pixels.
        level = max(math.floor(self.halvings(spot[2])), 0)
        while len(self._pyramid) <= level:
            finer = self._pyramid[-1]
            self._pyramid.append(_shrunk(finer, 2) if min(finer.shape[:2]) > LEAST_SIDE else finer)
        scale = 0.5**level
        halving = [[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]]
        pixels = cv2.warpPerspective(
            self._pyramid[level],
            halving @ to_frame if level else to_frame,
            size,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        nearest = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return normalised(pixels, cv2.warpPerspective(self._inside, to_frame, size, flags=nearest))


def close_up_warp(
    spot: np.ndarray,
    rim: float,
    size: Sequence[int],
    focal_length: float,
    middle: Sequence[float] | np.ndarray,
    turn: float = 0.0,
) -> np.ndarray:
    """To a frame's pixels, from those of an image of `size` in which `spot` reaches `rim` pixels
    from the middle. `turn` rolls that image clockwise."""
    right, down, radius = spot.tolist()
    cos, sin = radius / rim * math.cos(turn), radius / rim * math.sin(turn)
    x, y = (1 - size[0]) / 2, (1 - size[1]) / 2
    # In plain numbers, here and below: NumPy takes far longer over three of them.
    *across, depth = (
        (
            a * cos + b * sin,
            b * cos - a * sin,
            (a * cos + b * sin) * x + (b * cos - a * sin) * y + c,
        )
        for a, b, c in axes_towards(right, down)
    )
    rows = [
        [focal_length * own + centre * far for own, far in zip(row, depth, strict=True)]
        for row, centre in zip(across, middle, strict=True)
    ]
    return np.array([*rows, depth])


def axes_towards(x: Tensor, y: Tensor) -> tuple[tuple[Tensor, Tensor, Tensor], ...]:
    """The rows of `turned_to`, for numbers or arrays."""
    level = (x * x + 1) ** 0.5
    length = (level * level + y * y) ** 0.5
    sin, cos = x / level, 1 / level
    dip, flat = y / length, level / length
    return (cos, -sin * dip, sin * flat), (0, flat, dip), (-sin, -cos * dip, cos * flat)


def turned_to(spot: np.ndarray) -> np.ndarray:
    """The axes of a camera that has panned and tilted to `spot`, as columns."""
    return np.array(axes_towards(float(spot[0]), float(spot[1])))


def correction(spot: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Where `truth` is in the close-up of `spot`: right and down in radii, and its log size."""
    *middle, size = spot.tolist()
    right, down, true_size = truth.tolist()
    x, y, depth = (a * right + b * down + c for a, b, c in zip(*axes_towards(*middle), strict=True))
    radius = max(depth, 1e-3) * size
    return np.array([x / radius, y / radius, math.log(true_size / size)])


def corrected(spot: np.ndarray, change: np.ndarray) -> np.ndarray:
    """The inverse of `correction`."""
    *middle, size = spot.tolist()
    right, down, growth = (min(max(share, -1), 1) for share in change.tolist())
    x, y, depth = ((a * right + b * down) * size + c for a, b, c in axes_towards(*middle))
    depth = max(depth, 0.1)
    return limited(np.array([x / depth, y / depth, size * math.exp(growth)]))


def limited(spots: Tensor) -> Tensor:
    """Within what a close-up can be turned and zoomed to."""
    return np.minimum(np.maximum(spots, LEAST_SPOT), MOST_SPOT)


def _shrunk(image: np.ndarray, factor: int) -> np.ndarray:
    return cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def normalised(pixels: np.ndarray, inside: np.ndarray | None) -> np.ndarray:
    """With exposure and white balance taken out, and zero outside the frame.

    A grey image gains a channel of local contrast, in which a faint edge is nearly as strong as a
    bold one.
    """
    means, stds = cv2.meanStdDev(pixels, mask=inside)
    if pixels.ndim == 3:
        gain = 1 / (stds.sum() / 3 + COLOUR_NOISE_FLOOR)
        channels = cv2.transform(pixels, gain * np.hstack([np.eye(3), -means]))
    else:
        detail = pixels - cv2.blur(pixels, NEIGHBOURHOOD)
        detail /= cv2.blur(np.abs(detail), NEIGHBOURHOOD) + NOISE_FLOOR
        brightness = (pixels - means.item()) * (1 / (stds.item() + NOISE_FLOOR))
        channels = cv2.merge([brightness, detail])
    return channels if inside is None else cv2.copyTo(channels, inside)
