"""The paper's three problems by name, and the settings that vary them."""

from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from tandem.errors import TandemError, suggest
from tandem.plan import limits
from tandem.plan.grids.layout import Cell, Layout, parse_map
from tandem.plan.grids.meet import Meeting
from tandem.plan.grids.push import Pushing
from tandem.settings import Settings

TASKS = ("meet", "u-meet", "push")
GridProblem = Meeting | Pushing
Side = Annotated[int, Field(ge=1, le=limits.MAX_GRID_SIDE)]

# The paper states no noise. These follow the public benchmarks Grid3x3corners and boxPushingUAI07.
MEET_NOISE = 0.4
PUSH_NOISE = 0.1


class GridSettings(Settings):
    """Left alone, these give the paper's own grids."""

    size: tuple[Side, Side] | None = None
    """Columns and rows: 3 x 3 to meet, and 4 x 3 to push."""
    robots: Annotated[int, Field(ge=2, le=limits.MAX_ROBOTS)] | None = None
    """Two unless given."""
    blocked: tuple[tuple[int, int], ...] = ()
    """Further cells to block, each as column and row."""
    map: Annotated[str, Field(max_length=limits.MAX_MAP_BYTES)] | None = None
    """A drawing of the grid, in place of `size` and `robots`."""
    start: Literal["known", "unknown"] = "known"
    noise: Annotated[float, Field(ge=0, le=1)] | None = None
    """The probability that an action goes wrong: 0.4 to meet, and 0.1 to push."""

    @model_validator(mode="after")
    def _check_map_is_alone(self) -> Self:
        if self.map is not None and (self.size or self.robots):
            raise ValueError("a map sets the size and the robots; give one or the other")
        return self


def grid_problem(task: str, settings: GridSettings | None = None) -> GridProblem:
    """One of `TASKS`, as in the paper unless `settings` say otherwise."""
    if task not in TASKS:
        raise TandemError(f"unknown problem '{task}'; {suggest(task, TASKS)}")
    settings = settings or GridSettings()
    blocked = frozenset(Cell(*cell) for cell in settings.blocked)
    if settings.map is not None:
        layout = parse_map(settings.map)
        layout = replace(layout, blocked=layout.blocked | blocked)
    elif task == "push":
        layout = _push_layout(*settings.size or (4, 3), settings.robots or 2, blocked)
    else:
        layout = _meet_layout(task, *settings.size or (3, 3), settings.robots or 2, blocked)
    usual_noise = PUSH_NOISE if task == "push" else MEET_NOISE
    noise = usual_noise if settings.noise is None else settings.noise
    return (Pushing if task == "push" else Meeting)(task, layout, noise, settings.start == "known")


def _meet_layout(
    task: str, width: int, height: int, robots: int, blocked: frozenset[Cell]
) -> Layout:
    """Robots take the corners first, and then the cells farthest from the others."""
    right, bottom = width - 1, height - 1
    corners = [Cell(0, 0), Cell(right, bottom), Cell(right, 0), Cell(0, bottom)]
    if task == "u-meet":
        if width < 3 or height < 2:
            raise TandemError(f"a U does not fit in {width} x {height} cells; give at least 3 x 2")
        blocked |= {Cell(column, row) for column in range(1, right) for row in range(bottom)}
        corners[1], corners[2] = corners[2], corners[1]
    free = {Cell(column, row) for column in range(width) for row in range(height)} - blocked
    if len(free) < robots:
        raise TandemError(f"{robots} robots need as many free cells; the grid has {len(free)}")
    starts = [cell for cell in dict.fromkeys(corners) if cell in free][:robots]
    cells = np.array(sorted(free))
    nearest = np.full(len(cells), np.inf)  # moves to a robot, were there no walls
    for robot in range(robots):
        if robot == len(starts):
            starts.append(Cell(*cells[nearest.argmax()].tolist()))
        nearest = np.minimum(nearest, np.abs(cells - starts[robot]).sum(axis=1))
    return Layout(width, height, blocked, tuple(starts))


def _push_layout(width: int, height: int, robots: int, blocked: frozenset[Cell]) -> Layout:
    """The box is as wide as the team, between walls. Robots fill the bottom row from its ends."""
    if width < robots or height < 3:
        raise TandemError(
            f"{robots} robots cannot push in {width} x {height} cells; give at least {robots} x 3"
        )
    left = (width - robots) // 2
    box_row = height - 2
    box = tuple(Cell(left + offset, box_row) for offset in range(robots))
    blocked |= {Cell(column, box_row) for column in range(width)} - set(box)
    columns = (width - 1 - robot // 2 if robot % 2 else robot // 2 for robot in range(robots))
    starts = tuple(Cell(column, height - 1) for column in columns)
    return Layout(width, height, blocked, starts, box)
