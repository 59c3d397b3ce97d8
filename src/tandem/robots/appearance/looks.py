"""How a robot may look to a camera: shapes that are drawn anew each time, within what is known."""

import functools
import math
import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tandem.robots.appearance.epuck_look import draw_epuck
from tandem.robots.appearance.models import pieces_of
from tandem.robots.appearance.solids import BOX, CYLINDER, Mesh, Paint, Shape, Solid, shade_of
from tandem.robots.robot_type import RobotType


@dataclass(frozen=True)
class Look:
    radius: float
    """Half the side of the square that sight looks at it in. Gaps are measured by that."""
    robot: RobotType
    draw: Callable[[random.Random], list[Shape]]
    """One such robot, standing on the origin and facing along x."""

    @property
    def height(self) -> float:
        return self.robot.size.height


def look_of(robot: RobotType) -> Look:
    length, width, height = robot.size.sides
    draw = draw_epuck if robot.look == "epuck" else _from_model
    return Look(max(length / 2, width / 2, 0.55 * height), robot, functools.partial(draw, robot))


def _from_model(robot: RobotType, rng: random.Random) -> list[Shape]:
    """Its outline holds. Paint, small parts and what it carries differ from one to the next."""
    between, pieces = rng.uniform, pieces_of(robot)
    extent, exact = sorted(robot.size.sides)[1], rng.random() < 0.4
    shades = {piece.colour: shade_of(piece.colour) for piece in pieces}
    own, plain = rng.random() < 0.6, between(0.03, 0.9) * (rng.random() < 0.08)
    for colour, shade in shades.items():
        near = shade * math.exp(rng.gauss(0, 0.3)) + between(0, 0.12) * rng.randrange(2)
        shades[colour] = plain or (near if own else between(0.02, 1) ** 1.4)
    shapes: list[Shape] = []
    for vertices, faces, colour in pieces:
        small = not exact and np.sort(np.ptp(vertices, axis=0))[1] < 0.3 * extent
        if small and len(pieces) > 12 and rng.random() < 0.06:
            continue
        if small:
            vertices = vertices + np.array(
                [rng.gauss(0, 0.006 * extent) for _ in "xyz"], np.float32
            )
        shade = between(0.02, 1) if not exact and rng.random() < 0.08 else shades[colour]
        pattern = between(0, 0.25) * (not exact and rng.random() < 0.3)
        shapes.append(Mesh(vertices, faces, Paint(shade, 1, pattern, between(0, 0.4) * own)))
    for _ in range(0 if exact else rng.randrange(10)):  # boards, labels and cables
        points = rng.choice(pieces).vertices
        x, y, z = (points[rng.randrange(len(points))] * between(0.8, 1)).tolist()
        thin = min(robot.size.sides)
        halves = thin * between(0.005, 0.04), thin * between(0.01, 0.12), thin * between(0.01, 0.12)
        paint, roll = Paint(between(0.02, 1) ** 1.4), rng.choice((0, 0, between(0, 3)))
        shapes.append(
            Solid(rng.choice((BOX, CYLINDER)), (x, y, z), halves, paint, between(0, 3), roll)
        )
    return shapes
