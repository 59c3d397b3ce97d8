"""Places on a map, and plans whose actions take time."""

import itertools

import numpy as np
import pytest

from building_rig import EXACT, Rig, building_of, saved_map, scripted
from own_task import saved
from tandem.errors import TandemError
from tandem.missions.building.plan import tours
from tandem.missions.building.plan.planning import plan_mission, problem_of
from tandem.plan.evaluation import evaluate
from tandem.robots.motion import STILL

ROOMS = [(0.2, 0.2, 2.4, 2.8), (2.4, 1.1, 2.6, 1.9), (2.6, 0.2, 4.8, 2.8)]
CUPBOARD = [(4.8, 1.35, 5.0, 1.65), (5.0, 0.2, 6.8, 2.8)]
"""Behind a gap that is too narrow."""
PLACES = {"hall": (0.7, 2.2), "desk": (0.7, 0.7), "lab": (3.4, 1.5), "sink": (4.3, 2.3)}
STARTS = {"a": (1.4, 1.5, 3.14), "b": (2.1, 1.5)}

DELIVERY = """
from tandem.missions import GridTask

class Deliver(GridTask):
    jobs = ("load", "unload")
    observations = ("nothing",)
    def begin(self): return "waiting"
    def sense(self, facts, cell): return "nothing"
    def reward(self, facts): return -1
    def achieved(self, facts): return facts == "delivered"
    def do(self, facts, cell, action):
        steps = {("waiting", "sink", "load"): "loaded", ("loaded", "desk", "unload"): "delivered"}
        return steps.get((facts, cell, action), facts), 0
"""


def floor(folder, **keys):
    usual = {"map": saved_map(folder, ROOMS + CUPBOARD, (7, 3)), "places": PLACES, "starts": STARTS}
    return building_of(**usual | keys)


@pytest.mark.parametrize(
    ("point", "told"),
    [
        ((2.5, 0.5), "is in a wall"),
        ((-3, 1), "is in unknown space, or off the map"),
        ((0.3, 1.5), "is 0.10 m from a wall"),
        ((6, 1.5), "cannot be reached from a's start"),
    ],
)
def test_a_place_where_no_robot_can_be_is_refused_with_a_picture(tmp_path, point, told):
    with pytest.raises(TandemError, match=f"places: attic .* {told}.*refused.png shows"):
        floor(tmp_path, places=PLACES | {"attic": point}).check(tmp_path / "refused.png")
    assert (tmp_path / "refused.png").read_bytes().startswith(b"\x89PNG")


def test_unknown_space_is_not_driven_into(tmp_path):
    path = saved_map(tmp_path, [(0.2, 0.2, 6.8, 2.8)], (7, 3), unknown=[(3, 0.2, 4, 2)])
    building = building_of(map=path, places={"far": (6, 0.7)}, starts={"a": (1, 0.7)})
    route = building.floor.route(1 + 0.7j, 6 + 0.7j)
    assert route[(route.real > 3) & (route.real < 4)].imag.min() > 2 + building.body.outer_radius


def test_each_room_within_reach_gets_a_place(tmp_path):
    building = floor(tmp_path, places={})
    assert [point.real < 2.4 for point in building.places.values()] == [True, False]
    assert all(building.floor.clearance(point) > 1 for point in building.places.values())


def test_the_value_counts_seconds(tmp_path):
    """One robot, sure of what it sees, has one place to go."""
    options = {"detection": 1, "false_alarm": 0}
    building = floor(
        tmp_path, places={"sink": PLACES["sink"]}, starts={"a": (1, 1, 3.14)}, options=options
    )
    plan = plan_mission(building, None, None)
    seconds = building.trip_seconds[1, 0] + building.task.job_seconds
    assert plan.value == pytest.approx(100 - seconds, abs=1)
    value = evaluate(
        problem_of(building), plan.policy, plan.horizon, episodes=500, baselines=False
    ).value
    assert value == pytest.approx(plan.value, abs=0.3)
    run = Rig(building, plan.policy)
    assert run.run()["success"]
    assert run.navigator.episode.value == pytest.approx(plan.value, abs=3.5)


