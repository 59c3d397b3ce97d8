"""Things drawn once, from one place, to be pasted into many pictures.

Turning a camera only warps its image. So a sprite is exact in any part of any camera's frame.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from tandem.follow.perception.geometry import apparent_size, middle_height
from tandem.follow.perception.views import close_up_warp
from tandem.follow.pictures.colours import NEUTRAL, Part
from tandem.robots.appearance.looks import Look
from tandem.robots.appearance.solids import Mesh, Shape
from tandem.vision.camera import looking
from tandem.worlds.kinematic import rays


@dataclass(frozen=True, eq=False)
class Sprite:
    levels: list[np.ndarray]
    """float32 (H, W, 4): RGB times opacity, and opacity. Each is half the one before."""
    half_width: float
    """As a tangent. The image's middle is the thing's middle."""
    size: float
    """Its spot's."""
    dip: float
    """Radians by which the camera looked down at it."""
    contrast: float
    """The standard deviation of its brightness."""

    @classmethod
    def of(cls, image: np.ndarray, half_width: float, size: float, dip: float) -> "Sprite":
        levels = [image]
        while min(levels[-1].shape[:2]) >= 16:
            levels.append(_halved(levels[-1]))
        _, green, _, opacity = cv2.split(levels[min(1, len(levels) - 1)])
        contrast = cv2.meanStdDev(green, mask=(opacity > 0.98).astype(np.uint8))[1]
        return cls(levels, half_width, size, dip, float(contrast[0, 0]))

    def warped(
        self, spot: np.ndarray, turn: float, focal: float, shape: tuple[int, ...], mirror: bool
    ) -> tuple[tuple[slice, slice], np.ndarray] | None:
        """It at `spot` in a frame of `shape`, and turned about that: the window that it covers."""
        zoom = spot[2] / self.size
        coarser = math.log2(self.levels[0].shape[1] / (2 * self.half_width * zoom * focal))
        image = self.levels[min(max(math.floor(coarser + 0.5), 0), len(self.levels) - 1)]
        height, width = image.shape[:2]
        rim = width / 2 * self.size / self.half_width
        middle = (shape[1] - 1) / 2, (shape[0] - 1) / 2
        warp = close_up_warp(spot, rim, (width, height), focal, middle, turn)
        if mirror:
            warp = warp @ [[-1, 0, width - 1], [0, 1, 0], [0, 0, 1]]
        x, y, depth = (warp @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]).tolist()
        if min(depth) < 0.02:
            return None
        x, y = ([value / z for value, z in zip(axis, depth, strict=True)] for axis in (x, y))
        left, top = max(int(min(x)) - 1, 0), max(int(min(y)) - 1, 0)
        right, bottom = min(int(max(x)) + 2, shape[1]), min(int(max(y)) + 2, shape[0])
        if right <= left or bottom <= top:
            return None
        warp = [[1, 0, -left], [0, 1, -top], [0, 0, 1]] @ warp
        window = slice(top, bottom), slice(left, right)
        return window, cv2.warpPerspective(image, warp, (right - left, bottom - top))


class Viewpoint(NamedTuple):
    distance: float
    """Along the floor, from the lens to the thing's centre."""
    height: float
    """Of the lens."""
    from_above: bool = False


def draw_sprite(
    parts: Sequence[Part],
    look: Look,
    viewpoint: Viewpoint,
    pixels: float,
    textures: np.ndarray,
    rng: random.Random,
) -> Sprite:
    """`parts` of about the size of `look`, in random light and turned any way.

    `pixels` is about how many the radius gets, before the image is halved to smooth its edges.
    """
    distance, height, from_above = viewpoint
    drop = height - middle_height(look, from_above)
    dip = math.atan2(drop, distance)
    size = apparent_size(look, math.hypot(distance, drop))

    # The image's size, in radii and then in pixels. Its margin is varied, or the rim would fall
    # on the same pixel every time, and its rounding be learned.
    wide = look.robot.outer_radius / look.radius
    margin = (2.4 if from_above else 1.45) * max(wide, 0.7) * rng.uniform(0.95, 1.05)
    half_width = min(margin * size, 1.15)
    top = max(_top_of(part.shape) for part in parts)
    tall = (max(top - look.height / 2, look.height / 2) / look.radius + abs(dip) * wide) / margin
    width = 32 * min(max(round(2 * pixels * half_width / size / 32), 2), 12)
    rows = width if from_above else 32 * math.ceil(width / 32 * min(tall * (1.1 + 1.4 * size), 1.6))

    azimuth = rng.uniform(0, 2 * math.pi)
    place = np.array([-distance * math.cos(azimuth), -distance * math.sin(azimuth), height])
    eye = rays.Eye(place, looking(azimuth, dip), half_width, (width, rows))
    patterns = textures[[rng.randrange(len(textures)) for _ in range(4)]]
    light = _light(look, rng)
    coloured = any(part.tint != NEUTRAL for part in parts)
    channels = [
        _halved(rays.draw([part.in_channel(channel) for part in parts], eye, light, patterns))
        for channel in range(3 if coloured else 1)
    ] * (1 if coloured else 3)
    image = np.dstack([*(channel[..., 0] for channel in channels), channels[0][..., 1]])
    if look.robot.look != "epuck":  # real parts shade and mirror each other, which rays.draw omits
        blotches = np.exp([[rng.gauss(0, 0.2) for _ in range(7)] for _ in range(7)], dtype="f")
        image[..., :3] *= cv2.resize(blotches ** rng.uniform(0, 1.5), image.shape[1::-1])[..., None]
    # A camera sets its exposure so that white paint is not burnt out.
    image[..., :3] /= max(np.quantile(image[::2, ::2, 1], 0.98) / rng.uniform(0.7, 1.15), 1)
    return Sprite.of(image, half_width, size, dip)


def _top_of(shape: Shape) -> float:
    if isinstance(shape, Mesh):
        return float(shape.vertices[:, 2].max())
    return shape.centre[2] + shape.halves[2]


def _halved(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _light(look: Look, rng: random.Random) -> np.void:
    between = rng.uniform
    light = np.zeros(1, rays.LIGHT)[0]
    lamp = np.array([rng.gauss(0, 0.8), rng.gauss(0, 0.8), 1])
    light["direction"] = lamp / np.linalg.norm(lamp)
    light["ambient"], light["diffuse"] = between(0.35, 1), between(0, 0.7)
    light["head"] = between(0, 0.4) * (rng.random() < 0.6)
    light["texels"] = 30 / look.radius * math.exp(between(0, 1.6))
    light["shadow"] = between(0.05, 0.6) * (rng.random() < 0.75)
    hard = rng.random() < 0.4
    light["shadow_reach"] = (
        -look.height * np.clip(lamp[:2], -1, 1) * (1 if hard else between(0, 0.4))
    )
    footprint = min(look.robot.size.length, look.robot.size.width) / 2
    light["shadow_radius"] = footprint * (1 if hard else between(0.7, 1.15))
    light["shadow_blur"] = footprint * (between(0.02, 0.2) if hard else between(0.3, 1))
    return light
