"""From a scenario's name or file, and the user's options, to the scenario.

Missions are imported only when one is asked for, since their solvers take a second to load.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from tandem import settings
from tandem.errors import TandemError, suggest
from tandem.scenarios.follow.keys import FollowScenario
from tandem.scenarios.follow.resolved import resolve_follow
from tandem.scenarios.ignored import check_effect
from tandem.scenarios.resolved import Resolved
from tandem.util.user_code import UserCode

if TYPE_CHECKING:
    from tandem.scenarios.mission.building import BuildingScenario
    from tandem.scenarios.mission.keys import GridScenario

SHIPPED = Path(__file__).parents[1] / "shipped"
AnyScenario: TypeAlias = "FollowScenario | GridScenario | BuildingScenario"
BUILDING_KEYS = {"places", "pose", "drive"}


def load_scenario(name: str, changes: Mapping[str, Any]) -> AnyScenario:
    """A scenario file, a shipped scenario or a task's FILE.py:NAME, with `changes` laid over it."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}
    path = shipped.get(name.lower(), Path(name).expanduser())
    if not (path.is_file() or UserCode.named(name)):
        raise TandemError(
            f"scenario '{name}' is no file; for a shipped one, {suggest(name, shipped)}"
        )
    given = {"task": name} if UserCode.named(name) else settings.read_yaml(path)
    folder = Path() if UserCode.named(name) else path.parent
    task = str(given.get("task") or "").strip().lower()
    # A fault of the file's own is told apart from one in the options.
    stored = settings.parse(_model_for(task, given, path), given, path).located(folder)
    merged = settings.merge(stored.model_dump(exclude_unset=True), changes)
    source = f"{name}, with the options given"
    scenario = settings.parse(_model_for(task, merged, path), merged, source)
    check_effect(stored, scenario, path)
    return scenario.named(path.stem)


def _model_for(task: str, keys: Mapping[str, Any], path: Path) -> "type[AnyScenario]":
    if task == "follow":
        return FollowScenario
    from tandem.missions.tasks import SHIPPED as MISSION_TASKS
    from tandem.scenarios.mission.building import MAP_SUFFIXES, BuildingScenario
    from tandem.scenarios.mission.keys import GridScenario

    if not (task in MISSION_TASKS or ".py" in task):
        found = f"is '{task}'" if task else "is missing"
        known = suggest(task, ["follow", *MISSION_TASKS])
        raise TandemError(f"{path}: task {found}; give FILE.py:NAME, or {known}")
    nav2_map = Path(str(keys.get("map"))).suffix.lower() in MAP_SUFFIXES
    return BuildingScenario if nav2_map or keys.keys() & BUILDING_KEYS else GridScenario


def resolve(scenario: AnyScenario) -> Resolved:
    """Look up which robots take part, by the policies' headers or the map."""
    if isinstance(scenario, FollowScenario):
        return resolve_follow(scenario)
    from tandem.scenarios.mission.building import BuildingScenario, ResolvedBuilding
    from tandem.scenarios.mission.grid import ResolvedGrid

    if isinstance(scenario, BuildingScenario):
        return ResolvedBuilding.of(scenario)
    return ResolvedGrid(scenario, scenario.mission)
