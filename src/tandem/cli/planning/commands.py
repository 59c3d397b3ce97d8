"""`tandem plan`: solve a Dec-POMDP, score a team policy, or write a problem as a file."""

from __future__ import annotations

import re
import sys
import time
from contextlib import redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tandem.cli.output import JsonOption, show
from tandem.cli.planning.output import draw, drawings, progress_bar, show_value
from tandem.errors import TandemError
from tandem.util import files

if TYPE_CHECKING:
    from tandem.plan.problem import Problem

app = typer.Typer(help="Plan for a team whose robots cannot talk.", no_args_is_help=True)

SCORING_SHARE = 0.1  # of --seconds
MAX_SCORING_SECONDS = 10.0


class Solver(StrEnum):
    GRAPH = "graph"
    GRADIENT = "gradient"
    LEARN = "learn"
    VDN = "vdn"
    PPO = "ppo"
    ES = "es"


ProblemName = Annotated[
    str,
    typer.Argument(
        metavar="PROBLEM",
        help="A .dpomdp file, FILE.py:NAME, MODULE:NAME, or meet, "
        " u-meet, push, search, patrol or firefighting.",
    ),
]
Size = Annotated[str | None, typer.Option(metavar="COLUMNSxROWS", help="Grid: its size.")]
Robots = Annotated[int | None, typer.Option(help="Grid or firefighting: how many robots.")]
Blocked = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN,ROW", help="Grid: a cell to block. Repeatable.")
]
Map = Annotated[Path | None, typer.Option("--map", help="Grid: a text map that draws it.")]
Start = Annotated[str | None, typer.Option(metavar="known|unknown", help="Grid: the start cells.")]
Noise = Annotated[float | None, typer.Option(help="Grid: the chance that an action goes wrong.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds every random choice.")]
Episodes = Annotated[int | None, typer.Option(help="How many to sample for the estimate.")]
Pictures = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A folder to draw PNG pictures in.")
]


