import contextlib

import numpy as np
import pytest

from tandem.missions.grid.judge import GridJudge
from tandem.missions.grid.scene import PERIOD, grid_scene
from tandem.missions.grid.site import GridMission, Site
from tandem.robots.motion import STILL, Velocity
from tandem.vision.tracker import Tracker
from tandem.worlds.engines import make_simulator


@contextlib.contextmanager
def simulated(backend, seed=0, **settings):
    scene = grid_scene(Site(GridMission(**settings)), ["a", "b"], seed)
    with contextlib.closing(make_simulator(backend, scene)) as world:
        yield world, scene.arena


def heading_for(world, robot, velocity):
    """The command that moves a robot at `velocity`, x + iy, in `map`."""
    own = velocity * np.exp(-1j * world.poses()[robot, 2])
    return Velocity(own.real, own.imag)


def test_walls_stop_a_robot_and_the_judge_counts_it():
    with simulated("physics", task="u-meet") as (world, _):
        judge = GridJudge(Site(GridMission(task="u-meet")))
        for _ in range(30):
            world.step([heading_for(world, 0, 0.2), STILL])
            judge.add_poses(world.poses())
        assert world.poses()[0, 0] == pytest.approx(0.55 - 0.185, abs=0.005)
    assert judge.truth().fault == "a robot touched a wall"


def test_one_touch_spoils_a_meeting():
    judge, apart = GridJudge(Site(GridMission())), np.array([[0.6, 0.8, 0], [1.0, 0.8, 0]])
    judge.add_poses(apart)
    assert not judge.truth().fault
    judge.add_poses(np.array([[0.7, 0.8, 0], [1.0, 0.8, 0]]))
    judge.add_poses(apart)
    assert (judge.result()["success"], judge.result()["contacts"]) == (False, 1)


@pytest.mark.parametrize("backend", ["physics", "kinematic"])
def test_a_nao_acts_late_and_its_odometry_is_nearly_right(backend):
    with simulated(backend, robot="nao", cell=2) as (world, _):
        poses, measured = [world.poses()[0]], []
        for _ in range(58):
            measured.append(world.step([Velocity(0.09), STILL])[0].forward * PERIOD)
            poses.append(world.poses()[0])
    walked = np.hypot(*(np.array(poses) - poses[0])[:, :2].T)
    assert walked[8] == 0 < walked[9]
    assert walked[-1] == pytest.approx(0.45, abs=0.005)
    assert 1e-4 < abs(sum(measured) - walked[-1]) < 0.09


@pytest.mark.parametrize("task", ["meet", "u-meet", "push"])
def test_the_tracker_sees_the_true_poses_and_a_walking_head_sways(task):
    origin = {"x": 2, "y": 1, "yaw": -0.7}
    with simulated("physics", 3, task=task, robot="nao", origin=origin) as (world, arena):
        tracker, errors = Tracker(arena, world.overhead_camera), []
        for _ in range(20):
            tracking = tracker.track(world.render_overhead())
            assert not tracking.problems
            errors.append(np.array(list(tracking.poses.values())) - world.poses())
            world.step([Velocity(turn=0.01), STILL])
    errors = np.array(errors)
    assert np.abs(errors[:8, :, :2]).max() < 0.003
    assert np.abs(np.angle(np.exp(1j * errors[:8, :, 2]))).max() < 0.02
    assert 0.015 < np.hypot(*errors[:, 0, :2].T).max() < 0.03
