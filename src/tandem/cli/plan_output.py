"""What `tandem plan` shows: its progress, a policy's value, and pictures."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tandem.cli.output import show

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tandem.plan.evaluation import Evaluation
    from tandem.plan.policy import TeamPolicy
    from tandem.plan.problem import Problem
    from tandem.plan.progress import Report, Solution


@contextmanager
def progress_bar(solver: str, seconds: float | None) -> Iterator[Report]:
    """Several times a second on a terminal, and now and then in a log."""
    from tqdm import tqdm

    shape = "{desc} {bar} {n:.0f}/{total:.0f} s" if seconds else "{desc} {n:.0f} s"
    with tqdm(
        desc=f"{solver}: preparing (the first run compiles)",
        total=seconds,
        bar_format=shape,
        mininterval=0.2 if sys.stderr.isatty() else 5,
        miniters=0,
        leave=False,
    ) as bar:

        def report(elapsed: float, best: float) -> None:
            if math.isfinite(best):
                bar.set_description_str(f"{solver}: best {best:.6f}", refresh=False)
            bar.update(min(elapsed, seconds or math.inf) - bar.n)

        yield report


def show_value(problem: Problem, found: Evaluation, details: dict[str, Any], as_json: bool) -> None:
    sample = found.sample
    low, high = found.sample.interval
    exact = found.exact is not None
    kind = "exact" if exact else "sampled, since there are no tables for an exact value"
    lines = [
        f"{problem.name}, horizon {found.horizon or math.inf}",
        f"value        {found.value:.6f} at discount {found.discount:g} ({kind})",
        f"sampled      {sample.mean:.6f}, 95% interval {low:.6f} to {high:.6f}; "
        f"standard deviation {sample.deviation:.6f} over {sample.episodes:,} episodes",
    ]
    if found.upper_bound is not None:
        lines.append(f"upper bound  {found.upper_bound:.6f}: {_verdict(found)}")
    result = {
        "value": found.value,
        "exact": exact,
        "discount": found.discount,
        "horizon": found.horizon,
        "sampled": {**vars(sample), "interval": [low, high]},
        "upper_bound": found.upper_bound,
        "gap": found.gap,
        "optimal": found.optimal,
    }
    show({**result, "problem": problem.name, **details}, "\n".join(lines), as_json)


def _verdict(found: Evaluation) -> str:
    if found.optimal:
        return "the policy is optimal"
    share = (
        f", or {100 * (found.gap or 0) / abs(found.value):.3g}% of the value" if found.value else ""
    )
    return f"a gap of {found.gap:.6f}{share}"


def drawings(folder: Path | None, problem: Problem, solved: bool) -> list[Path]:
    """The files that `draw` writes."""
    from tandem.plan.grids import GridProblem
    from tandem.plan.grids.task_problem import TaskProblem

    names = ["value.png"] * solved + ["arrows.png"] * isinstance(problem, GridProblem)
    names += ["routes.png"] * isinstance(problem, TaskProblem)
    names += [f"graph-{robot + 1}.png" for robot in range(len(problem.actions))]
    return [folder / name for name in [*names, "episode.png"]] if folder else []


def draw(
    folder: Path,
    problem: Problem,
    policy: TeamPolicy,
    found: Evaluation,
    seed: int,
    solution: Solution | None,
) -> None:
    from tandem.plan import pictures
    from tandem.plan.grids import GridProblem
    from tandem.plan.grids.task_problem import TaskProblem

    def figures() -> Iterator[Figure]:
        if solution:
            yield pictures.value_figure(solution, found)
        if isinstance(problem, GridProblem):
            yield pictures.arrows_figure(problem, policy, found.horizon or pictures.MOST_STEPS)
        if isinstance(problem, TaskProblem):
            yield pictures.routes_figure(problem, policy, found.horizon, seed)
        for robot, own in enumerate(policy.agents):
            yield pictures.graph_figure(
                own, robot, problem.actions[robot], problem.observations[robot]
            )
        yield pictures.episode_figure(problem, policy, found.horizon, seed)

    paths = drawings(folder, problem, bool(solution))
    with redirect_stdout(sys.stderr):
        for path, figure in zip(paths, figures(), strict=True):
            pictures.save(path, figure)
    print(f"Drew {len(paths)} pictures in {folder}.", file=sys.stderr)
