"""A grid's floor plan, and the text map that draws one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.problem import Ints
from tandem.util import files

MOVES = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0), "stay": (0, 0)}
"""What each direction adds to a cell's column and row."""

HEADINGS = ("up", "right", "down", "left")
"""The ways that a robot can face, clockwise as seen from above."""

NOWHERE = -1
MAP_KEY = "use . for floor, # for a blocked cell, 1 to 9 for robots, B for a box and ? for a place"


class Cell(NamedTuple):
    """(0, 0) is top left. Columns count to the right, and rows downwards."""

    column: int
    row: int

    def moved(self, direction: str) -> Cell:
        """The next cell towards one of `MOVES`, whatever is there."""
        across, down = MOVES[direction]
        return Cell(self.column + across, self.row + down)

    @property
    def name(self) -> str:
        return f"c{self.column}r{self.row}"


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    blocked: frozenset[Cell]
    starts: tuple[Cell, ...]  # one for each robot
    box: tuple[Cell, ...] = ()  # from left to right
    places: tuple[Cell, ...] = ()  # of interest to a task

    def __post_init__(self) -> None:
        limits.require_at_most(max(self.width, self.height), limits.MAX_GRID_SIDE, "cells a side")
        if len(self.starts) < 2:
            raise TandemError(f"the grid has {len(self.starts)} robots; give two or more")
        for cell in (*self.blocked, *self.starts, *self.box):
            if not (0 <= cell.column < self.width and 0 <= cell.row < self.height):
                raise TandemError(
                    f"cell {tuple(cell)} is outside the grid; "
                    f"use (0, 0) to ({self.width - 1}, {self.height - 1})"
                )
        for cell in (*self.starts, *self.box):
            if cell in self.blocked:
                raise TandemError(f"cell {tuple(cell)} is blocked, but a robot or box starts there")
        if shut := self.blocked.intersection(self.places):
            raise TandemError(f"cell {tuple(min(shut))} is blocked, but is marked as a place")

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        """Those that are not blocked, row by row."""
        every = (Cell(column, row) for row in range(self.height) for column in range(self.width))
        return tuple(cell for cell in every if cell not in self.blocked)

    @cached_property
    def _index(self) -> dict[Cell, int]:
        return {cell: index for index, cell in enumerate(self.cells)}

    def is_free(self, cell: Cell) -> bool:
        """Whether `cell` is on the grid and not blocked."""
        return cell in self._index

    def index(self, cell: Cell) -> int:
        """The place of `cell` in `cells`."""
        if not self.is_free(cell):
            raise TandemError(f"cell {tuple(cell)} is blocked or outside the grid")
        return self._index[cell]

    def ways_from(self, *cells: Cell) -> dict[Cell, int]:
        """The fewest moves from any of `cells` to each that can be reached, nearest first."""
        moves = dict.fromkeys(cells, 0)
        queue = list(cells)
        for cell in queue:  # the list grows meanwhile
            for beside in filter(self.is_free, map(cell.moved, HEADINGS)):
                if beside not in moves:
                    moves[beside] = moves[cell] + 1
                    queue.append(beside)
        return moves

    @cached_property
    def longest_way(self) -> int:
        """The most moves that any robot needs to reach a cell."""
        return max(max(self.ways_from(start).values()) for start in self.starts)

    def far_cells(self, count: int) -> tuple[Cell, ...]:
        """In turn, the cell that is farthest from the robots and from those already taken."""
        far: list[Cell] = []
        for _ in range(count):
            far.append([*self.ways_from(*self.starts, *far)][-1])
        return tuple(dict.fromkeys(far))

    def for_team(self, robots: int) -> Layout:
        """With fewer robots, or with further ones in the nearest cells."""
        taken = {*self.box, *self.places}
        room = [cell for cell in self.ways_from(*self.starts) if cell not in taken]
        if len(room) < robots:
            raise TandemError(f"{robots} robots need as many free cells; the grid has {len(room)}")
        return replace(self, starts=tuple(room[:robots]))

    def neighbours(self, directions: Sequence[str]) -> Ints:
        """[cell, direction]: the next cell's index, or `NOWHERE` at a wall."""
        beside = [cell.moved(way) for cell in self.cells for way in directions]
        return np.reshape(
            [self._index.get(cell, NOWHERE) for cell in beside], (-1, len(directions))
        )

    def arrivals(self, directions: Sequence[str]) -> Ints:
        """The same, but a move into a wall stays."""
        beside = self.neighbours(directions)
        return np.where(beside == NOWHERE, np.arange(len(beside))[:, None], beside)


def read_map(path: Path) -> str:
    """The text of a map file, once it is known to be sound."""
    text = files.read_bytes(path, limits.MAX_MAP_BYTES).decode("utf-8-sig", errors="replace")
    parse_map(text, str(path))
    return text


def parse_map(text: str, source: str = "map") -> Layout:
    """One character for each cell. Spaces, tabs and blank lines mean nothing."""
    lines = enumerate(("".join(line.split()).upper() for line in text.splitlines()), start=1)
    rows = [(line, marks) for line, marks in lines if marks]
    if not rows:
        raise TandemError(f"{source} is empty; {MAP_KEY}")
    width = len(rows[0][1])
    found: dict[str, list[Cell]] = {mark: [] for mark in ".#B?123456789"}
    for row, (line, marks) in enumerate(rows):
        for column, mark in enumerate(marks):
            if mark not in found:
                raise TandemError(f"{source}, line {line}: found {mark!r}; {MAP_KEY}, in UTF-8")
            if mark.isdigit() and found[mark]:
                raise TandemError(f"{source}, line {line}: robot {mark} is drawn twice; keep one")
            found[mark].append(Cell(column, row))
        if len(marks) != width:
            raise TandemError(
                f"{source}, line {line}: found {len(marks)} cells; the first row has {width}"
            )
    robots = "".join(mark for mark in "123456789" if found[mark])
    if not "123456789".startswith(robots):
        raise TandemError(f"{source}: found robots {', '.join(robots)}; number them 1, 2, 3...")
    starts = tuple(found[mark][0] for mark in robots)
    box, places = tuple(found["B"]), tuple(found["?"])
    try:
        return Layout(width, len(rows), frozenset(found["#"]), starts, box, places)
    except TandemError as error:
        raise TandemError(f"{source}: {error}") from error
