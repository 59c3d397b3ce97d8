import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from follow_support import follow, simulated
from tandem.errors import TandemError
from tandem.follow import evaluation
from tandem.follow.standard import task_for
from tandem.follow.task.course import Course, Route
from tandem.follow.task.leading import PathFollower
from tandem.robots.motion import STILL, wrap
from tandem.robots.robot_file import shipped

SQUARE = [[0, 0], [1, 0, 4], [1, 1], [0, 1]]


def drive(robot, seconds, **route):
    """The leader's pose at each step, in the kinematic engine."""
    task = task_for(robot=shipped(robot)).on(Route(**route), "course")
    world, poses = simulated("kinematic", task), []
    leader = PathFollower(task.leader_robot, task.course, task.leader, np.random.default_rng(0))
    for now in np.arange(0, seconds, task.period):
        poses.append(world.poses()[0])
        world.step([leader.command(poses[-1], now), STILL])
    return np.array(poses), task


@pytest.mark.parametrize(
    ("robot", "seconds", "slack"), [("turtlebot3", 125, 0.03), ("nao", 260, 0.06)]
)
def test_the_leader_pauses_turns_on_the_spot_and_goes_round_again(robot, seconds, slack):
    poses, task = drive(robot, seconds, waypoints=SQUARE)
    assert np.abs(np.abs(poses[:, :2] - 0.5).max(axis=1) - 0.5).max() < slack
    assert np.unwrap(poses[:, 2])[-1] > 4 * np.pi - 0.1
    first_lap = poses[: len(poses) // 3]
    waiting = (np.hypot(*(first_lap[:, :2] - (1, 0)).T) < slack) & (np.abs(first_lap[:, 2]) < 0.02)
    assert 4 <= task.period * waiting.sum() < 7


def test_an_open_course_ends_and_rounded_corners_need_no_stop():
    poses, task = drive(
        "turtlebot3", 40, waypoints=[[0, 0], [1, 0], [1, 1]], closed=False, corner_radius=0.3
    )
    assert poses[-1] == pytest.approx([1, 1, np.pi / 2], abs=0.03)
    speeds = np.hypot(*np.diff(poses[:, :2], axis=0).T) / task.period
    assert speeds[5:170] == pytest.approx(np.full(165, task.leader.speed), rel=0.02)
    assert np.hypot(*(poses[:, :2] - (1, 0)).T).min() == pytest.approx(
        0.3 * (2**0.5 - 1), abs=0.015
    )


def test_a_course_that_crosses_itself_is_driven_in_order():
    corners = [[0, 0], [2, 2], [2, 0], [0, 2]]
    poses, _ = drive("turtlebot3", 90, waypoints=corners, corner_radius=0.1)
    visits = [np.hypot(*(poses[:, :2] - corner).T).argmin() for corner in corners[1:]]
    assert visits == sorted(visits)
    assert np.hypot(*(poses[visits[-1], :2] - corners[-1])) < 0.25


POINT = st.tuples(st.integers(-5, 5), st.integers(-5, 5))


@settings(max_examples=50)
@given(st.lists(POINT, min_size=3, max_size=6, unique=True), st.sampled_from([0, 0.2, 9]))
def test_any_closed_course_closes(points, radius):
    path = Course(waypoints=points, corner_radius=radius).path
    assert path.poses[-1, :2] == pytest.approx(path.poses[0, :2], abs=1e-6)
    assert wrap(path.poses[-1, 2] - path.poses[0, 2]) == pytest.approx(0, abs=1e-6)


def test_a_leader_far_from_its_path_does_not_drive():
    task = task_for()
    leader = PathFollower(task.leader_robot, task.course, task.leader, np.random.default_rng(0))
    assert leader.command(np.array([3.0, 0, 0]), 0) is None
    assert leader.command(task.course.path.pose_at(1.0), 0).forward != 0


def test_a_wide_gap_gets_runs_long_enough_to_lose_a_follower_that_does_not_turn():
    task = task_for(gap=0.5)
    assert (evaluation.usual_steps(task_for()), evaluation.usual_steps(task)) == (1000, 3300)
    assert task.formation.max_gap_error == pytest.approx(0.2)

    def straight(seen):
        return np.column_stack([(2 * seen.errors[:, 0]).clip(-0.08, 0.08), np.zeros((4, 2))])

    world = evaluation.make_world("kinematic", task, 4, evaluation.scoring_rng(0), render=False)
    assert evaluation.run(task, world, straight, range(3300)).score()["lost"] > 8


def test_eval_takes_a_course_and_compares_policies(tmp_path):
    (course := tmp_path / "square.yaml").write_text("waypoints: [[0, 0], [0.2, 0, 1], [0.2, 0.4]]")
    words = "--runs", 1, "--steps", 160, "--report", tmp_path / "r.html", "--course", course
    result = follow("eval", "front", "epuck2", *words)
    assert list(result["policies"]) == ["front", "epuck2"]
    assert all(s["gap_error_mm"] < 6 and not s["lost"] for s in result["policies"].values())
    assert result["baselines"]["standing still"]["lost"] > 2
    course.write_text("waypoints: [[0, 0], [0, 0], [1, 0]]")
    with pytest.raises(TandemError, match=r"square.yaml: there are 2 different waypoints"):
        follow("eval", "front", *words)
