"""What every engine promises, for any scene."""

import numpy as np
import pytest

from tandem.follow.standard import CAMERAS, task_for
from tandem.follow.task.course import Course
from tandem.follow.task.scene import follow_scene
from tandem.follow.task.team import Team
from tandem.missions.grid.scene import grid_scene
from tandem.missions.grid.site import GridMission, Site
from tandem.robots.motion import STILL, Velocity, advance, relative
from tandem.robots.robot_file import NAMES, shipped
from tandem.vision.calibration import Calibration
from tandem.vision.frames import grey
from tandem.vision.tracker import Tracker
from tandem.worlds.scene import Block, Prop, Robot, Scene, Tape
from tandem.worlds.simulator import WALL


def test_every_type_moves_as_commanded_in_one_scene(engine):
    types = [shipped(name) for name in NAMES]
    scene = Scene(0.1, [Robot(kind, np.array([i, 0, 1.0])) for i, kind in enumerate(types)], 2, 4)
    world, command = engine(scene), Velocity(0.06, 0.03, 0.3)
    measured = [world.step([command] * len(types)) for _ in range(30)]
    for index, kind in enumerate(types):
        able, seconds = np.array(kind.limit(command)), 3 - kind.delay - kind.motor_lag
        pose = scene.poses[index]
        for _ in range(50):
            pose = advance(pose, able, able, seconds / 50, 1)[0]
        assert relative(pose, world.poses()[index]) == pytest.approx([0, 0, 0], abs=0.02), kind.name
        assert world.poses()[index, :2] == pytest.approx(pose[:2], abs=0.005), kind.name
        assert np.mean(measured[-15:], axis=0)[index] == pytest.approx(able, rel=0.25, abs=0.012)


def test_a_robot_that_is_set_down_stays_there_and_commands_are_limited(engine):
    world = engine(
        Scene(
            0.1,
            [Robot(shipped(n), np.array([i, 0, 0])) for i, n in enumerate(["nao", "turtlebot3"])],
            0,
            3,
        )
    )
    for _ in range(20):
        world.step([Velocity(5)] * 2)
    assert world.poses()[:, 0] - (0, 1) == pytest.approx([1.2 * 0.095, 1.92 * 0.22], abs=0.01)
    poses = np.array([[0, 1, 2], [1, 1, -1]])
    for robot, pose in enumerate(poses):
        world.place(robot, pose)
    for _ in range(12):
        world.step([STILL] * 2)
    assert world.poses() == pytest.approx(poses, abs=0.002)


@pytest.mark.parametrize(
    "task",
    [
        *CAMERAS.values(),
        task_for(robot=shipped("turtlebot4"), leader=shipped("turtlebot3")),
        task_for(
            robot=shipped("robotino").model_copy(
                update={
                    "camera": shipped("robotino").camera.model_copy(
                        update={"pitch_deg": 15, "left": 0.05}
                    )
                }
            )
        ),
    ],
    ids=[*CAMERAS, "mixed", "pitched"],
)
def test_the_leader_shows_where_the_cameras_geometry_says(engine, task):
    scene, camera, gap = follow_scene(Team(task=task), seed=2), task.mounted, task.formation.gap
    world = engine(Scene(task.period, scene.robots, 0, scene.clear, seed=2))
    world.place(1, np.zeros(3))
    world.place(0, np.array([-3 * gap, 0, 0]))
    empty = grey(world.render(1)).astype(int)
    assert empty.shape == (camera.height, camera.width)
    for left in gap / 40, -gap / 40:
        world.place(0, np.array([1.2 * gap, left, 0]))
        columns = np.flatnonzero((np.abs(empty - grey(world.render(1))) > 12).sum(axis=0) > 1)
        middle = ((1.2 * gap, left, task.look.height / 2) - camera.position) @ camera.axes
        expected = Calibration.of(camera).project(middle[None])[0, 0]
        assert columns[[0, -1]].mean() == pytest.approx(expected, abs=1.5)
        width = camera.focal_length * task.leader_robot.size.width / middle[2]
        assert np.ptp(columns) == pytest.approx(width, rel=0.15, abs=4)