def test_annealing_finds_the_best_tours_of_a_small_floor():
    points = np.random.default_rng(3).uniform(0, 60, (7, 2)) @ [1, 1j]
    trips = np.abs(np.subtract.outer(points, points[:5]))

    def cost(own):
        legs = [[trips[leg] for leg in itertools.pairwise([5 + r, *t])] for r, t in enumerate(own)]
        arrivals = np.concatenate(list(map(np.cumsum, legs)))
        return arrivals.mean() + tours.LAST_ARRIVAL_WEIGHT * arrivals.max()

    every = (
        [order[:cut], order[cut:]] for order in itertools.permutations(range(5)) for cut in range(6)
    )
    found = tours.quickest_arrivals(trips, dict.fromkeys(range(5), 1.0), 0.0)
    assert cost(found) == pytest.approx(min(map(cost, every)))


def test_a_poor_sensor_is_read_again_and_costs_little(tmp_path):
    exact, poor = (plan_mission(floor(tmp_path, options=one), None, None) for one in (EXACT, {}))
    assert (exact.success, poor.success) == (1, 1)
    assert 0 < exact.value - poor.value < 8
    assert sorted(map(sorted, poor.tours)) == [[0, 1], [2, 3]]


def test_nobody_waits_and_a_failed_robots_places_are_searched_too(tmp_path):
    class Broken(Rig):
        def obeyed(self, commands):
            self.navigator.driver_faults["b"] = "no link"
            return [commands[0], STILL]

    starts = {"a": (1.4, 1.5, 3.14), "b": (4.3, 0.7)}
    run = Broken(floor(tmp_path, starts=starts, options=EXACT | {"target": "lab"}))
    result = run.run()
    assert result["success"]
    assert result["reason"].startswith("the target is found; b failed (no link)")


def test_the_task_of_the_docs_runs_on_a_map_as_it_is(tmp_path):
    saved(tmp_path)
    result = Rig(floor(tmp_path, task=f"{tmp_path}/leak.py:Leak", options={})).run()
    assert (result["success"], result["reason"]) == (True, "the leak is sealed")


@pytest.mark.parametrize("works", [True, False])
def test_a_users_sensor_and_service_do_the_work(tmp_path, works):
    class Wired(Rig):
        def tick(self):
            for name, pose in zip(self.names, self.world.poses(), strict=True):
                wet = np.hypot(*(pose[:2] - PLACES["lab"])) < 0.5
                self.navigator.add_sensor_reading(name, "wet" if wet else "dry")
                self.navigator.add_service_answer(name, works, "jammed")
            super().tick()

    saved(tmp_path)
    wiring = {"sensor": "moisture", "services": {"close": "valve"}, "options": {}}
    result = Wired(floor(tmp_path, task=f"{tmp_path}/leak.py:Leak", **wiring)).run(15)
    assert result["success"] is (None if works else False)
    assert ("the leak is sealed is 99" if works else "'close' failed: jammed") in result["reason"]


def test_jobs_that_must_be_done_in_order_need_no_detour(tmp_path):
    (tmp_path / "deliver.py").write_text(DELIVERY)
    building = floor(tmp_path, task=f"{tmp_path}/deliver.py:Deliver", options={})
    plan, trips = plan_mission(building, None, None), building.trip_seconds
    assert plan.value == pytest.approx(-(trips[5, 3] + trips[3, 1] + 4), abs=1)


def test_a_patrol_of_many_places_beats_standing_by(tmp_path):
    """Their 2^20 combinations of faults could not be listed."""
    spots = itertools.product((0.7, 1.2, 1.7, 3.3, 4.2), (0.7, 1.2, 1.7, 2.2))
    building = floor(tmp_path, task="patrol", places=dict(enumerate(spots)), options={})
    plan, problem = plan_mission(building, None, None), problem_of(building)
    idle = problem.sample(scripted(building, "", "").arrays(problem), 1200, 50, seed=0)
    assert (plan.horizon, sorted(itertools.chain(*plan.tours))) == (None, list(range(20)))
    assert plan.value > idle.returns.mean() / 10


def test_a_patrol_succeeds_only_while_every_robot_works(tmp_path):
    run = Rig(floor(tmp_path, task="patrol", options={}))
    assert run.run(18)["success"]
    run.navigator.driver_faults["b"] = "no link"
    assert run.run(19)["reason"].endswith("b failed (no link); not covered: lab, sink")
    assert run.navigator.verdict()[0] is False
