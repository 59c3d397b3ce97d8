import itertools
import re

import numpy as np
import pytest

from own_task import line_of, saved
from rehearsal import Rig, scripted
from tandem.errors import TandemError
from tandem.missions import navigator
from tandem.missions.grid.episode import Episode
from tandem.missions.grid.planning import dry_run, plan_mission
from tandem.missions.grid.scene import grid_arena
from tandem.missions.grid.site import GridMission, Site
from tandem.missions.tasks import SHIPPED
from tandem.plan.evaluation import evaluate
from tandem.plan.grids import Cell
from tandem.plan.policy import AgentPolicy, TeamPolicy

HALL = {"map": "?1.2?"}


def leak(folder, *changes, **settings):
    saved(folder, *changes)
    return GridMission(task=f"{folder}/leak.py:Leak", **settings)


def at_random(problem, seed, nodes=5):
    rng = np.random.default_rng(seed)

    def agent(actions, seen):
        return [
            {"action": rng.choice(actions), "next": {o: int(rng.integers(nodes)) for o in seen}}
            for _ in range(nodes)
        ]

    graphs = map(agent, problem.actions, problem.observations)
    return TeamPolicy(agents=[AgentPolicy(start=0, nodes=graph) for graph in graphs])


@pytest.mark.parametrize("name", SHIPPED)
def test_every_task_takes_any_action_and_repeats_for_a_seed(name):
    site = Site(GridMission(task=name))

    def history(seed):
        rng, episode, now = np.random.default_rng(0), Episode(site.task, seed), site.start(seed)
        for _ in range(60):
            actions = [rng.choice(own) for own in site.task.problem.actions]
            if site.task.goal and episode.goal_chance(now):
                return
            episode.act(now, actions)
            now = episode.intend(now, actions)
            yield now, episode.observe(now), episode.facts

    assert len(first := list(history(3))) > 3
    assert first == list(history(3))


@pytest.mark.parametrize("task", ["search", "patrol"])
def test_samples_agree_with_the_tables(task):
    problem = Site(GridMission(task=task, grid={"map": "?1.\n#2?"})).task.problem
    for seed in range(4):
        found = evaluate(problem, at_random(problem, seed), 12, 0.95, 20_000)
        assert found.exact == pytest.approx(
            found.sample.mean, abs=1e-9 + found.sample.deviation / 35
        )


def test_a_plans_chance_is_that_of_its_rehearsals():
    site = Site(GridMission(task="search", grid=HALL, options={"detection": 0.7}))
    wait = {"action": "stay", "next": {"quiet": 1, "signal": 2}}
    ends = [{"action": "report", "next": {"quiet": 1, "signal": 1}}]
    agents = [
        AgentPolicy(start=0, nodes=[wait | {"action": way}, wait, *ends])
        for way in ("left", "right")
    ]
    policy = TeamPolicy(agents=agents)
    assert site.task.chance(policy, 3) == pytest.approx(1 - 0.3**2, abs=0.005)
    reached = [dry_run(site, policy, 3, seed).reached for seed in range(200)]
    assert np.mean(reached) == pytest.approx(0.91, abs=0.06)


@pytest.mark.parametrize(("target", "found"), [([0, 0], True), ([4, 0], False)])
def test_only_a_report_from_within_the_targets_cell_succeeds(target, found):
    mission = GridMission(task="search", grid=HALL, options={"target": target})
    result = Rig(mission, scripted(Site(mission), "left report", "report report")).run()
    assert result["success"] is found
    assert (result["reason"] == "the target is found") is found


def test_robots_of_a_grid_task_never_share_or_swap_cells():
    site = Site(GridMission(task="search", grid={"map": "1.2\n3.?"}))
    now = site.start(0)
    for actions in itertools.product(site.task.problem.actions[0], repeat=3):
        assert len(set(site.task.move(now, actions).cells)) == 3
    assert site.task.move(now, ("down", "stay", "up")) == now


def test_a_map_without_places_gets_far_ones_and_a_team_can_grow():
    site = Site(GridMission(task="search", grid={"map": ".....\n.123.\n....."}))
    assert set(site.task.places) == {Cell(0, 0), Cell(4, 0), Cell(0, 2), Cell(4, 2)}
    assert len(set(Site(GridMission(task="search", grid={"robots": 8})).layout.starts)) == 8


@pytest.mark.parametrize("robots", [2, 20, 21, 30])
def test_marker_ids_never_collide(robots):
    site = Site(GridMission(task="push", grid={"size": (30, 3), "robots": robots}))
    ids = {marker.name: marker.id for marker in grid_arena(site, site.default_names).robots}
    assert (ids["robotino1"], ids["box"], len(set(ids.values()))) == (10, 30, site.robots + 1)
    assert 17 not in ids.values()


def test_an_endless_policy_runs_on_and_keeps_only_its_last_steps(monkeypatch):
    monkeypatch.setattr(navigator, "KEPT_DECISIONS", 5)
    mission = GridMission(task="patrol", grid=HALL)
    policy, horizon = plan_mission(mission, None, None)
    run = Rig(mission, policy)
    for _ in range(400):
        run.tick()
    assert (horizon, run.navigator.ended, len(run.navigator.decisions["r1"])) == (None, False, 5)
    assert run.navigator.decisions["r1"][-1].number > 20


