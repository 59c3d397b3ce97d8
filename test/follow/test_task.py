import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tandem  # noqa: F401
from tandem.follow.task.course import Course
from tandem.follow.task.definition import Formation, Task
from tandem.robots.motion import compose, relative, wrap

LAP = Course().path

poses = st.tuples(st.floats(-2, 2), st.floats(-2, 2), st.floats(-7, 7)).map(np.array)


@given(poses, poses)
def test_compose_undoes_relative(origin, pose):
    back = compose(origin, relative(origin, pose))
    assert back[:2] == pytest.approx(pose[:2], abs=1e-9)
    assert math.sin((back[2] - pose[2]) / 2) == pytest.approx(0, abs=1e-9)


@given(poses, st.floats(0.11, 0.5), st.floats(-60, 60), st.floats(-0.03, 0.05), st.floats(-1, 1))
def test_a_placed_follower_has_the_errors_asked_for(leader, gap, angle, gap_error, turned):
    formation, errors = Formation(gap=gap, angle_deg=angle), np.array([gap_error, 0.1])
    follower = formation.place(leader, errors, turned)
    assert formation.errors(leader, follower) == pytest.approx(errors, abs=1e-9)


@pytest.mark.parametrize(
    ("millimetres", "degrees", "reward"),
    [(0, 0, 1), (30, 0, 0.75), (0, -10, 0.75), (-30, 10, 0.5), (61, 0, -10), (0, 21, -10)],
)
def test_the_papers_reward(millimetres, degrees, reward):
    errors = np.array([millimetres / 1000, math.radians(degrees)])
    assert Formation().reward(errors) == pytest.approx(reward)


def test_actions_are_five_speeds_by_five_turn_rates():
    actions = Task().actions
    assert len(np.unique(actions, axis=0)) == 25
    assert np.unique(actions[:, 0]) == pytest.approx([-0.08, -0.04, 0, 0.04, 0.08])
    assert np.unique(actions[:, 1]) == pytest.approx([-0.8, -0.4, 0, 0.4, 0.8])


def test_the_path_closes_and_bends_both_ways():
    curvature = np.diff(LAP.poses[:, 2]) / np.diff(LAP.distances)
    assert pytest.approx(4, abs=0.1) == LAP.length
    assert LAP.poses[-1, :2] == pytest.approx(LAP.poses[0, :2], abs=1e-4)
    assert wrap(LAP.poses[-1, 2]) == pytest.approx(0, abs=1e-6)
    assert (curvature.min(), curvature.max()) == pytest.approx((-1 / 0.14, 1 / 0.14))
