"""The paper's three problems on the floor."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tandem.missions.task import Situation, TeamTask
from tandem.plan.grids import HEADINGS, Cell, Layout, grid_problem
from tandem.plan.problem import Problem

NOISES = (0.0, 0.1)
"""Planned for in turn, unless the grid gives its own. The navigator's moves do not go wrong, but
where a robot has to wait it needs a policy that knows what to do next."""


class _Paper(TeamTask):
    @cached_property
    def problem(self) -> Any:
        return grid_problem(self.name, self.grid)

    @cached_property
    def layout(self) -> Layout:
        return self.problem.layout

    def problems(self, roomy: Callable[[Cell], bool]) -> Iterator[Problem]:
        for noise in NOISES if self.grid.noise is None else [self.grid.noise]:
            yield replace(self.problem, noise=noise)

    def _anywhere(self, cells: Sequence[Cell], rng: np.random.Generator) -> tuple[Cell, ...]:
        return tuple(cells[index] for index in rng.permutation(len(cells))[: self.problem.robots])


class Meet(_Paper):
    goal = "the robots met"

    @property
    def crowd(self) -> int:
        return self.problem.robots

    @property
    def horizon(self) -> int:
        return max(10, self.layout.longest_way + self.crowd)

    def problems(self, roomy: Callable[[Cell], bool]) -> Iterator[Problem]:
        if venues := tuple(filter(roomy, self.layout.cells)):
            problems: Iterator[Any] = super().problems(roomy)
            yield from (replace(problem, venues=venues) for problem in problems)

    def start(self, rng: np.random.Generator) -> Situation:
        layout = self.layout
        return Situation(layout.starts if self.known_start else self._anywhere(layout.cells, rng))

    def observe(self, now: Situation, robot: int) -> str:
        return self.problem.observe(now.cells[robot])

    def reached(self, now: Situation) -> bool:
        return len(set(now.cells)) == 1


class UMeet(Meet):
    name = "u-meet"


class Push(_Paper):
    goal = "the box is delivered"

    def start(self, rng: np.random.Generator) -> Situation:
        box = self.layout.box
        cells = self.layout.starts
        headings = self.problem.headings
        if not self.known_start:
            cells = self._anywhere([at for at in self.layout.cells if at.row > box[0].row], rng)
            headings = tuple(HEADINGS[rng.integers(len(HEADINGS))] for _ in headings)
        return Situation(cells, headings, (box,))

    def observe(self, now: Situation, robot: int) -> str:
        others = now.cells[:robot] + now.cells[robot + 1 :]
        return self.problem.observe(now.cells[robot], now.headings[robot], others, _row(now))

    def move(self, now: Situation, actions: Sequence[str]) -> Situation:
        cells, headings, row = self.problem.step(now.cells, now.headings, _row(now), actions)
        return Situation(cells, headings, (tuple(Cell(at.column, row) for at in now.props[0]),))

    def reached(self, now: Situation) -> bool:
        return _row(now) == self.problem.target_row


def _row(now: Situation) -> int:
    return now.props[0][0].row
