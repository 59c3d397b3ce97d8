"""The safety rules, with a scripted detector and controller, and with the shipped ones."""

import cmath
import math
from pathlib import Path

import cv2
import numpy as np
import pytest

from follow_support import simulated
from tandem.follow.control.camera_faults import CameraWatch
from tandem.follow.control.loop import ControlLoop
from tandem.follow.control.states import FollowState
from tandem.follow.follower import Follower
from tandem.follow.perception.detector import Detection
from tandem.follow.standard import CAMERAS
from tandem.follow.task.definition import Task
from tandem.robots.motion import STILL, Velocity, advance, relative

TASK = Task()
RELEASED = Path(__file__).parent / "released" / "2" / "policy.safetensors"


class Scripted:
    """A robot that sees whatever of `robots` is in view, and closes the gap to one."""

    has_detector = True

    def __init__(self, *robots):
        self.robots, self.pose, self.blocked, self.reckless = list(robots), np.zeros(3), 0, None
        self._loop, self._stamp = ControlLoop(TASK, self, TASK.formation.goal), 0
        self._rng = np.random.default_rng(0)
        self.room = cv2.resize(self._rng.uniform(30, 220, (8, 8)), (84, 84), interpolation=0)

    def detect(self, frames, actions, expected):
        places = [
            complex(*relative(self.pose, np.array([r.real, r.imag, 0]))[:2]) for r in self.robots
        ]
        return [Detection(p, 1, 0, self.blocked) for p in places if abs(cmath.phase(p)) < 0.45]

    def act(self, leader, actions, reset):
        if self.reckless or not leader:
            return np.array(self.reckless or (0.08, 0.8))
        return np.clip([8 * (leader.gap - 0.15), 8 * leader.bearing], (-0.08, -0.8), (0.08, 0.8))

    def view(self):
        """A room that changes at each step, so that no rule takes the camera for frozen."""
        return np.roll(self.room, self._stamp // round(TASK.period * 1e9) * 5, axis=1)

    def run(self, seconds, picture=None, moves=True, held=False):
        decisions = []
        for _ in range(round(seconds / TASK.period)):
            pixels = picture(self._rng) if picture else self._rng.normal(self.view(), 2)
            self._stamp += round(TASK.period * 1e9)
            stack = np.array([np.clip(pixels, 0, 255)] * 4, np.uint8)
            decisions.append(self._loop.step(stack, self._stamp, held))
            command = np.array(decisions[-1].velocity) * (moves and not held)
            self.pose = advance(self.pose, command, command, TASK.period, 1)[0]
        return decisions


def travel(decisions):
    return TASK.period * np.sum([decision.velocity[::2] for decision in decisions], axis=0)


def glow(shape):
    down, across = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
    return 120 - 40 * (across - 0.3) ** 2 - 25 * down**2


BLIND = {
    "black": lambda rng, shape: np.zeros(shape),
    "white": lambda rng, shape: np.full(shape, 255),
    "dark": lambda rng, shape: rng.normal(12, 3, shape),
    "a finger": lambda rng, shape: rng.normal(glow(shape), 2),
    "grey noise": lambda rng, shape: rng.normal(100, 20, shape),
    "static": lambda rng, shape: rng.uniform(0, 255, shape),
}


@pytest.mark.parametrize("policy", [*CAMERAS, RELEASED], ids=lambda name: Path(name).stem)
@pytest.mark.parametrize("fault", BLIND)
def test_a_blind_follower_stands_at_once(policy, fault):
    follower, rng = Follower(policy), np.random.default_rng(0)
    camera = follower.policy.task.camera
    for step in range(20):
        image = BLIND[fault](rng, (camera.height, camera.width)).clip(0, 255).astype(np.uint8)
        speed, turn, state, leader = follower.step(image, step / 10)
        assert (speed, turn, state.blind, leader) == (0, 0, True, None)


@pytest.mark.parametrize("buffers", [1, 3])
def test_a_frozen_image_stops_it_within_half_a_second_until_the_image_changes(buffers):
    robot = Scripted(0.4)
    stuck = iter([robot.room + index for index in range(buffers)] * 100)
    decisions = robot.run(3, lambda _: next(stuck))
    assert decisions[0].speed > 0
    assert {tuple(decision)[:3] for decision in decisions[10:]} == {(0, 0, FollowState.FROZEN)}
    assert robot.run(0.05)[0].speed > 0


def encoded(pixels, rng):
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 96))]
    return cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], cv2.IMREAD_UNCHANGED)


