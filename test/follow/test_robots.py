"""Following with robots other than e-pucks, and in formations other than the one trained."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from follow_support import follow
from robot_types import BOXY_URDF, robot_file
from tandem.errors import TandemError
from tandem.follow import evaluation, fit
from tandem.follow.control.formation import FormationAdapter
from tandem.follow.control.history import CommandHistory
from tandem.follow.policy import Policy
from tandem.follow.standard import CAMERAS, task_for
from tandem.follow.task.definition import Task
from tandem.follow.training.request import recipe_from
from tandem.follow.trial import check_fit_for_hardware
from tandem.robots.appearance.models import pieces_of
from tandem.robots.robot_file import shipped
from tandem.vision.camera import Camera

OTHERS = ["turtlebot3", "turtlebot4", "robotino", "nao"]


def test_the_epucks_tasks_are_what_they_were():
    wifi = Task(camera=Camera(width=160, height=120, fov_deg=37.6), period=0.1, delay_steps=1)
    top = Task(camera=Camera(view="top", mount_ahead=0, mount_height=0.55))
    assert {"front": Task(), "top": top, "epuck2": wifi} == CAMERAS


def test_a_task_follows_from_the_bodies():
    task = task_for(robot=shipped("turtlebot4"), leader=shipped("turtlebot3"), gap=0.75)
    assert task.leader.speed == pytest.approx(0.22 / 2, rel=0.06)
    assert (task.formation.max_gap_error, task.course.scale) == pytest.approx((0.3, 5))
    with pytest.raises(TandemError, match=r"too near for turtlebot4 behind turtlebot4; use 0.513"):
        recipe_from({"robot": "turtlebot4", "task": {"formation": {"gap": 0.3}}}, "options")


@pytest.mark.parametrize("name", OTHERS)
def test_each_shipped_policy_follows_its_twin_in_new_rooms_and_is_fit_for_hardware(name):
    policy = Policy.load(name)
    assert policy.task == task_for(robot=shipped(name), brisk=True).model_copy(
        update={"action_levels": 11}
    )
    world = evaluation.make_world("physics", policy.task, 2, evaluation.scoring_rng(7), render=True)
    trace = evaluation.run(
        policy.task, world, evaluation.from_pixels(policy, policy.task, 2), range(40)
    )
    assert trace.score()["gap_error_mm"] < 30 * policy.task.formation.gap
    assert trace.score()["lost"] == 0
    check_fit_for_hardware(name)


def test_sight_learns_only_what_no_shipped_one_knows(tmp_path):
    def updates(**changes):
        return recipe_from(changes, "options")[0].sight.updates

    (tmp_path / "boxy.urdf").write_text(BOXY_URDF)
    assert updates(robot="turtlebot3", task={"formation": {"gap": 0.5}}) == 0
    assert updates(robot="robotino", leader="turtlebot4") == 0
    assert (
        0
        < updates(robot="turtlebot3", leader="turtlebot4")
        < updates(robot=str(robot_file(tmp_path, model="boxy.urdf")))
    )


def test_a_policy_holds_its_robots_model_and_outlives_its_files(tmp_path, in_a_folder):
    (folder := tmp_path / "robot").mkdir()
    (folder / "boxy.urdf").write_text(BOXY_URDF)
    words = "--robot", robot_file(folder, model="boxy.urdf"), "--steps", 256
    follow("train", "--out", tmp_path / "run", *words, "--set", "sight={updates: 2, batch: 4}")
    shutil.rmtree(folder)
    (tmp_path / "run" / "policy.safetensors").rename(moved := tmp_path / "moved.bin")
    leader = Policy.load(moved).task.leader_robot
    assert (leader.name, len(pieces_of(leader))) == ("boxy", 3)
    assert str(folder) not in str(Policy.load(moved).task)
    words = "--world", "physics", "--runs", 1, "--steps", 3, "--report", tmp_path / "r.html"
    assert follow("eval", moved, *words)["gap"] == Policy.load(moved).task.formation.gap


def test_a_policy_for_other_robots_is_refused_with_the_command_that_trains_one():
    with pytest.raises(TandemError, match=r"its follower is epuck.*--robot turtlebot3`"):
        follow("eval", "front", "--robot", "turtlebot3")
    with pytest.raises(TandemError, match=r"its leader is turtlebot3.*turtlebot3 --leader nao"):
        follow("eval", "turtlebot3", "--leader", "nao")
    with pytest.raises(TandemError, match="no policy is shipped for robotino behind nao"):
        fit.shipped_for(shipped("robotino"), shipped("nao"))


@given(
    st.sampled_from(["turtlebot3", "robotino"]),
    st.floats(0.4, 1),
    st.floats(-0.9, 0.9),
    st.floats(-1, 1),
    st.floats(-1, 1),
)
def test_the_leaders_place_moves_as_control_asked_in_any_formation(name, gap, angle, speed, turn):
    task = task_for(robot=shipped(name))
    adapter = FormationAdapter(task, task.formation.goal, CommandHistory(task))
    speed, turn = 0.02 * speed, 0.05 * turn
    adapter.goal = goal = gap * np.exp(1j * angle)
    velocity = adapter.to_command(speed, turn)
    carried = velocity.forward + 1j * (velocity.left + velocity.turn * goal)
    assert carried == pytest.approx(speed + 1j * turn * task.formation.goal, abs=1e-8)
    assert (velocity.left != 0) == (name == "robotino" and abs(turn) > 1e-8) or abs(turn) < 1e-6
    assert adapter.to_action(velocity) == pytest.approx((speed, turn), abs=1e-8)
