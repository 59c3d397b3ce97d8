import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_types import EPUCK
from tandem.robots import trails
from tandem.robots.motion import STILL, Velocity
from tandem.safety.guard import MotionGuard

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
