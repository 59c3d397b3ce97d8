"""The paper's three grid problems, their variants, and grids that users draw."""

from tandem.plan.grids.layout import HEADINGS, MOVES, Cell, Layout, parse_map, read_map
from tandem.plan.grids.meet import Meeting
from tandem.plan.grids.push import Pushing
from tandem.plan.grids.variants import TASKS, GridProblem, GridSettings, grid_problem

__all__ = [
    "HEADINGS",
    "MOVES",
    "TASKS",
    "Cell",
    "GridProblem",
    "GridSettings",
    "Layout",
    "Meeting",
    "Pushing",
    "grid_problem",
    "parse_map",
    "read_map",
]