@pytest.mark.parametrize(
    ("old", "new", "at", "told"),
    [
        ("return -1\n", "return -1 / 0\n", "return -1\n", "ZeroDivisionError"),
        (
            '"wet": wet',
            '"wett": wet',
            "def sense",
            "unknown observation 'wett'; did you mean 'wet'",
        ),
        ("1 - wet}", "1}", "def sense", "sum to 1"),
        ("return facts, -10", "return -10", "def do", "give facts and a reward"),
        ("SEALED, 50", "[SEALED], 50", "def do", "tuples and frozensets"),
        ("if cell == facts:", 'if cell.moved("north") == facts:', "if cell == facts:", "north"),
        ("horizon = 10", "horizon = 10 10", "horizon = 10", "SyntaxError"),
    ],
)
def test_a_faulty_task_is_named_by_file_and_line(tmp_path, old, new, at, told):
    with pytest.raises(TandemError, match=rf"leak\.py, line {line_of(at)}: .*{re.escape(told)}"):
        Site(leak(tmp_path, (old, new)))


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('("close",)', '"close"', "jobs: .* in a tuple"),
        ("def sense", "def sence", "lacks sense"),
        ("horizon = 10", "horizon = 2.5", "horizon"),
        (
            "{valve: 1 / len(self.places) for valve in self.places}",
            "dict.fromkeys(range(300_000), 1 / 300_000)",
            "facts of leak are over the limit",
        ),
        ("return facts, 0", "return (facts, action), 0", "facts of leak are over the limit"),
    ],
)
def test_other_slips_in_a_task_are_explained(tmp_path, old, new, told):
    with pytest.raises(TandemError, match=told):
        Site(leak(tmp_path, (old, new)))


OWN_PROBLEM = """
from functools import cached_property
from tandem.missions import TeamTask
from tandem.plan.model import Model

class Own(TeamTask):
    map = "1...2"

    @cached_property
    def problem(self):
        return Model.build(
            actions=[("right", "left", "north", "stay")] * 2, observations=[("near", "far")] * 2,
            start={0: 1}, transition=lambda *_: {0: 1}, reward=lambda *_: 0,
            observation=lambda *_: {("far", "far"): 1},
        )

    def observe(self, now, robot):
        if now.cells[0].column == 1:
            return FAULT
        return "far"
"""


@pytest.mark.parametrize(
    ("fault", "script", "told"),
    [
        ("{}[7]", "right stay", r"own\.py, line 19: KeyError"),
        ("'mid'", "right stay", r"own\.py, line 17: observe gave the unknown observation 'mid'"),
        ("'far'", "right north", r"own\.py, line 6: the action 'north' is neither a move nor"),
    ],
)
def test_a_task_that_fails_on_the_way_stops_the_team(tmp_path, fault, script, told):
    (tmp_path / "own.py").write_text(OWN_PROBLEM.replace("FAULT", fault))
    mission = GridMission(task=f"{tmp_path}/own.py:Own")
    run = Rig(mission, scripted(Site(mission), script, "stay stay"))
    assert re.search(told, run.run()["reason"])
    assert run.navigator.succeeded is False
    assert not np.any(run.log[-1][0])


class Wired(Rig):
    """The first robot's sensor is wet in the top left cell."""

    answer, wet = (True, ""), "wet"

    def tick(self):
        for name, pose in zip(self.names, self.world.poses(), strict=True):
            cell = self.site.floor.cell_at(complex(*pose[:2]))
            self.navigator.add_sensor_reading(name, self.wet if cell == (0, 0) else "dry")
        for name in list(self.navigator.calls):
            self.navigator.add_service_answer(name, *self.answer)
        super().tick()


@pytest.mark.parametrize(
    ("changes", "success", "reason"),
    [
        ({}, None, r"by the sensors, the chance that the leak is sealed is 9\d\.\d%"),
        ({"answer": (False, "jammed")}, False, "r1's service for 'close' failed: jammed"),
        ({"wet": "damp"}, False, "/r1/moisture gave 'damp'"),
    ],
)
def test_with_a_real_sensor_no_more_is_claimed_than_is_known(tmp_path, changes, success, reason):
    mission = leak(tmp_path, sensor="moisture", services={"close": "valve"})
    run = Wired(mission, scripted(Site(mission), "up up close", "stay stay stay"))
    vars(run).update(changes)
    result = run.run()
    assert result["success"] is success
    assert re.match(reason, result["reason"])


def test_a_silent_sensor_stops_the_team_before_it_moves(tmp_path):
    mission = leak(tmp_path, sensor="moisture")
    run = Rig(mission, scripted(Site(mission), "up", "up"))
    assert run.run()["reason"] == "no String on /r1/moisture for 30 s"
    assert not any(np.any(commands) for commands, _, _ in run.log)


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"services": {"reprot": "tell"}}, "did you mean 'report'"),
        ({"options": {"target": [1, 2]}}, r"options.target is \[1, 2\]; give one of the places"),
        ({"options": {"detect": 1}}, "did you mean 'detection'"),
        ({"grid": {"noise": 0.1}}, "do not vary search"),
        ({"grid": {"map": "..\nBB\n12"}}, "search has none"),
    ],
)
def test_faulty_settings_of_a_search(settings, told):
    with pytest.raises(TandemError, match=told):
        Site(GridMission(task="search", **settings))
