import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robot_types import EPUCK
from tandem.robots import trails
from tandem.robots.motion import STILL, Velocity, advance, relative
from tandem.robots.robot_file import shipped
from tandem.robots.robot_type import Lidar
from tandem.robots.scan import Scan
from tandem.safety.guard import MotionGuard
from tandem.safety.progress import Progress

AHEAD = Velocity(0.05, 0, 0.2)


@given(st.builds(Velocity, st.floats(), st.floats(), st.floats()))
def test_no_command_overdrives_a_wheel(command):
    guard = MotionGuard(EPUCK)
    guard.command(command, now=0)
    forward, left, turn = guard.update(now=0)
    assert abs(forward) + abs(turn) * EPUCK.axle.axle / 2 <= EPUCK.max_speed + 1e-8
    assert left == 0


def test_silence_and_nan_stop_the_robot():
    guard = MotionGuard(EPUCK)
    guard.command(AHEAD, now=1)
    assert (guard.update(now=1.49), guard.update(now=1.5)) == (AHEAD, STILL)
    guard.command(AHEAD._replace(turn=math.nan), now=1.1)
    assert guard.update(now=1.1) == STILL


def test_a_release_replays_nothing():
    guard = MotionGuard(EPUCK)
    guard.hold(True)
    guard.command(AHEAD, now=0)
    guard.hold(False)
    assert guard.update(now=0) == STILL


def test_long_trails_thin_out_evenly(monkeypatch):
    monkeypatch.setattr(trails, "MAX_POINTS", 8)
    record = trails.Trails(["a"])
    for step in range(30):
        record.add(np.array([[step, 0, 0]]))
    assert [x for x, _ in record.paths()["a"]] == pytest.approx(range(0, 30, 4))


TURTLEBOT = shipped("turtlebot4")


def drive(guard, command, seconds, points=lambda pose: np.empty((0, 2)), body=TURTLEBOT, start=0):
    """The poses and velocities of a robot with lagging motors and scans that are 0.15 s late."""
    pose, velocity, poses, told = np.zeros(3), np.zeros(3), [np.zeros(3)] * 3, []
    for step, now in enumerate(np.arange(start, start + seconds, 0.05)):
        if step % 4 == 0:
            guard.scan(points(poses[-3]), now)
        guard.command(command, now)
        told.append(guard.update(now))
        pose, velocity = advance(pose, velocity, np.array(told[-1]), 0.05, body.motor_lag)
        poses.append(pose)
    return np.array(poses), np.array(told)


def seen_from(points):
    return lambda pose: relative(pose, np.column_stack([points, np.zeros(len(points))]))[:, :2]


@settings(max_examples=40)
@given(st.sampled_from(["turtlebot3", "robotino"]), *[st.floats(-1, 1)] * 3, st.integers(0, 99))
def test_no_command_touches_what_the_scan_shows(name, forward, left, turn, seed):
    body = shipped(name).model_copy(update={"lidar": Lidar()})
    points = np.random.default_rng(seed).uniform(-1, 1, (40, 2))
    points = points[np.hypot(*points.T) > body.outer_radius + 0.02]
    command = Velocity(forward, left, turn)
    poses, _ = drive(MotionGuard(body), command, 5, seen_from(points), body)
    assert np.linalg.norm(poses[:, None, :2] - points, axis=2).min() > body.outer_radius


def test_a_narrow_door_is_passed_at_full_speed():
    wall = [(1, side * y) for side in (-1, 1) for y in np.arange(0.25, 2, 0.01)]
    poses, told = drive(MotionGuard(TURTLEBOT), Velocity(0.3), 6, seen_from(np.array(wall)))
    assert poses[-1, 0] > 1.6
    assert told[10:, 0] == pytest.approx(0.3)


def test_a_robot_that_is_too_near_may_turn_and_leave_but_go_no_nearer():
    guard = MotionGuard(TURTLEBOT)
    guard.scan(np.array([[-0.18, 0]]), 0)
    guard.command(Velocity(0.05), 0)
    assert guard.update(0).forward > 0
    guard = MotionGuard(TURTLEBOT)
    guard.scan(np.array([[0.18, 0]]), 0)
    guard.command(Velocity(0.05, 0, 0.2), 0)
    assert guard.update(0) == (0, 0, 0.2)
    assert "in the way" in guard.obstruction


def test_commands_keep_to_the_acceleration_limits_and_stops_do_not():
    guard = MotionGuard(TURTLEBOT)
    _, told = drive(guard, Velocity(0.2, 0, 0.5), 1)
    wheels = told[:, :1] + told[:, 2:] * [-0.1165, 0.1165]
    assert np.abs(np.diff(wheels, axis=0)).max() / 0.05 == pytest.approx(0.9, rel=0.01)
    assert told[-1] == pytest.approx([0.2, 0, 0.5])
    guard.command(STILL, 1)
    assert guard.update(1) == STILL


def test_a_create_3_reverses_only_over_floor_that_it_has_just_driven_on():
    guard = MotionGuard(TURTLEBOT)
    assert not drive(guard, Velocity(-0.1), 1)[0].any()
    drive(guard, Velocity(0.2), 3, start=1)
    assert -0.15 < drive(guard, Velocity(-0.1), 4, start=4)[0][-1, 0] < -0.08


def test_a_robot_with_a_lidar_stands_without_scans():
    guard = MotionGuard(TURTLEBOT)
    guard.command(AHEAD, 0)
    assert (guard.update(0), guard.blindness) == (STILL, "no new scan for 0.6 s")


@pytest.mark.parametrize("turning", [1, -1])
def test_a_scan_is_read_as_drivers_send_it(turning):
    ranges = np.array([1.0, 0.0, math.nan, math.inf, 0.05, 20.0, -math.inf, 2.0])
    scan = Scan(ranges, 0.0, turning * math.pi / 14, 0.15, 12.0)
    points = scan.points(Lidar(ahead=-0.04, yaw_deg=90))
    assert points == pytest.approx(np.array([[-0.04, 1], [-0.04 - 2 * turning, 0]]))


@pytest.mark.parametrize(
    ("name", "command", "moved", "stuck"),
    [
        ("turtlebot3", Velocity(0.2), 0.0, True),
        ("turtlebot3", Velocity(turn=0.5), 0.0, True),
        ("turtlebot3", Velocity(0.2), 0.3, False),
        ("turtlebot3", Velocity(0.002), 0.0, False),  # too slow to turn a wheel
        ("nao", Velocity(0.09), 1.0, False),
    ],
)
def test_a_robot_is_stuck_when_commands_do_not_change_its_odometry(name, command, moved, stuck):
    body, verdicts = shipped(name), []
    progress = Progress(body)
    for now in np.arange(0, 60, 0.05):
        progress.add_command(command, 0.05)
        verdicts.append(progress.is_stuck(np.multiply(command, moved * max(now - body.delay, 0))))
    assert any(verdicts) == any(verdicts[:30]) == stuck
