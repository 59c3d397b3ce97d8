"""What `tandem plan` shows: its progress, a policy's value, and pictures."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from tandem.cli.output import show

if TYPE_CHECKING:
    from tandem.plan.evaluation import Baseline, Evaluation
    from tandem.plan.policy import TeamPolicy
    from tandem.plan.problem import Problem
    from tandem.plan.progress import Report, Solution

BASELINE_LABELS = {"nothing": "do nothing", "random": "at random", "simple": "simple plan"}
NEAR_OPTIMAL = 0.02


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


def show_value(
    problem: Problem,
    found: Evaluation,
    details: dict,
    as_json: bool,
    solution: Solution | None,
    drawn: bool,
) -> None:
    sample = found.sample
    low, high = sample.interval
    kind = "exact" if found.exact is not None else f"sampled, since {found.why_sampled}"
    lines = [
        f"{problem.name}, horizon {found.horizon or math.inf}",
        f"value        {found.value:.6f} at discount {found.discount:g} ({kind})",
        f"sampled      {sample.mean:.6f}, 95% interval {low:.6f} to {high:.6f}; "
        f"standard deviation {sample.deviation:.6f} over {sample.episodes:,} episodes",
    ]
    if found.upper_bound is not None:
        lines.append(f"upper bound  {found.upper_bound:.6f}: {_gap(found)}")
    assert found.baselines
    baselines = {key: own for key, own in found.baselines._asdict().items() if own}
    for key, own in baselines.items():
        margin = f" ± {own.margin:.2g}" if own.margin else ""
        what = "" if key == "random" else f" ({own.description})"
        lines.append(f"{BASELINE_LABELS[key]:13}{own.value:.6g}{margin}{what}")
    if unvisited := details.get("unvisited"):
        lines.append(
            f"left out     {', '.join(unvisited)}: no plan was found in which going there pays. "
            "More robots, or a --discount nearer to 1, may change that"
        )
    lines.append(verdict := _verdict(found, found.baselines.best, solution, drawn))
    result = {
        "value": found.value,
        "exact": found.exact is not None,
        "discount": found.discount,
        "horizon": found.horizon,
        "sampled": {**vars(sample), "interval": [low, high]},
        "upper_bound": found.upper_bound,
        "gap": found.gap,
        "optimal": found.optimal,
        "baselines": {key: own.value for key, own in baselines.items()},
        "beats_baselines": found.lead_over(found.baselines.best) > 0,
        "verdict": verdict,
    }
    show({**result, "problem": problem.name, **details}, "\n".join(lines), as_json)


def _gap(found: Evaluation) -> str:
    if found.optimal:
        return "the policy is optimal"
    if not found.value:
        return f"a gap of {found.gap:.6f}"
    percent = 100 * (found.gap or 0) / abs(found.value)
    return f"a gap of {found.gap:.6f}, or {percent:.3g}% of the value"


def _verdict(found: Evaluation, rival: Baseline, solution: Solution | None, drawn: bool) -> str:
    """How good the policy is, and what to do next."""
    lead = found.lead_over(rival)
    look = "" if drawn else " Add --pictures DIR to see it."
    if found.optimal:
        also = "" if lead > 0 else f", though {rival.description} earns as much"
        return f"No policy is better than this one{also}.{look}"
    longer = "Try `tandem plan solve`"
    if solution:
        longer = f"Try --seconds {max(60, 60 * math.ceil(solution.seconds / 12))}"
    if lead > 0:
        beats = f"This policy earns {lead:.4g} more than the best baseline, {rival.description}"
        if found.gap is None:
            return f"{beats}. Whether a better one exists is not known. {longer} to look for one."
        if found.gap <= NEAR_OPTIMAL * abs(found.value):
            return f"{beats}, and is within {NEAR_OPTIMAL:.0%} of the best possible.{look}"
        return f"{beats}. The best possible earns at most {found.gap:.4g} more. {longer}."
    subject = "The solver found nothing" if solution else "This policy is no"
    worse = f", which earns {-lead:.4g} more" if lead < 0 else ""
    advice = ", or check that the horizon is long enough to earn a reward" if solution else ""
    return f"{subject} better than {rival.description}{worse}. {longer}{advice}."


def drawings(folder: Path | None, problem: Problem, solved: bool) -> list[Path]:
    if not folder:
        return []
    from tandem.plan import pictures

    return pictures.paths(folder, problem, solved)


def draw(
    folder: Path, problem: Problem, result: Solution | TeamPolicy, found: Evaluation, seed: int
) -> None:
    from tandem.plan import pictures

    with redirect_stdout(sys.stderr):
        print(f"Drew {pictures.draw(folder, problem, result, found, seed)} pictures in {folder}.")
