"""The argument and the options that say which problem a `tandem plan` command works on."""

import functools
import inspect
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

from tandem.errors import TandemError

if TYPE_CHECKING:
    from tandem.plan.problem import Problem

KINDS = (
    "FILE.dpomdp, FILE.py:NAME, MODULE:NAME, meet, u-meet, push, search, patrol or firefighting."
)


class ProblemOptions(NamedTuple):
    problem: Annotated[str, Argument(metavar="PROBLEM", help=KINDS)]
    size: Annotated[str | None, Option(metavar="COLUMNSxROWS", help="Grid: its size.")] = None
    robots: Annotated[int | None, Option(help="Grid or firefighting: how many robots.")] = None
    blocked: Annotated[
        list[str] | None, Option(metavar="COLUMN,ROW", help="Grid: a cell to block. Repeatable.")
    ] = None
    map: Annotated[Path | None, Option(help="Grid: a text map that draws it.")] = None
    start: Annotated[str | None, Option(metavar="known|unknown", help="Grid: the start.")] = None
    noise: Annotated[float | None, Option(help="Grid: the chance that an action fails.")] = None

    @property
    def files(self) -> list[Path | None]:
        """Those that the problem is read from, which no output may replace."""
        from tandem.plan.load import source_file

        return [source_file(self.problem), self.map]

    def load(self) -> "Problem":
        from tandem.plan.load import load_problem

        size = self.size and _pair(self.size, "--size", "4x3")
        blocked = [_pair(cell, "--blocked", "1,0") for cell in self.blocked or ()] or None
        grid = self._asdict() | {"problem": None, "size": size, "blocked": blocked}
        with redirect_stdout(sys.stderr):  # a user's code may print
            return load_problem(self.problem, given(**grid))


def with_problem_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `ProblemOptions` in place of the command's first parameter."""

    @functools.wraps(command)
    def run(**values: Any) -> None:
        command(ProblemOptions._make(map(values.pop, ProblemOptions._fields)), **values)

    argument, *options = inspect.signature(ProblemOptions).parameters.values()
    _, *own = inspect.signature(command).parameters.values()
    run.__signature__ = inspect.Signature([argument, *own, *options])  # type: ignore[attr-defined]
    return run


def given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def _pair(text: str, option: str, example: str) -> tuple[str, ...]:
    if not (match := re.fullmatch(r"\s*(\d+)\s*[xX,]\s*(\d+)\s*", text)):
        raise TandemError(f"{option} is '{text}'; give two whole numbers, as in {example}")
    return match.groups()
