"""How a robot may look to a camera: random variations of its model, for domain randomisation."""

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
    pieces = pieces_of(robot)
    extent = sorted(robot.size.sides)[1]
    exact = rng.random() < 0.4
    shades = {piece.colour: shade_of(piece.colour) for piece in pieces}
    own_colours = rng.random() < 0.6
    one_shade = rng.uniform(0.03, 0.9) * (rng.random() < 0.08)
    for colour, shade in shades.items():
        near = shade * math.exp(rng.gauss(0, 0.3)) + rng.uniform(0, 0.12) * rng.randrange(2)
        shades[colour] = one_shade or (near if own_colours else rng.uniform(0.02, 1) ** 1.4)
    shapes: list[Shape] = []
    for vertices, faces, colour in pieces:
        small = not exact and np.sort(np.ptp(vertices, axis=0))[1] < 0.3 * extent
        if small and len(pieces) > 12 and rng.random() < 0.06:
            continue
        if small:
            vertices = vertices + np.array(
                [rng.gauss(0, 0.006 * extent) for _ in "xyz"], np.float32
            )
        shade = rng.uniform(0.02, 1) if not exact and rng.random() < 0.08 else shades[colour]
        pattern = rng.uniform(0, 0.25) * (not exact and rng.random() < 0.3)
        shapes.append(
            Mesh(vertices, faces, Paint(shade, 1, pattern, rng.uniform(0, 0.4) * own_colours))
        )
    for _ in range(0 if exact else rng.randrange(10)):  # boards, labels and cables
        points = rng.choice(pieces).vertices
        x, y, z = (points[rng.randrange(len(points))] * rng.uniform(0.8, 1)).tolist()
        thin = min(robot.size.sides)
        halves = (
            thin * rng.uniform(0.005, 0.04),
            thin * rng.uniform(0.01, 0.12),
            thin * rng.uniform(0.01, 0.12),
        )
        paint = Paint(rng.uniform(0.02, 1) ** 1.4)
        roll = rng.choice((0, 0, rng.uniform(0, 3)))
        shapes.append(
            Solid(rng.choice((BOX, CYLINDER)), (x, y, z), halves, paint, rng.uniform(0, 3), roll)
        )
    return shapes
