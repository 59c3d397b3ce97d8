"""The paper's three grid problems, their variants, and grids that users draw.

problem = grid_problem("meet", GridSettings(noise=0))
problem.layout                  # size, blocked cells, start cells, box
problem.actions[robot]          # names; a meeting's moves are the keys of MOVES
problem.observe(Cell(2, 0))     # the name that a policy knows this reading by
"""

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
