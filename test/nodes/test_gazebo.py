"""The shipped Gazebo world. TANDEM_TEST_GAZEBO names the prefix of a Gazebo to run it in."""

import os
import sys
import time
import uuid
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped, Vector3
from scipy.spatial import KDTree

from scenario_support import nodes_of
from support import Process
from tandem.nodes.messages import pose_of, stamp_of
from tandem.robots.robot_file import shipped
from tandem.scenarios.loading import SHIPPED
from tandem.worlds.geometry import Boxes
from tandem.worlds.scene import Block

FOLDER = SHIPPED / "gazebo"
END_OF_COURSE = 7.0, 2.5
TIMEOUT = 900
"""Seconds, for a minute of simulated time that is drawn in software."""


def walls():
    blocks = []
    for link in ElementTree.parse(FOLDER / "corridor.sdf").iterfind(".//link[pose]"):
        x, y, *_ = map(float, link.findtext("pose").split())
        size = tuple(map(float, link.findtext("collision//size").split()))
        blocks.append(Block(np.array([x, y, 0]), size))
    return Boxes(blocks)


def test_the_scenarios_course_keeps_clear_of_the_worlds_walls():
    [leader] = [spec for spec in nodes_of("gazebo") if spec.executable == "leader"]
    path = leader.parameters["course"].path
    points = path.pose_at(np.linspace(0, path.length, 500))[:, :2]
    assert points[-1] == pytest.approx(END_OF_COURSE)
    assert walls().distance(points).min() == pytest.approx(0.35, abs=0.01)


@pytest.fixture
def gazebo(stack, monkeypatch):
    if not (prefix := os.environ.get("TANDEM_TEST_GAZEBO")):
        pytest.skip("TANDEM_TEST_GAZEBO does not name the prefix of a Gazebo")
    monkeypatch.setenv("GZ_IP", "127.0.0.1")
    monkeypatch.setenv("GZ_PARTITION", uuid.uuid4().hex)
    monkeypatch.setenv("GZ_SIM_RESOURCE_PATH", str(FOLDER))
    with monkeypatch.context() as activated:
        activated.setenv("PATH", f"{prefix}/bin", prepend=":")
        activated.setenv("OGRE2_RESOURCE_PATH", f"{prefix}/lib/OGRE-Next")
        words = "sim", "-s", "-r", "--headless-rendering", "corridor.sdf"
        server = stack.enter_context(Process(Path(prefix, "bin/gz"), *words))
    relay = Path(__file__).parents[1] / "gazebo_relay.py"
    return server, stack.enter_context(
        Process(sys.executable, relay, prefix, FOLDER / "bridge.yaml")
    )


@pytest.mark.realtime
def test_a_follower_keeps_to_its_leaders_trail_through_the_corridor(bench, gazebo, stack):
    leader = bench.listen(PoseStamped, "/leader/pose")
    follower = bench.listen(PoseStamped, "/follower/pose")
    run = stack.enter_context(Process("tandem", "run", "gazebo"))
    started = time.monotonic()

    def points(poses):
        return np.array([pose_of(message.pose)[:2] for message in poses])

    def has_rested_at_the_end():
        return len(leader) > 50 and np.allclose(points(leader[-50:]), END_OF_COURSE, atol=0.1)

    while not has_rested_at_the_end():
        assert time.monotonic() - started < TIMEOUT, run.log
        for process in run, *gazebo:
            assert process.popen.poll() is None, process.log
        for _ in range(50):
            bench.spin()
    speed = stamp_of(leader[-1].header) / 1e9 / (time.monotonic() - started)
    assert run.interrupt() == 0, run.log
    trail = points(leader)
    driven = points(follower)
    fine = np.linspace(trail[:-1], trail[1:], 20).reshape(-1, 2)
    off_trail = KDTree(fine).query(driven[driven[:, 0] > 0])[0].max()
    clearance = walls().distance(driven).min() - shipped("turtlebot4").outer_radius
    gap = np.linalg.norm(trail[-1] - driven[-1])
    print(run.log, f"{off_trail=:.3f} {clearance=:.3f} {gap=:.3f} {speed=:.2f}")
    assert clearance > 0.05
    assert off_trail < 0.1
    assert gap == pytest.approx(1, abs=0.1)


@pytest.mark.realtime
def test_a_follower_follows_a_leader_that_is_driven_by_hand(bench, gazebo, stack):
    follower = bench.listen(PoseStamped, "/follower/pose")
    by_hand = "--set", "leader=hand", "--set", "course=null"
    run = stack.enter_context(Process("tandem", "run", "gazebo", *by_hand))
    teleop = bench.publisher(TwistStamped, "/leader/teleop")
    forward = TwistStamped(twist=Twist(linear=Vector3(x=0.15)))
    bench.probe.create_timer(0.1, lambda: teleop.publish(forward))
    bench.until(lambda: follower and follower[-1].pose.position.x > -0.7)
    assert run.interrupt() == 0, run.log