def test_walls_stop_robots_and_contacts_tell_who_touched(engine):
    robots = [("turtlebot3", (0, 0, 0)), ("robotino", (0.4, 0, np.pi)), ("robotino", (0, 1, 0))]
    wall = Block(np.array([0.35, 1, 0]), (0.1, 1, 0.2))
    world = engine(
        Scene(0.1, [Robot(shipped(n), np.array(pose)) for n, pose in robots], 0, 2, [wall])
    )
    world.step([STILL] * 3)
    touched = world.contacts()
    assert not touched
    for _ in range(20):
        world.step([STILL, Velocity(0.1), Velocity(0.1)])
        touched |= world.contacts()
    assert touched == {(0, 1), (WALL, 2)}
    assert world.poses()[2, 0] == pytest.approx(0.3 - 0.185, abs=0.005)


def test_a_camera_sees_walls_and_props(engine):
    task, block = (
        task_for(robot=shipped("turtlebot3")),
        Block(np.array([0.6, 0.15, 0]), (0.1, 0.1, 0.3), (0.1, 0.1, 0.1)),
    )
    robots = [Robot(task.robot, np.zeros(3), task.camera)]
    wall = block._replace(pose=np.array([0.6, -0.15, 0]))
    world = engine(Scene(0.1, robots, 0, 2, walls=[wall], props=[Prop(block, 1)], seed=2))
    before = grey(world.render(0)).astype(int)
    world.place(1, np.array([-1, 0, 0]))
    left, right = np.array_split(np.abs(before - grey(world.render(0))) > 12, 2, axis=1)
    assert left.mean() > 0.1 > 0.01 > right.mean()
    world.place(1, block.pose)
    assert np.abs(before - grey(world.render(0))).max() < 3
    middle = len(before) // 2
    assert before[middle, -60] == pytest.approx(before[middle, -50], abs=2)  # the wall's face
    assert np.ptp(before[middle, -90:-10]) > 12


@pytest.mark.parametrize("robot", ["robotino", "nao"])
def test_the_box_yields_to_two_robots_and_not_to_one(engine, robot):
    site = Site(GridMission(task="push", robot=robot, grid={"map": "..\nBB\n12"}))
    world = engine(grid_scene(site, ["a", "b"], 0))

    def push(*robots):
        own = 0.06j * np.exp(-1j * world.poses()[:2, 2]) * np.isin((0, 1), robots)
        world.step([Velocity(one.real, one.imag) for one in own])

    start = world.poses()[2]
    for _ in range(120):
        push(0)
    assert world.poses()[2] == pytest.approx(start, abs=0.005)
    assert start[1] - world.poses()[0, 1] < 0.38
    for _ in range(120):
        push(0, 1)
    assert world.poses()[2, 1] > start[1] + 0.2


@pytest.mark.parametrize(
    "scene",
    [
        grid_scene(
            Site(GridMission(task="push", robot="nao", origin={"x": 1, "y": 2, "yaw": 0.4})),
            "ab",
            0,
        ),
        follow_scene(Team(), tracked=True),
        follow_scene(Team(task=task_for(robot=shipped("turtlebot3"))), tracked=True),
    ],
    ids=["mission", "e-pucks", "turtlebots"],
)
def test_the_tracker_finds_the_true_poses_wherever_there_is_an_overhead_camera(engine, scene):
    world = engine(scene)
    assert (world.overhead_camera is None) == (engine.name == "kinematic")
    if world.overhead_camera:
        poses = Tracker(scene.arena, world.overhead_camera).track(world.render_overhead()).poses
        seen = np.array([poses[marker.name] for marker in scene.arena.robots])
        assert seen[:, :2] == pytest.approx(world.poses()[:, :2], abs=0.005)


@pytest.mark.parametrize("points", [Course().path.points, np.array([[0, 0], [1.0, 0]])])
def test_a_tape_reaches_both_its_ends(points):
    corners = Tape(points, 0.015).mesh(0, (0, 0, 0)).vertices[:, :2]
    ends = corners[:2].mean(axis=0), corners[-2:].mean(axis=0)
    assert np.array(ends) == pytest.approx(points[[0, -1]], abs=0.002)
