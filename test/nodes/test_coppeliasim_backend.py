"""Both tasks, and the trainer, through CoppeliaSim or its emulator."""

from contextlib import closing

import pytest

from scenario_support import nodes_of, run_nodes
from tandem.worlds.coppeliasim.client import Client
from users_scene import snapshot, two_epucks


@pytest.fixture
def run(coppeliasim):
    def run(name, **changes):
        changes |= {"backend": "coppeliasim", "coppeliasim": coppeliasim}
        return run_nodes(nodes_of(name, changes))

    return run


def test_follow(run):
    result = run("follow", seconds=4, report=False)
    assert (result["success"], result["seconds"]) == (True, 4)
    assert result["gap_error_mm"] < 3


def test_following_in_the_users_scene_through_the_users_sensor(run, coppeliasim):
    theirs = {"body": "ePuck"}, {"body": "ePuck[1]", "camera": "camera"}
    robots = [{"name": name, "in_scene": one} for name, one in zip("ab", theirs, strict=True)]
    with closing(Client(coppeliasim)) as user, two_epucks(user.sim):
        before, result = snapshot(user.sim), run("follow", seconds=5, robots=robots, report=False)
        assert snapshot(user.sim) == before
    assert result["success"]
    assert result["gap_error_mm"] < 4


def test_a_run_waits_out_a_pause(bench, coppeliasim):
    changes = {"backend": "coppeliasim", "coppeliasim": coppeliasim, "seconds": 2}
    nodes = {
        s.executable: bench.start(s.executable, s.namespace, **s.parameters)
        for s in nodes_of("follow", changes)
        if not s.launch_only
    }
    simulator = nodes["simulator"]
    with closing(Client(coppeliasim)) as user:
        bench.until(lambda: simulator.steps > 5)
        user.sim.pauseSimulation()
        bench.until(lambda: bench.statuses().get("/simulator") == "paused")
        assert simulator.steps < 10
        user.sim.startSimulation()
        bench.until(lambda: simulator.done)
        assert user.sim.getSimulationTime() == pytest.approx(2.05)
    assert simulator.outcome().success


def test_a_mission(run):
    result = run("push", grid={"map": "..\nBB\n12"}, report=False)
    assert (result["success"], result["contacts"]) == (True, 0)


def test_the_trainer_resets_it(run, tmp_path):
    settings = {"warm_up_steps": 1000, "epsilon_start": 1, "epsilon_end": 1}
    result = run("train", seconds=12, training={"out": str(tmp_path), "settings": settings})
    assert result["lost"] >= 2
    assert result["steps"] > 200
