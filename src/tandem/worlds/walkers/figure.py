"""A walking person as a camera sees them: tapered limbs in coloured clothes."""

import cmath
import math
from typing import NamedTuple

import cv2
import numpy as np

STRIDE = 1.3
"""Metres for two steps."""
FULL_SWING = 0.36
"""Radians by which a thigh swings at 1 m/s or more."""
LEG_RADIUS = 0.06
BODY_RADIUS = 0.16
HIP_HEIGHT = 0.9
NEAR_PLANE = 0.1
SUBPIXEL_BITS = 3
CORE_SHARE = 0.7
RIM_SHADE = 0.75
"""A limb is darker outside its core, so that it looks round."""

Colour = tuple[float, float, float]
_SHIRTS = [
    (190, 45, 45),
    (45, 85, 165),
    (225, 225, 220),
    (45, 125, 75),
    (40, 40, 45),
    (220, 180, 60),
    (125, 125, 130),
    (120, 65, 140),
    (215, 120, 50),
    (120, 175, 210),
]
_TROUSERS = [(35, 35, 40), (50, 70, 110), (165, 145, 110), (85, 85, 90), (75, 55, 40)]
_SKINS = [(235, 190, 160), (205, 155, 120), (160, 110, 80), (105, 70, 50)]
_HAIR = [(25, 20, 20), (75, 50, 30), (170, 135, 80), (150, 150, 150)]


class Looks(NamedTuple):
    scale: float
    """Their height over 1.7 m."""
    shirt: Colour
    trousers: Colour
    skin: Colour
    hair: Colour


def random_looks(count: int, rng: np.random.Generator) -> list[Looks]:
    """No two of the first ten wear the same shirt."""
    shirts = rng.permutation(len(_SHIRTS))
    return [
        Looks(
            rng.uniform(0.94, 1.08),
            _SHIRTS[shirts[index % len(shirts)]],
            *(options[rng.integers(len(options))] for options in (_TROUSERS, _SKINS, _HAIR)),
        )
        for index in range(count)
    ]


class Limb(NamedTuple):
    """Its ends are metres ahead of the person, to their left, and up."""

    start: tuple[float, float, float]
    end: tuple[float, float, float]
    radii: tuple[float, float]
    colour: Colour


