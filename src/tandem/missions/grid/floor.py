"""Where a grid's cells and walls are."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from tandem.missions.poses.source import turn_between
from tandem.plan.grids.layout import Cell, Layout

HYSTERESIS = 0.015
"""Metres past a cell's edge that a centre must be to count as having left."""
WALL_THICKNESS = 0.03
YAWS = {"right": 0.0, "up": math.pi / 2, "left": math.pi, "down": -math.pi / 2}


def heading_of(yaw: float) -> str:
    return min(YAWS, key=lambda way: abs(turn_between(yaw, YAWS[way])))


def distance_to_line(point: complex, start: complex, end: complex) -> float:
    """From `point` to the nearest point between `start` and `end`."""
    line = end - start
    share = min(max(((point - start) / line).real, 0.0), 1.0) if line else 0.0
    return abs(start + share * line - point)


def along(start: complex, end: complex) -> np.ndarray:
    """Points at most 20 mm apart, both ends included."""
    return np.linspace(start, end, 2 + int(abs(end - start) / 0.02))


class Floor:
    """Walls stand along the grid's edge, and fill its blocked cells.

    A mission's lengths are given for bodies like the paper's, and are multiplied by `scale`.
    """

    def __init__(self, layout: Layout, cell: float, scale: float = 1.0) -> None:
        self.layout = layout
        self.cell = cell
        self.scale = scale
        self.size = complex(layout.width, layout.height) * cell
        around = {
            Cell(column + across, row + down)
            for column, row in layout.cells
            for across in (-1, 0, 1)
            for down in (-1, 0, 1)
        }
        self._walls = [self.centre(near) for near in around if not layout.is_free(near)]

    def centre(self, cell: Cell) -> complex:
        return complex(cell.column + 0.5, self.layout.height - cell.row - 0.5) * self.cell

    def middle(self, cells: Sequence[Cell]) -> complex:
        """Of a row of cells."""
        return (self.centre(cells[0]) + self.centre(cells[-1])) / 2

    def lines(self) -> list[tuple[complex, complex]]:
        """The ends of those between the cells."""
        across = [complex(0, row * self.cell) for row in range(1, self.layout.height)]
        down = [complex(column * self.cell, 0) for column in range(1, self.layout.width)]
        return [(at, at + self.size.real) for at in across] + [
            (at, at + 1j * self.size.imag) for at in down
        ]

    def cell_at(self, point: complex) -> Cell:
        """It may be blocked, or off the grid."""
        column, up = math.floor(point.real / self.cell), math.floor(point.imag / self.cell)
        return Cell(column, self.layout.height - 1 - up)

    def read(self, point: complex, before: Cell) -> Cell:
        """The cell of a centre that was last read as being in `before`."""
        offset = point - self.centre(before)
        stayed = max(abs(offset.real), abs(offset.imag)) <= self.cell / 2 + HYSTERESIS * self.scale
        return before if stayed else self.cell_at(point)

    def walls(self) -> list[tuple[complex, complex]]:
        """The middle and the size of each rectangle, for building or drawing them."""
        width, height = self.size.real, self.size.imag
        thick = WALL_THICKNESS * self.scale
        upright, level = complex(thick, height + 2 * thick), complex(width, thick)
        return [
            *((complex(x, height / 2), upright) for x in (-thick / 2, width + thick / 2)),
            *((complex(width / 2, y), level) for y in (-thick / 2, height + thick / 2)),
            *((self.centre(cell), self.cell * (1 + 1j)) for cell in sorted(self.layout.blocked)),
        ]

    def clearance(self, points: complex | np.ndarray, filled: Iterable[Cell] = ()) -> float:
        """The least distance from `points` to a wall, or to one of the `filled` cells."""
        offsets = np.subtract.outer(points, [*self._walls, *map(self.centre, filled)])
        across, up = (np.abs(part) - self.cell / 2 for part in (offsets.real, offsets.imag))
        return float(np.hypot(across.clip(0), up.clip(0)).min())
