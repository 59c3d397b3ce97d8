"""What sight's two networks are shown of a frame, and what their answers mean.

A spot is where a robot appears: (x, y, size). x and y are right and down, as shares of the focal
length. Size is the tangent of the angle from its middle to its rim.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from tandem.follow.networks.graph import Tensor
from tandem.follow.networks.sight import CLOSE_UP

RIM = 28.0
"""Pixels from the middle of a close-up to the rim of a robot that fits it."""
FINDING_FOCAL_LENGTH = 90
"""Frames are scaled down by a whole factor, to no less than this, to be searched."""
SHIFT_UNIT = 0.1
"""Of a close-up's corrections, so that the usual ones are near 1."""
LEAST_SPOT, MOST_SPOT = np.array([-2, -2, 0.005]), np.array([2, 2, 1.2])
SMALLEST_RADIUS = 3.5
"""Pixels of the overview. Nothing smaller can be made out."""
LEAST_SIDE = 8
"""Pixels. An image so small is not halved again."""
NEIGHBOURHOOD = (5, 5)
NOISE_FLOOR = 3.0
"""Grey levels. Contrast well below this is noise, and is not amplified."""


class View:
    """One grey frame of a centred pinhole camera."""

    def __init__(self, frame: np.ndarray, focal_length: float) -> None:
        self.focal_length = focal_length
        self._inside = np.ones(frame.shape, frame.dtype)
        self._levels: list[np.ndarray] = [frame.astype(np.float32)]
        self.middle = [(side - 1) / 2 for side in frame.shape[::-1]]
        self.factor = max(int(focal_length / FINDING_FOCAL_LENGTH), 1)
        self.overview_focal_length = focal_length / self.factor
        self.smallest_spot = SMALLEST_RADIUS / self.overview_focal_length
        self._overview_middle = np.array(
            [*((at + 0.5) / self.factor - 0.5 for at in self.middle), 0]
        )

    def overview(self) -> np.ndarray:
        """The whole frame (H, W, 2), for the finder."""
        frame, scale = self._levels[0], 1 / self.factor
        if self.factor > 1:
            frame = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return _channels(frame, None)

    def to_overview(self, spots: np.ndarray) -> np.ndarray:
        """Spots as the column, the row and the radius in the overview's pixels."""
        return spots * self.overview_focal_length + self._overview_middle

    def from_overview(self, circles: np.ndarray) -> np.ndarray:
        return (circles - self._overview_middle) / self.overview_focal_length

    def halvings(self, size: Tensor) -> Tensor:
        """How often the frame may be halved for the close-up of a spot of `size`."""
        return np.log(size / RIM * self.focal_length) / math.log(2) + 0.25

    def close_up(self, spot: np.ndarray) -> np.ndarray:
        """What a camera would see that was turned and zoomed to `spot`: (H, W, 2).

        A robot then looks the same wherever it is in the frame, and whatever the lens.
        """
        to_frame = close_up_warp(spot, RIM, CLOSE_UP, self.focal_length, self.middle)
        # From a halved frame, where sampling the full one would skip pixels.
        level = max(math.floor(self.halvings(spot[2])), 0)
        while len(self._levels) <= level:
            finer = self._levels[-1]
            half = cv2.resize(finer, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            self._levels.append(half if min(finer.shape) > LEAST_SIDE else finer)
        scale = 0.5**level
        halving = [[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]]
        pixels = cv2.warpPerspective(
            self._levels[level],
            halving @ to_frame if level else to_frame,
            CLOSE_UP,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        nearest = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return _channels(
            pixels, cv2.warpPerspective(self._inside, to_frame, CLOSE_UP, flags=nearest)
        )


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


def _channels(pixels: np.ndarray, inside: np.ndarray | None) -> np.ndarray:
    """Brightness with exposure taken out, and local contrast, in which a faint edge is nearly as
    strong as a bold one. Both are zero outside the frame."""
    mean, std = (value.item() for value in cv2.meanStdDev(pixels, mask=inside))
    detail = pixels - cv2.blur(pixels, NEIGHBOURHOOD)
    detail /= cv2.blur(np.abs(detail), NEIGHBOURHOOD) + NOISE_FLOOR
    both = cv2.merge([(pixels - mean) * (1 / (std + NOISE_FLOOR)), detail])
    return both if inside is None else cv2.copyTo(both, inside)
