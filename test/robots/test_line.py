import numpy as np
import pytest

from emulators.epuck import floor_readings
from tandem.follow.task.course import Course, Pace
from tandem.robots.line import LineFollower
from tandem.robots.motion import advance

LAP = Course().path

LINE = LAP.poses[:, :2]


@pytest.mark.parametrize("period", [0.025, 0.1])
def test_the_leader_keeps_to_the_line_for_a_lap_at_the_papers_pace(period):
    follower, rng = LineFollower(), np.random.default_rng(0)
    pose, odometry, velocity, late = LAP.pose_at(0.0), np.zeros(3), np.zeros(2), np.zeros(2)
    driven = backwards = worst = 0.0
    while driven < LAP.length:
        speed, seconds = Pace(speed=0.12 if period < 0.1 else 0.06).draw(rng)
        for _ in range(round(seconds / period)):
            command = follower.command(floor_readings(pose, LINE[::2]), odometry, speed)
            odometry, _ = advance(odometry, velocity, late, period, 0.02)
            pose, velocity = advance(pose, velocity, late * (1, 1.03), period, 0.02)
            late = np.array(command[::2])
            driven, backwards = driven + late[0] * period, backwards + min(late[0], 0) * period
        worst = max(worst, np.hypot(*(LINE - pose[:2]).T).min())
    assert backwards < -0.3
    assert worst < 0.008


@pytest.mark.parametrize("floor", [(900, 880, 910), (200, 210, 190), (0, 0, 0)])
def test_no_line_is_no_command(floor):
    follower = LineFollower()
    assert follower.command(floor, np.zeros(3), 0.05) is None
    assert follower.command((300, 900, 900), np.zeros(3), 0.05).turn > 0
    assert follower.command(floor, np.array([0.005, 0, 0]), 0.05).turn > 0
    assert follower.command(floor, np.array([0.02, 0, 0]), 0.05) is None
