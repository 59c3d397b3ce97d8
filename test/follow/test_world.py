import math

import numpy as np
import pytest
from PIL import Image

from tandem.errors import TandemError
from tandem.follow import evaluation
from tandem.follow.simulation.world import KinematicWorld, Practice
from tandem.follow.standard import CAMERAS, task_for
from tandem.follow.task.course import Route
from tandem.follow.task.definition import Task
from tandem.follow.task.scene import follow_scene
from tandem.follow.task.team import Team
from tandem.robots.motion import STILL
from tandem.robots.robot_file import shipped
from tandem.worlds.engines import make_simulator
from tandem.worlds.kinematic.plain import PlainView
from tandem.worlds.kinematic.textures import read_photos

RANDOM = Practice(episode_steps=8, randomise=True)


def frames(task, seed, practice=RANDOM, photos=()):
    world = KinematicWorld(task, 8, np.random.default_rng(seed), practice, photos)
    return np.array(
        [world.reset().frames, *(world.step(task.actions[:8]).frames for _ in range(9))]
    )


@pytest.mark.parametrize("camera", CAMERAS)
def test_the_seed_decides_the_frames(camera):
    first, again, other = (frames(CAMERAS[camera], seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("gap", [0.15, 0.1503, 0.2])
def test_the_leaders_width_is_right_to_a_small_part_of_a_pixel(gap):
    task = Task()
    view, camera = PlainView(follow_scene(Team()), 1), task.camera
    view.record["side_light"] = view.record["head_light"] = 0
    robots = np.array([[[gap, 0, 0], [0, 0, 0]]])
    row = view.draw(robots)[0, 41]
    width = np.sum((row[0] - row.astype(float)) / (row[0] - float(row[42])))
    half_angle = math.asin(0.035 / (gap - camera.mount_ahead))
    assert width == pytest.approx(2 * camera.focal_length * math.tan(half_angle), abs=0.05)


def test_a_lost_follower_is_put_back_at_the_goal():
    task = Task()
    world = KinematicWorld(task, 4, np.random.default_rng(0), render=False)
    trace = evaluation.run(task, world, evaluation.stand_still, range(300))
    lost = task.formation.lost(trace.errors)
    assert lost.any()
    assert np.array_equal(lost[:-1], ~trace.counted[1:])
    assert trace.errors[~trace.counted] == pytest.approx(0, abs=1e-9)


def test_the_epuck2_acts_one_step_late():
    world = KinematicWorld(CAMERAS["epuck2"], 1, np.random.default_rng(0), render=False)
    yaws = [world.reset(), *(world.step(np.array([[0, 0.8]])) for _ in range(2))]
    start, first, second = (seen.poses[0, 1, 2] for seen in yaws)
    assert start == first < second


def test_photographs_appear_in_random_scenes(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(2, 40, 60, 3), dtype=np.uint8)
    seen = []
    for pixels in noise:
        Image.fromarray(pixels).save(tmp_path / "Lab Bänk.JPG")
        seen.append(frames(Task(), 0, photos=read_photos(tmp_path)))
    assert not np.array_equal(*seen)


def test_bad_photographs_are_named(tmp_path):
    with pytest.raises(TandemError, match="holds 0 photographs"):
        read_photos(tmp_path)
    (tmp_path / "floor.png").write_text("not a picture")
    with pytest.raises(TandemError, match=r"floor\.png cannot be read"):
        read_photos(tmp_path)


@pytest.mark.parametrize("robot", ["robotino", "nao"])
def test_a_robot_moves_sideways_and_late_as_in_the_kinematic_backend(robot):
    task = task_for(robot=shipped(robot)).model_copy(update={"delay_steps": 0})
    world = KinematicWorld(task, 1, np.random.default_rng(0), render=False)
    engine = make_simulator("kinematic", follow_scene(Team(task=task)))
    engine.place(1, world.reset().poses[0, 1])
    command = np.array([0.03, 0.02, 0.02])
    for _ in range(15):
        seen = world.step(command[None])
        engine.step([STILL, command])
    assert seen.poses[0, 1] == pytest.approx(engine.poses()[1], abs=1e-3)


def test_a_leader_pauses_and_turns_on_the_spot_at_a_waypoint():
    route = Route(waypoints=[[0, 0], [0.1, 0, 1], [0.1, 0.2]], closed=False)
    world = KinematicWorld(Task().on(route, "test"), 1, np.random.default_rng(0), render=False)
    world.reset()
    poses = np.array([world.step(np.zeros((1, 2))).poses[0, 0] for _ in range(220)])
    at_the_corner = np.hypot(*(poses[:, :2] - (0.1, 0)).T) < 0.004
    assert at_the_corner.sum() * Task().period > 1 + (math.pi / 2) / 0.6
    assert poses[-1] == pytest.approx((0.1, 0.2, math.pi / 2), abs=0.01)
