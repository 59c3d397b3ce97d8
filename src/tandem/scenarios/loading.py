"""From a scenario's name or file, and the user's options, to the scenario."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tandem import settings
from tandem.errors import TandemError, suggest
from tandem.missions.tasks import SHIPPED as MISSION_TASKS
from tandem.scenarios.follow.keys import FollowScenario
from tandem.scenarios.follow.resolved import resolve_follow
from tandem.scenarios.ignored import check_effect
from tandem.scenarios.mission.building import MAP_SUFFIXES, BuildingScenario, ResolvedBuilding
from tandem.scenarios.mission.grid import ResolvedGrid
from tandem.scenarios.mission.keys import GridScenario
from tandem.scenarios.resolved import Resolved
from tandem.util.user_code import UserCode

SHIPPED = Path(__file__).parents[1] / "shipped"
AnyScenario = FollowScenario | GridScenario | BuildingScenario
TASKS = "follow", *MISSION_TASKS
BUILDING_KEYS = {"places", "pose", "drive"}


def load_scenario(name: str, changes: Mapping[str, Any]) -> AnyScenario:
    """A scenario file, a shipped scenario or a task's FILE.py:NAME, with `changes` laid over it."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}
    path = shipped.get(name.lower(), Path(name).expanduser())
    if not (path.is_file() or UserCode.named(name)):
        raise TandemError(
            f"scenario '{name}' is no file; for a shipped one, {suggest(name, shipped)}"
        )
    given, folder = (
        ({"task": name}, Path())
        if UserCode.named(name)
        else (settings.read_yaml(path), path.parent)
    )
    task = str(given.get("task") or "").strip().lower()
    if not (task in TASKS or ".py" in task):
        found = f"is '{task}'" if task else "is missing"
        raise TandemError(f"{path}: task {found}; give FILE.py:NAME, or {suggest(task, TASKS)}")
    # A fault of the file's own is told apart from one in the options.
    stored = settings.parse(_model_for(task, given), given, path).located(folder)
    merged = settings.merge(stored.model_dump(exclude_unset=True), changes)
    scenario = settings.parse(_model_for(task, merged), merged, f"{name}, with the options given")
    check_effect(stored, scenario, path)
    return scenario.named(path.stem)


def _model_for(task: str, keys: Mapping[str, Any]) -> type[AnyScenario]:
    if task == "follow":
        return FollowScenario
    nav2_map = Path(str(keys.get("map"))).suffix.lower() in MAP_SUFFIXES
    return BuildingScenario if nav2_map or keys.keys() & BUILDING_KEYS else GridScenario


def resolve(scenario: AnyScenario) -> Resolved:
    """Look up which robots take part, by the policies' headers or the map."""
    if isinstance(scenario, FollowScenario):
        return resolve_follow(scenario)
    if isinstance(scenario, BuildingScenario):
        return ResolvedBuilding.of(scenario)
    return ResolvedGrid(scenario, scenario.mission)
