import cmath

import numpy as np
import pytest

from rehearsal import NOISY, Rig, scripted
from tandem.errors import TandemError
from tandem.missions import navigator
from tandem.missions.grid.moves import PUSH_SPEED
from tandem.missions.grid.site import GridMission, Site
from tandem.missions.mission import PERIOD
from tandem.robots.motion import STILL, Velocity
from tandem.worlds.disturbance import Disturbance

SCRIPTS = {
    "meet": ("right down stay", "up left stay"),
    "u-meet": ("down down right stay", "down down left stay"),
    "push": ("forward turn-left forward", "forward turn-right forward"),
}
CORNER = ("right right stay", "up up stay")


def rig(*scripts, kind=Rig, seed=0, noise=None, **settings):
    mission = GridMission(**settings)
    return kind(mission, scripted(Site(mission), *(scripts or SCRIPTS[mission.task])), seed, noise)


def assert_clean_success(result):
    assert result["success"], result
    assert result["wall_contacts"] == 0
    assert result["reason"] in ("the robots met", "the box is delivered")


@pytest.mark.parametrize("task", SCRIPTS)
@pytest.mark.parametrize(
    ("robot", "diameter"),
    [("robotino", None), ("robotino", 0.45), ("nao", None), ("turtlebot4", None), ("epuck", None)],
)
def test_every_mission_succeeds(task, robot, diameter):
    result = rig(task=task, robot=robot, diameter=diameter).run()
    assert_clean_success(result)
    assert result["least_gap_mm"] > 30


@pytest.mark.parametrize("task", SCRIPTS)
@pytest.mark.parametrize("robot", ["robotino", "nao", "turtlebot3"])
def test_every_mission_survives_a_poor_tracker(task, robot):
    for seed in range(2):
        assert_clean_success(rig(task=task, robot=robot, seed=seed, noise=NOISY).run())


@pytest.mark.parametrize("robot", ["robotino", "nao"])
@pytest.mark.parametrize("scripts", [CORNER, ("right right stay stay", "stay stay up up")])
def test_robots_share_a_corner_arriving_together_or_in_turn(robot, scripts):
    run = rig(*scripts, robot=robot)
    assert_clean_success(run.run())
    assert (run.world.poses()[:, :2] > 1.1).all()


@pytest.mark.parametrize("wander", [0.04, 0.08])
def test_a_tight_corner_is_shared_only_if_the_tracker_allows_it(wander):
    result = rig(*CORNER, noise=Disturbance(wander=wander)).run()
    assert result["wall_contacts"] == result["contacts"] == 0
    assert result["success"] == (wander == 0.04), result
    assert result["success"] or "use larger cells or a better tracker" in result["reason"]


def test_turtlebots_push_on_their_wheels():
    mission = GridMission(task="push", robot="turtlebot3")
    run = Rig(mission, scripted(Site(mission), *SCRIPTS["push"]), backend="physics")
    assert_clean_success(run.run())
    assert not any(velocity.left for commands, _, _ in run.log for velocity in commands)


def test_the_grid_lies_where_the_scenario_puts_it():
    run = rig(*CORNER, origin={"x": 4, "y": -2, "yaw": 2.0}, cell=0.7)
    assert_clean_success(run.run())
    top_right = 4 - 2j + cmath.rect(1, 2.0) * 1.75 * (1 + 1j)
    assert all(abs(complex(x, y) - top_right) < 0.5 for x, y, _ in run.world.poses())


def test_one_waits_where_they_cannot_pass():
    run = rig("right stay", "left stay", grid={"map": ".12."})
    assert_clean_success(run.run())
    assert [own[0].blocked for own in run.navigator.decisions.values()] == [False, True]


def test_one_waits_outside_a_cell_too_small_for_both():
    run = rig(*CORNER, diameter=0.45)
    result = run.run()
    assert (result["success"], result["contacts"], result["wall_contacts"]) == (False, 0, 0)
    assert result["reason"] == "the policy did not reach the goal in 3 steps"
    assert [own[1].blocked for own in run.navigator.decisions.values()] == [False, True]


def test_a_robotino_moves_sideways_and_a_nao_turns_and_walks_straight():
    robotino, nao = rig(robot="robotino"), rig(robot="nao")
    robotino.run(), nao.run()
    assert np.ptp([poses[0, 2] for _, _, poses in robotino.log]) < 0.01
    forward, left, _ = np.abs([commands[0] for commands, _, _ in nao.log]).sum(axis=0)
    assert left < 0.1 * forward


def test_a_move_into_a_wall_is_not_driven():
    run = rig("up left", "down right")
    result = run.run()
    assert result["wall_contacts"] == 0
    assert np.abs(run.log[0][2] - run.log[-1][2])[:, :2].max() < 0.07


def test_pushing_is_announced_and_slow_whenever_a_robot_is_at_the_box():
    run = rig(task="push")
    run.run()
    touching = 0
    for commands, pushing, poses in run.log:
        if poses[2, 1] - poses[:2, 1].max() < 0.165 + 0.185 + 0.01:
            touching += 1
            assert pushing == ("r1", "r2")
        if pushing:
            assert max(np.hypot(*velocity[:2]) for velocity in commands) < 1.1 * PUSH_SPEED
    assert touching > 30
    assert run.log[0][1] == run.log[-1][1] == ()


