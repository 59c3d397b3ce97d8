"""Whole simulated graphs, in one process and in several."""

import json
from contextlib import ExitStack

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, TwistStamped
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from scenario_support import command, nodes_of, run_nodes
from support import Process, tandem, tandem_json
from tandem.errors import TandemError
from tandem.follow.policy import Policy
from tandem.follow.task.definition import Formation
from tandem.nodes.messages import pose_of, stamp_of, to_twist
from tandem.robots.motion import Velocity
from tandem.safety.stop_file import keep_stop
from tandem.scenarios import domain
from tandem.scenarios.loading import load_scenario

KINEMATIC = "run", "follow", "--backend", "kinematic", "--set", "report=false"


def specs(name="follow", **changes):
    return nodes_of(name, changes)


def run(name="follow", **changes):
    return run_nodes(specs(name, report=False, **changes))


def test_run_follow_works_before_any_training():
    result = tandem_json("run", "follow", "--seconds", 5)
    assert (result["success"], result["seconds"]) == (True, 5)
    leader, follower = (np.array(result["paths"][name]) for name in ("leader", "follower"))
    assert np.hypot(*(leader - follower).T) == pytest.approx(np.full(101, 0.15), abs=0.01)
    assert np.ptp(leader, axis=0).max() > 0.01


def test_robots_that_were_stopped_have_no_score():
    keep_stop(True)
    done = tandem(*KINEMATIC, "--seconds", 1, "--json", check=False)
    result = json.loads(done.stdout)
    assert (done.returncode, result["success"]) == (1, False)
    assert "stopped for 1 s: held until `tandem stop --release`" in result["reason"]
    assert "gap_error_mm" not in result
    assert "0.00" not in done.stderr


def test_a_second_simulation_is_turned_away_and_an_interrupted_run_is_no_success(bench):
    clock = bench.listen(Clock, "/clock")
    with Process("tandem", *KINEMATIC, "--seconds", 3600, "--speed", 1, "--json") as first:
        bench.until(lambda: clock and clock[-1].clock.sec > 1)
        with pytest.raises(TandemError, match=f"by the run follow .process {first.popen.pid}"):
            command(*KINEMATIC)
        assert first.interrupt() == 130
        result = json.loads(first.log.splitlines()[-1])
    assert (result["success"], result["interrupted"], result["lost"]) == (False, True, 0)


def test_a_second_simulation_takes_another_domain_if_none_was_chosen(stack, monkeypatch):
    monkeypatch.setattr(domain, "ros_domain", lambda: "the usual one")
    monkeypatch.delenv("ROS_DOMAIN_ID")
    claims = [domain.claim_for_simulation("a run") for _ in range(2)]
    for claim, _ in claims:
        stack.callback(claim.close)
    assert claims[0][1] == "the usual one"
    assert 60 < int(claims[1][1]) < 102


def test_a_free_running_simulators_stamps_advance_while_it_waits_to_start(bench):
    simulator = bench.start("simulator", backend="kinematic", lockstep=False, awaited=["leader"])
    poses = bench.listen(PoseStamped, "/leader/pose")
    bench.until(lambda: len(poses) > 2)
    assert simulator.steps == 0
    assert (np.diff([stamp_of(pose.header) for pose in poses]) == 50_000_000).all()


def test_a_simulator_node_names_another(bench):
    bench.start("simulator", backend="kinematic")
    bench.probe.create_publisher(Clock, "/clock", 1)
    with pytest.raises(TandemError, match="/probe and /simulator each publish /clock"):
        bench.until(lambda: False)


def test_the_seed_decides_a_run():
    first, again, other = (run(backend="kinematic", seconds=2, seed=s) for s in (1, 1, 2))
    assert first == again != other


def test_a_convoy_reports_each_place():
    result = run("convoy", seconds=3)
    assert result["success"]
    assert list(result["followers"]) == [f"follower{place}" for place in (1, 2, 3, 4)]
    assert all(0 < place["gap_error_mm"] < 8 for place in result["followers"].values())


