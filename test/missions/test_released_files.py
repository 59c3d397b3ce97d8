"""`released/` holds what the first release wrote or shipped. The second kept these formats."""

from pathlib import Path

import pytest

from tandem import settings
from tandem.missions.grid.planning import dry_run, plan_mission
from tandem.missions.grid.site import GridMission, Site
from tandem.plan.evaluation import evaluate
from tandem.plan.load import load_problem
from tandem.plan.policy import read_policy
from tandem.scenarios.loading import load_scenario
from tandem.vision.arena import read_arena

RELEASED = Path(__file__).parent / "released"
SCENARIOS = sorted(path.name for path in RELEASED.glob("*.yaml") if path.stem != "arena")


@pytest.mark.parametrize(
    ("name", "value"),
    [("meet-graph", 5.526686), ("push-graph", 214.639876), ("push-es", 177.028668)],
)
def test_a_team_policy_keeps_its_model_and_its_value_and_does_its_mission(name, value):
    task, file = name.split("-")[0], RELEASED / f"{name}.json"
    problem, policy = load_problem(task, {}), read_policy(file)
    assert policy.fingerprint == problem.fingerprint
    assert evaluate(problem, policy, 10).value == pytest.approx(value)
    mission = GridMission(task=task)
    assert dry_run(Site(mission), *plan_mission(mission, str(file), None), seed=0).reached


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items() if value is not None)
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return Path(str(whole)).name == Path(str(part)).name  # paths are made absolute


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_scenario_opens_whole(name):
    scenario = load_scenario(str(RELEASED / name), {})
    assert holds(scenario.model_dump(mode="json"), settings.read_yaml(RELEASED / name))


def test_an_arena_opens_whole():
    file = RELEASED / "arena.yaml"
    assert holds(read_arena(file).model_dump(mode="json"), settings.read_yaml(file))