DISGUISES = {
    "one grey level": lambda pixels, rng: pixels + rng.integers(-1, 2, pixels.shape),
    "sensor noise": lambda pixels, rng: rng.normal(pixels, 3),
    "flicker": lambda pixels, rng: pixels + rng.uniform(-4, 4),
    "encoded anew": encoded,
}


@pytest.mark.parametrize("name", ["front", "turtlebot4"])
@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_frozen_image_is_found_through_noise_and_compression(name, disguise):
    follower, rng = Follower(name), np.random.default_rng(0)
    task = follower.policy.task
    world = simulated("kinematic", task)
    world.place(0, np.array([1.3 * task.formation.gap, 0, 0]))
    frozen = world.render(1)
    images = (DISGUISES[disguise](frozen, rng).clip(0, 255).astype(np.uint8) for _ in range(60))
    decisions = [follower.step(image, step * task.period) for step, image in enumerate(images)]
    assert decisions[0].speed > 0
    assert task.period * sum(one.speed for one in decisions) < 0.3 * task.formation.gap
    assert {tuple(one)[:3] for one in decisions[20:]} == {(0, 0, FollowState.FROZEN)}


def test_an_image_that_freezes_at_a_steady_speed_stops_it_short_of_its_leader():
    robot = Scripted(0.4)
    robot.reckless = (0.05, 0)
    robot.run(0.5, moves=False)
    decisions = robot.run(3, lambda rng: rng.normal(robot.room, 1), moves=False)
    assert decisions[-1].state is FollowState.FROZEN
    assert travel(decisions)[0] < TASK.formation.gap - TASK.contact_gap


def test_it_stops_pushing_something_that_only_shakes_its_image():
    robot = Scripted(0.4)

    def shaking(rng):
        shift = np.array([[1, 0, rng.uniform(-0.5, 0.5)], [0, 1, rng.uniform(-0.5, 0.5)]])
        return cv2.warpAffine(robot.room, shift, (84, 84), borderMode=cv2.BORDER_REPLICATE)

    decisions = robot.run(10, shaking, moves=False)
    assert travel(decisions)[0] < 1.2 * TASK.formation.gap
    assert decisions[-1].state is FollowState.FROZEN
    assert robot.run(0.1)[-1].speed > 0


def test_a_still_picture_is_no_fault_while_the_robot_should_stand():
    for robot, held in (Scripted(0.15), False), (Scripted(0.4), True):
        assert (
            robot.run(3, lambda _, room=robot.room: room, held=held)[-1].state
            is FollowState.FOLLOWING
        )


def test_it_reverses_only_so_far_and_standing_earns_no_more():
    robot = Scripted(0.11)
    decisions = robot.run(30, moves=False)
    assert -0.14 < travel(decisions)[0] < -0.05
    assert {tuple(decision)[:3] for decision in decisions[40:]} == {(0, 0, FollowState.REVERSED)}


def test_it_backs_away_from_a_reversing_leader_for_a_while():
    robot = Scripted(0.15)
    for _ in range(400):
        robot.robots[0] -= 0.03 * TASK.period * (robot.robots[0] - robot.pose[0] > 0.13)
        robot.run(TASK.period)
    assert robot.pose[0] == pytest.approx(-0.3, abs=0.01)


def test_no_network_drives_it_into_its_leader_or_without_one():
    robot = Scripted(0.2)
    robot.reckless = (0.08, 0)
    assert robot.run(3)[-1].state is FollowState.TOO_CLOSE
    assert 0.2 - robot.pose[0] > 0.09
    robot.reckless, robot.robots = (-0.08, 0.8), []
    assert not travel(robot.run(3)).any()


