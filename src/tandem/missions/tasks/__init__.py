"""The shipped tasks, and a user's by its file."""

import functools
import json
from collections.abc import Mapping
from typing import Any

from tandem import settings
from tandem.errors import TandemError, suggest
from tandem.missions import answers
from tandem.missions.task import TeamTask
from tandem.missions.tasks.paper import Meet, Push, UMeet
from tandem.missions.tasks.patrol import Patrol
from tandem.missions.tasks.search import Search
from tandem.plan import limits
from tandem.plan.grids import GridSettings
from tandem.plan.load import BUILT_IN, load_problem
from tandem.plan.problem import Problem
from tandem.util.user_code import UserCode

SHIPPED: dict[str, type[TeamTask]] = {
    "meet": Meet,
    "u-meet": UMeet,
    "push": Push,
    "search": Search,
    "patrol": Patrol,
}


def checked_name(task: str) -> str:
    """A shipped task's name, or FILE.py:NAME."""
    if code := UserCode.named(task):
        return str(code)
    if (name := task.strip().lower()) not in SHIPPED:
        raise TandemError(f"'{task}' is no task; give FILE.py:NAME, or {suggest(name, SHIPPED)}")
    return name


def load_task(name: str, grid: GridSettings, options: Mapping[str, Any]) -> TeamTask:
    if not (code := UserCode.named(name)):
        return _made(SHIPPED[checked_name(name)], grid, json.dumps(options, default=str))
    found = code.load()
    with code.blamed():
        if isinstance(found, type) and issubclass(found, TeamTask):
            if missing := sorted(found.__abstractmethods__):
                raise TandemError(f"{code} lacks {' and '.join(missing)}; add that method")
            task = _made(found, grid, json.dumps(options, default=str))
        elif grid != GridSettings() or options:
            raise TandemError(f"{code} is no class, so map, grid and options cannot vary it")
        else:
            task = found() if callable(found) else found
        if not isinstance(task, TeamTask):
            raise TandemError(f"{code} gives a {type(task).__name__}; robots need a TeamTask")
        horizon, robots, agents = task.horizon, len(task.layout.starts), len(task.problem.actions)
    if horizon != "inf" and not (isinstance(horizon, int) and 1 <= horizon <= limits.MAX_HORIZON):
        raise answers.slip(task, f"horizon is {horizon!r}; give 1 to {limits.MAX_HORIZON} or 'inf'")
    if robots != agents:
        raise answers.slip(task, f"the map has {robots} robots, and the problem {agents} agents")
    return task


def problem_named(name: str, variant: Mapping[str, Any]) -> Problem:
    """As `load_problem`, which does not know the tasks. A user's task takes a variant too."""
    code, word = UserCode.named(name), name.strip().lower()
    found = code.load() if code else None if word in BUILT_IN else SHIPPED.get(word)
    if isinstance(found, type) and issubclass(found, TeamTask):
        return load_task(name, settings.parse(GridSettings, variant, "grid"), {}).problem
    return load_problem(name, variant, others=SHIPPED)


@functools.lru_cache(maxsize=16)
def _made(kind: type[TeamTask], grid: GridSettings, options: str) -> TeamTask:
    """The nodes of one process share a task, and so its tables."""
    task = kind(grid, **json.loads(options))
    _ = task.problem  # so that a fault in it is told at once
    return task
