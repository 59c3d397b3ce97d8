"""`tandem plan`: solve a Dec-POMDP, score a team policy, or write a problem as a file."""

import sys
import time
from contextlib import redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from tandem.cli.output import JsonOption, show
from tandem.cli.planning.output import draw, drawings, progress_bar, show_value
from tandem.cli.planning.problem_options import ProblemOptions, given, with_problem_options
from tandem.errors import TandemError
from tandem.util import files

app = typer.Typer(help="Plan for a team whose robots cannot talk.", no_args_is_help=True)

SCORING_SHARE = 0.1  # of --seconds
MAX_SCORING_SECONDS = 10.0

Solver = StrEnum("Solver", "GRAPH GRADIENT LEARN VDN PPO ES")
Seed = Annotated[int, Option(min=0, help="Seeds every random choice.")]
Episodes = Annotated[int | None, Option(help="How many to sample for the estimate.")]
Pictures = Annotated[Path | None, Option(metavar="DIR", help="A folder to draw PNG pictures in.")]


@app.command()
@with_problem_options
def solve(
    source: ProblemOptions,
    horizon: Annotated[str, Option(metavar="STEPS|inf", help="How many steps to plan for.")],
    out: Annotated[Path, Option(metavar="FILE", help="The team policy file to write.")],
    discount: Annotated[float | None, Option(help="The problem's own unless given.")] = None,
    solver: Annotated[
        Solver | None, Option(case_sensitive=False, help="Else one that fits.")
    ] = None,
    seconds: Annotated[
        float | None,
        Option(help="For the whole command, apart from compiling. Else it stops by itself."),
    ] = None,
    target: Annotated[float | None, Option(help="Stop on reaching this value.")] = None,
    threads: Annotated[int | None, Option(min=1, max=256, help="Else every core.")] = None,
    repeatable: Annotated[
        bool, Option("--repeatable", help="Count work as time, so a seed repeats exactly.")
    ] = False,
    memory: Annotated[int | None, Option(help="vdn, ppo: observations to remember.")] = None,
    generations: Annotated[int | None, Option(help="es: for each run (2000).")] = None,
    patience: Annotated[
        int | None, Option(help="es: end a run after this many generations without change.")
    ] = None,
    runs: Annotated[int | None, Option(help="es: how many (10).")] = None,
    hidden: Annotated[int | None, Option(help="es: hidden units in a network (3).")] = None,
    seed: Seed = 0,
    episodes: Episodes = None,
    pictures: Pictures = None,
    as_json: JsonOption = False,
) -> None:
    """Find a team policy. Ctrl-C keeps the best so far."""
    began = time.monotonic()
    from tandem import settings
    from tandem.plan import es, limits, solving
    from tandem.plan.evaluation import evaluate
    from tandem.plan.grids.task_problem import TaskProblem
    from tandem.plan.policy import POLICY_FILE, write_policy

    es_options = given(generations=generations, patience=patience, runs=runs, hidden=hidden)
    if es_options and solver != Solver.ES:
        raise TandemError(f"--{next(iter(es_options))} is a setting of es; add --solver es")
    es_settings = settings.parse(es.EsSettings, es_options, "es") if solver == Solver.ES else None
    steps = _steps(horizon)
    limits.check_seconds(seconds)
    if episodes is not None:
        limits.check_episodes(episodes)
    task = source.load()
    files.check_outputs([(out, POLICY_FILE), *drawings(pictures, task, solved=True)], source.files)

    searching = scoring = seconds
    if seconds:
        scoring = min(SCORING_SHARE * seconds, MAX_SCORING_SECONDS)
        if not repeatable:
            searching = max(seconds - scoring - (time.monotonic() - began), seconds / 4)
    with progress_bar(solver or "solve", searching) as report, redirect_stdout(sys.stderr):
        solution = solving.solve(
            task,
            steps,
            discount,
            solver=solver,
            seconds=searching,
            memory=memory,
            target=target,
            seed=seed,
            threads=threads,
            report=report,
            repeatable=repeatable,
            es_settings=es_settings,
        )
    write_policy(out, solution.policy)
    print(f"Wrote {out} after {solution.seconds:.1f} s: {solution.stopped}.", file=sys.stderr)

    details: dict[str, Any] = {"policy": out, "solver": solution.policy.solver}
    details |= {"seconds": solution.seconds, "stopped": solution.stopped}
    details |= {"nodes": [len(agent.nodes) for agent in solution.policy.agents]}
    if es_settings and isinstance(solution, es.EsSolution):
        details |= {"run_values": solution.run_values, "generations": solution.generations}
    print("Scoring it, and some simple policies to compare it with.", file=sys.stderr)
    with redirect_stdout(sys.stderr):
        evaluation = evaluate(task, solution, episodes=episodes, seed=seed, seconds=scoring)
    if steps is None and isinstance(task, TaskProblem):
        details["unvisited"] = [cell.name for cell in task.unvisited(solution.policy.arrays(task))]
    show_value(task, evaluation, details, as_json, solution, bool(pictures))
    if pictures:
        draw(pictures, task, solution, evaluation, seed)


