"""The bridge, on the emulator or on the CoppeliaSim that TANDEM_TEST_COPPELIASIM names."""

import socket
import threading
import time
from contextlib import closing

import numpy as np
import pytest

from emulators.coppeliasim import coppeliasim as emulator
from follow_support import follow
from tandem.errors import TandemError
from tandem.follow.task.definition import Task
from tandem.follow.task.scene import follow_scene
from tandem.follow.task.team import Team
from tandem.robots.motion import relative
from tandem.worlds.coppeliasim import client, session
from tandem.worlds.coppeliasim.engine import CoppeliaEngine
from tandem.worlds.scene import Existing
from users_scene import snapshot, two_epucks

STILL = np.zeros((2, 3))
THEIRS = [Existing(body="ePuck"), Existing(body="/ePuck[1]", camera="camera")]


def pair(address, period=0.05, existing=()):
    return CoppeliaEngine(follow_scene(Team(task=Task(period=period)), existing=existing), address)


@pytest.fixture
def user(coppeliasim, stack):
    """Another client, which stands for the person at the simulator."""
    return stack.enter_context(closing(client.Client(coppeliasim))).sim


def test_run_after_run_renders_and_leaves_the_scene_as_found(coppeliasim, user):
    before = snapshot(user)
    for _ in range(3):
        scene = follow_scene(Team(robots=["a", "b", "c"], task=Task(period=0.2)), tracked=True)
        with closing(CoppeliaEngine(scene, coppeliasim)) as world:
            started = user.getSimulationTime()
            world.step(np.zeros((3, 3)))
            assert user.getSimulationTime() - started == pytest.approx(0.2)
            assert all(
                np.ptp(image) > 50
                for image in (world.render(1), world.render(2), world.render_overhead())
            )
    assert snapshot(user) == before


def test_the_users_own_robots_are_driven_and_even_a_killed_run_is_undone(coppeliasim, user):
    with two_epucks(user):
        before, world = snapshot(user), pair(coppeliasim, 0.1, THEIRS)
        start, commands = world.poses(), np.array([[0.08, 0, 0], [0, 0, 0.5]])
        assert Task().formation.errors(*start) == pytest.approx([0, 0], abs=0.005)
        assert (world.lens(1).size, world.lens(1).fov_deg()[0]) == (
            (160, 128),
            pytest.approx(60, abs=0.5),
        )
        measured = [world.step(commands) for _ in range(20)]
        moved = relative(start, world.poses())
        properties = user.getModelProperty(user.getObject("/ePuck"))
        world._session._connection.close()  # as a kill would
        pair(coppeliasim).close()
        assert snapshot(user) == before
        assert moved[:, :2] == pytest.approx(1.98 * commands[:, :2], abs=0.004, rel=0.04)
        # In Bullet, a straight drive veers by up to 0.005 rad, and differently each time.
        assert moved[:, 2] == pytest.approx(1.98 * commands[:, 2], abs=0.01, rel=0.04)
        assert measured[-1] == pytest.approx(commands, abs=0.01)
        assert properties & user.modelproperty_scripts_inactive


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ({"body": "Pioneer"}, "body is 'Pioneer'.*use one of: .*ePuck"),
        ({"left": "camera"}, "left is 'camera'.*use one of: leftJoint, rightJoint"),
        ({"left": "rightJoint"}, "are not on one axle"),
        ({"left": "rightJoint", "right": "leftJoint"}, r"-0.030 m ahead.*180 degrees askew"),
        ({"body": "ePuck"}, "twice"),
    ],
)
def test_a_wrong_name_in_the_users_scene_is_told(coppeliasim, user, names, cause):
    with two_epucks(user):
        before = snapshot(user)
        with pytest.raises(TandemError, match=cause):
            pair(coppeliasim, existing=[THEIRS[0], THEIRS[1].model_copy(update=names)])
        assert snapshot(user) == before


def test_a_scene_that_is_running_or_in_use_is_left_alone(coppeliasim, user):
    with closing(pair(coppeliasim)) as first:
        with pytest.raises(TandemError, match="in use by a Tandem run"):
            pair(coppeliasim)
        first.step(STILL)
    user.startSimulation()
    with pytest.raises(TandemError, match="is running a simulation; stop it first"):
        pair(coppeliasim)
    user.stopSimulation()
    while user.getSimulationState() != user.simulation_stopped:
        time.sleep(0.01)


def test_a_pause_loses_no_step_and_a_stop_ends_the_run(coppeliasim, user, monkeypatch):
    with closing(pair(coppeliasim)) as world:
        start, began = world.poses(), user.getSimulationTime()
        user.pauseSimulation()
        (resuming := threading.Timer(0.5, user.startSimulation)).start()
        for _ in range(10):
            world.step([(0.1, 0, 0)] * 2)
        resuming.join()
        assert user.getSimulationTime() - began == pytest.approx(0.5)
        assert relative(start, world.poses())[:, 0] == pytest.approx([0.048] * 2, abs=0.002)
        monkeypatch.setattr(session, "CALL_TIMEOUT", 0.3)
        user.pauseSimulation()
        with pytest.raises(TandemError, match="has been paused"):
            for _ in range(10):
                world.step(STILL)
        assert world.paused
        monkeypatch.undo()
        user.stopSimulation()
        with pytest.raises(TandemError, match="was stopped"):
            for _ in range(100):
                world.step(STILL)


def test_a_long_wait_keeps_its_hold_and_a_suspension_is_noticed(coppeliasim, user, monkeypatch):
    monkeypatch.setattr(client, "IDLE_TIMEOUT", 2)
    with closing(pair(coppeliasim)) as world:
        time.sleep(2.5)
        world.step(STILL)
        assert user.getSimulationTime() == pytest.approx(0.1)
        with world._session._client._lock:  # as Ctrl-Z would, this stops its other thread too
            time.sleep(2.5)
        with pytest.raises(TandemError, match="ran on by itself"):
            world.step(STILL)


def test_eval_takes_its_runs_in_turn(coppeliasim, tmp_path):
    words = "--world", "coppeliasim", "--coppeliasim", coppeliasim, "--report", tmp_path / "r.html"
    result = follow("eval", "front", *words, "--runs", 2, "--steps", 30)
    assert len({run["gap_error_mm"] for run in result["runs"]}) == 2
    assert result["gap_error_mm"] < 3 < result["baselines"]["standing still"]["gap_error_mm"]


def test_a_simulator_that_dies_hangs_nothing():
    with emulator() as process, closing(pair(process.address)) as world:
        world._session._client._reply_timeout = 0.5
        process.kill()
        with pytest.raises(TandemError, match=process.address):
            world.step(STILL)


def test_an_absent_simulator_is_named(monkeypatch):
    monkeypatch.setattr(client, "CONNECT_TIMEOUT", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(TandemError, match=f"cannot reach CoppeliaSim at {address}"):
            pair(address)
