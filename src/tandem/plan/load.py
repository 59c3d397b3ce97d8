"""From what a user calls a problem to the problem itself."""

import inspect
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tandem import settings
from tandem.errors import TandemError, suggest
from tandem.plan.dpomdp import read_model
from tandem.plan.grids import TASKS, GridSettings, grid_problem
from tandem.plan.problem import Problem
from tandem.plan.problems.firefighting import Firefighting
from tandem.util.user_code import UserCode

BUILT_IN = (*TASKS, "firefighting")


def load_problem(
    name: str, variant: Mapping[str, Any] | None = None, others: Iterable[str] = ()
) -> Problem:
    """A built-in problem, a .dpomdp file or FILE.py:NAME. `variant` has keys of `GridSettings`.

    `others` are further names that the caller knows, for the hint after a slip.
    """
    variant = dict(variant or {})
    if name.lower() in TASKS:
        return grid_problem(name.lower(), settings.parse(GridSettings, variant, "grid"))
    if name.lower() == "firefighting":
        if rest := variant.keys() - {"robots"}:
            raise TandemError(f"--{min(rest)} does not apply to firefighting; only --robots does")
        return Firefighting(**variant)
    code = UserCode.named(name)
    if not (code or Path(name).exists()):
        known = dict.fromkeys([*BUILT_IN, *others])
        raise TandemError(
            f"'{name}' is neither a file nor a built-in problem; {suggest(name, known)}"
        )
    if variant:
        raise TandemError(f"grid settings do not apply to {name}; they vary {', '.join(TASKS)}")
    return users_problem(code) if code else read_model(name)


def source_file(name: str) -> Path:
    """The file that a problem's name points to, if there is one."""
    return code.file if (code := UserCode.named(name)) else Path(name)


def users_problem(code: UserCode) -> Problem:
    """The name stands for a problem, something with a `problem`, or a PettingZoo `ParallelEnv`;
    or for a function or class that returns one of those.
    """
    found = code.load()
    make = None
    with code.blamed():
        if callable(found):
            try:
                inspect.signature(found).bind()
            except TypeError as error:
                raise TandemError(f"{code} is called with no arguments, but is {error}") from None
            found, make = found(), found
        if hasattr(found, "possible_agents") or hasattr(found, "action_space"):
            return _environment(found, code, make)
        problem = found if isinstance(found, Problem) else getattr(found, "problem", None)
        if not isinstance(problem, Problem):
            raise TandemError(
                f"{code} gives {type(found).__name__}; "
                "give a Model, a TeamTask or a PettingZoo ParallelEnv"
            )
    return problem


def _environment(env: Any, code: UserCode, make: Any) -> Problem:
    from tandem.plan.environment import Environment

    if hasattr(env, "agent_iter") or not hasattr(env, "possible_agents"):
        raise TandemError(
            f"{code} gives {type(env).__name__}, which is not a ParallelEnv; give one with "
            "possible_agents, as from parallel_env() or pettingzoo.utils.aec_to_parallel"
        )
    return Environment(env, f"{code.file.name}:{code.name}", make, code.blamed)
