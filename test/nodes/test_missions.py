import json
import math
import signal
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import psutil
import pytest
from diagnostic_msgs.msg import KeyValue
from geometry_msgs.msg import Twist, TwistStamped
from std_msgs.msg import Bool, UInt32
from visualization_msgs.msg import MarkerArray

from rehearsal import scripted
from scenario_support import nodes_of
from support import Process, tandem, tandem_json, wait_for
from tandem.errors import TandemError
from tandem.missions.grid.site import GridMission, Site
from tandem.nodes.topics import LATCHED
from tandem.plan.policy import write_policy
from tandem.safety.stop_file import keep_stop
from tandem.scenarios.loading import load_scenario

NOISE = "tracker.disturbance={wander: 0.01, outliers: 0.05, dropped: 0.2}"


def test_robotinos_meet_under_the_rendered_camera(tmp_path):
    result = tandem_json("run", "meet", "--seed", 5, cwd=tmp_path)
    assert result["success"]
    one, other = np.array([result["paths"][name] for name in ("robotino1", "robotino2")])
    assert (one[0] // 0.55).tolist() == [0, 2]
    assert (one[-1] // 0.55 == other[-1] // 0.55).all()
    assert np.hypot(*(one - other).T).min() > 0.37
    page = Path(result["report"]).read_text()
    assert Path(result["report"]).is_relative_to(tmp_path)
    assert "the robots met" in page
    assert "data:image/png" in page


def test_a_scenario_file_with_its_own_map_and_policy_repeats_exactly(tmp_path):
    (tmp_path / "hall.txt").write_text(drawing := "..\nBB\n12")
    site = Site(GridMission(task="push", grid={"map": drawing}))
    write_policy(tmp_path / "own.json", scripted(site, "turn-left forward", "turn-right forward"))
    (scenario := tmp_path / "hall.yaml").write_text(
        "task: push\nbackend: kinematic\nmap: hall.txt\npolicy: own.json\nreport: false\n"
        "robots: [{name: ada}, {name: bo}]\n"
    )
    first, second = (tandem_json("run", scenario, "--set", NOISE) for _ in range(2))
    assert first["success"]
    assert first["paths"]["box"][-1][1] > 1.1
    assert first["actions"] == {"ada": ["turn-left", "forward"], "bo": ["turn-right", "forward"]}
    assert first == second


def test_a_policy_that_never_meets_is_no_success(tmp_path):
    write_policy(tmp_path / "idle.json", scripted(Site(GridMission()), "stay", "stay"))
    words = "run", "meet", "--backend", "kinematic", "--policy", "idle.json", "--json"
    done = tandem(*words, "--set", "report=false", check=False, cwd=tmp_path)
    assert done.returncode == 1
    assert json.loads(done.stdout)["reason"] == "the policy did not reach the goal in 1 steps"


@pytest.mark.realtime
def test_a_mission_runs_free_on_the_wall_clock(bench, tmp_path):
    """The simulator waits for nobody here, as real robots would not."""
    keep_stop(True)
    (scenario := tmp_path / "lab.yaml").write_text(
        "task: meet\nbackend: external\nsimulated: true\ngrid: {map: .12.}\nreport: false\n"
        "robots: [{name: ada, twist: true}, {name: bo}]\n"
    )
    navigator = {
        spec.executable: bench.start(spec.executable, spec.namespace, **spec.parameters)
        for spec in nodes_of(scenario, speed=1)
        if not spec.launch_only
    }["navigator"]
    commands, views = bench.listen(Twist, "/ada/cmd_vel"), bench.listen(MarkerArray, "/markers")
    scenery = bench.listen(MarkerArray, "/markers/scenery", LATCHED)
    world = {
        "mission": json.dumps(load_scenario(str(scenario), {}).mission.model_dump()),
        "robots": '["ada", "bo"]',
    }
    with Process.node("grid_simulator", lockstep=False, twist='["ada"]', **world) as simulator:
        bench.until(lambda: len(commands) > 20)
        assert all(command == Twist() for command in commands)
        keep_stop(False)
        bench.until(lambda: navigator.done)
        simulator.interrupt()
        assert navigator.outcome().reason == "the robots met"
        assert "contacts=0 wall_contacts=0 reached=True" in simulator.log
    assert any(math.hypot(c.linear.x, c.linear.y) > 0.05 for c in commands)
    assert {m.ns for m in views[-1].markers} >= {"robots", "paths", "actions"}
    assert {m.ns for m in scenery[-1].markers} >= {"grid", "walls"}


def test_the_navigator_holds_on_stop_and_names_a_stale_pose(bench):
    simulator = bench.start("grid_simulator", backend="kinematic", lockstep=False, speed=1.0)
    navigator = bench.start("navigator", use_sim_time=False)
    steps, stop = bench.listen(UInt32, "/step", LATCHED), bench.publisher(Bool, "/stop", LATCHED)
    bench.until(lambda: steps)
    stop.publish(Bool(data=True))
    bench.until(lambda: bench.statuses().get("/navigator") == "held by /stop")
    simulator.done = True
    stop.publish(Bool(data=False))
    bench.until(lambda: navigator.done)
    assert navigator.outcome().reason.endswith("for over 1 s, so the last is stale")


def test_a_planner_solves_for_itself_and_hears_only_its_observation_and_the_step(bench):
    planner = bench.start("planner", "solo", agent=1, mission={"task": "u-meet"})
    assert {s.topic_name for s in planner.subscriptions} == {"/step", "/solo/observation"}
    actions = bench.listen(KeyValue, "/solo/action", LATCHED)
    steps = bench.publisher(UInt32, "/step", LATCHED)
    observations = bench.publisher(KeyValue, "/solo/observation", LATCHED)
    for step, cell in enumerate(["c2r0", "c2r1", "c2r2"]):
        observations.publish(KeyValue(key=str(step), value=cell))
        steps.publish(UInt32(data=step))
        bench.until(lambda: actions and actions[-1].key == str(step))  # noqa: B023
    assert [action.value for action in actions] == ["down", "down", "left"]


@pytest.mark.parametrize("alike", [True, False])
def test_planners_that_solve_for_themselves_agree_or_nothing_moves(bench, alike):
    commands = bench.listen(TwistStamped, "/robotino1/cmd_vel")
    for agent, size in enumerate([(3, 3), (3, 3 if alike else 4)]):
        mission = {"grid": {"size": size}}
        bench.start("planner", f"robotino{agent + 1}", agent=agent, mission=mission)
    bench.start("grid_simulator", backend="kinematic", lockstep=False, speed=1.0)
    bench.start("navigator", use_sim_time=False)
    refused = pytest.raises(TandemError, match="different team policies: robotino1 has")
    with nullcontext() if alike else refused:
        bench.until(lambda: any(command.twist != Twist() for command in commands))


def test_other_peoples_robotinos_are_taken_for_the_largest_and_start_held():
    specs = nodes_of("meet", {"backend": "external"})
    given = {spec.executable: spec.parameters for spec in specs}
    assert given["navigator"]["mission"].diameter == 0.45
    assert given["navigator"]["held"] and given["supervisor"]["held"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_run_while_it_solves(ending):
    slow = "--set", "grid={start: unknown, noise: 0.1}"
    with Process("tandem", "run", "push", "--backend", "kinematic", *slow) as run:
        wait_for(lambda: psutil.Process(run.popen.pid).cpu_times().user > 3)
        run.popen.send_signal(ending)
        assert run.wait() == -ending


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"robot": "epuk"}, "did you mean 'epuck'"),
        ({"cell": 550}, "cell: found 550"),
        ({"robots": [{"name": "a"}]}, "robots lists 1, but the grid has 2"),
        ({"task": "push", "robots": [{"name": "a"}, {"name": "box"}]}, "none 'box'"),
        ({"map": "absent.txt"}, "cannot read absent.txt"),
        ({"backend": "external", "tracker": {"source": 0}}, "needs tracker.calibration"),
    ],
)
def test_a_faulty_scenario_is_refused_with_the_cause(changes, fault):
    with pytest.raises(TandemError, match=fault):
        nodes_of("meet", changes)
