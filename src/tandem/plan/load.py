"""From what a user calls a problem to the problem itself."""

import importlib
import inspect
import pkgutil
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from types import ModuleType
from typing import TypeAlias, cast

import gymnasium
from pettingzoo import ParallelEnv

from tandem import settings
from tandem.errors import TandemError, suggest
from tandem.plan.dpomdp import read_model
from tandem.plan.environment import Environment
from tandem.plan.grids import TASKS, GridSettings, grid_problem, read_map
from tandem.plan.problem import Problem
from tandem.plan.problems.firefighting import Firefighting
from tandem.util.user_code import UserCode

BUILT_IN = (*TASKS, "firefighting")

ProblemSource: TypeAlias = Problem | ParallelEnv | gymnasium.Env | Path | str | Callable[[], object]


def load_problem(
    name: ProblemSource, variant: Mapping[str, object] | None = None, **options: object
) -> Problem:
    """A problem as `tandem plan` names it, or from the object or function that such a name means.

    `variant` and `options` both take the keys of `GridSettings`, and `map` may be a file.
    """
    variant = {**(variant or {}), **options}
    drawing = variant.get("map")
    if isinstance(drawing, Path) or (
        isinstance(drawing, str) and re.search(r"[^\s\d.#?Bb]", drawing) and "\n" not in drawing
    ):
        variant["map"] = read_map(Path(drawing))
    if not isinstance(name, Path | str):
        _refuse_variant("a problem that is already made", variant)
        return _problem_of(name, getattr(name, "__name__", type(name).__name__), nullcontext)

    name = str(name)
    word = name.strip().lower()
    if word in TASKS:
        return grid_problem(word, settings.parse(GridSettings, variant, "grid"))
    if word == "firefighting":
        if rest := variant.keys() - {"robots"}:
            raise TandemError(f"--{min(rest)} does not apply to firefighting; only --robots does")
        return Firefighting(**variant)  # type: ignore[arg-type]
    code = UserCode.named(name)
    if not code and word not in _tasks().SHIPPED and Path(name).exists():
        _refuse_variant(name, variant)
        return read_model(name)
    found = code.load() if code else _tasks().SHIPPED.get(word) or _from_module(name)
    if isinstance(found, type) and issubclass(found, _tasks().TeamTask):
        return _tasks().load_task(name, settings.parse(GridSettings, variant, "grid"), {}).problem
    _refuse_variant(name, variant)
    if code:
        return _problem_of(found, f"{code.file.name}:{code.name}", code.blamed)
    return _problem_of(found, name, nullcontext)


def source_file(name: str) -> Path:
    """The file that a name points to, if there is one."""
    return code.file if (code := UserCode.named(name)) else Path(name)


def _tasks() -> ModuleType:
    """Tasks are built on the planner, which therefore knows their module only by its name."""
    return importlib.import_module("tandem.missions.tasks")


def _refuse_variant(name: str, variant: Mapping[str, object]) -> None:
    if variant:
        raise TandemError(f"grid settings do not apply to {name}; they vary {', '.join(TASKS)}")


def _from_module(name: str) -> object:
    """MODULE:NAME, where NAME is in an installed module, or is a Gymnasium id that it registers."""
    if not (match := re.fullmatch(r"(\w[\w.]*):(\S+)", name)):
        known = dict.fromkeys([*BUILT_IN, *_tasks().SHIPPED])
        raise TandemError(
            f"'{name}' is neither a file nor a built-in problem; {suggest(name, known)}"
        )
    try:
        importlib.import_module(match[1])
        if match[2] in gymnasium.registry:
            return lambda: gymnasium.make(match[2], disable_env_checker=True)
        return pkgutil.resolve_name(name)
    except ImportError as error:
        raise TandemError(f"{name}: {error}; install it with pip, or give FILE.py:NAME") from error
    except (AttributeError, ValueError) as error:
        known = dict.fromkeys([*dir(importlib.import_module(match[1])), *gymnasium.registry])
        raise TandemError(f"{match[1]} has no '{match[2]}'; {suggest(match[2], known)}") from error


def _problem_of(found: object, name: str, blamed: Callable[[], AbstractContextManager]) -> Problem:
    """From a problem, something with a `problem`, or an environment; or from a function or class
    that returns one of those.
    """
    make = None
    with blamed():
        if callable(found):
            try:
                inspect.signature(found).bind()
            except TypeError as error:
                raise TandemError(f"{name} is called with no arguments, but is {error}") from None
            make = found
            found = make()
        if hasattr(found, "possible_agents") or hasattr(found, "action_space"):
            return Environment(found, name, make, blamed)
        problem = found if hasattr(found, "play") else getattr(found, "problem", None)
    if missing := [part for part in vars(Problem) if part[0] != "_" and part not in dir(problem)]:
        lacks = f", which lacks {', '.join(missing)}" * (problem is not None)
        raise TandemError(
            f"{name} gives {type(found).__name__}{lacks}; "
            "give a Model, a TeamTask or a PettingZoo ParallelEnv"
        )
    return cast(Problem, problem)
