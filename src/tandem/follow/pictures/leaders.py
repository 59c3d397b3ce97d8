"""How a leader may look: it is drawn anew each time, within what is known of it."""

import math
import random

import numpy as np

from tandem.follow.pictures.colours import Part, random_tint, tint_of
from tandem.follow.pictures.nao import draw_nao
from tandem.robots.appearance.epuck_look import draw_epuck
from tandem.robots.appearance.models import pieces_of
from tandem.robots.appearance.solids import BOX, CYLINDER, Mesh, Paint, Solid, shade_of
from tandem.robots.robot_type import RobotType

POSED_NAOS = 0.75
"""The share of Naos that are drawn with joints and jerseys. The rest are the simulators' model."""


def draw_leader(robot: RobotType, rng: random.Random) -> list[Part]:
    """One such robot, standing on the origin and facing along x."""
    if robot.look == "epuck":
        return [Part(shape) for shape in draw_epuck(robot, rng)]
    if robot.model == "nao.xml" and robot.model_scale == 1 and rng.random() < POSED_NAOS:
        return draw_nao(rng)
    exact = rng.random() < 0.4
    return _model(robot, exact, rng) + ([] if exact else _accessories(robot, rng))


def _model(robot: RobotType, exact: bool, rng: random.Random) -> list[Part]:
    """Its outline holds. Its paint varies and, unless it is `exact`, so do its small parts."""
    pieces = pieces_of(robot)
    extent = sorted(robot.size.sides)[1]
    repainted = rng.random() < 0.25
    all_over = rng.uniform(0.03, 0.9) if rng.random() < 0.06 else None
    paints = {}
    for colour in dict.fromkeys(piece.colour for piece in pieces):
        shade = shade_of(colour) * math.exp(rng.gauss(0, 0.3))
        shade += rng.uniform(0, 0.12) * rng.randrange(2)
        paints[colour] = shade, tint_of(colour)
        if repainted or all_over:
            paints[colour] = all_over or rng.uniform(0.02, 1) ** 1.4, random_tint(rng, 0.2)
    parts = []
    for vertices, faces, colour in pieces:
        shade, tint = paints[colour]
        small = not exact and np.sort(np.ptp(vertices, axis=0))[1] < 0.3 * extent
        if small and len(pieces) > 12 and rng.random() < 0.06:
            continue
        if small:
            vertices = vertices + np.array([rng.gauss(0, 0.006 * extent) for _ in "xyz"], "f")
        if not exact and rng.random() < 0.08:
            shade, tint = rng.uniform(0.02, 1), random_tint(rng)
        pattern = rng.uniform(0, 0.25) * (not exact and rng.random() < 0.3)
        parts.append(
            Part(Mesh(vertices, faces, Paint(shade, 1, pattern, rng.uniform(0, 0.4))), tint)
        )
    return parts


def _accessories(robot: RobotType, rng: random.Random) -> list[Part]:
    """Boards, labels and cables."""
    thinnest = min(robot.size.sides)
    parts = []
    for _ in range(rng.randrange(16)):
        points = rng.choice(pieces_of(robot)).vertices
        x, y, z = (points[rng.randrange(len(points))] * rng.uniform(0.8, 1)).tolist()
        length, width, height = (
            thinnest * rng.uniform(*limits)
            for limits in ((0.005, 0.04), (0.01, 0.12), (0.01, 0.12))
        )
        paint = Paint(rng.uniform(0.02, 1) ** 1.4)
        yaw = rng.uniform(0, 3)
        roll = rng.choice((0, 0, rng.uniform(0, 3)))
        kind = rng.choice((BOX, CYLINDER))
        solid = Solid(kind, (x, y, z), (length, width, height), paint, yaw, roll)
        parts.append(Part(solid, random_tint(rng)))
    return parts
