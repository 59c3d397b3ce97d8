"""What every engine promises on a map: walls and obstacles that are seen, scanned and hit."""

import numpy as np
import pytest
from scipy import ndimage

from tandem.follow.standard import task_for
from tandem.robots.motion import STILL, Velocity, compose
from tandem.robots.occupancy import OCCUPIED, OccupancyMap, read_map
from tandem.robots.robot_file import shipped
from tandem.scenarios.loading import SHIPPED
from tandem.vision.frames import grey
from tandem.worlds.engines import make_simulator
from tandem.worlds.scene import Block, Obstacle, Robot, Scene
from tandem.worlds.simulator import WALL

TURTLEBOT = shipped("turtlebot4")
ORIGIN = np.array([3.0, -2.0, 0.5])


def at(x, y, yaw=0.0):
    """A pose in `map`, from one along the room's walls."""
    return compose(ORIGIN, np.array([x, y, yaw]))


def room(*robots, obstacles=()):
    """4 x 2 m, with walls of 0.1 m and a partition across its lower half at x = 2 to 2.1."""
    cells = np.pad(np.zeros((18, 38), np.int8), 1, constant_values=OCCUPIED)
    cells[:10, 20] = OCCUPIED
    floor = OccupancyMap(cells, 0.1, tuple(ORIGIN))
    return Scene(0.1, robots, 0, 1, map=floor, obstacles=obstacles)


def test_a_maps_wall_stops_a_robot_and_counts(engine):
    world = engine(room(Robot(TURTLEBOT, at(1.6, 0.5))))
    world.step([STILL])
    assert not world.contacts()
    assert world.clearances() == pytest.approx([0.4 - TURTLEBOT.outer_radius], abs=0.002)
    touched = set()
    for _ in range(25):
        world.step([Velocity(0.2)])
        touched |= world.contacts()
    assert touched == {(WALL, 0)}
    assert world.clearances() == pytest.approx([0], abs=0.005)


def test_a_wall_hides_what_is_behind_it(engine):
    camera = task_for(robot=TURTLEBOT).camera
    world = engine(room(Robot(TURTLEBOT, at(1, 0.5), camera), Robot(TURTLEBOT, at(0.4, 1.5))))
    alone = grey(world.render(0)).astype(int)

    def changed_pixels(x):
        world.place(1, at(x, 0.5))
        return (np.abs(alone - grey(world.render(0))) > 12).sum()

    assert changed_pixels(1.75) > 300
    assert changed_pixels(2.4) == 0


def test_a_crate_waits_for_its_time_and_its_place_and_is_then_seen_scanned_and_hit(engine):
    def crate(x, appears):
        return Obstacle(Block(at(x, 1.5), (0.2, 0.2, 0.3), (0.05, 0.05, 0.05)), appears)

    def ahead():
        points = world.scan(0).points(TURTLEBOT.lidar)
        return points[(np.abs(points[:, 1]) < 0.05) & (points[:, 0] > 0), 0].mean()

    robot = Robot(TURTLEBOT, at(1, 1.5), task_for(robot=TURTLEBOT).camera)
    world = engine(room(robot, obstacles=[crate(1.8, 0.3), crate(1, 0)]))
    before = grey(world.render(0)).astype(int)
    for expected in 2.9, 2.9, 0.7:
        world.step([STILL])
        assert ahead() == pytest.approx(expected, abs=0.02)
    assert (np.abs(before - grey(world.render(0))) > 12).mean() > 0.02
    assert not world.contacts()
    touched = set()
    for _ in range(25):
        world.step([Velocity(0.3)])
        touched |= world.contacts()
    assert touched == {(WALL, 0)}
    assert world.clearances() == pytest.approx([0], abs=0.005)
    behind = world.scan(0).points(TURTLEBOT.lidar)
    assert ((np.abs(behind[:, 1]) < 0.05) & (np.abs(behind[:, 0] + 0.43) < 0.03)).any()


def test_the_acceleration_limit_holds_for_starting_and_stopping(engine):
    sluggish = TURTLEBOT.model_copy(update={"max_acceleration": 0.2})
    world = engine(room(Robot(sluggish, at(0.5, 1.5))))
    points = []
    for command in [Velocity(0.3)] * 20 + [STILL] * 20:
        world.step([command])
        points.append(world.poses()[0, :2])
    speeds = np.linalg.norm(np.diff(points, axis=0), axis=1) / 0.1
    assert speeds.max() == pytest.approx(0.3, abs=0.01)
    assert np.abs(speeds[5:] - speeds[:-5]).max() / 0.5 == pytest.approx(0.2, abs=0.02)


def test_a_scan_placed_by_its_mount_lies_on_the_walls_and_on_robots_that_are_tall_enough():
    tall, low = at(1.5, 1.4), at(0.5, 1.5)
    robots = Robot(TURTLEBOT, at(1, 0.6, 2)), Robot(TURTLEBOT, tall), Robot(shipped("epuck"), low)
    scene = room(*robots)
    scan = make_simulator("kinematic", scene).scan(0)
    points = compose(robots[0].pose, np.pad(scan.points(TURTLEBOT.lidar), ((0, 0), (0, 1))))[:, :2]
    on_robot = np.abs(np.linalg.norm(points - tall[:2], axis=1) - TURTLEBOT.outer_radius) < 0.02
    assert len(points) == 360
    assert 15 < on_robot.sum() < 25
    assert scene.map.clearance(points[~on_robot]).max() < 0.02


def test_a_turtlebot_can_reach_all_of_the_office_and_cannot_leave_it():
    office = read_map(SHIPPED / "maps/office.yaml")
    areas, count = ndimage.label(office.clearances > TURTLEBOT.outer_radius + 0.1)
    assert count == 2  # indoors and outdoors
    assert (areas == areas[tuple(office.cell_of([10, 7.5]))]).sum() * 0.05**2 > 170
