"""A policy as arrows on its grid, as in the paper's figures 3 and 6."""

import math
from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from tandem.plan.grids import MOVES, Cell, GridProblem, Layout, Meeting, Pushing
from tandem.plan.policy import Controller, TeamPolicy
from tandem.plan.problem import Floats
from tandem.plan.simulation import team_steps

PANELS_IN_A_ROW = 4
EPISODES = 2000  # that a meeting's arrows are counted in
FAINTEST = 0.02  # choices rarer than this in their cell are not drawn
MAX_STEPS = 100  # of pushing, or of a policy without an end

Arrows = dict[Cell, Floats]
"""How often each of `MOVES` is taken in each cell."""


def arrows_figure(
    problem: GridProblem, policy: TeamPolicy, horizon: int | None, seed: int
) -> Figure:
    """One panel for each robot."""
    horizon = horizon or MAX_STEPS
    layout = problem.layout
    figure, panels = floors(layout, [f"robot {robot + 1}" for robot in range(problem.robots)])
    for robot, panel in enumerate(panels if problem.known_start or layout.box else ()):
        shade(panel, layout.starts[robot], f"C{robot}", 0.15)
    if isinstance(problem, Meeting):
        figure.supxlabel("Paler choices are rarer; a dot stays", fontsize="small")
        for robot, arrows in enumerate(meeting_arrows(problem, policy, horizon, seed)):
            _draw_arrows(panels[robot], arrows, f"C{robot}", 12 * _inches(layout))
    else:
        figure.supxlabel("Steps to the first delivery, if no action fails", fontsize="small")
        for robot, moves in enumerate(pushing_moves(problem, policy, horizon)):
            _draw_moves(panels[robot], moves, f"C{robot}")
    return figure


def floors(layout: Layout, titles: list[str]) -> tuple[Figure, list[Axes]]:
    """The empty grid, once for each title."""
    columns = min(len(titles), PANELS_IN_A_ROW)
    rows = math.ceil(len(titles) / PANELS_IN_A_ROW)
    size = (
        columns * (layout.width * _inches(layout) + 0.6) + 0.6,
        rows * (layout.height * _inches(layout) + 0.7) + 0.5,
    )
    figure = Figure(figsize=size, layout="compressed")
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(len(titles))]
    for panel, title in zip(panels, titles, strict=True):
        panel.set_title(title, parse_math=False)
        _draw_floor(panel, layout)
    return figure, panels


def shade(panel: Axes, cell: Cell, colour: str, alpha: float = 1.0) -> None:
    corner = cell.column - 0.5, cell.row - 0.5
    panel.add_patch(Rectangle(corner, 1, 1, color=colour, alpha=alpha, lw=0))


def _inches(layout: Layout) -> float:
    return min(0.9, 4.5 / max(layout.width, layout.height))


def meeting_arrows(problem: Meeting, policy: TeamPolicy, horizon: int, seed: int) -> list[Arrows]:
    """With memory, a cell can have several. Without, even a cell that is never reached has one."""
    cells = problem.layout.cells
    teams = policy.arrays(problem)
    robot = np.arange(problem.robots)[:, None]
    taken = np.zeros((problem.robots, len(cells), len(MOVES)))
    cell = np.array([[problem.layout.index(start)] for start in problem.layout.starts])
    run = team_steps(problem, teams, 0, EPISODES, np.random.default_rng(seed))
    # The last action changes nothing that is paid for, so it is left out.
    for step, now in zip(range(max(1, horizon - 1)), run, strict=False):
        if step or problem.known_start:
            np.add.at(taken, (robot, cell, now.action), 1)
        cell = now.observation
    for index, own in enumerate(policy.agents):
        if not own.otherwise and all(node.next == own.nodes[0].next for node in own.nodes):
            node = teams.successor[index, 0]
            taken[index] = np.eye(len(MOVES))[teams.action[0, index, node]] * (node >= 0)[:, None]
    return [dict(zip(cells, own, strict=True)) for own in taken]


def pushing_moves(
    problem: Pushing, policy: TeamPolicy, horizon: int
) -> list[list[tuple[Cell, str, str]]]:
    """Each robot's cell, heading and action at each step, from the drawn start with no noise."""
    controllers = [Controller(own) for own in policy.agents]
    cells = problem.layout.starts
    headings = problem.headings
    box_row = problem.layout.box[0].row
    moves: list[list[tuple[Cell, str, str]]] = [[] for _ in controllers]
    for step in range(1, min(horizon, MAX_STEPS) + 1):
        actions = [controller.action for controller in controllers]
        for robot, own in enumerate(moves):
            own.append((cells[robot], headings[robot], actions[robot]))
        cells, headings, box_row = problem.step(cells, headings, box_row, actions)
        if box_row == problem.target_row or step == horizon:
            break
        for robot, controller in enumerate(controllers):
            others = cells[:robot] + cells[robot + 1 :]
            controller.observe(problem.observe(cells[robot], headings[robot], others, box_row))
    return moves


def _draw_floor(panel: Axes, layout: Layout) -> None:
    for cells, colour in (layout.blocked, "0.2"), (layout.box, "burlywood"), (layout.places, "0.9"):
        for cell in cells:
            shade(panel, cell, colour)
    panel.set(xlim=(-0.5, layout.width - 0.5), ylim=(layout.height - 0.5, -0.5), aspect="equal")
    for axis, count in ((panel.xaxis, layout.width), (panel.yaxis, layout.height)):
        axis.set_ticks(range(0, count, math.ceil(count / 10)))
        axis.set_ticks(np.arange(count) + 0.5, minor=True)
    panel.grid(which="minor", color="0.6")
    panel.tick_params(which="both", length=0)


def _draw_arrows(panel: Axes, arrows: Arrows, colour: str, dot_size: float) -> None:
    """A cell's only choice lies across its middle. Several point outwards from there."""
    dots, arrow_rows = [], []
    for cell, taken in arrows.items():
        for direction, share in zip(MOVES, taken / max(taken.sum(), 1), strict=True):
            if share < FAINTEST:
                continue
            shade = to_rgba(colour, 0.15 + 0.85 * share)
            way = np.array(MOVES[direction])
            tail, length = (-0.3, 0.6) if share > 1 - FAINTEST else (0.1, 0.35)
            if direction == "stay":
                dots.append((*cell, *shade))
            else:
                arrow_rows.append((*(cell + tail * way), *(length * way), *shade))
    dot, arrow = np.reshape(dots, (-1, 6)), np.reshape(arrow_rows, (-1, 8))
    panel.scatter(dot[:, 0], dot[:, 1], dot_size**2, dot[:, 2:], linewidths=0)
    if arrow_rows:
        in_cells: dict = {"angles": "xy", "scale_units": "xy", "scale": 1, "units": "x"}
        panel.quiver(*arrow[:, :4].T, color=arrow[:, 4:], width=0.05, headwidth=4, **in_cells)


def _draw_moves(panel: Axes, moves: list[tuple[Cell, str, str]], colour: str) -> None:
    """An arrow for each step forward, and under each cell its steps in words."""
    words = defaultdict(list)
    arrows: Arrows = defaultdict(lambda: np.zeros(len(MOVES)))
    for step, (cell, heading, action) in enumerate(moves, start=1):
        words[cell].append(f"{step} {action}")
        if action == "forward":
            arrows[cell][list(MOVES).index(heading)] = 1
    _draw_arrows(panel, arrows, colour, 0)
    for (column, row), lines in words.items():
        shown = lines if len(lines) <= 3 else [*lines[:2], "..."]
        panel.text(column - 0.46, row + 0.47, "\n".join(shown), fontsize=6, va="bottom")