@pytest.mark.parametrize("name", CAMERAS)
def test_a_shipped_policy_never_drives_on_when_too_close(name):
    follower, rng = Follower(name), np.random.default_rng(0)
    world = simulated("physics", follower.policy.task, seed=3)
    world.place(1, np.zeros(3))
    for _ in range(25):
        place = cmath.rect(rng.uniform(0.08, 0.097), rng.uniform(-0.3, 0.3))
        world.place(0, np.array([place.real, place.imag, rng.uniform(-3, 3)]))
        assert follower.look(world.render(1)).speed <= 0
    world.close()


def test_with_a_longer_gap_than_it_learned_it_backs_away_from_a_near_leader():
    follower = Follower("epuck2", gap=0.5)
    world = simulated("kinematic", follower.policy.task)
    for gap in 0.13, 0.16, 0.2, 0.3:
        world.place(0, np.array([gap, 0, 0]))
        assert follower.look(world.render(1)).speed < 0


@pytest.mark.parametrize("side", [1, -1])
def test_it_turns_to_where_its_leader_went_and_finds_it(side):
    robot = Scripted(cmath.rect(0.15, 0.4 * side))
    robot.run(0.05)
    robot.robots = [cmath.rect(0.2, 1.0 * side)]
    decisions = robot.run(4)
    searching = [decision for decision in decisions if decision.state is FollowState.SEARCHING]
    assert {(decision.speed, np.sign(decision.turn)) for decision in searching} == {(0, side)}
    assert decisions[-1].leader.gap == pytest.approx(0.15, abs=0.01)


@pytest.mark.parametrize("bearing", [0, 0.4])
def test_a_search_is_bounded_and_then_it_waits(bearing):
    robot = Scripted(cmath.rect(0.15, bearing))
    robot.run(0.05)
    robot.robots = []
    decisions = robot.run(30)
    headings = np.cumsum([decision.turn * TASK.period for decision in decisions])
    assert math.radians(40) < np.abs(headings).max() <= math.radians(90)
    assert not any(decision.speed for decision in decisions)
    assert {tuple(decision)[:3] for decision in decisions[140:]} == {(0, 0, FollowState.WAITING)}


def test_with_no_leader_yet_it_does_not_search():
    assert {tuple(decision)[:3] for decision in Scripted().run(5)} == {(0, 0, FollowState.WAITING)}


def test_it_stands_for_a_twin_that_crosses_and_keeps_its_own_leader():
    robot, leader, states = Scripted(0.35), 0.35, set()
    robot.run(0.05, moves=False)
    for left in np.arange(0.12, -0.2, -0.002):
        hidden = abs(left) < 0.04
        robot.robots = [complex(0.2, left), *[leader] * (not hidden)]
        [decision] = robot.run(TASK.period, moves=False, held=True)
        assert decision.leader is None or decision.leader.place == leader
        if abs(left) < 0.06:
            states.add(tuple(decision)[:3])
    assert states == {(0, 0, FollowState.BLOCKED)}
    assert robot.run(4)[-1].leader.gap == pytest.approx(0.15, abs=0.01)


def test_it_stands_while_something_covers_part_of_its_leader():
    robot = Scripted(0.4)
    robot.run(0.5)
    robot.blocked = 0.95
    assert tuple(robot.run(0.2)[-1])[:3] == (0, 0, FollowState.BLOCKED)
    robot.blocked = 0
    assert robot.run(0.2)[-1].speed > 0


def test_commands_that_only_jitter_do_not_make_a_still_picture_frozen():
    watch, room = CameraWatch(TASK), Scripted().room
    assert watch.fault(np.roll(room, 9, axis=1), STILL, TASK.period) is None
    for speed in [0.025, -0.025] * 40:
        assert watch.fault(room, Velocity(speed), TASK.period) is None
