"""Where each robot stands in its cell, and in what order they get there without touching.

A robot that is alone stands in the middle of its cell. Those that share one take two or more of
nine spots, or more for a larger crowd, as far apart as the margin allows. The search moves one
robot at a time along straight lines, and takes the widest margin for which that can be done.
"""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from tandem.missions.grid.floor import Floor, along, distance_to_line
from tandem.plan.grids.layout import Cell

MARGINS = (0.09, 0.075, 0.06, 0.05, 0.04, 0.033, 0.028, 0.025)
"""Metres from a body to a wall, and from a centre to its cell's edge."""
BETWEEN_ROBOTS = 1.5
"""Times the margin, since the errors of two robots add up."""
MAX_TRIES = 300
SMALL_TEAM = 4
"""A larger team has too many ways to try them all, so each robot is given its spot."""
_ROUNDING = 1e-3


class Leg(NamedTuple):
    robot: int
    start: complex
    end: complex


class Push(NamedTuple):
    prop: str
    before: tuple[Cell, ...]
    after: tuple[Cell, ...]
    pushers: tuple[int, ...]
    """The robots that follow it into its cells."""


@dataclass(frozen=True)
class Arrangement:
    points: tuple[complex, ...]
    """Where the robots end."""
    legs: tuple[Leg, ...] = ()
    """Safe if driven one after another."""
    cells: tuple[Cell, ...] = ()
    margin: float = 0.0
    spacing: float = 0.0
    """The least distance between centres."""

    def waits_for(self, index: int) -> list[int]:
        """The earlier legs that are in this one's way. It may be driven alongside the others."""
        leg = self.legs[index]
        return [
            earlier
            for earlier, other in enumerate(self.legs[:index])
            if min(distance_to_line(at, *other[1:]) for at in along(*leg[1:]).tolist())
            < self.spacing
        ]


