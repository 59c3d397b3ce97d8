"""Where a team goes in a grid task, for each of the facts that it may start with."""

import numpy as np
from matplotlib.figure import Figure

from tandem.plan.grids.task_problem import TaskProblem
from tandem.plan.pictures.grid import floors
from tandem.plan.policy import TeamPolicy

MAX_PANELS = 8
ENDLESS_STEPS = 30


def routes_figure(
    problem: TaskProblem, policy: TeamPolicy, horizon: int | None, seed: int
) -> Figure:
    tables = problem.tables
    rng = np.random.default_rng(seed)
    teams = policy.arrays(problem)
    likeliest = [
        f for f in np.argsort(-tables.start, kind="stable")[:MAX_PANELS] if tables.start[f]
    ]
    routes = [problem.routes(teams, facts, horizon or ENDLESS_STEPS, rng) for facts in likeliest]
    names = [f"{tables.facts[facts]!s:.40}\n" * (len(likeliest) > 1) for facts in likeliest]
    titles = [f"{name}{len(cells) - 1} steps" for name, cells in zip(names, routes, strict=True)]
    figure, panels = floors(problem.layout, titles)
    for panel, cells in zip(panels, routes, strict=True):
        for robot, own in enumerate(cells.T):
            # Each robot has a lane, and drifts across it so that a way back shows too.
            lane = (robot + np.linspace(0.2, 0.8, len(own))) / problem.robots - 0.5
            x, y = np.array(problem.layout.cells)[own].T + 0.7 * lane
            panel.plot(x, y, ".-", color=f"C{robot}", markevery=slice(1, None))
            panel.plot(x[0], y[0], "o", color=f"C{robot}", markerfacecolor="white")
            panel.plot(x[-1], y[-1], "s", color=f"C{robot}")
    figure.supxlabel("One sampled episode each, from a ring to a square", fontsize="small")
    return figure
