"""`tandem sweep`: several seeds or settings of either learner, with one summary."""

import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tandem.cli.following import commands as follow_commands
from tandem.cli.options import world_named
from tandem.cli.output import JsonOption, show, table
from tandem.errors import TandemError
from tandem.util import files

app = typer.Typer(help="Run several seeds or settings, with one summary.", no_args_is_help=True)

Out = Annotated[Path, Option(help="The sweep's folder. The same command again finishes it.")]
Vary = Annotated[
    list[str],
    Option(metavar="KEY=A,B,...", help="An option or setting, and its values. Repeatable."),
]
Jobs = Annotated[int | None, Option(min=1, help="Runs at a time on this computer [one a core].")]
Ray = Annotated[str | None, Option(metavar="HOST:PORT", help="Run on this Ray cluster instead.")]
_PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}
_ALSO_SETTINGS = {"recipe", "robot", "leader", "camera", "seed", "steps", "photos"}
"""Options of `follow train` that --set takes under the same name."""


@app.command(context_settings=_PASS_ON)
def follow(
    context: typer.Context,
    out: Out,
    vary: Vary,
    world: Annotated[str, Option(help="Where to score each policy.")] = "kinematic",
    jobs: Jobs = None,
    ray: Ray = None,
    as_json: JsonOption = False,
) -> None:
    """Train and score followers. Other options go to `tandem follow train`."""
    world = world_named(world)
    options = _train_options() - _ALSO_SETTINGS

    def commands(values: dict[str, str]) -> list[list[str]]:
        words = [
            f"{_option(key)}={value}" if _key(key) in options else f"--set={key}={value}"
            for key, value in values.items()
        ]
        return [
            ["follow", "train", *context.args, *words, "--out", "{out}"],
            ["follow", "eval", "{out}", "--world", world, "--report", "{out}/eval.html"],
        ]

    figures = ("gap_error_mm", "bearing_error_deg", "lost")
    _sweep(out, _choices(vary, context.args), commands, figures, jobs, ray, as_json)


@app.command(context_settings=_PASS_ON)
def plan(
    context: typer.Context,
    out: Out,
    vary: Vary,
    pictures: Annotated[
        Path | None, Option(metavar="DIR", help="Draw each run's, in this folder of its own.")
    ] = None,
    jobs: Jobs = None,
    ray: Ray = None,
    as_json: JsonOption = False,
) -> None:
    """Solve a Dec-POMDP. The problem and other options go to `tandem plan solve`."""
    if pictures and (pictures.is_absolute() or ".." in pictures.parts):
        raise TandemError(f"--pictures is {pictures}; name a folder for within each run's, or .")
    drawing = ["--pictures", f"{{out}}/{pictures}"] if pictures else []

    def commands(values: dict[str, str]) -> list[list[str]]:
        words = [
            value if key == "problem" else f"{_option(key)}={value}"
            for key, value in values.items()
        ]
        return [["plan", "solve", *context.args, *words, *drawing, "--out", "{out}/policy.json"]]

    _sweep(out, _choices(vary, context.args), commands, ("value", "seconds"), jobs, ray, as_json)


def _sweep(
    out: Path,
    choices: dict[str, list[str]],
    commands: Callable[[dict[str, str]], list[list[str]]],
    figures: Sequence[str],
    parallel: int | None,
    ray: str | None,
    as_json: bool,
) -> None:
    from tqdm import tqdm

    from tandem.sweep import summary
    from tandem.sweep.jobs import LOG, Job, combinations
    from tandem.sweep.running import run_sweep
    from tandem.util.cores import cores

    if parallel and ray:
        raise TandemError("--jobs is for this computer, and --ray fills the cluster; keep one")
    jobs = [Job(name, v, commands(v)) for name, v in combinations(choices).items()]
    out = out.expanduser().resolve()
    files.check_outputs([(out / "summary.csv", summary.kind_of(figures))])
    finished = tqdm(run_sweep(jobs, out, parallel or cores(), ray), total=len(jobs), unit="run")
    results = {job.name: result for job, result in finished}
    runs = [(job, results[job.name]) for job in jobs]
    summary.write_csv(out / "summary.csv", runs, figures)
    failures = [
        f"{job.name} failed: {result['error']} (see {shlex.quote(str(out / job.name / LOG))})"
        for job, result in runs
        if "error" in result
    ]
    lines = [table(("Setting", "Runs", *figures), summary.grouped(runs, figures)), *failures]
    listed = [{"folder": out / job.name, "settings": job.values, **result} for job, result in runs]
    result = {"runs": listed, "failed": len(failures), "summary": out / "summary.csv"}
    show(result, "\n".join([*lines, f"Summary: {result['summary']}"]), as_json)
    if failures:
        raise typer.Exit(1)


def _choices(vary: Sequence[str], passed_on: Sequence[str]) -> dict[str, list[str]]:
    """The values of each key. `passed_on` are the words that go to every run."""
    named = re.findall(r"\0--(?:set[=\0])?([^=\0]+)", "".join(f"\0{word}" for word in passed_on))
    fixed = {"out", *map(_key, named)}
    choices: dict[str, list[str]] = {}
    for text in vary:
        key, _, listed = (part.strip() for part in text.partition("="))
        values = [value.strip() for value in listed.split(",")]
        if not (key and all(values)) or _key(key) in map(_key, choices):
            raise TandemError(f"--vary {text}: give each key once, with values, as in seed=0,1,2")
        if _key(key) in fixed:
            raise TandemError(f"--vary {text}: another option sets {key} for every run; keep one")
        choices[key.lower()] = values
    return choices


def _train_options() -> set[str]:
    train = typer.main.get_group(follow_commands.app).commands["train"]
    return {_key(name) for option in train.params for name in option.opts}


def _key(name: str) -> str:
    return name.strip().lstrip("-").lower().replace("_", "-")


def _option(key: str) -> str:
    return f"--{_key(key)}"
