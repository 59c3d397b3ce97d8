"""Rooms with nothing in them, as float32 RGB from 0 to about 1."""

import math
import random
import string
from collections.abc import Sequence

import cv2
import numpy as np

from tandem.follow.pictures.colours import random_tint
from tandem.worlds.kinematic.textures import SIZE, texture_bank

PHOTO_SHARE = 0.6
"""Of the surfaces that have a texture, if there are photographs."""
RECOLOURED_SHARE = 0.4
"""Of those, which have their colours mixed up, so that a few photographs make many."""
_INVERSE = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_PAGE = 384
"""Pixels along a side of a page of clutter, before it is scaled down."""
_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)


class Backdrops:
    def __init__(self, variety: int, photos: Sequence[np.ndarray] = ()) -> None:
        """`variety` is about how many textures to make. `photos` are RGB images to use too."""
        rng = random.Random(0)
        self.textures = np.ascontiguousarray(texture_bank(variety // 2)[:, 0])
        coloured = [_coloured(texture, rng) for texture in self.textures]
        self._made = coloured + [_clutter(rng, coloured) for _ in range(variety // 2)]
        self._photos = photos

    def draw(
        self, shape: tuple[int, int], focal: float, horizon: float | None, rng: random.Random
    ) -> np.ndarray:
        """`horizon` is a row, or None for a floor seen from above."""
        between = rng.uniform
        height, width = shape
        if horizon is None:
            canvas = self.surface(shape, rng, turn=between(0, 7))
            _tape(canvas, 0, 0.1 * focal, rng)
            return canvas
        if rng.random() < 0.25:  # a picture of anything
            return self.surface(shape, rng, plain=0.03)
        canvas = self.surface(shape, rng, plain=0.15)
        foot = horizon + focal * 0.005 * math.exp(between(0, 3))
        for _ in range(rng.choice((0, 1, 1, 1, 2, 3))):  # low walls and furniture
            ends = sorted(between(-width, 2 * width) for _ in "lr")
            left, right = ends if rng.random() < 0.5 else (-1, width + 1)
            rise = focal * between(-0.01, 0.4) * rng.random()
            tops = [horizon - rise * between(0.7, 1.3) for _ in "lr"]
            corners = [(left, tops[0]), (right, tops[1]), (right, height), (left, height)]
            _fill(canvas, corners, self.surface(shape, rng, plain=0.5))
        slant = focal * between(-0.03, 0.03) * rng.randrange(2)
        corners = [(-1, foot - slant), (width, foot + slant), (width, height), (-1, height)]
        _fill(canvas, corners, self._floor(shape, focal, min(horizon, foot - abs(slant)), rng))
        _tape(canvas, foot, focal, rng)
        return canvas

    def surface(
        self, shape: tuple[int, int], rng: random.Random, plain: float = 0.2, turn: float = 0.0
    ) -> np.ndarray:
        """A flat surface that faces the camera. `plain` is the probability of no texture."""
        scale = 200 / shape[1] * math.exp(rng.uniform(-1.4, 0.7))
        turn += rng.gauss(0, 0.05) if rng.random() < 0.8 else rng.uniform(0, 7)
        cos, sin = scale * math.cos(turn), scale * math.sin(turn)
        squeeze = math.exp(rng.gauss(0, 0.25))
        warp = np.array([[cos * squeeze, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        return self._painted(shape, warp, plain, rng)

    def _floor(
        self, shape: tuple[int, int], focal: float, horizon: float, rng: random.Random
    ) -> np.ndarray:
        scale, turn = 4 * math.exp(rng.uniform(0, 2.2)), rng.uniform(0, 7)
        cos, sin = scale * math.cos(turn), scale * math.sin(turn)
        # A horizon that is a little too high keeps the far floor from flickering.
        first = max(int(horizon), 0)
        if first >= shape[0]:
            return np.zeros((*shape, 3), np.float32)
        plane = [[1, 0, -shape[1] / 2], [0, 0, focal], [0, 1, first - horizon + 0.04 * focal]]
        warp = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) @ plane
        below = shape[0] - first, shape[1]
        if rng.random() < 0.15:  # large tiles, as most simulators' floors have
            side = scale * math.exp(rng.uniform(-0.7, 2))
            shades = [np.multiply(random_tint(rng, 0.2), rng.uniform(0.05, 1.1)) for _ in "ab"]
            tiles = np.array([shades, shades[::-1]], np.float32).repeat(32, 0).repeat(32, 1)
            warp = (
                np.array([[32 / side, 0, rng.uniform(0, 64)], [0, 32 / side, 0], [0, 0, 1]]) @ warp
            )
            floor = cv2.warpPerspective(
                tiles, warp, below[::-1], flags=_INVERSE, borderMode=cv2.BORDER_WRAP
            )
        else:
            floor = self._painted(below, warp, 0.4, rng)
        return cv2.copyMakeBorder(floor, first, 0, 0, 0, cv2.BORDER_REPLICATE)

    def _painted(
        self, shape: tuple[int, int], warp: np.ndarray, plain: float, rng: random.Random
    ) -> np.ndarray:
        shade = rng.choice((rng.uniform(0.02, 1), rng.uniform(0.1, 0.9), rng.uniform(0.75, 1.3)))
        tint = np.array(random_tint(rng, 0.25), np.float32)
        if rng.random() < plain:
            return np.tile(shade * np.tile(tint, (shape[1], 1)), (shape[0], 1, 1))
        own = self._photos and rng.random() < PHOTO_SHARE
        texture = rng.choice(self._photos if own else self._made)
        shift = [
            [1, 0, rng.uniform(0, texture.shape[1])],
            [0, 1, rng.uniform(0, len(texture))],
            [0, 0, 1],
        ]
        if (warp := shift @ warp)[2, 1]:
            pixels = cv2.warpPerspective(
                texture, warp, shape[::-1], None, _INVERSE, cv2.BORDER_REFLECT
            )
        else:  # the same, in a third of the time
            pixels = cv2.warpAffine(
                texture, warp[:2], shape[::-1], None, _INVERSE, cv2.BORDER_REFLECT
            )
        if own and rng.random() < RECOLOURED_SHARE:
            pixels = cv2.merge([cv2.extractChannel(pixels, rng.randrange(3)) for _ in "rgb"])
        if own or rng.random() < 0.45:  # its whole range, as in a photograph
            light = _LEVELS ** math.exp(rng.uniform(-0.6, 0.8))
            tint **= 0.3
        else:
            light = shade + rng.uniform(0.02, 0.6) * (2 * _LEVELS - 1)
        return cv2.LUT(pixels, np.maximum(light, 0)[:, None, None] * tint)


def _coloured(texture: np.ndarray, rng: random.Random) -> np.ndarray:
    """A grey texture in RGB, with a few colours from its darkest to its brightest."""
    vivid = rng.random() ** 2
    tints = np.array([random_tint(rng, vivid) for _ in range(rng.randint(1, 6))])
    stops = np.linspace(0, 1, len(tints))
    ramp = np.column_stack([_LEVELS * np.interp(_LEVELS, stops, tint) for tint in tints.T])
    return cv2.convertScaleAbs(ramp, alpha=255)[texture]


def _fill(canvas: np.ndarray, corners: Sequence[tuple[float, float]], paint: np.ndarray) -> None:
    mask = np.zeros(canvas.shape[:2], np.uint8)
    cv2.fillConvexPoly(mask, np.array(corners).round().astype(np.int32), (1,))
    cv2.copyTo(paint, mask, canvas)


def _tape(canvas: np.ndarray, first_row: float, focal: float, rng: random.Random) -> None:
    """Perhaps a bending line on the floor. With a `first_row`, it narrows towards that."""
    if rng.random() < 0.6:
        return
    height, width = canvas.shape[:2]
    near = np.linspace(0, 1, 10)
    rows = first_row + (height - first_row) * near
    bend = width * rng.gauss(0, 0.5) * (1 - near) ** 3
    middles = width * (0.5 + rng.gauss(0, 0.15) * near) + bend
    halves = focal * rng.uniform(0.04, 0.25) * (0.15 + near * (height - first_row) / focal * 2.4)
    if not first_row:
        halves[:] = focal * rng.uniform(0.08, 0.25)
    sides = np.column_stack([middles - halves, rows]), np.column_stack([middles + halves, rows])
    outline = np.vstack([sides[0], sides[1][::-1]]).round().astype(np.int32)
    shade = rng.uniform(0, 0.15) if rng.random() < 0.6 else rng.uniform(0.3, 1.2)
    cv2.fillPoly(canvas, [outline], [shade * value for value in random_tint(rng)])


def _clutter(rng: random.Random, textures: Sequence[np.ndarray]) -> np.ndarray:
    """What people make: shelves, blinds, lettering, wheels and shaded things, over each other."""
    between = rng.uniform
    canvas = cv2.resize(rng.choice(textures), (_PAGE, _PAGE))
    canvas = cv2.convertScaleAbs(canvas, alpha=between(0.1, 1), beta=between(0, 100))
    gamma = math.exp(between(-0.5, 0.9))

    vivid = rng.random() ** 2

    def ink() -> list[float]:
        shade = 255 * rng.random() ** gamma
        return [min(shade * value, 255) for value in random_tint(rng, vivid)]

    for largest in np.geomspace(220, between(15, 60), rng.randint(15, 140)).tolist():
        x, y = rng.randrange(_PAGE), rng.randrange(_PAGE)
        kind = rng.random()
        wide, tall = (max(int(largest * between(0.15, 1)), 3) for _ in "xy")
        patch = canvas[max(y - tall // 2, 0) : y + tall // 2, max(x - wide // 2, 0) : x + wide // 2]
        rows, columns = patch.shape[:2]
        if kind < 0.4:  # a textured or shaded thing, square or round
            texture = rng.choice(textures)[: rng.randint(2, 60), : rng.randint(2, 60)]
            texture = cv2.resize(texture, (columns, rows), interpolation=cv2.INTER_CUBIC)
            mask = np.full((rows, columns), kind < 0.2, np.uint8)
            cv2.ellipse(
                mask, ((columns / 2, rows / 2), (columns, rows), between(-40, 40)), (1,), -1
            )
            texture = cv2.convertScaleAbs(texture, alpha=between(0.1, 1), beta=0.7 * ink()[1] - 40)
            patch[:] = cv2.copyTo(texture, mask, patch.copy())
        elif kind < 0.6:  # books, or slats
            slats = patch if kind < 0.5 else patch.swapaxes(0, 1)
            pitch = rng.randint(3, 14)
            same = ink()
            for start in range(0, len(slats), pitch):
                slats[start : start + rng.randint(1, pitch)] = same if pitch % 2 else ink()
        elif kind < 0.72:
            for _ in range(rng.randint(1, 4)):
                axes = wide // 2, (wide if kind < 0.66 else tall) // 2
                thickness = rng.choice((-1, 2, 4))
                cv2.ellipse(canvas, (x, y), axes, 0, 0, 360, ink(), thickness, cv2.LINE_AA)
                wide, tall = int(0.7 * wide), int(0.7 * tall)
        elif kind < 0.8:
            text = "".join(rng.choices(string.ascii_letters + "   0123", k=rng.randint(2, 14)))
            font, bold = rng.randrange(8), rng.randint(1, 3)
            cv2.putText(
                canvas, text, (x - wide, y), font, between(0.4, 1.6), ink(), bold, cv2.LINE_AA
            )
        else:
            ends = (wide, 0), (0, tall), (wide, tall), (wide, -tall)
            right, down = rng.choice(ends)
            line = (x - right, y - down), (x + right, y + down)
            cv2.line(canvas, *line, ink(), rng.randint(1, 7), cv2.LINE_AA)
    return cv2.resize(canvas, (SIZE, SIZE), interpolation=cv2.INTER_AREA)
