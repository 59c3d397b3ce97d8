"""The shipped tasks, and a user's by its file."""

import contextlib
import functools
import json
from collections.abc import Mapping
from typing import Any

from tandem.errors import TandemError, suggest
from tandem.missions import answers
from tandem.missions.grid_task import GridTask
from tandem.missions.task import TeamTask
from tandem.missions.tasks.paper import Meet, Push, UMeet
from tandem.missions.tasks.patrol import Patrol
from tandem.missions.tasks.search import Search
from tandem.plan import limits
from tandem.plan.grids import GridSettings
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
        horizon = task.horizon
        robots = len(task.layout.starts)
        agents = len(task.problem.actions)
    if horizon != "inf" and not (isinstance(horizon, int) and 1 <= horizon <= limits.MAX_HORIZON):
        raise answers.class_fault(
            task, f"horizon is {horizon!r}; give 1 to {limits.MAX_HORIZON} or 'inf'"
        )
    if robots != agents:
        raise answers.class_fault(
            task, f"the map has {robots} robots, and the problem {agents} agents"
        )
    return task


def load_building_task(name: str, options: Mapping[str, Any]) -> GridTask:
    """It has no places yet."""
    code = UserCode.named(name)
    kind = code.load() if code else SHIPPED[checked_name(name)]
    if not (isinstance(kind, type) and issubclass(kind, GridTask)):
        raise TandemError(
            f"{name} needs a grid; on a Nav2 map, use search, patrol or your own GridTask class"
        )
    if missing := sorted(kind.__abstractmethods__):
        raise TandemError(f"{code} lacks {' and '.join(missing)}; add that method")
    with code.blamed() if code else contextlib.nullcontext():
        task = kind(None, **options)
    for key in "job_seconds", "drift_seconds":
        if not (answers.is_number(seconds := getattr(task, key)) and seconds >= 1):
            raise answers.class_fault(task, f"{key} is {seconds!r}; give 1 or more")
    if task.independent_places and task.goal:
        raise answers.class_fault(task, "independent_places is for a task with `goal = None`")
    return task


@functools.lru_cache(maxsize=16)
def _made(kind: type[TeamTask], grid: GridSettings, options: str) -> TeamTask:
    """The nodes of one process share a task, and so its tables."""
    task = kind(grid, **json.loads(options))
    _ = task.problem  # so that a fault in it is told at once
    return task
