"""Missions on a Nav2 map, with every node: in a simulator, and against emulated TurtleBot 4s."""

import json
import math
import time
from pathlib import Path

import pytest
from visualization_msgs.msg import MarkerArray

from building_rig import saved_map
from emulators.building import BtNavigator, run_mission, turtlebots_in
from scenario_support import nodes_of
from support import tandem, wait_for
from tandem.errors import TandemError
from tandem.missions.building.site import Building
from tandem.nodes.doctor.examination import examine
from tandem.nodes.topics import LATCHED
from tandem.scenarios.loading import load_scenario
from tandem.scenarios.result import Result

ROOMS = [(0.2, 0.2, 2.4, 2.8), (2.4, 1.1, 2.6, 1.9), (2.6, 0.2, 4.8, 2.8)]
SCENARIO = """
task: search
robot: turtlebot4
map: floor.yaml
places: {hall: [0.7, 2.2], lab: [3.4, 1.5]}
robots: [{name: a, start: [0.7, 0.9, 1.57]}, {name: b, start: [1.8, 1.5]}]
options: {target: lab, detection: 1, false_alarm: 0}
"""


def saved(folder, more=""):
    saved_map(folder, ROOMS, (5, 3))
    (folder / "lab.yaml").write_text(SCENARIO + more)
    return folder / "lab.yaml"


def emulated(stack, scenario):
    return turtlebots_in(stack, Building.of(load_scenario(str(scenario), {}).mission))


@pytest.mark.parametrize("backend", ["kinematic", "physics"])
def test_a_search_is_simulated_drawn_and_reported(bench, tmp_path, backend):
    pictures = bench.listen(MarkerArray, "/markers")
    scenery = bench.listen(MarkerArray, "/markers/scenery", LATCHED)
    specs = [s for s in nodes_of(saved(tmp_path), {"backend": backend}, 8) if not s.launch_only]
    nodes = [bench.start(spec.executable, spec.namespace, **spec.parameters) for spec in specs]
    bench.until(lambda: any(node.done for node in nodes))
    nodes[-2].close()
    result = Result.joined(node.outcome() for node in nodes)
    assert (result.success, result.contacts, result.wall_contacts) == (True, 0, 0)
    assert result.actions["b"] == ["go to lab", "report"]
    assert math.dist(result.paths["b"][-1], (3.4, 1.5)) < 0.1
    assert result.value == pytest.approx(result.plan_value, abs=3)
    assert result.report.read_text().count("data:image/png") == 2
    assert {"robots", "routes", "actions"} <= {one.ns for all in pictures for one in all.markers}
    assert "target: lab" in [marker.text for marker in scenery[0].markers]


def test_real_robots_need_no_camera_and_nav2s_get_no_guard(tmp_path):
    def executables(**changes):
        return {s.executable for s in nodes_of(saved(tmp_path), {"backend": "hardware"} | changes)}

    common = {"supervisor", "planner", "building_navigator", "building_markers", "recorder"}
    assert executables() == common | {"guard"}
    assert executables(drive="nav2", pose="topic") == common | {"transforms"}


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"task": "meet"}, "meet needs a grid"),
        ({"robots": [{"name": "a"}]}, "each robot needs its start"),
        ({"robots": [{"name": "a", "start": [1, 5, 2, 5]}]}, "with points for decimals"),
        ({"map": "hall.txt"}, "need a Nav2 map"),
        ({"map": "floor.pgm"}, "give its YAML file"),
        ({"cell": 0.5}, "unknown key 'cell'"),
        ({"options": {"target": "attic"}}, "options.target is attic; give one of the places hall"),
        ({"backend": "hardware", "pose": "tracker"}, "give tracker.arena"),
        ({"drive": "nav2"}, "no effect in Tandem's own simulators"),
        ({"horizon": 2}, "horizon counts seconds"),
    ],
)
def test_a_faulty_scenario_is_refused_with_the_cause(tmp_path, changes, told):
    with pytest.raises(TandemError, match=told):
        nodes_of(saved(tmp_path), changes)


def test_proposed_places_can_be_pasted_and_the_policy_is_run(tmp_path):
    scenario = saved(tmp_path)
    lines = [line for line in SCENARIO.splitlines() if not line.startswith(("places", "options"))]
    scenario.write_text("\n".join(lines))
    told = tandem("plan", "building", scenario, "--out", "team.json").stdout
    assert Path("runs/missions/floor-places.png").read_bytes().startswith(b"\x89PNG")
    scenario.write_text("\n".join([*lines, "policy: team.json", *told.splitlines()[:3]]))
    assert list(load_scenario(str(scenario), {}).places) == ["place1", "place2"]
    [first, _] = [s.parameters["graph"] for s in nodes_of(scenario) if s.executable == "planner"]
    assert (
        json.loads(first)["nodes"]
        == json.loads(Path("team.json").read_text())["agents"][0]["nodes"]
    )


@pytest.mark.realtime
def test_the_doctor_judges_amcl_in_its_own_terms(stack, tmp_path):
    scenario = saved(tmp_path, "backend: hardware")
    _, b = emulated(stack, scenario)
    b.amcl_std = 2.0
    b.place((1.8, 1.5, 0.3))
    found = {one.subject: one for one in examine(load_scenario(str(scenario), {}), 2, None)}
    assert [subject for subject, one in found.items() if not one.ok] == ["b: pose"]
    assert "AMCL is unsure by 2.00 m" in found["b: pose"].text
    assert found["a: scan on the map"].ok


@pytest.mark.realtime
def test_turtlebots_search_by_amcl_and_one_takes_over_from_the_other(stack, tmp_path):
    scenario = saved(tmp_path, "backend: hardware")
    a, b = emulated(stack, scenario)

    def fail():
        wait_for(lambda: a.moving)
        a.silent = True

    result = run_mission(tmp_path, scenario, "--set", "options.target=hall", meanwhile=fail)
    assert result["success"], result
    assert list(result["failed"]) == ["a"]
    assert result["actions"]["b"][-2:] == ["go to hall", "report"]
    assert min(a.least_gap, b.least_gap) > 0


@pytest.mark.realtime
def test_nav2_makes_the_trips_and_a_stop_cancels_them(stack, tmp_path):
    scenario = saved(tmp_path, "backend: hardware\ndrive: nav2")
    scenario.write_text(scenario.read_text().replace("[3.4, 1.5]", "[4.4, 1.5]"))
    a, b = emulated(stack, scenario)
    first, second = BtNavigator(a), BtNavigator(b)
    first.unreachable = [0.7 + 2.2j, 4.4 + 1.5j]
    second.active = False

    def stop_and_release():
        time.sleep(1)
        second.active = True
        wait_for(lambda: b.moving)
        assert json.loads(tandem("stop", "--json").stdout)["confirmed"] == ["a", "b"]
        assert not b.moving
        assert b.pose[0] < 4
        tandem("stop", "--release")

    result = run_mission(tmp_path, scenario, meanwhile=stop_and_release)
    assert (result["success"], result["uncovered"]) == (True, ["hall"])
    assert "the way was blocked to hall" in result["reason"]
    assert second.goals == [4.4 + 1.5j] * 2
