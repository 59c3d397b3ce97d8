"""How a leader may look: it is drawn anew each time, within what is known of it."""

import itertools
import math
import random

import numpy as np

from tandem.follow.pictures.colours import Part, random_tint, tint_of
from tandem.follow.pictures.nao import draw_nao
from tandem.follow.pictures.robotino import draw_robotino
from tandem.robots.appearance.epuck_look import draw_epuck
from tandem.robots.appearance.models import pieces_of
from tandem.robots.appearance.solids import BOX, CYLINDER, Mesh, Paint, Solid, rod, shade_of
from tandem.robots.robot_type import RobotType

EXACT_SHARE = 0.35
"""Of leaders that are drawn as their model has them. Real ones are fitted out by their owners."""
REAL_ROBOTINOS = 0.85
PAYLOAD_SHARE = 0.15
POSED_NAOS = 0.75
"""The share of Naos that are drawn with joints and jerseys. The rest are the simulators' model."""


def draw_leader(robot: RobotType, rng: random.Random) -> list[Part]:
    """One such robot, standing on the origin and facing along x."""
    if robot.look == "epuck":
        return [Part(shape) for shape in draw_epuck(robot, rng)]
    if robot.model == "nao.xml" and robot.model_scale == 1 and rng.random() < POSED_NAOS:
        return draw_nao(rng)
    if rng.random() < EXACT_SHARE:
        return draw_model(robot, True, rng)
    robotino = robot.model == "robotino.xml" and rng.random() < REAL_ROBOTINOS
    body = draw_robotino(robot, rng) if robotino else draw_model(robot, False, rng)
    return body + _accessories(robot, rng) + _cables(robot, rng) + _payload(robot, rng)


def draw_model(robot: RobotType, exact: bool, rng: random.Random) -> list[Part]:
    """Its outline holds. Its paint varies and, unless it is `exact`, so do its small parts."""
    pieces = pieces_of(robot)
    extent = sorted(robot.size.sides)[1]
    repainted = rng.random() < 0.15
    all_over = rng.uniform(0.03, 0.9) if rng.random() < 0.06 else None
    paints = {}
    for colour in dict.fromkeys(piece.colour for piece in pieces):
        shade = shade_of(colour) * math.exp(rng.gauss(0, 0.3))
        shade += rng.uniform(0, 0.12) * rng.randrange(2)
        paints[colour] = shade, tint_of(colour)
        if repainted or all_over or (not exact and rng.random() < 0.1):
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
        pattern = rng.uniform(0, 0.3) * (not exact and rng.random() < 0.5)
        parts.append(
            Part(Mesh(vertices, faces, Paint(shade, 1, pattern, rng.uniform(0, 0.4))), tint)
        )
    return parts


def _accessories(robot: RobotType, rng: random.Random) -> list[Part]:
    """Boards, plugs and labels."""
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


def _cables(robot: RobotType, rng: random.Random) -> list[Part]:
    """Loops that hang between two of its points."""
    size = min(robot.size.sides)
    parts = []
    for _ in range(rng.randrange(7)):
        start, end = (rng.choice(rng.choice(pieces_of(robot)).vertices) for _ in "ab")
        bulge = np.array([rng.gauss(0, 0.12 * size) for _ in "xyz"])
        along = np.linspace(0, 1, 6)[:, None]
        points = start + (end - start) * along + 4 * along * (1 - along) * bulge
        paint = Paint(rng.uniform(0.02, 0.9) ** 2)
        tint = random_tint(rng, 0.6)
        radius = size * rng.uniform(0.005, 0.015)
        parts += [Part(rod(*ends, radius, paint), tint) for ends in itertools.pairwise(points)]
    return parts


def _payload(robot: RobotType, rng: random.Random) -> list[Part]:
    """Perhaps a computer, a sensor or a mast on top."""
    if rng.random() > PAYLOAD_SHARE:
        return []
    length, width, height = robot.size.sides
    share = rng.uniform(0.05, 0.4)
    half = min(length, width) * rng.uniform(0.01, 0.03) / share
    halves = length * share * rng.uniform(0.4, 1), width * share, half
    paint = Paint(rng.uniform(0.02, 1) ** 1.4, pattern=rng.uniform(0, 0.2))
    return [Part(Solid(BOX, (0, 0, height + half), halves, paint), random_tint(rng))]
