from pathlib import Path

import pytest
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import Bool, String
from std_srvs.srv import Trigger

from own_task import WIRED, saved
from scenario_support import command, nodes_of
from tandem.errors import TandemError
from tandem.nodes.topics import LATCHED, sensor_qos
from tandem.robots.robot_file import shipped
from tandem.scenarios.result import Result


def test_the_example_of_the_docs_runs_from_another_folder(tmp_path):
    (folder := tmp_path / "my lab").mkdir()
    result = command("run", saved(folder), "--backend", "kinematic")
    assert (result["success"], result["reason"]) == (True, "the leak is sealed")
    assert "close" in result["actions"]["turtlebot3_1"] + result["actions"]["turtlebot3_2"]
    assert "Mission leak" in Path(result["report"]).read_text()


@pytest.mark.parametrize("works", [True, False])
def test_the_users_own_nodes_sense_and_act(bench, tmp_path, works):
    """The leak is at the top left valve, and only the test knows."""
    closed, cell = [], 0.4

    def robot(name):
        out, at = bench.probe.create_publisher(String, f"/{name}/moisture", 1), []

        def on_pose(message):
            at[:] = message.pose.position.x // cell, 2 - message.pose.position.y // cell
            out.publish(String(data="wet" if at == [0, 0] else "dry"))

        def close(_, answer):
            closed.append(tuple(at))
            answer.success = works
            return answer

        bench.probe.create_subscription(PoseStamped, f"/{name}/pose", on_pose, sensor_qos(False))
        bench.probe.create_service(Trigger, f"/{name}/close_valve", close)

    robot("turtlebot3_1"), robot("turtlebot3_2")
    changes = {"backend": "kinematic", "report": False, "speed": 10}
    nodes = {
        spec.executable: bench.start(spec.executable, spec.namespace, **spec.parameters)
        for spec in nodes_of(saved(tmp_path, scenario=WIRED), changes)
        if not spec.launch_only
    }
    bench.until(lambda: nodes["navigator"].done)
    result = Result.joined(node.outcome() for node in nodes.values())
    assert (0, 0) in closed
    assert result.success is (None if works else False)
    assert ("the leak is sealed is 99" if works else "for 'close' failed") in result.reason


def test_a_patrol_runs_until_its_time_is_up(tmp_path):
    words = (
        "--backend",
        "kinematic",
        "--seconds",
        20,
        "--set",
        "report=false",
        "--set",
        "grid.map='?1.2?'",
    )
    result = command("run", "patrol", *words)
    assert (result["success"], result["seconds"]) == (True, 20)
    assert result["steps"] > 5


def test_a_patrol_that_is_mostly_stopped_is_no_success(bench):
    changes = {"backend": "kinematic", "grid": {"map": "?1.2?"}, "seconds": 25}
    nodes = {
        spec.executable: bench.start(spec.executable, spec.namespace, **spec.parameters)
        for spec in nodes_of("patrol", changes)
        if not spec.launch_only
    }
    bench.until(lambda: nodes["navigator"].outcome().steps > 1)
    bench.publisher(Bool, "/stop", LATCHED).publish(Bool(data=True))
    bench.until(lambda: nodes["grid_simulator"].done)
    nodes["navigator"].close()
    result = nodes["navigator"].outcome()
    assert (result.success, result.reason[:24]) == (False, "the team was stopped for")
    page = result.report.read_text()
    assert "<h1>Mission patrol: no success" in page
    assert "Contacts: 0 between robots, 0 with walls" in page


def test_real_turtlebots_get_guards_and_need_their_cells_measured():
    lab = {"backend": "hardware", "robot": "turtlebot3"}
    with pytest.raises(TandemError, match=r"cell is missing.*0\.4 suits"):
        nodes_of("meet", lab)
    specs = nodes_of("meet", lab | {"cell": 0.4})
    guards = [spec for spec in specs if spec.executable == "guard"]
    [navigator] = [spec for spec in specs if spec.executable == "navigator"]
    assert [guard.parameters["robot"]["name"] for guard in guards] == [
        shipped("turtlebot3").name
    ] * 2
    assert navigator.remaps["/turtlebot3_2/cmd_vel"] == "/turtlebot3_2/cmd_vel_in"


def test_a_task_is_solved_and_drawn_on_another_map_and_then_run(tmp_path):
    saved(tmp_path)
    (tmp_path / "hall.txt").write_text("?1.2?")
    task = "leak.py:Leak", "--map", "hall.txt"
    words = "--horizon", 4, "--out", "leak.json", "--pictures", "plan"
    solved = command("plan", "solve", *task, *words)
    assert 40 < solved["value"] < 48
    assert (tmp_path / "plan" / "routes.png").read_bytes().startswith(b"\x89PNG")
    words = "--policy", "leak.json", "--backend", "kinematic", "--set", "report=false"
    assert command("run", *task, *words)["success"]
