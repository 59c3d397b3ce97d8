"""Things of about a robot's size that are no robot: blocks, cups, toys, furniture, people."""

import math
import random
from collections.abc import Callable

from tandem.follow.pictures.colours import Part, random_tint
from tandem.robots.appearance.looks import Look
from tandem.robots.appearance.solids import BALL, BOX, CYLINDER, Paint, Solid, layer


def draw_decoy(leader: Look, from_above: bool, rng: random.Random) -> list[Part]:
    """One that is about as wide as `leader`. From above, only size tells a cup from a robot."""
    kinds: list[Callable[[random.Random, Look], list[Solid]]]
    kinds = [_block, _block, _heap, _cart, _post]
    if not from_above:
        kinds += [_block, _ball, _cup, _cup, _cup, _heap]
        if leader.robot.look != "epuck":
            kinds += [_furniture, _furniture, _heap, _person, _rings, _rings]
    usual = random_tint(rng)
    solids = rng.choice(kinds)(rng, leader)
    return [Part(solid, usual if rng.random() < 0.6 else random_tint(rng)) for solid in solids]


def _paint(rng: random.Random, patterned: float = 0.4) -> Paint:
    pattern = rng.uniform(0.05, 0.6) * (rng.random() < patterned)
    return Paint(rng.uniform(0.03, 1) ** 1.3, 1, pattern, rng.uniform(0, 0.6) * rng.randrange(2))


def _block(rng: random.Random, leader: Look) -> list[Solid]:
    """Perhaps with a lid or a label."""
    length, width = (leader.radius * rng.uniform(least, 1) for least in (0.15, 0.4))
    half = leader.height / 2 * rng.uniform(0.5, 1.7)
    solids = [Solid(BOX, (0, 0, half), (length, width, half), _paint(rng))]
    if rng.random() < 0.25:
        halves = 1.02 * length, rng.uniform(0.3, 1.05) * width, half * rng.uniform(0.1, 0.4)
        solids.append(Solid(BOX, (0, 0, half * rng.uniform(0.6, 1.9)), halves, _paint(rng)))
    return solids


def _post(rng: random.Random, leader: Look) -> list[Solid]:
    """A pen, a finger or a table's leg."""
    radius = leader.radius * rng.uniform(0.1, 0.45)
    return [layer(radius, 0, leader.height * rng.uniform(0.7, 2.5), _paint(rng))]


def _ball(rng: random.Random, leader: Look) -> list[Solid]:
    half = leader.radius * (1 if rng.random() < 0.6 else rng.uniform(0.5, 1.3))
    return [Solid(BALL, (0, 0, half), (leader.radius, leader.radius, half), _paint(rng))]


def _cup(rng: random.Random, leader: Look) -> list[Solid]:
    """A cup, a tin, a bowl or a roll of tape. One with a robot's outline has no bands."""
    radius = leader.radius
    tallness = math.exp(rng.uniform(-0.9, 0.9))
    height = leader.height * tallness
    taper = rng.uniform(-0.1, 0.3) * (rng.random() < 0.5)
    solids = [layer(radius / (1 + abs(taper)), 0, height, _paint(rng), taper)]
    if taper > 0.1 or not 0.72 < tallness < 1.35:
        for _ in range(rng.randrange(4)):
            middle, half = rng.uniform(0.1, 1), rng.uniform(0.02, 0.15)
            wide = 1.01 * radius * (1 + taper * (2 * middle - 1)) / (1 + abs(taper))
            band = height * (middle - half), height * (middle + half)
            solids.append(layer(wide, *band, _paint(rng), taper * 2 * half))
    if rng.random() < 0.3:
        halves = 0.4 * radius, 0.3 * height, 0.08 * radius
        solids.append(Solid(CYLINDER, (radius, 0, height / 2), halves, _paint(rng), 0, math.pi / 2))
    if rng.random() < 0.15:
        solids.append(layer(1.3 * radius, 0, 0.1 * radius, _paint(rng), 0.1))
    return solids