def test_a_follower_that_cannot_keep_up_is_no_success():
    graph_of_nodes = specs(backend="kinematic", seconds=5)
    [leader] = [spec for spec in graph_of_nodes if spec.executable == "leader"]
    leader.parameters["pace"] = {"speed": 0.12, "factors": [1, 1]}
    result = run_nodes(graph_of_nodes)
    assert not result["success"]
    assert result["lost"] > 0


def test_nodes_in_processes_of_their_own_name_the_topic_that_falls_silent(bench):
    markers, clock = bench.listen(MarkerArray, "/markers"), bench.listen(Clock, "/clock")
    with ExitStack() as stack:
        nodes = {}
        for spec in specs(backend="kinematic", seconds=0, speed=2, report=False):
            if not spec.launch_only:
                given = spec.ros_parameters() | (
                    {"timeout": 3} if spec.executable == "simulator" else {}
                )
                nodes[spec.executable] = stack.enter_context(
                    Process.node(spec.executable, spec.namespace, **given)
                )
        bench.until(lambda: clock and clock[-1].clock.sec >= 2)
        bench.until(lambda: markers and "tolerance" in {m.ns for m in markers[-1].markers})
        assert nodes.pop("follow_policy").interrupt() == 0
        simulator = nodes.pop("simulator")
        assert simulator.wait() == 1
        assert "no command on /follower/cmd_vel" in simulator.log
        assert [node.interrupt() for node in nodes.values()] == [0, 0]


def test_the_simulator_times_commands_out_and_resets_forwards_in_time(bench):
    bench.start("simulator", backend="kinematic", speed=5.0, put_back=False)
    leader, follower = (bench.listen(PoseStamped, f"/{n}/pose") for n in ("leader", "follower"))
    odometry = bench.listen(Odometry, "/follower/odom")
    commands = bench.publisher(TwistStamped, "/follower/cmd_vel")

    def gap_error():
        return Formation().errors(pose_of(leader[-1].pose), pose_of(follower[-1].pose))[0]

    bench.until(lambda: leader and follower)
    commands.publish(TwistStamped(twist=to_twist(Velocity(-0.1))))
    bench.until(lambda: gap_error() > 0.01)
    bench.until(
        lambda: odometry and abs(odometry[-1].twist.twist.linear.x) < 1e-6 and gap_error() > 0.04
    )
    assert gap_error() == pytest.approx(0.05, abs=0.006)
    assert odometry[-1].pose.pose.position.x == pytest.approx(-gap_error(), abs=1e-4)
    reset = bench.probe.create_client(Trigger, "/reset")
    bench.until(reset.service_is_ready)
    reset.call_async(Trigger.Request())
    bench.until(lambda: abs(gap_error()) < 1e-6)
    stamps = [stamp_of(pose.header) for pose in follower]
    assert stamps == sorted(stamps)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"backend": "fysics"}, "backend: found 'fysics'.*'physics'"),
        ({"folowers": 2}, "did you mean 'followers'"),
        ({"followers": 99}, "followers: found 99"),
        ({"robots": [{"name": "a b"}]}, "cannot be a ROS namespace"),
        ({"robots": [{"name": "a"}, {"name": "a"}]}, "each once"),
        ({"policy": "front", "robot": "epuck2"}, "does not fit.*--robot epuck2"),
        ({"version": 2}, "version: found 2"),
    ],
)
def test_faulty_scenarios_are_refused_before_anything_starts(changes, message):
    with pytest.raises(TandemError, match=message):
        specs(**changes)


def test_a_scenarios_policy_is_found_beside_its_file(tmp_path):
    Policy.load("front").save(tmp_path / "mine" / "policy.safetensors")
    (tmp_path / "lab.yaml").write_bytes(b"\xef\xbb\xbfTask: Follow\r\npolicy: mine\r\n")
    [node] = [s for s in specs(str(tmp_path / "lab.yaml")) if s.executable == "follow_policy"]
    assert node.parameters["policy"] == str(tmp_path / "mine" / "policy.safetensors")


def test_only_simulated_runs_are_kept_on_localhost():
    def local(**changes):
        return load_scenario("follow", changes).stays_local

    assert local()
    assert not local(discovery="Environment")
    assert not local(backend="external")
