"""A Nao in any standing or walking posture, with the link lengths that Aldebaran publishes.

Lengths are in millimetres, with x ahead, y to the left and z up.
"""

import math
import random
from collections.abc import Sequence

import numpy as np

from tandem.follow.pictures.colours import NEUTRAL, Part, random_tint, tint_of
from tandem.robots.appearance.meshes import Colour
from tandem.robots.appearance.solids import BALL, BOX, CYLINDER, Paint, Solid, rod, shade_of

MM = 0.001
ANKLE_HEIGHT, SHIN, THIGH, HIP_ASIDE, HIP_TO_TORSO = 45.2, 102.9, 100.0, 50.0, 85.0
SHOULDER_ASIDE, SHOULDER_UP, NECK_UP, UPPER_ARM, FOREARM = 98.0, 100.0, 126.5, 105.0, 113.7
TRIMS = (0.2, 0.4, 0.7), (0.75, 0.15, 0.15), (0.9, 0.45, 0.1), (0.3, 0.3, 0.32), (0.6, 0.65, 0.7)
"""The colours in which the crown, chest, shoulders and feet are sold."""

Point = Sequence[float] | np.ndarray
Finish = tuple[Paint, Colour]


def draw_nao(rng: random.Random) -> list[Part]:
    nao = _Nao(rng)
    knee_bend = math.radians(rng.uniform(3, 24))
    hip_height = ANKLE_HEIGHT + (SHIN + THIGH) * math.cos(knee_bend)
    torso = np.array([rng.gauss(0, 8), rng.gauss(0, 6), hip_height + HIP_TO_TORSO])
    stride = rng.gauss(0, 14)
    arms_behind = rng.random() < 0.2
    for side in 1, -1:
        nao.leg(side, torso, knee_bend, side * stride)
        nao.arm(side, torso, arms_behind)
    nao.torso(torso)
    nao.head(torso + _offset(0, 0, NECK_UP))
    return nao.parts


