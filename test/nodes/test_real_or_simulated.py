"""Which runs are taken for real, and what follows from that."""

import os
import signal
import time
from unittest.mock import patch

import pytest
from geometry_msgs.msg import TwistStamped

from emulators.ros_robot import RosRobot
from emulators.turtlebots import TurtleBot4
from scenario_support import nodes_of
from support import PATIENCE, Process, wait_for
from tandem.nodes.doctor.examination import examine
from tandem.nodes.messages import to_command
from tandem.robots.motion import Velocity
from tandem.safety.stop_file import keep_stop
from tandem.scenarios.loading import load_scenario

EXTERNAL = {"backend": "external", "robot": "turtlebot4"}


def by_name(specs):
    return {f"{spec.namespace}/{spec.executable}": spec for spec in specs}


def test_external_robots_are_held_and_guarded_unless_they_are_simulated():
    real = by_name(nodes_of("follow", EXTERNAL))
    assert real["/supervisor"].parameters["held"]
    assert real["follower/guard"].parameters["held"] and real["follower/guard"].own_process
    assert real["follower/follow_policy"].remaps["/follower/cmd_vel"] == "/follower/cmd_vel_in"
    simulated = by_name(nodes_of("follow", EXTERNAL | {"simulated": True}))
    assert "follower/simulated_guard" in simulated
    assert not simulated.keys() & {"/supervisor", "follower/guard", "/recorder"}


def test_a_file_that_says_simulated_is_real_on_hardware(tmp_path):
    (file := tmp_path / "lab.yaml").write_text("task: follow\nbackend: external\nsimulated: true\n")
    assert not load_scenario(str(file), {}).real
    assert load_scenario(str(file), {"backend": "hardware"}).real


def test_every_node_hears_a_robots_own_odometry_and_scan():
    follower = {"name": "b", "odom_topic": "odometry/filtered", "scan_topic": "/front/scan"}
    nodes = by_name(nodes_of("follow", EXTERNAL | {"robots": [{"name": "a"}, follower]}))
    assert nodes["b/guard"].parameters["odom_topic"] == "odometry/filtered"
    assert nodes["b/guard"].parameters["scan_topic"] == "/front/scan"
    for name in "/supervisor", "b/follow_policy":
        assert nodes[name].remaps["/b/odom"] == "/b/odometry/filtered"
        assert nodes[name].remaps["/b/scan"] == "/front/scan"


@pytest.mark.parametrize(
    ("changes", "isolated"),
    [
        ({}, True),
        (EXTERNAL | {"simulated": True}, True),
        ({"discovery": "environment"}, False),
        (EXTERNAL, False),
    ],
)
def test_only_simulations_lose_the_settings_that_reach_other_computers(stack, changes, isolated):
    reaching = {"ROS_DISCOVERY_SERVER": "127.0.0.1:1", "FASTRTPS_DEFAULT_PROFILES_FILE": "a.xml"}
    stack.enter_context(patch.dict(os.environ, reaching, RMW_IMPLEMENTATION="rmw_zenoh_cpp"))
    load_scenario("follow", changes).limit_discovery()
    assert (not reaching.keys() & os.environ.keys()) == isolated
    assert ("zenoh" not in os.environ["RMW_IMPLEMENTATION"]) == isolated


@pytest.mark.realtime
def test_an_external_robot_stands_until_released_and_stops_when_the_run_is_killed(stack, bench):
    robot = stack.enter_context(RosRobot("leader"))
    stack.enter_context(RosRobot("follower"))
    patient = f"driver: {{connect_timeout: {PATIENCE}}}"
    robots = f"robots=[{{name: leader, {patient}}}, {{name: follower, {patient}}}]"
    words = "--backend", "external", "--set", "leader=hand", "--set", robots
    run = stack.enter_context(Process("tandem", "run", "follow", *words))
    bench.until(lambda: "the team is held" in run.log)
    # With no camera the follower stands, and the leader node waits for it. So speak to the guard.
    bench.until(lambda: "held" in bench.statuses().get("/leader/guard", ""))
    commands = bench.publisher(TwistStamped, "/leader/cmd_vel_in")

    def drive():
        commands.publish(to_command(Velocity(0.1), 0, "leader", twist=False))

    told = len(robot.told)
    bench.until(lambda: len(robot.told) > told + 10, drive)
    assert not robot.pose.any()
    keep_stop(False)
    bench.until(lambda: robot.moving, drive)
    run.popen.send_signal(signal.SIGKILL)
    wait_for(lambda: not robot.moving)


@pytest.mark.realtime
def test_the_doctor_finds_a_wrong_lidar_mount_a_missing_scan_and_a_joystick_in_use(stack, tmp_path):
    leader = stack.enter_context(TurtleBot4("leader", (0.7, 0.0, 0.0)))
    follower = stack.enter_context(TurtleBot4("follower"))
    follower.discs = lambda: [(0.7, 0.0, leader.RADIUS)]
    leader.scanning = False
    pressed = to_command(Velocity(turn=0.1), time.time_ns(), "leader", twist=False)
    leader.node.create_timer(0.1, lambda: leader.joystick.publish(pressed))
    (robot := tmp_path / "mine.yaml").write_text("like: turtlebot4\nlidar: {yaw_deg: 0}\n")
    scenario = load_scenario("lab-turtlebot4", {"robot": str(robot), "policy": "turtlebot4"})
    findings = examine(scenario, 1, None)
    faults = {finding.subject: finding.text for finding in findings if not finding.ok}
    assert "`lidar: {yaw_deg: 90}`" in faults["follower: lidar mount"]
    assert "no new scans on /leader/scan" in faults["leader: scan"]
    assert "/leader/teleop_twist_joy_node is sending" in faults["/leader/cmd_vel"]
    assert "/follower/cmd_vel" not in faults
    assert "nothing publishes" in faults["/follower/oakd/rgb/preview/image_raw"]
