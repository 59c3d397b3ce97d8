"""Pictures of a team policy, and of the search that found it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from tandem.plan.evaluation import Evaluation
from tandem.plan.grids import GridProblem
from tandem.plan.grids.task_problem import TaskProblem
from tandem.plan.pictures.episode import episode_figure
from tandem.plan.pictures.grid import arrows_figure
from tandem.plan.pictures.nodes import DOTS_PER_INCH, graph_figure
from tandem.plan.pictures.routes import routes_figure
from tandem.plan.pictures.value import value_figure
from tandem.plan.policy import TeamPolicy
from tandem.plan.problem import Problem
from tandem.plan.progress import Solution
from tandem.util import files

MAX_GRAPHS = 200
SEARCH = "value.png"


def paths(folder: Path, problem: Problem, solved: bool) -> list[Path]:
    """The files that `draw` may write."""
    return [folder / name for name in [SEARCH] * solved + list(_policy_figures(problem))]


def draw(
    folder: Path, problem: Problem, result: Solution | TeamPolicy, found: Evaluation, seed: int
) -> int:
    """Returns how many pictures there are. A network has no graph, so only its search is drawn."""
    policy = result.policy if isinstance(result, Solution) else result
    figures = {} if policy.has_networks else _policy_figures(problem)
    for name, figure in figures.items():
        _save(folder / name, figure(policy, found.horizon, seed))
    if isinstance(result, Solution):
        _save(folder / SEARCH, value_figure(result, found))
    return len(figures) + isinstance(result, Solution)


def _policy_figures(problem: Problem) -> dict[str, Callable[[TeamPolicy, int | None, int], Figure]]:
    """By the file's name, what draws it from a policy, its horizon and a seed."""
    figures: dict = {"episode.png": partial(episode_figure, problem)}
    if isinstance(problem, GridProblem):
        figures["arrows.png"] = partial(arrows_figure, problem)
    if isinstance(problem, TaskProblem):
        figures["routes.png"] = partial(routes_figure, problem)
    for robot in range(min(len(problem.actions), MAX_GRAPHS)):
        figures[f"graph-{robot + 1}.png"] = partial(graph_figure, problem, robot)
    return figures


def _save(path: Path, figure: Figure) -> None:
    with files.replacing(path) as draft:
        mark = {"Comment": files.MARK}
        figure.savefig(draft, format="png", dpi=DOTS_PER_INCH, bbox_inches="tight", metadata=mark)
