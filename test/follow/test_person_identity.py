"""Choosing a person, and keeping to them."""

import cv2
import numpy as np
import pytest

from person_support import BLUE, GEOMETRY, GREEN, LENS, RED, TASK, Stage
from tandem.errors import TandemError
from tandem.follow.control.dqn import Dqn
from tandem.follow.control.sensors import Pose
from tandem.follow.control.states import FollowState
from tandem.follow.people.boxes import box_of
from tandem.follow.people.detector import PersonDetector
from tandem.follow.people.loop import EXTENSION_STEP, LEAST_EXTENSION, PersonLoop
from tandem.follow.people.policy import CONTROLLER
from tandem.follow.perception.detector import Box
from tandem.follow.policy import Policy
from tandem.robots.motion import advance


class Watcher:
    """A follower that sees one frame every 0.1 s."""

    def __init__(self, grey=False, keep="place"):
        self._stage = Stage()
        self._grey = grey
        self._stamp = 0
        dqn = Dqn(TASK, Policy.load(CONTROLLER).weights)
        self.loop = PersonLoop(TASK, PersonDetector(self._stage, TASK.mounted), dqn, keep)

    def see(self, *people, frames=1, seconds=0.1, held=True):
        for _ in range(frames):
            self._stamp += round(seconds * 1e9)
            image = self._stage.show(*people)
            image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if self._grey else image
            decision = self.loop.step([image], self._stamp, held)
        return decision

    def drive(self, people, pose, steps, wall=()):
        """Among `people` who stand in a round hall. Returns its pose and state after each step."""
        self.loop.camera_watch.fault = lambda *_: None  # the room in the image never moves
        hall = 9 * np.exp(1j * np.linspace(0, 2 * np.pi, 120))
        log = []
        for _ in range(steps):
            now = self._stamp / 1e9 + 0.1
            self.loop.sensors.add_odometry(*pose, now)
            own = Pose(complex(*pose[:2]), pose[2])
            scan = own.to_robot(np.append(hall, wall))
            self.loop.sensors.add_scan(np.column_stack([scan.real, scan.imag]), now)
            seen = [(looks, complex(own.to_robot(place))) for looks, place in people]
            decision = self.see(
                *(one for one in seen if one[1].real > abs(one[1].imag)), held=False
            )
            velocity = np.array(decision.velocity)
            pose, _ = advance(pose, velocity, velocity, 0.1, TASK.motor_lag)
            log.append((pose, decision.state))
        return log

    def select(self, place):
        self.loop.select(box_of(GEOMETRY.box_at(place)))
        return self


def is_at(decision, place):
    return decision.leader is not None and abs(decision.leader.place - place) < 0.2


def test_it_takes_whoever_stands_in_front_for_two_seconds():
    watcher = Watcher()
    scene = (RED, 2.5 + 0j), (BLUE, 2 + 1.3j)
    assert watcher.see(*scene, frames=19).state is FollowState.CHOOSING
    decision = watcher.see(*scene, frames=7)
    assert is_at(decision, 2.5)
    assert len(decision.strangers) == 1


def test_it_takes_nobody_who_walks_by_or_is_one_of_two():
    watcher = Watcher()
    for left in np.linspace(1.2, -1.2, 40):
        assert not watcher.see((RED, complex(3, left))).leader
    assert not watcher.see((RED, 2.5 + 0.4j), (BLUE, 2.5 - 0.4j), frames=30).leader


def test_it_takes_nobody_once_the_time_for_choosing_is_over():
    watcher = Watcher()
    watcher.loop.choosing = False
    assert watcher.see((RED, 2.5 + 0j), frames=25).state is FollowState.NO_CHOICE


def test_it_stands_for_someone_who_crosses_and_then_goes_on_with_its_own():
    watcher = Watcher().select(3.5)
    states = set()
    for left in np.linspace(1.2, -1.2, 30):
        decision = watcher.see((RED, 3.5 + 0j), (BLUE, complex(2.3, left)))
        assert not decision.leader or is_at(decision, 3.5)
        assert decision.leader or not any(decision.velocity)
        states.add(decision.state)
    assert FollowState.BLOCKED in states
    assert is_at(decision, 3.5)


def test_it_takes_no_stranger_while_its_own_is_away_and_knows_them_again():
    watcher = Watcher().select(2.5)
    assert is_at(watcher.see((RED, 2.5 + 0j), (BLUE, 3 + 1.2j), frames=5), 2.5)
    for stranger in BLUE, GREEN:  # one that it knows and one that it does not, in the same place
        for _ in range(30):
            decision = watcher.see((stranger, 2.5 + 0j), seconds=0.5)
            assert not decision.leader
            assert decision.speed == 0
    assert is_at(watcher.see((GREEN, 2.5 + 0j), (RED, 3 - 1.2j), frames=8), 3 - 1.2j)


