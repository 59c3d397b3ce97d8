"""Formations, courses and other robots, in whole scenarios."""

import cmath
import math
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, TransformStamped, TwistStamped
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter

from scenario_support import command, nodes_of, run_nodes
from tandem.errors import TandemError
from tandem.missions.grid import planning
from tandem.nodes.doctor.examination import examine
from tandem.nodes.messages import pose_of, to_twist
from tandem.nodes.topics import LATCHED
from tandem.robots.motion import Velocity, relative
from tandem.scenarios.loading import load_scenario

QUICKLY = {"backend": "kinematic", "report": False}


def points(result):
    return {name: np.array(path) @ [1, 1j] for name, path in result["paths"].items()}


def as_leader_sees(result, name, step):
    paths = points(result)
    way = paths["leader"][step] - paths["leader"][step - 1]
    return (paths[name][step] - paths["leader"][step]) * abs(way) / way


def test_turtlebots_follow_before_any_training():
    result = command("run", "follow", "--robot", "turtlebot3", "--seconds", 5)
    leader, follower = points(result).values()
    assert result["success"]
    assert np.abs(leader - follower) == pytest.approx(np.full(51, 0.45), abs=0.04)


def test_a_vee_has_a_follower_on_each_side():
    course = {"waypoints": [[0, 0], [3, 0]], "closed": False}
    result = run_nodes(nodes_of("vee", {"seconds": 6, "course": course} | QUICKLY))
    assert result["success"]
    for name, degrees in ("left", 145), ("right", -145):
        place = cmath.rect(0.18, math.radians(degrees))
        assert as_leader_sees(result, name, -1) == pytest.approx(place, abs=0.015)


def test_a_pair_stays_side_by_side_through_a_bend():
    course = {"waypoints": [[0, 0], [0.7, 0], [0.7, 1.5]], "closed": False}
    result = run_nodes(nodes_of("abreast", {"seconds": 17, "course": course} | QUICKLY))
    assert result["success"]
    assert abs(points(result)["leader"][-1].imag) > 0.2
    assert as_leader_sees(result, "follower", -1) == pytest.approx(-0.15j, abs=0.03)


def test_a_line_opens_into_a_vee_and_closes_again():
    result = run_nodes(nodes_of("open-and-close", QUICKLY))
    assert result["success"]
    first, second = (as_leader_sees(result, name, 620) for name in ("first", "second"))
    assert (abs(first), abs(second), abs(first - second)) == pytest.approx(
        (0.7, 0.7, 0.48), abs=0.04
    )
    leader, first, second = (path[-1] for path in points(result).values())
    assert (abs(leader - first), abs(first - second)) == pytest.approx((0.45, 0.45), abs=0.03)
    assert abs(leader - second) > 0.85


def test_a_change_of_leader_that_never_happens_is_no_success():
    second = {"name": "b", "changes": [{"at": 0.5, "follows": "leader"}]}
    straight = {"waypoints": [[0, 0], [3, 0]], "closed": False}
    robots = [{"name": "leader"}, {"name": "a"}, second]
    changes = {"seconds": 1, "backend": "kinematic", "course": straight, "robots": robots}
    result = run_nodes(nodes_of("follow", changes))
    assert (result["success"], result["lost"]) == (False, 0)
    assert "b was told to follow leader, but saw no other robot than a" in result["reason"]
    assert "no success" in Path(result["report"]).read_text()


def start(bench, changes):
    wanted = ("simulator", "leader", "preprocess", "follow_policy")
    specs = nodes_of("follow", QUICKLY | {"seconds": 0, "speed": 20} | changes)
    return {
        s.executable: bench.start(s.executable, s.namespace, **s.parameters)
        for s in specs
        if s.executable in wanted
    }


def test_the_gap_is_a_ros_parameter_and_one_that_cannot_work_is_refused(bench):
    simulator = start(bench, {})["simulator"]
    told = bench.listen(TransformStamped, "/follower/formation", LATCHED)
    client = bench.probe.create_client(SetParameters, "/follower/follow_policy/set_parameters")
    bench.until(client.service_is_ready)

    def set_parameter(name, value):
        message = Parameter(name, value=value).to_parameter_msg()
        answer = client.call_async(SetParameters.Request(parameters=[message]))
        bench.until(answer.done)
        return answer.result().results[0]

    assert "too near for epuck behind epuck" in set_parameter("gap", 0.08).reason
    assert "set camera_yaw_deg to 50" in set_parameter("angle_deg", 50).reason
    assert not set_parameter("policy", "top").successful
    assert set_parameter("gap", 0.24).successful
    bench.until(lambda: told and told[-1].transform.translation.x == 0.24)
    assert math.dist(*simulator.poses()[:, :2]) == pytest.approx(0.24, abs=0.02)
    assert simulator.outcome().lost == 0


def test_a_simulated_leader_is_driven_by_hand(bench):
    simulator = start(bench, {"leader": "hand", "speed": 3})["simulator"]
    poses, hand = (
        bench.listen(PoseStamped, "/leader/pose"),
        bench.publisher(TwistStamped, "/leader/teleop"),
    )
    bench.until(lambda: len(poses) > 10)
    first = pose_of(poses[0].pose)
    assert simulator.poses()[0, :2] == pytest.approx(first[:2])
    forward = TwistStamped(twist=to_twist(Velocity(0.05)))
    bench.until(
        lambda: relative(first, simulator.poses()[0])[0] > 0.1, lambda: hand.publish(forward)
    )
    assert simulator.outcome().success


@pytest.mark.parametrize(
    ("follower", "cause"),
    [
        ({"follows": "b"}, "a follows 'b'; name a robot that is listed before it: leader"),
        ({"angle_deg": 90}, "robots: a: .*set camera_yaw_deg to 90"),
        ({"changes": [{"at": 9, "gap": 3}]}, "robots: a: at 9 s: .*pixels across"),
        ({"policy": "turtlebot3"}, "its leader is epuck .* not turtlebot3"),
    ],
)
def test_a_formation_that_cannot_work_is_refused_before_it_starts(follower, cause):
    robots = [{"name": "leader"}, {"name": "a", **follower}, {"name": "b", "policy": "front"}]
    with pytest.raises(TandemError, match=cause):
        nodes_of("follow", {"robots": robots})


def test_two_followers_in_one_place_are_refused():
    robots = [{"name": "leader"}, {"name": "a"}, {"name": "b", "follows": "leader"}]
    with pytest.raises(TandemError, match="a and b touch"):
        nodes_of("follow", {"robots": robots})


def test_the_doctor_solves_nothing(monkeypatch):
    monkeypatch.delattr(planning, "solve")
    assert [finding.ok for finding in examine(load_scenario("push", {}), 1, None)] == [True]