class _Nao:
    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self.parts: list[Part] = []
        trim = rng.choice(TRIMS)
        self._white = Paint(rng.uniform(0.75, 1.05), 1, 0, rng.uniform(0, 0.3)), NEUTRAL
        self._joint = Paint(rng.uniform(0.3, 0.85)), NEUTRAL
        self._dark = Paint(rng.uniform(0.04, 0.3)), NEUTRAL
        self._trim = Paint(shade_of(trim) * rng.uniform(0.7, 1.4), 1, 0, 0.2), tint_of(trim)
        self._small_trim = self._trim if rng.random() < 0.65 else self._white

    def leg(self, side: int, torso: np.ndarray, knee_bend: float, ahead: float) -> None:
        hip = torso + _offset(0, side * HIP_ASIDE, -HIP_TO_TORSO)
        ankle = np.array([ahead, side * self._rng.uniform(48, 62), ANKLE_HEIGHT])
        knee = (hip + ankle) / 2 + _offset(SHIN * math.sin(knee_bend), 0, 0)
        self._add(BALL, hip, (34, 33, 34), self._joint)
        self._add(BALL, hip + _offset(0, side * 14, 22), (40, 27, 26), self._white)
        self._add(BALL, hip + _offset(30, 0, -4), (8, 12, 16), self._dark)
        self._limb(CYLINDER, hip - _offset(0, 0, 18), knee + _offset(0, 0, 8), 41, self._white)
        self._add(CYLINDER, knee, (27, 27, 41), self._joint, roll=math.pi / 2)
        self._add(BALL, knee + _offset(22, 0, -22), (24, 31, 24), self._white)
        self._limb(
            CYLINDER,
            knee - _offset(8, 0, 18),
            ankle + _offset(0, 0, 18),
            42,
            self._white,
            taper=0.1,
        )
        self._add(CYLINDER, ankle, (26, 26, 43), self._joint, roll=math.pi / 2)
        foot = ankle + _offset(25, side * 3, -ANKLE_HEIGHT)
        self._add(CYLINDER, foot + _offset(0, 0, 10), (80, 46, 10), self._white)
        self._add(BALL, foot + _offset(0, 0, 20), (76, 44, 24), self._white)
        self._add(BALL, foot + _offset(30, 0, 28), (36, 28, 16), self._small_trim)
        self._add(BALL, foot + _offset(68, 0, 12), (14, 30, 7), self._joint)

    def arm(self, side: int, torso: np.ndarray, behind: bool) -> None:
        rng = self._rng
        shoulder = torso + _offset(0, side * SHOULDER_ASIDE, SHOULDER_UP)
        swing = -0.5 if behind else rng.gauss(0, 0.25)
        spread = rng.uniform(0.03, 0.3)
        elbow = shoulder + _direction(swing, side * spread) * UPPER_ARM
        forearm = _direction(swing + abs(rng.gauss(0, 0.6)), side * (spread - rng.uniform(0, 0.35)))
        if behind:
            forearm = _direction(-0.3, -side * rng.uniform(0.7, 1.3))
        hand = elbow + forearm * FOREARM
        self._add(BALL, shoulder, (39, 33, 41), self._white)
        self._add(BALL, shoulder + _offset(0, side * 8, 16), (33, 27, 28), self._small_trim)
        self._limb(CYLINDER, shoulder, elbow + _offset(0, 0, 14), 26, self._white, taper=-0.12)
        self._add(BALL, elbow, (23, 23, 23), self._joint)
        self._limb(BALL, elbow + 5 * forearm, hand, 30, self._white)
        self._add(
            BALL, (elbow + 2 * hand) / 3 + _offset(0, side * 14, 0), (19, 15, 24), self._small_trim
        )
        self._add(BALL, hand + 8 * forearm, (19, 17, 24), rng.choice((self._joint, self._white)))

    def torso(self, middle: np.ndarray) -> None:
        rng = self._rng
        self._add(BALL, middle + _offset(0, 0, -58), (44, 34, 40), self._white)
        self._add(CYLINDER, middle + _offset(0, 0, -15), (46, 50, 36), self._white, taper=0.12)
        self._add(BALL, middle + _offset(0, 0, 58), (60, 78, 66), self._white)
        self._add(BALL, middle + _offset(-44, 0, 45), (30, 50, 62), self._white)
        self._add(BOX, middle + _offset(-70, 0, 30), (4, 24, 3), self._joint)
        if rng.random() < 0.4:  # a team's jersey
            jersey = Paint(rng.uniform(0.05, 0.8), 1, rng.uniform(0, 0.2)), random_tint(rng, 0.85)
            self._add(CYLINDER, middle + _offset(-6, 0, 42), (62, 68, 60), jersey, taper=0.14)
            self._add(
                BOX,
                middle + _offset(-70, 0, 50),
                (3, 16, 24),
                rng.choice((self._white, self._dark)),
            )
        else:
            self._add(BALL, middle + _offset(24, 0, 52), (40, rng.uniform(40, 62), 50), self._trim)
        for side in 1, -1:  # the sonars
            self._add(
                BALL, middle + _offset(52, side * 36, 56), (11, 11, 21), self._dark, roll=side * 0.5
            )
        self._add(
            BALL, middle + _offset(60, 0, 50), (8, 12, 12), (Paint(0.7), random_tint(rng, 0.7))
        )

    def head(self, neck: np.ndarray) -> None:
        yaw = self._rng.gauss(0, self._rng.choice((0.15, 0.7)))
        cos, sin = math.cos(yaw), math.sin(yaw)

        def at(ahead: float, left: float, up: float) -> np.ndarray:
            return neck + _offset(ahead * cos - left * sin, ahead * sin + left * cos, up)

        self._add(CYLINDER, neck, (24, 24, 16), self._joint)
        self._add(BALL, at(2, 0, 56), (60, 65, 56), self._white, yaw)
        self._add(BALL, at(2, 0, 86), (54, 33, 29), self._small_trim, yaw)
        self._add(CYLINDER, at(-4, 0, 56), (37, 37, 66), self._white, yaw, math.pi / 2)
        self._add(CYLINDER, at(-4, 0, 56), (25, 25, 68), self._joint, yaw, math.pi / 2)
        self._add(BALL, at(56, 0, 28), (3, 7, 3), self._dark, yaw)
        for side in 1, -1:
            self._add(BALL, at(53, side * 26, 56), (6, 9, 8), self._dark, yaw)

    def _limb(
        self,
        kind: int,
        start: np.ndarray,
        end: np.ndarray,
        radius: float,
        finish: Finish,
        taper: float = 0.0,
    ) -> None:
        paint, tint = finish
        solid = rod(MM * start, MM * end, MM * radius, paint)
        self.parts.append(Part(solid._replace(shape=kind, taper=taper), tint))

    def _add(
        self,
        kind: int,
        centre: Point,
        halves: Point,
        finish: Finish,
        yaw: float = 0.0,
        roll: float = 0.0,
        taper: float = 0.0,
    ) -> None:
        x, y, z = (MM * value for value in centre)
        length, width, height = (MM * value for value in halves)
        paint, tint = finish
        solid = Solid(kind, (x, y, z), (length, width, height), paint, yaw, roll, taper)
        self.parts.append(Part(solid, tint))


def _direction(forwards: float, leftwards: float) -> np.ndarray:
    """Of a limb that hangs down, and is then swung by these angles."""
    level = math.cos(leftwards)
    return np.array([math.sin(forwards) * level, math.sin(leftwards), -math.cos(forwards) * level])


def _offset(ahead: float, left: float, up: float) -> np.ndarray:
    return np.array([ahead, left, up])