class Figure:
    def __init__(self, looks: Looks, pose: np.ndarray) -> None:
        self.looks = looks
        self.position = complex(*pose[:2])
        self.heading = float(pose[2])
        self._phase = 0.0
        self._swing = 0.0

    def walk(self, velocity: complex, seconds: float) -> None:
        """`velocity` is in `map`."""
        self.position += velocity * seconds
        self._phase += math.tau * abs(velocity) * seconds / STRIDE
        self._swing += (FULL_SWING * min(abs(velocity), 1) - self._swing) * min(4 * seconds, 1)

    def discs_at(self, height: float) -> tuple[list[complex], float]:
        """The middles in `map` and the radius of what a level scan hits."""
        if height > HIP_HEIGHT * self.looks.scale:
            return [self.position] * (height < 1.7 * self.looks.scale), BODY_RADIUS
        places = []
        for side in 1, -1:
            ahead, left, up = np.transpose(self._leg(side)[::-1])
            places.append(complex(np.interp(height, up, ahead), left[0]))
        facing = cmath.rect(self.looks.scale, self.heading)
        return [self.position + facing * place for place in places], LEG_RADIUS

    def draw(self, image: np.ndarray, eye: np.ndarray, axes: np.ndarray, focal: float) -> None:
        """For a centred pinhole at `eye`, whose `axes` in `map` are right, down and ahead."""
        limbs = self._limbs()
        ends = self.looks.scale * np.array([limb[:2] for limb in limbs])
        places = self.position + (ends[..., 0] + 1j * ends[..., 1]) * cmath.rect(1, self.heading)
        points = (np.dstack([places.real, places.imag, ends[..., 2]]) - eye) @ axes
        depths = points[..., 2].clip(NEAR_PLANE)
        centre = complex(image.shape[1] - 1, len(image) - 1) / 2
        pixels = centre + focal * (points[..., :2] @ [1, 1j]) / depths
        if np.abs(pixels.real - centre.real).min() > image.shape[1]:
            return
        radii = self.looks.scale * focal * np.array([limb.radii for limb in limbs]) / depths
        rims = _outlines(pixels, radii)
        cores = _outlines(pixels, CORE_SHARE * radii)
        in_front = (points[..., 2] > NEAR_PLANE).all(axis=1)
        distances = np.abs(places - complex(*eye[:2])).mean(axis=1)
        for index in np.argsort(-distances):
            if in_front[index]:
                colour = limbs[index].colour
                shaded = [RIM_SHADE * part for part in colour]
                cv2.fillConvexPoly(image, rims[index], shaded, cv2.LINE_AA, SUBPIXEL_BITS)
                cv2.fillConvexPoly(image, cores[index], colour, cv2.LINE_AA, SUBPIXEL_BITS)

    def _leg(self, side: int) -> list[tuple[float, float, float]]:
        """The hip, the knee and the ankle."""
        thigh = side * self._swing * math.sin(self._phase)
        shin = thigh - 2 * self._swing * max(side * math.cos(self._phase + 0.6), 0)
        knee = 0.43 * math.sin(thigh), 0.1 * side, HIP_HEIGHT - 0.43 * math.cos(thigh)
        ankle = knee[0] + 0.41 * math.sin(shin), 0.11 * side, knee[2] - 0.41 * math.cos(shin)
        return [(0, 0.085 * side, HIP_HEIGHT), knee, ankle]

    def _limbs(self) -> list[Limb]:
        _, shirt, trousers, skin, hair = self.looks
        limbs = [
            Limb((0, 0, 1.43), (0.01, 0, 1.54), (0.05, 0.045), skin),
            Limb((0.025, 0, 1.55), (0.02, 0, 1.6), (0.065, 0.08), skin),
            Limb((-0.01, 0, 1.6), (0, 0, 1.62), (0.08, 0.085), hair),
            Limb((0, -0.16, 1.4), (0, 0.16, 1.4), (0.06, 0.06), shirt),
            Limb((0, 0, 1.02), (0, 0, 1.32), (0.13, 0.14), shirt),
        ]
        for side in 1, -1:
            hip, knee, ankle = self._leg(side)
            arm = -0.8 * side * self._swing * math.sin(self._phase)
            elbow = 0.28 * math.sin(arm), 0.235 * side, 1.11
            hand = elbow[0] + 0.28 * math.sin(arm + 0.3), 0.245 * side, 0.84
            heel = ankle[0] - 0.02, ankle[1], ankle[2] - 0.02
            limbs += [
                Limb((0, 0.06 * side, 1.0), (0, 0.08 * side, 1.34), (0.105, 0.1), shirt),
                Limb(hip, knee, (0.088, 0.062), trousers),
                Limb(knee, ankle, (0.062, 0.045), trousers),
                Limb(heel, (heel[0] + 0.16, 1.2 * heel[1], heel[2]), (0.045, 0.035), (30, 28, 28)),
                Limb((0, 0.19 * side, 1.39), elbow, (0.055, 0.044), shirt),
                Limb(elbow, hand, (0.04, 0.03), skin),
            ]
        return limbs


def _outlines(ends: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """For OpenCV: a polygon round each limb's two circles, whose middles are complex pixels."""
    direction = np.angle(ends[:, 1] - ends[:, 0])[:, None, None]
    half_turn = np.exp(1j * (direction + np.linspace(math.pi / 2, 3 * math.pi / 2, 7)))
    caps = (ends[..., None] + (radii * (1, -1))[..., None] * half_turn).reshape(len(ends), -1)
    corners = np.dstack([caps.real, caps.imag]).clip(-3000, 3000)
    return (corners * 2**SUBPIXEL_BITS).astype(np.int32)
