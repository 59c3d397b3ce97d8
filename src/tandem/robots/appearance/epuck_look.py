"""Both versions of the real e-puck, and simulators' models of it, as solids."""

import itertools
import math
import random

from tandem.robots.appearance.solids import BALL, BOX, CYLINDER, Paint, Shape, Solid, layer
from tandem.robots.robot_type import RobotType

MM = 0.001


def draw_epuck(robot: RobotType, rng: random.Random) -> list[Shape]:
    epuck = _Epuck(robot, rng)
    solids = epuck.real() if rng.random() < 0.5 else epuck.simulated()
    return [
        solid._replace(
            centre=(MM * solid.centre[0], MM * solid.centre[1], MM * solid.centre[2]),
            halves=(MM * solid.halves[0], MM * solid.halves[1], MM * solid.halves[2]),
        )
        for solid in solids
    ]


class _Epuck:
    """Lengths are in millimetres."""

    SENSORS = (-150, -90, -49, -17, 17, 49, 90, 150)
    """Degrees from ahead."""

    def __init__(self, robot: RobotType, rng: random.Random) -> None:
        self._rim = robot.outer_radius / MM
        self._height = robot.size.height / MM
        self._wheel = robot.axle.radius / MM
        self._track = robot.axle.axle / 2 / MM
        self._rng = rng
        self._between = rng.uniform
        self._solids: list[Solid] = []

    def real(self) -> list[Solid]:
        """A clear body that shows its insides, between large wheels and under a white ring."""
        between = self._between
        first_version = self._chance(0.3)
        ring = between(34.5, 37.5)
        top = ring + between(7, 9.5)
        self._body(ring)
        self._wheels(detailed=True)
        self._sensors(between(31.5, 33), ring - between(1.5, 3), 0.8)
        white = between(0.8, 1.5) if self._chance(0.85) else between(0.4, 0.8)
        seam, honeycomb = ring + between(3.5, 6), Paint(white, 1, between(0, 0.25), 0.2)
        upper = Paint(white * between(0.65, 1.05), between(0.75, 1), between(0, 0.1))
        self._solids += [
            layer(self._rim + between(-0.4, 0.3), ring, seam, honeycomb),
            layer(self._rim - between(0, 1.2), seam, top, upper, -between(0, 0.015)),
            layer(between(31, 34), ring - between(0.1, 1), top + 0.1, self._board()),
        ]
        if first_version or self._chance(0.1):  # the speaker's board, or an extension
            low = top + between(1.5, 6)
            self._box((0, 0, top), (between(4, 22), between(8, 24), low - top), self._board())
            radius, shift = between(20, 34), between(0, 1)
            centre = (shift * (34 - radius), 0, low + 0.8)
            self._solids.append(Solid(CYLINDER, centre, (radius, radius, 0.8), self._board()))
            top = low + 1.6
        self._fittings(top, between(0.5, 4))
        return self._solids

    def simulated(self) -> list[Solid]:
        """Opaque layers in any colours that fill its outline, with few details or none."""
        between = self._between
        floor, height = between(0.5, 4), self._height
        if self._chance(0.15):
            height = between(45, 52)
        board = between(29, 37)
        cuts = [board, board + between(1.5, 5)]
        cuts += [between(cuts[1] + 1.5, height - 1) for _ in range(self._rng.randrange(3))]
        narrow = self._chance(0.18)
        for bottom, top in itertools.pairwise([floor, *sorted(cuts), height]):
            radius = self._rim if bottom == board else self._rim - 1
            if narrow and bottom != board:
                radius = between(24, 35) if bottom == floor else between(31, 36)
            pattern = between(0, 0.3) * self._chance(0.15)
            paint = Paint(between(0.04, 1), 1, pattern, between(0, 0.4) * self._chance(0.4))
            self._solids.append(layer(radius, bottom, top, paint))
        if narrow or self._chance(0.75):
            self._wheels(detailed=self._chance(0.15))
        if self._chance(0.6):
            self._sensors(between(31.8, 33.2), board - between(1.5, 4), 1)
        if self._chance(0.5):
            centre = (-between(29, 31), 0, between(8, 16))
            self._box(centre, (4.8, between(6, 13), between(2, 6)), self._dark())
        if self._chance(0.7):
            self._fittings(height, between(0.2, 1.2))
        return self._solids

    def _body(self, ring: float) -> None:
        between, waist = self._between, self._between(21, 27)
        plastic = between(0.3, 0.85) if self._chance(0.85) else between(0.08, 0.3)

        def clear(least: float = 0.45) -> Paint:
            shade = plastic * between(0.75, 1.25)
            return Paint(shade, between(least, 0.9), between(0, 0.2), between(0, 0.5))

        # The motors, the battery and the wires.
        motors = Paint(between(0.15, 0.6), 1, between(0, 0.25))
        self._box((0, 0, between(16, 19)), (between(10, 17), 21, between(6, 9)), motors)
        battery = Paint(between(0.08, 0.35), gloss=0.2)
        self._box((between(-8, -3), 0, 6.5), (between(22, 25), between(14, 18), 3.2), battery)
        inside = Paint(between(0.02, 0.2), 1, between(0, 0.25))
        self._box((0, 0, 31), (between(6, 24), between(10, 22), between(3.5, 6)), inside)
        for _ in range(self._rng.randrange(5)):
            at = between(-22, 22), between(-18, 18), between(26, 32)
            wire, roll = Paint(between(0.05, 0.6)), between(1, 2.1)
            self._solids.append(Solid(CYLINDER, at, (0.7, 0.7, 9), wire, between(0, 6), roll))
        # The shell, which is flat behind the wheels and slopes in under the tail.
        bottom = between(1.5, 3.5)
        middle, half = (waist + bottom) / 2, (waist - bottom) / 2
        self._box((between(1, 4), 0, middle), (between(21, 25), between(22, 24.5), half), clear())
        halves = between(30, 32.5), between(22, 25), half - 0.2
        self._solids.append(
            Solid(CYLINDER, (0, 0, middle), halves, clear(), taper=between(0, 0.06))
        )
        self._box((-between(24, 29), 0, 6), (2, between(8, 14), 2), Paint(between(0.5, 1), 0.8))
        # Three brass posts in clear sleeves hold the main board.
        front, aside = between(24, 27), between(16.5, 19.5)
        brass = Paint(between(0.4, 0.9), gloss=0.3)
        for x, y in (front, aside), (front, -aside), (-between(28.5, 30.5), 0):
            at, half = (x, y, (ring + 5) / 2), (ring - 5) / 2
            self._solids.append(Solid(CYLINDER, at, (2.2, 2.2, half), brass))
            sleeve = between(3.2, 4.8)
            self._solids.append(Solid(CYLINDER, at, (sleeve, sleeve, half), clear(0.2)))
        if self._chance(0.6):
            at = (-34, 0, between(27, 31))
            badge = Paint(between(0.2, 1), 1, 0.5)
            self._solids.append(Solid(BALL, at, (0.6, 2.6, 2.8), badge))
        if self._chance(0.75):  # the floor sensors' board, often with a number on it
            self._box((32, 0, 13.5), (0.8, between(13, 17), between(10, 12)), self._board())
            if self._chance(0.7):
                at, size = (33, between(-3, 3), between(11, 17)), (0.2, between(7, 10), 4.3)
                self._box(at, size, Paint(between(0.7, 1.2), 1, between(0.1, 0.4)))
        self._box((28, 0, 29), (2, between(5, 13), 5), self._board())
        self._solids.append(Solid(BALL, (30, 0, 28), (3, 3.6, 3.6), self._dark()))

    def _wheels(self, detailed: bool) -> None:
        between = self._between
        radius, tyre = self._wheel + between(0, 0.6), self._dark()
        disc = Paint(between(0.25, 0.8), 1, between(0, 0.25), between(0, 0.6))
        sticker, light, mid = between(11.5, 15), Paint(between(0.6, 1.1)), Paint(between(0.2, 0.5))
        hub, printed = Paint(between(0.35, 0.9), gloss=0.5), self._chance(0.8)
        if not detailed and self._chance(0.4):
            tyre = Paint(between(0.05, 0.8))
        for side in -1, 1:
            # Radius, half thickness, paint, and how far off the axle: each shows past the last.
            discs = [(radius, between(0.8, 1.3) if detailed else between(1, 2.5), tyre, 0.0)]
            if detailed:
                discs += [(radius - between(1, 1.8), 1.6, disc, 0)]
                if printed:  # two interlocking swirls
                    discs += [
                        (sticker, 1.7, tyre, 0),
                        (sticker - 0.7, 1.8, mid, 0),
                        (0.7 * sticker, 1.9, light, 0.25 * sticker),
                        (0.42 * sticker, 2.0, mid, -0.2 * sticker),
                        (1.3, 2.1, light, -sticker),
                    ]
                discs += [(between(3.8, 5), between(4, 6.5), hub, 0), (3, 8, hub, 0)]
                discs += [(1.6, 8.2, Paint(between(0.1, 0.5)), 0)]
            turn = between(0, 2 * math.pi)
            for size, half, paint, off in discs:
                at = off * math.cos(turn), side * self._track, radius + off * math.sin(turn)
                self._solids.append(Solid(CYLINDER, at, (size, size, half), paint, 0, math.pi / 2))

    def _sensors(self, reach: float, height: float, share: float) -> None:
        paint = self._dark()
        for angle in map(math.radians, self.SENSORS):
            if self._chance(share):
                at = reach * math.cos(angle), reach * math.sin(angle), height
                self._solids.append(Solid(BOX, at, (2.7, 3.1, 1.9), paint, angle))

    def _fittings(self, height: float, tall: float) -> None:
        """Sockets, switches and a speaker on top."""
        between = self._between
        for _ in range(self._rng.randint(1, 6)):
            reach, angle = between(0, 22), between(0, 2 * math.pi)
            at = reach * math.cos(angle), reach * math.sin(angle), height
            halves = between(1.5, 7), between(1.5, 11), tall * between(0.3, 1)
            paint = self._dark() if self._chance(0.7) else Paint(between(0.3, 1))
            self._box(at, halves, paint)

    def _box(
        self, centre: tuple[float, float, float], halves: tuple[float, float, float], paint: Paint
    ) -> None:
        self._solids.append(Solid(BOX, centre, halves, paint))

    def _board(self) -> Paint:
        return Paint(self._between(0.08, 0.42), 1, self._between(0.02, 0.25), 0.1)

    def _dark(self) -> Paint:
        return Paint(self._between(0.02, 0.14))

    def _chance(self, probability: float) -> bool:
        return self._rng.random() < probability