def test_a_stranger_in_the_same_clothes_is_not_taken_later():
    watcher = Watcher().select(2.5)
    assert is_at(watcher.see((RED, 2.5 + 0j), (RED, 2.5 + 1j), frames=8), 2.5)
    watcher.see(frames=30)
    assert not watcher.see((RED, 2.5 + 1j), frames=20).leader


def test_in_grey_it_takes_nobody_after_an_absence():
    watcher = Watcher(grey=True).select(2.5)
    assert is_at(watcher.see((RED, 2.5 + 0j), frames=3), 2.5)
    watcher.see(frames=25)
    assert not watcher.see((RED, 2.5 + 0j), frames=10).leader


def test_it_does_not_take_someone_far_behind_for_its_own_who_was_near_a_moment_ago():
    watcher = Watcher().select(2.5)
    assert is_at(watcher.see((RED, 2.5 + 0j), frames=5), 2.5)
    assert not watcher.see((RED, 6 + 1.5j), frames=10).leader


def test_a_loosely_drawn_box_chooses_the_person_in_it():
    watcher = Watcher()
    x, y, width, height = box_of(GEOMETRY.box_at(3 + 0j))
    watcher.loop.select(Box(x - width / 2, y - 20, 2 * width, height + 40))
    assert is_at(watcher.see((RED, 3 + 0j), (BLUE, 3 + 1.5j)), 3)


def test_it_looks_round_where_its_person_vanished_and_again_a_step_further():
    watcher = Watcher(keep="trail").select(2.4)
    pose, _ = watcher.drive([(RED, 2.4 + 0j)], np.zeros(3), 5)[-1]
    log = watcher.drive([], pose, 170)
    searches = [pose[0] for pose, state in log if state is FollowState.SEARCHING]
    assert searches[0] == pytest.approx(2.4 + LEAST_EXTENSION, abs=0.25)
    assert searches[-1] == pytest.approx(searches[0] + EXTENSION_STEP, abs=0.25)


def test_it_goes_to_where_it_last_glimpsed_its_person():
    watcher = Watcher(keep="trail").select(2.4)
    pose, _ = watcher.drive([(RED, 2.4 + 0j)], np.zeros(3), 5)[-1]
    for place in 2.4 - 0.1j * np.arange(1, 9):  # too seldom seen to join the trail
        pose, _ = watcher.drive([], pose, 3)[-1]
        pose, _ = watcher.drive([(RED, place)], pose, 1)[-1]
    log = watcher.drive([], pose, 120)
    search = next(pose for pose, state in log if state is FollowState.SEARCHING)
    assert search[1] < -0.6


def test_it_stands_while_someone_unknown_is_where_its_person_was():
    watcher = Watcher(keep="trail").select(2.4)
    pose, _ = watcher.drive([(RED, 2.4 + 0j)], np.zeros(3), 5)[-1]
    pose, state = watcher.drive([(BLUE, 2.4 + 0j)], pose, 40)[-1]
    assert state is FollowState.UNSURE
    assert abs(pose[0]) < 0.1


def test_it_drives_on_through_one_missed_frame_and_stops_within_half_a_second():
    watcher = Watcher().select(4)
    speed = watcher.see((RED, 4 + 0j), frames=4, held=False).speed
    assert watcher.see(held=False).speed == speed > 0
    assert watcher.see(frames=4, held=False).speed == 0


def test_it_gets_back_to_a_clear_trail_from_behind_a_wall_beside_it():
    watcher = Watcher(keep="trail").select(4)
    watcher.drive([(RED, 4 + 0j)], np.zeros(3), 1)
    wall = 0.35 - 1j * np.linspace(0.4, 1.2, 40)
    pose, _ = watcher.drive([(RED, 4 + 0j)], np.array([0, -0.45, 0]), 100, wall)[-1]
    assert 4 - pose[0] == pytest.approx(TASK.formation.gap, abs=0.15)


@pytest.mark.parametrize("keep", ["place", "trail"])
def test_from_far_off_it_stops_at_the_gap_and_not_past_it(keep):
    log = Watcher(keep=keep).select(6 + 0j).drive([(RED, 6 + 0j)], np.zeros(3), 70)
    nearest = 6 - max(pose[0] for pose, _ in log)
    assert nearest == pytest.approx(TASK.formation.gap, abs=0.15)


def test_a_box_outside_the_image_is_refused():
    with pytest.raises(TandemError, match=r"400,10,50,100 is not within the image of 320x240"):
        Watcher().loop.select(Box(400, 10, 50, 100))


def test_a_range_corrects_the_gap_and_teaches_the_persons_height():
    watcher = Watcher().select(3.0)
    for step in range(1, 61):  # a child, who looks as an adult would at 3 m
        watcher.loop.add_depth(np.full(LENS.size[::-1], 2.3), step / 10)
        decision = watcher.see((RED, 3 + 0j))
    assert decision.leader.gap == pytest.approx(2.4, abs=0.05)
    assert watcher.see((RED, 3 + 0j), frames=5).leader.gap == pytest.approx(2.4, abs=0.08)
