import random
import re
import time

import pytest

from rehearsal import Rig, scripted
from tandem.errors import TandemError
from tandem.missions.grid.planning import plan_mission
from tandem.missions.grid.site import GridMission, Site
from tandem.plan import es, graph
from tandem.plan.policy import write_policy


def assert_succeeds(mission, policy=None, seed=0):
    chosen, horizon = plan_mission(mission, policy, None, seed)
    result = Rig(mission, chosen, seed, horizon=horizon).run()
    assert result["success"], result
    assert result["wall_contacts"] == 0


@pytest.mark.parametrize("task", ["meet", "u-meet", "push"])
@pytest.mark.parametrize("diameter", [0.37, 0.45])
def test_the_problem_is_solved_for_robots_of_this_size(task, diameter):
    assert_succeeds(GridMission(task=task, diameter=diameter))


@pytest.mark.parametrize(
    ("task", "robot", "drawing"),
    [
        ("meet", "robotino", "1#...\n.#.#.\n...#2"),
        ("meet", "robotino", "1.2\n...\n.3."),
        ("meet", "nao", "1#2\n...\n#3#"),
        ("push", "nao", "....\n....\n#BB#\n1..2"),
        ("push", "robotino", "...\nBBB\n123"),
    ],
)
def test_users_own_maps(task, robot, drawing):
    assert_succeeds(GridMission(task=task, robot=robot, grid={"map": drawing}))


@pytest.mark.parametrize(("robots", "robot"), [(5, "turtlebot3"), (8, "robotino")])
def test_a_large_team_needs_no_further_settings(robots, robot):
    assert_succeeds(GridMission(robot=robot, grid={"size": (6, 6), "robots": robots}))


def test_seeds_draw_an_unknown_start():
    mission = GridMission(grid={"map": "1..\n..2", "start": "unknown"})
    assert len({Site(mission).start(seed) for seed in range(4)}) > 2
    for seed in range(4):
        assert_succeeds(mission, seed=seed)


@pytest.mark.parametrize("task", ["meet", "push"])
def test_an_evolved_policy(task, tmp_path):
    mission = GridMission(task=task)
    solution = es.solve(
        Site(mission).task.problem, 10, settings=es.EsSettings(generations=150, runs=1)
    )
    write_policy(tmp_path / "es.json", solution.policy)
    assert_succeeds(mission, str(tmp_path / "es.json"))


@pytest.mark.parametrize(
    ("settings", "scripts"),
    [
        ({"diameter": 0.45}, ("right right stay", "up up stay")),
        ({"cell": 0.4}, None),
        ({"task": "push", "cell": 0.3}, None),
    ],
)
def test_small_cells_are_refused_with_the_smallest_that_works(settings, scripts, tmp_path):
    file = None
    if scripts:
        write_policy(file := str(tmp_path / "corner.json"), scripted(Site(GridMission()), *scripts))
    with pytest.raises(TandemError, match="too small") as refusal:
        plan_mission(GridMission(**settings), file, None)
    smallest = float(re.search(r"works is ([\d.]+) m", str(refusal.value))[1])
    assert_succeeds(GridMission(**settings | {"cell": smallest}), file)
    with pytest.raises(TandemError, match="too small"):
        plan_mission(GridMission(**settings | {"cell": smallest - 0.01}), file, None)


def test_a_missions_search_does_not_depend_on_the_clock(monkeypatch):
    problem, rng = (
        Site(GridMission(task="push", grid={"start": "unknown"})).task.problem,
        random.Random(0),
    )

    def solved():
        return graph.solve(problem, 8, seconds=0.3, repeatable=True)

    first = solved()
    for clock in "monotonic", "thread_time":
        real = getattr(time, clock)
        monkeypatch.setattr(time, clock, lambda real=real: 20 * real() + rng.random())
    assert len(first.curve) > 3
    assert solved().policy == first.policy


def test_a_map_with_no_way_through_is_refused():
    with pytest.raises(TandemError, match="check that the map leaves a way"):
        plan_mission(GridMission(grid={"map": "1.#.2\n..#.."}), None, None)


def test_a_policy_for_another_problem_is_refused(tmp_path):
    write_policy(tmp_path / "meet.json", scripted(Site(GridMission()), "up", "up"))
    with pytest.raises(TandemError, match=r"meet\.json: the policy's 'up' is not an action"):
        plan_mission(GridMission(task="push"), str(tmp_path / "meet.json"), None)
