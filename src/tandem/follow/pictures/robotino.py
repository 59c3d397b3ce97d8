"""A real Robotino, of any generation. The simulators' model is a plain Robotino 2."""

import math
import random

from tandem.follow.pictures.colours import Part, random_tint
from tandem.robots.appearance.solids import BALL, BOX, CYLINDER, Paint, Solid, layer
from tandem.robots.robot_type import RobotType

COVERED_SHARE = 0.6
MAST_SHARE = 0.45


def draw_robotino(robot: RobotType, rng: random.Random) -> list[Part]:
    """A steel chassis with a rubber bumper, and three drive units. A Robotino 2 shows those under
    its command bridge, and a 3 or 4 has a pale cover over each."""
    radius = robot.size.width / 2
    steel = Paint(rng.uniform(0.25, 0.85), pattern=rng.uniform(0, 0.25), gloss=rng.uniform(0, 0.7))
    cover = Paint(rng.uniform(0.55, 0.95), gloss=rng.uniform(0, 0.3))
    perforated = steel._replace(pattern=rng.uniform(0.2, 0.6))
    dark = Paint(rng.uniform(0.03, 0.2), pattern=rng.uniform(0, 0.2))

    def at(angle: float, out: float, up: float) -> tuple[float, float, float]:
        return out * radius * math.cos(angle), out * radius * math.sin(angle), up * radius

    def halves(*shares: float) -> tuple[float, float, float]:
        length, width, height = (radius * share for share in shares)
        return length, width, height

    solids = [
        layer(radius, 0.08 * radius, 0.17 * radius, dark),
        layer(0.96 * radius, 0.17 * radius, 0.42 * radius, steel),
        layer(0.85 * radius, 0.42 * radius, 0.44 * radius, rng.choice((dark, steel))),
    ]
    if covered := rng.random() < COVERED_SHARE:
        solids += [
            layer(0.4 * radius, 0.44 * radius, 1.0 * radius, rng.choice((dark, steel))),
            Solid(BOX, at(math.pi, 0.35, 1.08), halves(0.28, 0.5, 0.14), cover),
        ]
    else:
        solids += [
            Solid(BOX, at(math.pi, 0.2, 0.68), halves(0.25, 0.68, 0.25), perforated),
            Solid(BALL, at(0, 0.65, 1.05), halves(0.1, 0.1, 0.1), dark),  # a webcam
        ]
        if rng.random() < 0.85:
            bridge = halves(rng.uniform(0.3, 0.45), 0.7, 0.2)
            solids.append(Solid(BOX, at(math.pi, 0.25, 1.12), bridge, rng.choice((cover, steel))))
    for _ in range(rng.randint(4, 12) * (1 if covered else 4)):  # boards, pulleys and screws
        place = at(rng.uniform(0, math.tau), rng.uniform(0.3, 0.8), rng.uniform(0.45, 0.9))
        sides = halves(*(rng.uniform(0.015, 0.12) for _ in "xyz"))
        paint = rng.choice((dark, dark, steel, cover, perforated))
        solids.append(Solid(rng.choice((BOX, CYLINDER)), place, sides, paint, rng.uniform(0, 3)))
    for angle in (math.radians(degrees) for degrees in range(0, 360, 40)):  # distance sensors
        solids.append(Solid(BOX, at(angle, 0.955, 0.28), halves(0.01, 0.03, 0.07), dark, angle))
    for angle in (math.radians(degrees) for degrees in (60, 180, 300)):  # one for each wheel
        on_its_side = angle + math.pi / 2, math.pi / 2
        wheel = halves(0.27, 0.27, 0.1)
        motor = halves(0.12, 0.12, 0.22)
        solids += [
            Solid(CYLINDER, at(angle, 0.75, 0.3), wheel, dark, *on_its_side),
            Solid(CYLINDER, at(angle, 0.55, 0.65), motor, rng.choice((dark, steel)), *on_its_side),
        ]
        if covered:
            shell = halves(0.33, 0.46, 0.22)
            solids += [
                Solid(CYLINDER, at(angle, 0.63, 0.64), shell, cover, angle, taper=-0.1),
                Solid(BOX, at(angle, 0.52, 0.7), halves(0.24, 0.36, 0.22), cover, angle),
            ]
    if rng.random() < 0.4:  # a lidar
        solids.append(Solid(CYLINDER, at(0, 0.7, 0.62), halves(0.12, 0.12, 0.18), dark))
    if covered and rng.random() < MAST_SHARE:
        top = rng.uniform(1.6, 3.2)
        solids.append(layer(0.24 * radius, radius, top * radius, steel))
        for up in (rng.uniform(1.4, top) for _ in range(rng.randrange(3))):
            shelf = halves(rng.uniform(0.3, 0.6), rng.uniform(0.3, 0.8), 0.02)
            solids.append(Solid(CYLINDER, at(rng.uniform(0, 7), 0.3, up), shelf, steel))
    tint = random_tint(rng, vivid=0)
    return [Part(solid, tint) for solid in solids]