class Traffic:
    def __init__(self, floor: Floor, radius: float) -> None:
        self._floor = floor
        self._radius = radius
        self._corridor_gap = floor.cell / 2 - radius
        """Between the walls of a corridor and a robot in its middle."""
        self.min_margin = MARGINS[-1] * floor.scale
        # A tracker's errors do not shrink with the robots, so small ones keep the wide margins too.
        margins = {margin * max(floor.scale, 1) for margin in MARGINS}
        margins |= {
            margin * floor.scale for margin in MARGINS if margin * floor.scale < MARGINS[-1]
        }
        limit = max(floor.cell / 4, self.min_margin)
        self._margins = sorted((margin for margin in margins if margin <= limit), reverse=True)
        self.widest_margin = min(self._margins[0], self._corridor_gap)
        self._clearance = functools.lru_cache(4096)(self._clearance_along)

    @property
    def passable(self) -> bool:
        return self._corridor_gap >= self.min_margin - _ROUNDING

    def holds(self, cell: Cell, robots: int, margin: float | None = None) -> bool:
        """Whether so many robots can stand in `cell`."""
        return next(self._groups(cell, robots, margin or self.min_margin, ()), None) is not None

    def arrange(
        self,
        points: Sequence[complex],
        cells: Sequence[Cell],
        wanted: Sequence[Cell],
        filled: Sequence[Cell] = (),
    ) -> Arrangement:
        """From `points` in `cells` to the `wanted` cells. A robot that has no way there waits."""
        if whole := self._widest(points, wanted, filled):
            return whole
        best = Arrangement(
            tuple(points), (), tuple(cells), self.min_margin, self._spacing(self.min_margin)
        )
        # Twice, since a robot may be kept waiting by one that has its turn later.
        for robot in [*range(len(cells))] * 2:
            if best.cells[robot] != wanted[robot]:
                trial = (*best.cells[:robot], wanted[robot], *best.cells[robot + 1 :])
                best = self._widest(points, trial, filled) or best
        return best

    def _widest(
        self, points: Sequence[complex], cells: Sequence[Cell], filled: Sequence[Cell]
    ) -> Arrangement | None:
        crowd = Counter(cells)
        few = len(cells) <= SMALL_TEAM
        if not all(count == 1 or self.holds(cell, count) for cell, count in crowd.items()):
            return None
        # A robot that is alone leaves the middle only if its neighbours cannot do without.
        for aside, margin in itertools.product([False, True] if few else [False], self._margins):
            choices = []
            for point, cell in zip(points, cells, strict=True):
                spots = [self._floor.centre(cell)]
                if few and (aside or crowd[cell] > 1):
                    spots = self._spots(cell, crowd[cell], margin, filled)
                    near = point if crowd[cell] > 1 else self._floor.centre(cell)
                    spots.sort(key=lambda spot: round(abs(spot - near), 6))
                choices.append(spots)
            for cell in (cell for cell, count in crowd.items() if count > 1 and not few):
                here = [robot for robot, own in enumerate(cells) if own == cell]
                shared = self._assign_spots([points[robot] for robot in here], cell, margin, filled)
                for index, robot in enumerate(here):
                    choices[robot] = shared[index : index + 1]
            tries = MAX_TRIES if few else 3 * len(cells)
            legs = self._search(tuple(points), choices, margin, tuple(filled), tries)
            if legs is not None:
                ends = {leg.robot: leg.end for leg in legs}
                after = tuple(ends[robot] for robot in range(len(points)))
                kept = min(margin, self._corridor_gap)
                return Arrangement(after, legs, tuple(cells), kept, self._spacing(margin))
        return None

    def _spacing(self, margin: float) -> float:
        return min(2 * self._radius + BETWEEN_ROBOTS * margin, self._floor.cell) - _ROUNDING

    def _wall_distance(self, margin: float) -> float:
        """The least distance from a centre to a wall."""
        return self._radius + min(margin, self._corridor_gap) - _ROUNDING

    def _assign_spots(
        self, points: Sequence[complex], cell: Cell, margin: float, filled: Sequence[Cell]
    ) -> list[complex]:
        """A spot for each, by least squared distance, so that robots already inside move along."""
        best = []
        least = math.inf
        for group in self._groups(cell, len(points), margin, filled):
            costs = np.abs(np.subtract.outer(points, group)) ** 2
            robots, spots = linear_sum_assignment(costs)
            if (cost := costs[robots, spots].sum()) < least - 1e-9:
                best = [group[spot] for spot in spots]
                least = cost
        return best

    def _groups(
        self, cell: Cell, robots: int, margin: float, filled: Sequence[Cell]
    ) -> Iterator[Sequence[complex]]:
        """Sets of at least so many spots that can all be taken at once."""
        spots = self._spots(cell, robots, margin, filled)
        spacing = self._spacing(margin)

        def apart(group: Sequence[complex]) -> bool:
            return all(abs(a - b) >= spacing for a, b in itertools.combinations(group, 2))

        if len(spots) >= robots and apart(spots):
            yield spots
        elif len(spots) <= 9:
            yield from filter(apart, itertools.combinations(spots, robots))

    def _spots(
        self, cell: Cell, robots: int, margin: float, filled: Sequence[Cell]
    ) -> list[complex]:
        floor = self._floor

        def max_offset(side: str) -> float:
            beside = cell.moved(side)
            is_open = floor.layout.is_free(beside) and beside not in filled
            return floor.cell / 2 - margin if is_open else max(self._corridor_gap - margin, 0.0)

        across, up = (
            (-max_offset("left"), 0, max_offset("right")),
            (-max_offset("down"), 0, max_offset("up")),
        )
        if (side := math.ceil(math.sqrt(robots))) > 3:
            across, up = (tuple(np.linspace(*ends[::2], side).tolist()) for ends in (across, up))
        spots = dict.fromkeys(floor.centre(cell) + complex(x, y) for x in across for y in up)
        return [
            spot
            for spot in spots
            if self._clearance(spot, spot, tuple(filled)) >= self._wall_distance(margin)
        ]

    def _clearance_along(self, start: complex, end: complex, filled: tuple[Cell, ...]) -> float:
        return self._floor.clearance(along(start, end), filled)

    def _search(
        self,
        points: tuple[complex, ...],
        choices: Sequence[Sequence[complex]],
        margin: float,
        filled: tuple[Cell, ...],
        tries: int,
    ) -> tuple[Leg, ...] | None:
        if not all(choices):
            return None
        floor = self._floor
        spacing = self._spacing(margin)
        tried: set[tuple[tuple[complex, ...], frozenset[int]]] = set()

        # A robot that starts too near something may leave, so long as it comes no nearer.
        def clear_of_walls(start: complex, end: complex) -> bool:
            needed = min(
                self._wall_distance(margin), self._clearance(start, start, filled) - _ROUNDING
            )
            return self._clearance(start, end, filled) >= needed

        def clear_of(other: complex, start: complex, end: complex) -> bool:
            needed = min(spacing, abs(other - start) - _ROUNDING)
            return distance_to_line(other, start, end) >= needed

        def routes(robot: int, now: tuple[complex, ...], end: complex) -> Iterator[tuple[Leg, ...]]:
            start = now[robot]
            others = now[:robot] + now[robot + 1 :]
            for corners in (start, end), (start, floor.centre(floor.cell_at(start)), end):
                lines = list(itertools.pairwise(corners))
                if all(clear_of(other, *line) for line in lines for other in others) and all(
                    clear_of_walls(*line) for line in lines
                ):
                    yield tuple(Leg(robot, *line) for line in lines)

        def extend(now: tuple[complex, ...], placed: frozenset[int]) -> tuple[Leg, ...] | None:
            if len(placed) == len(now):
                return ()
            if (now, placed) in tried or len(tried) > tries:
                return None
            tried.add((now, placed))
            for robot in sorted(set(range(len(now))) - placed):
                for end in choices[robot]:
                    if any(abs(end - now[other]) < spacing for other in placed):
                        continue
                    if route := next(routes(robot, now, end), None):
                        after = (*now[:robot], end, *now[robot + 1 :])
                        if (rest := extend(after, placed | {robot})) is not None:
                            return route + rest
            return None

        return extend(points, frozenset())