def test_a_robot_does_not_push_alone():
    run = rig("forward turn-left forward", "stay stay stay", task="push")
    assert not run.run()["success"]
    assert not any(pushing for _, pushing, _ in run.log)
    assert (run.log[0][2][2] == run.log[-1][2][2]).all()


class Unseen(Rig):
    def tracked(self):
        return {
            name: pose for name, pose in super().tracked().items() if name != "r2" or self.now < 2
        }


class NeverSeen(Rig):
    def tracked(self):
        return {"r1": super().tracked()["r1"]}


class Stuck(Rig):
    def obeyed(self, commands):
        return [commands[0], STILL]


class Spinning(Rig):
    """The second robot's wheels turn, and it stays where it is."""

    def tracked(self):
        return super().tracked() | {"r2": self.log[0][2][1]} if self.log else super().tracked()


class CarriedOut(Rig):
    def tracked(self):
        return super().tracked() | ({"r1": np.array([-0.5, 1, 0])} if self.now > 2 else {})


class Backwards(Rig):
    def obeyed(self, commands):
        return [Velocity(*np.negative(commands[0])), commands[1]]


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (Unseen, "no fresh pose of r2 for over 1 s"),
        (NeverSeen, "no fresh pose of r2 within 30 s"),
        (Stuck, "r2's move did not end"),
        (Spinning, "r2's move did not end"),
        (CarriedOut, "r1 is outside the arena, at (-0.50, 1.00)"),
        (Backwards, "r1 "),
    ],
)
def test_a_fault_stops_the_whole_team_with_the_reason(kind, reason):
    run = rig(kind=kind)
    result = run.run()
    assert result["reason"].startswith(reason)
    assert (run.navigator.succeeded, result["contacts"]) == (False, 0)
    assert all(commands == [STILL, STILL] for commands, _, _ in run.log[-3:])
    if kind is Unseen:
        last_moved = max(tick for tick, (commands, _, _) in enumerate(run.log) if any(commands[0]))
        assert last_moved * PERIOD == pytest.approx(2.9, abs=0.11)  # the last pose came at 1.9 s


def test_a_box_that_stays_put_is_not_called_delivered():
    class Slipping(Rig):
        def tracked(self):
            return super().tracked() | {"box": np.array([1.1, 0.825, 0])}

    run = rig(kind=Slipping, task="push")
    assert run.run()["reason"].startswith("the box should be in cells (1, 0) and (2, 0)")


def test_robots_in_the_wrong_cells_do_not_move():
    class Swapped(Rig):
        def tracked(self):
            return dict(zip(("r2", "r1"), self.world.poses(), strict=True))

    run = rig(kind=Swapped)
    assert "r1 is in cell (2, 2), but the policy starts it in cell (0, 0)" in run.run()["reason"]
    assert all(commands == [STILL, STILL] for commands, _, _ in run.log)


def test_a_hold_pauses_the_mission_and_its_time_limits():
    class Held(Rig):
        def tick(self):
            self.held = 2 < self.now < 60
            super().tick()

    run = rig(kind=Held, robot="nao")
    assert_clean_success(run.run())
    assert all(commands == [STILL, STILL] for commands, _, _ in run.log[21:599])


@pytest.mark.parametrize("robot", ["robotino", "nao", "turtlebot3"])
@pytest.mark.parametrize("since", [0, 1.5, 2.5, 4])
def test_frozen_odometry_stops_the_team_before_anything_is_touched(robot, since):
    class Frozen(Rig):
        def tick(self):
            before = self._odometry[1].copy()
            super().tick()
            if self.now > since:
                self._odometry[1] = before

    result = rig(kind=Frozen, task="u-meet", robot=robot).run()
    assert result["reason"].startswith("r2 moves, but its odometry keeps giving one pose")
    assert (result["success"], result["contacts"], result["wall_contacts"]) == (False, 0, 0)


def test_a_robot_that_is_driven_off_during_a_stop_goes_back_and_on():
    class Joystick(Rig):
        def obeyed(self, commands):
            self.held = 2 < self.now < 6
            down = 0.1 * np.exp(-1j * (np.pi / 2 + self.world.poses()[0, 2]))
            return [Velocity(down.real, down.imag), STILL] if self.held else commands

    assert_clean_success(rig(kind=Joystick).run())


def test_the_team_waits_while_a_driver_keeps_its_robot_still():
    class Rivalled(Rig):
        def obeyed(self, commands):
            fault = "stopped: a joystick sends too" if 2 < self.now < 60 else ""
            self.navigator.driver_faults["r2"] = fault
            return [commands[0], STILL] if fault else commands

    assert_clean_success(rig(kind=Rivalled).run())


def test_a_silent_or_confused_planner_is_named(monkeypatch):
    monkeypatch.setattr(navigator, "PLANNER_TIMEOUT", 2)
    run = rig()
    decide = run.navigator.add_action
    run.navigator.add_action = lambda name, *answer: name == "r1" and decide(name, *answer)
    assert run.run()["reason"] == "no action from r2's planner for 2 s"
    with pytest.raises(TandemError, match="r2's planner chose 'jump'"):
        decide("r2", 0, "jump")