def _rings(rng: random.Random, leader: Look) -> list[Solid]:
    """A plate, a bowl, a tyre or a cable drum, lying or leaning, perhaps with something in it."""
    radius = leader.radius
    half = radius * rng.uniform(0.04, 0.3)
    lean = rng.choice((0, rng.uniform(0.2, 0.9)))
    solids = []
    for _ in range(rng.randint(2, 6)):
        halves = radius, radius, half
        solids.append(Solid(CYLINDER, (0, 0, leader.height / 3), halves, _paint(rng), 0, lean))
        radius *= rng.uniform(0.7, 0.96)
        half *= 1.1
    if rng.random() < 0.5:
        solids.append(layer(radius, 0, leader.height * rng.uniform(0.5, 1.3), _paint(rng)))
    return solids


def _heap(rng: random.Random, leader: Look) -> list[Solid]:
    between = rng.uniform
    radius = leader.radius
    solids = []
    height = leader.height * between(0.6, 1.6)
    for _ in range(rng.randint(2, 22)):
        size = radius * between(0.25, 0.8)
        at = between(-0.6, 0.6) * radius, between(-0.6, 0.6) * radius, between(0.2, 0.85) * height
        halves = size * between(0.1, 1), size * between(0.1, 1), size * between(0.1, 1)
        paint = _paint(rng)._replace(opacity=rng.choice((1, 1, 1, 0.6)))
        roll = rng.choice((0, 0, math.pi / 2, between(0, 3)))
        solids.append(Solid(rng.randrange(3), at, halves, paint, between(0, 3), roll))
    return solids


def _cart(rng: random.Random, leader: Look) -> list[Solid]:
    """A block with rings on its sides: a toy's wheels, a camera, a loudspeaker or a clock."""
    block, *_ = solids = _block(rng, leader)
    length, width, half = block.halves
    places = rng.choice(((0,), (-0.6 * length, 0.6 * length)))
    size = min(half, length / len(places)) * rng.uniform(0.6, 1.1)
    height = rng.choice((size, half))
    for ring in range(rng.randint(1, 4)):
        halves, paint = (size, size, width * (1.05 + 0.02 * ring)), _paint(rng)
        solids += [Solid(CYLINDER, (x, 0, height), halves, paint, 0, math.pi / 2) for x in places]
        size *= rng.uniform(0.4, 0.9)
    return solids


def _furniture(rng: random.Random, leader: Look) -> list[Solid]:
    """A stool, a chair or a trolley: shelves on legs."""
    length, width = (leader.radius * rng.uniform(0.4, 1) for _ in "xy")
    height = leader.height * rng.uniform(0.6, 1.6)
    thickness = leader.radius * rng.uniform(0.03, 0.12)
    paint = _paint(rng)
    solids = [
        Solid(BOX, (x * length, y * width, height / 2), (thickness, thickness, height / 2), paint)
        for x in (-0.85, 0.85)
        for y in (-0.85, 0.85)
    ]
    kind = rng.choice((BOX, CYLINDER))
    solids.append(Solid(kind, (0, 0, height), (length, width, thickness), _paint(rng)))
    if rng.random() < 0.5:
        back = thickness, width, height * rng.uniform(0.2, 0.4)
        solids.append(Solid(BOX, (-length, 0, 1.45 * height), back, _paint(rng)))
    return solids


def _person(rng: random.Random, leader: Look) -> list[Solid]:
    """Far away, one is no larger in the image than a robot that is near."""
    unit = leader.height * rng.uniform(0.9, 1.6) / 8  # a head's height
    skin, shirt, trousers = (Paint(rng.uniform(0.03, 0.95), 1, rng.uniform(0, 0.15)) for _ in "abc")
    solids = [
        Solid(BALL, (0, 0, 7.45 * unit), (0.42 * unit, 0.36 * unit, 0.55 * unit), skin),
        Solid(BALL, (0, 0, 5.3 * unit), (0.6 * unit, 0.95 * unit, 1.7 * unit), shirt),
    ]
    for side in -unit, unit:
        leg = 0.36 * unit, 0.36 * unit, 2.1 * unit
        arm = 0.24 * unit, 0.24 * unit, 1.6 * unit
        stride, swing = rng.gauss(0, 0.12), rng.gauss(0, 0.2)
        solids += [
            Solid(CYLINDER, (0, 0.42 * side, 2.1 * unit), leg, trousers, 1.5, stride, 0.2),
            Solid(BALL, (0, 1.05 * side, 5.1 * unit), arm, shirt, 1.5, swing),
        ]
    return solids