@app.command("eval")
@with_problem_options
def score(
    source: ProblemOptions,
    policy: Annotated[
        str, Argument(metavar="POLICY", help="A team policy file, or a function as FILE.py:NAME.")
    ],
    horizon: Annotated[
        str | None, Option(metavar="STEPS|inf", help="The policy's own unless given.")
    ] = None,
    discount: Annotated[
        float | None, Option(help="The policy's own unless given, or else the problem's.")
    ] = None,
    transfer: Annotated[
        bool, Option("--transfer", help="Allow another model that has the same names.")
    ] = False,
    seconds: Annotated[float | None, Option(help="Time to sample for (10).")] = None,
    seed: Seed = 0,
    episodes: Episodes = None,
    pictures: Pictures = None,
    as_json: JsonOption = False,
) -> None:
    """Compute a team policy's value, beside what simple policies earn."""
    from tandem.plan.evaluation import evaluate
    from tandem.plan.load import source_file
    from tandem.plan.policy import read_policy
    from tandem.util.user_code import UserCode

    if pictures and UserCode.named(policy):
        raise TandemError("--pictures draws a policy file, and not a function; leave it out")
    task = source.load()
    steps: Literal["own"] | int | None = "own" if horizon is None else _steps(horizon)
    inputs = [*source.files, source_file(policy)]
    files.check_outputs(drawings(pictures, task, solved=False), inputs)
    with redirect_stdout(sys.stderr):
        evaluation = evaluate(
            task, policy, steps, discount, episodes, seed, seconds=seconds, transfer=transfer
        )
    show_value(task, evaluation, {"policy": policy}, as_json, None, bool(pictures))
    if pictures:
        draw(pictures, task, read_policy(policy), evaluation, seed)


@app.command()
@with_problem_options
def export(
    source: ProblemOptions,
    out: Annotated[Path, Option(metavar="FILE", help="Ending in .gz, it is gzipped.")],
    as_json: JsonOption = False,
) -> None:
    """Write a problem as a .dpomdp file."""
    from tandem.plan.dpomdp import EXPORTED_MODEL, write_model

    files.check_outputs([(out, EXPORTED_MODEL)], inputs=source.files)
    model = source.load().tabulate()
    write_model(out, model)
    states = len(model.states)
    show({"file": out, "states": states}, f"Wrote {out}, with {states:,} states.", as_json)


def _steps(horizon: str) -> int | None:
    """None is infinite."""
    if horizon.strip().lower() in ("inf", "infinite", "infinity"):
        return None
    try:
        return int(horizon)
    except ValueError:
        raise TandemError(f"--horizon is '{horizon}'; give a whole number, or inf") from None
