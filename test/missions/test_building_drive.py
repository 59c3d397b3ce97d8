"""Robots on a map, with AMCL-like poses, behind their guards."""

import numpy as np
import pytest

from building_rig import Rig, building_of, saved_map, scripted
from tandem.robots.motion import STILL
from tandem.worlds.scene import Block, Obstacle

TWO_ROOMS = [(0.2, 0.2, 2.4, 2.8), (2.4, 1.15, 4.6, 1.85), (4.6, 0.2, 6.8, 2.8)]
"""Joined by a passage 0.7 m wide."""
DEAD_END = [(0.2, 0.2, 2.4, 2.8), (2.4, 1.0, 6.0, 2.0)]
HALL = [(0.2, 0.6, 6.8, 2.4)]
ENDS = {"west": (1.2, 1.5), "east": (5.6, 1.5)}


def rig(folder, rooms, starts, *scripts, kind=Rig, places=ENDS, obstacles=(), **keys):
    starts = dict(zip("abcd", starts, strict=False))
    building = building_of(
        map=saved_map(folder, rooms, (7, 3)), places=places, starts=starts, **keys
    )
    return kind(building, scripted(building, *scripts), obstacles=obstacles)


def crate(x, y, width):
    return Obstacle(Block(np.array([x, y, 0.0]), (0.3, width, 0.5)))


def assert_all_arrive(run, seconds):
    result = run.run(seconds)
    assert run.navigator.ended, run.navigator.decisions
    assert not any(one.blocked for own in run.navigator.decisions.values() for one in own)
    assert not run.navigator.failed
    assert (result["contacts"], result["wall_contacts"]) == (0, 0)


def test_a_robot_drives_smoothly_through_a_door_at_nearly_its_top_speed(tmp_path):
    run = rig(tmp_path, TWO_ROOMS, [(1.0, 2.2)], "east")
    assert_all_arrive(run, 19)
    assert np.hypot(*(run.poses[-1][0, :2] - ENDS["east"])) < 0.12
    changes = np.abs(np.diff(np.array(run.commands)[:, 0], axis=0)).mean(axis=0) / 0.1
    assert (changes < (0.08, 1e-9, 0.3)).all()


def test_half_a_second_of_lag_does_not_make_a_robot_weave(tmp_path):
    class Late(Rig):
        def obeyed(self, commands):
            return self.commands[-5] if len(self.commands) >= 5 else [STILL]

    assert_all_arrive(rig(tmp_path, HALL, [(1.2, 1.5, 3)], "east", kind=Late), 22)


@pytest.mark.parametrize(
    ("rooms", "starts", "scripts", "seconds"),
    [
        (TWO_ROOMS, ENDS.values(), ["east", "west"], 45),
        (TWO_ROOMS, [(3.2, 1.5), (3.8, 1.5, 3.14)], ["east", "west"], 50),
        (TWO_ROOMS, [(0.7, 1), (0.7, 2), (1.4, 1.5)], ["east"] * 3, 45),
        (DEAD_END, ENDS.values(), ["east", "west"], 50),
        (DEAD_END, [(1.2, 1.5), (4.0, 1.5)], ["east", ""], 60),
        (HALL, [(0.6, 1.5), (6.4, 1.5, 3.14)], ["east", "west"], 45),
    ],
    ids=["swap rooms", "nose to nose", "one goal", "dead end", "parked", "hall"],
)
def test_robots_share_narrow_ways(tmp_path, rooms, starts, scripts, seconds):
    assert_all_arrive(rig(tmp_path, rooms, starts, *scripts), seconds)


def test_a_robot_gets_round_a_new_obstacle(tmp_path):
    run = rig(tmp_path, HALL, [ENDS["west"]], "east", obstacles=[crate(3.5, 1.5, 0.4)])
    assert_all_arrive(run, 25)


def test_a_robot_that_is_not_at_its_start_does_not_drive_at_a_wall(tmp_path):
    floor = rig(tmp_path, TWO_ROOMS[::2], [ENDS["west"]], "").building.floor
    assert not len(floor.route(1.2 + 1.5j, 5.6 + 1.5j))


def test_a_closed_door_is_reported_and_the_robot_goes_on(tmp_path):
    run = rig(tmp_path, TWO_ROOMS, [(1, 0.8)], "east west", obstacles=[crate(4.2, 1.5, 0.7)])
    result = run.run(60)
    assert [one.observation for one in run.navigator.decisions["a"]][1] == "blocked"
    assert result["reason"].endswith("the way was blocked to east; not covered: east")
    assert (result["success"], result["wall_contacts"]) == (False, 0)


class AmclDies(Rig):
    def reading(self, robot, pose):
        return None if robot and self.now > 1 else super().reading(robot, pose)


class AmclUnsure(Rig):
    def reading(self, robot, pose):
        if robot and self.now > 1:
            self.navigator.sources["b"].add_uncertainty(1.5, 0.1)
        return super().reading(robot, pose)


class Kidnapped(Rig):
    def reading(self, robot, pose):
        return super().reading(robot, pose + np.array([0, 5 * (robot and self.now > 1), 0]))


class Turned(Rig):
    def reading(self, robot, pose):
        return pose + np.array([0, 0, robot * np.pi])


class Stuck(Rig):
    def obeyed(self, commands):
        return [commands[0], STILL]


@pytest.mark.parametrize(
    ("kind", "pose", "told"),
    [
        (AmclDies, "amcl", "b is lost: AMCL has given no pose for 1."),
        (AmclUnsure, "amcl", "b is lost: AMCL is unsure by 1.50 m"),
        (Kidnapped, "amcl", "is not on the map's free floor"),
        (Turned, "topic", "b is lost: its pose and its odometry disagree"),
        (Stuck, "amcl", "is it stuck?"),
    ],
)
def test_a_robot_that_fails_stands_and_is_named_and_the_other_goes_on(tmp_path, kind, pose, told):
    places = {"west": (0.7, 0.7), "east": (6.3, 2.3)}
    starts = [(3.0, 0.7, 3.14), (3.0, 2.0)]
    run = rig(
        tmp_path,
        [(0.2, 0.2, 6.8, 2.8)],
        starts,
        "west",
        "east",
        kind=kind,
        places=places,
        pose=pose,
    )
    while (not run.navigator.failed and run.now < 30) or run.now < 10:
        run.tick()
    success, reason = run.navigator.verdict()
    assert (success, list(run.navigator.failed), run.navigator.uncovered) == (
        False,
        ["b"],
        ["east"],
    )
    assert told in reason
    assert run.commands[-1][1] == STILL
    assert run.judge.truth().fault == ""


def test_a_lost_robot_goes_on_once_it_is_found_again(tmp_path):
    class FoundAgain(Rig):
        def reading(self, robot, pose):
            self.navigator.sources["a"].add_uncertainty(2.0 if 3 < self.now < 8 else 0.1, 0.1)
            return super().reading(robot, pose)

    run = rig(tmp_path, HALL, [ENDS["west"]], "east", kind=FoundAgain)
    assert_all_arrive(run, 25)
    assert not np.any(run.commands[32:79])


@pytest.mark.parametrize("robot", ["turtlebot3", "robotino", "nao"])
def test_other_robots_swap_rooms_too(tmp_path, robot):
    run = rig(tmp_path, TWO_ROOMS, ENDS.values(), "east", "west", robot=robot, pose="topic")
    assert_all_arrive(run, 20 + 11 / run.building.speed)
