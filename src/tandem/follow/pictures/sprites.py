"""Things drawn once, from one place, to be pasted into many pictures.

Turning a camera only warps its image. So a sprite is exact in any part of any camera's frame.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from tandem.follow.perception.geometry import apparent_size, middle_height
from tandem.follow.perception.views import close_up_warp
from tandem.robots.appearance.looks import Look
from tandem.robots.appearance.solids import Mesh, Shape
from tandem.vision.camera import looking
from tandem.worlds.kinematic import rays


@dataclass(frozen=True, eq=False)
class Sprite:
    levels: list[np.ndarray]
    """float32 (H, W, 2) of brightness times opacity, and opacity. Each is half the one before."""
    reach: float
    """The tangent of half its width. Its middle is the thing's middle."""
    size: float
    """Its spot's."""
    dip: float
    """Radians by which the camera looked down at it."""
    detail: float
    """The spread of its brightness."""

    @classmethod
    def of(cls, image: np.ndarray, reach: float, size: float, dip: float) -> "Sprite":
        levels = [image]
        while min(levels[-1].shape[:2]) >= 16:
            levels.append(
                cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            )
        shade, opacity = cv2.split(levels[min(2, len(levels) - 1)])
        detail = cv2.meanStdDev(shade, mask=(opacity > 0.98).astype(np.uint8))[1]
        return cls(levels, reach, size, dip, float(detail[0, 0]))

    def warped(
        self, spot: np.ndarray, turn: float, focal: float, shape: tuple[int, ...], mirror: bool
    ) -> tuple[tuple[slice, slice], np.ndarray] | None:
        """It at `spot` in a frame of `shape`, and turned about that: the window that it covers."""
        zoom = spot[2] / self.size
        coarser = math.log2(self.levels[0].shape[1] / (2 * self.reach * zoom * focal))
        image = self.levels[min(max(math.floor(coarser + 0.5), 0), len(self.levels) - 1)]
        height, width = image.shape[:2]
        rim, middle = width / 2 * self.size / self.reach, ((shape[1] - 1) / 2, (shape[0] - 1) / 2)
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


def draw_sprite(
    shapes: Sequence[Shape],
    look: Look,
    eye: tuple[float, float, bool],
    pixels: float,
    textures: np.ndarray,
    rng: random.Random,
) -> Sprite:
    """`shapes` of about the size of `look`, in random light and turned any way.

    `eye` is the camera's distance along the floor, its height, and whether it is a top camera.
    `pixels` is about how many the radius should get.
    """
    (distance, height, above), between = eye, rng.uniform
    drop = height - middle_height(look, above)
    dip, size = math.atan2(drop, distance), apparent_size(look, math.hypot(distance, drop))
    # Varied, or the rim would fall on the same pixel every time, and its rounding be learned.
    wide = look.robot.reach / look.radius
    margin = (2.4 if above else 1.45) * max(wide, 0.7) * between(0.95, 1.05)
    reach = min(margin * size, 1.15)
    tallest = max(
        s.vertices[:, 2].max() if isinstance(s, Mesh) else s.centre[2] + s.halves[2] for s in shapes
    )
    tall = (
        max(tallest - look.height / 2, look.height / 2) / look.radius + abs(dip) * wide
    ) / margin
    width = 32 * min(max(round(2 * pixels * reach / size / 32), 2), 12)
    rows = width if above else 32 * math.ceil(width / 32 * min(tall * (1.1 + 1.4 * size), 1.6))
    azimuth = between(0, 2 * math.pi)
    place = np.array([-distance * math.cos(azimuth), -distance * math.sin(azimuth), height])
    sheets = textures[[rng.randrange(len(textures)) for _ in range(4)]]
    view = rays.Eye(place, looking(azimuth, dip), reach, (width, rows))
    return Sprite.of(rays.draw(shapes, view, _light(look, rng), sheets), reach, size, dip)


def _light(look: Look, rng: random.Random) -> np.void:
    between, light = rng.uniform, np.zeros(1, rays.LIGHT)[0]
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