@app.command()
def solve(
    problem: ProblemName,
    horizon: Annotated[str, typer.Option(metavar="STEPS|inf", help="How many steps to plan for.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The team policy file to write.")],
    discount: Annotated[float | None, typer.Option(help="The problem's own unless given.")] = None,
    solver: Annotated[
        Solver | None,
        typer.Option(case_sensitive=False, help="Else one that fits. es is the paper's."),
    ] = None,
    seconds: Annotated[
        float | None,
        typer.Option(help="For the whole command, apart from compiling. Else it stops by itself."),
    ] = None,
    target: Annotated[float | None, typer.Option(help="Stop on reaching this value.")] = None,
    threads: Annotated[int | None, typer.Option(min=1, max=256, help="Else every core.")] = None,
    repeatable: Annotated[
        bool, typer.Option("--repeatable", help="Count work as time, so a seed repeats exactly.")
    ] = False,
    memory: Annotated[
        int | None,
        typer.Option(help="vdn, ppo: how many of its latest observations a robot acts on."),
    ] = None,
    generations: Annotated[int | None, typer.Option(help="es: for each run (2000).")] = None,
    patience: Annotated[
        int | None, typer.Option(help="es: end a run after this many generations without change.")
    ] = None,
    runs: Annotated[int | None, typer.Option(help="es: how many (10).")] = None,
    hidden: Annotated[int | None, typer.Option(help="es: hidden units in a network (3).")] = None,
    size: Size = None,
    robots: Robots = None,
    blocked: Blocked = None,
    map_file: Map = None,
    start: Start = None,
    noise: Noise = None,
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
    from tandem.plan.load import source_file
    from tandem.plan.policy import POLICY_FILE, write_policy

    es_options = _given(generations=generations, patience=patience, runs=runs, hidden=hidden)
    if es_options and solver != Solver.ES:
        raise TandemError(f"--{next(iter(es_options))} is a setting of es; add --solver es")
    es_settings = settings.parse(es.EsSettings, es_options, "es") if solver == Solver.ES else None
    steps = _steps(horizon)
    limits.check_seconds(seconds)
    if episodes is not None:
        limits.check_episodes(episodes)
    task = _problem(problem, size, robots, blocked, map_file, start, noise)
    files.check_outputs(
        [(out, POLICY_FILE), *drawings(pictures, task, solved=True)],
        [source_file(problem), map_file],
    )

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

    details: dict[str, object] = {"policy": out, "solver": solution.policy.solver}
    details |= {"seconds": solution.seconds, "stopped": solution.stopped}
    details |= {"nodes": [len(agent.nodes) for agent in solution.policy.agents]}
    if es_settings and isinstance(solution, es.EsSolution):
        details |= {"run_values": solution.run_values, "generations": solution.generations}
    print("Scoring it, and some simple policies to compare it with.", file=sys.stderr)
    with redirect_stdout(sys.stderr):
        evaluation = evaluate(
            task,
            solution.policy,
            steps,
            discount,
            episodes,
            seed,
            solution.upper_bound,
            seconds=scoring,
        )
    show_value(task, evaluation, details, as_json, solution)
    if pictures:
        draw(pictures, task, solution.policy, evaluation, seed, solution)


@app.command("eval")
def score(
    problem: ProblemName,
    policy: Annotated[
        str,
        typer.Argument(metavar="POLICY", help="A team policy file, or a function as FILE.py:NAME."),
    ],
    horizon: Annotated[
        str | None, typer.Option(metavar="STEPS|inf", help="The policy's own unless given.")
    ] = None,
    discount: Annotated[
        float | None, typer.Option(help="The policy's own unless given, or else the problem's.")
    ] = None,
    transfer: Annotated[
        bool, typer.Option("--transfer", help="Allow another model that has the same names.")
    ] = False,
    seconds: Annotated[float | None, typer.Option(help="Time to sample for (10).")] = None,
    size: Size = None,
    robots: Robots = None,
    blocked: Blocked = None,
    map_file: Map = None,
    start: Start = None,
    noise: Noise = None,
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
    task = _problem(problem, size, robots, blocked, map_file, start, noise)
    inputs = [source_file(problem), source_file(policy), map_file]
    files.check_outputs(drawings(pictures, task, solved=False), inputs)
    with redirect_stdout(sys.stderr):
        evaluation = evaluate(
            task,
            policy,
            "own" if horizon is None else _steps(horizon),
            discount,
            episodes,
            seed,
            seconds=seconds,
            transfer=transfer,
        )
    show_value(task, evaluation, {"policy": policy}, as_json, None)
    if pictures:
        draw(pictures, task, read_policy(policy), evaluation, seed, None)


@app.command()
def export(
    problem: ProblemName,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Ending in .gz, it is gzipped.")],
    size: Size = None,
    robots: Robots = None,
    blocked: Blocked = None,
    map_file: Map = None,
    start: Start = None,
    noise: Noise = None,
    as_json: JsonOption = False,
) -> None:
    """Write a problem as a .dpomdp file."""
    from tandem.plan.dpomdp import EXPORTED_MODEL, write_model
    from tandem.plan.load import source_file

    files.check_outputs([(out, EXPORTED_MODEL)], inputs=[source_file(problem), map_file])
    model = _problem(problem, size, robots, blocked, map_file, start, noise).tabulate()
    write_model(out, model)
    states = len(model.states)
    show({"file": out, "states": states}, f"Wrote {out}, with {states:,} states.", as_json)


def _problem(
    name: str,
    size: str | None,
    robots: int | None,
    blocked: list[str] | None,
    map_file: Path | None,
    start: str | None,
    noise: float | None,
) -> Problem:
    from tandem.plan.load import load_problem

    grid = _given(
        size=size and _pair(size, "--size", "4x3"),
        robots=robots,
        blocked=blocked and [_pair(cell, "--blocked", "1,0") for cell in blocked],
        map=map_file,
        start=start,
        noise=noise,
    )
    with redirect_stdout(sys.stderr):  # a user's code may print
        return load_problem(name, grid)


def _steps(horizon: str) -> int | None:
    """None is infinite."""
    if horizon.strip().lower() in ("inf", "infinite", "infinity"):
        return None
    try:
        return int(horizon)
    except ValueError:
        raise TandemError(f"--horizon is '{horizon}'; give a whole number, or inf") from None


def _given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def _pair(text: str, option: str, example: str) -> tuple[str, ...]:
    if not (match := re.fullmatch(r"\s*(\d+)\s*[xX,]\s*(\d+)\s*", text)):
        raise TandemError(f"{option} is '{text}'; give two whole numbers, as in {example}")
    return match.groups()
