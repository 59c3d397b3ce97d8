"""`keep: trail` and smoothness, with a detector that is told where the leader is."""

import cmath
import math

import numpy as np
import pytest

from tandem.errors import TandemError
from tandem.follow.control.sensors import Sensors
from tandem.follow.control.states import FollowState
from tandem.follow.control.tracking import LeaderTracker
from tandem.follow.control.trail.detour import MARGIN, clearances, plan_detour
from tandem.follow.follower import Follower
from tandem.follow.perception.detector import Detection
from tandem.follow.policy import Policy
from tandem.follow.task.scorecard import Scorecard
from tandem.follow.task.team import Lineup
from tandem.follow.task.trail import Curve, Projection, Trail
from tandem.robots.motion import STILL, relative
from tandem.robots.robot_file import shipped
from trail_support import Convoy, corridor, policy, turtlebots

CORNER = [0j, 0.4 + 0j, 0.4 + 1.8j]
STRAIGHT = [0j, 3 + 0j]


class TrueDetector:
    """It finds the robot ahead within the camera's view, with a detector's usual noise."""

    colour = False

    def __init__(self):
        self.world, self.sees, self._rng = None, True, np.random.default_rng(0)

    def detect(self, image, expected=None):
        leader, follower = self.world.poses()
        place = complex(*relative(follower, leader)[:2])
        place *= 1 + complex(*self._rng.normal(0, (0.002, 0.0005)))
        in_view = abs(cmath.phase(place)) < math.radians(30)
        return [Detection(place, 1.0, 0.004)] * (self.sees and in_view)


@pytest.fixture
def pair(monkeypatch):
    """Makes a `Convoy` of two, whose camera shows a pattern that changes at each step."""
    detector, rng = TrueDetector(), np.random.default_rng(0)
    monkeypatch.setattr(Policy, "detector", lambda *_: detector)
    camera = policy().task.camera

    def pattern(_robot):
        blocks = rng.integers(256, size=(camera.height // 8 + 1, camera.width // 8 + 1))
        return blocks.astype(np.uint8).repeat(8, 0).repeat(8, 1)[: camera.height, : camera.width]

    def make(points, width=None, obstacles=(), keep="trail"):
        team = turtlebots(points, 1, obstacles, keep, pace={"speed": 0.2})
        convoy = Convoy(team, walls=width and corridor(points, width))
        detector.world, convoy.detector, convoy.world.render = convoy.world, detector, pattern
        return convoy

    return make


def run(convoy, seconds):
    return [convoy.step()[0] for _ in range(round(seconds / convoy.task.period))]


def states(decisions):
    return {decision.state for decision in decisions}


def test_it_goes_round_a_corner_where_its_leader_did(pair):
    convoy = pair(CORNER, width=1.0)
    assert FollowState.OUT_OF_VIEW in states(run(convoy, 12))
    score = convoy.to_the_end()
    assert score.success
    assert score.trail_error_mm < 60


def test_a_plain_wall_at_a_corner_is_no_covered_camera(pair):
    convoy = pair(CORNER, width=1.0)
    while convoy.step()[0].state is not FollowState.OUT_OF_VIEW:
        pass
    run(convoy, 1)
    convoy.spoil = np.zeros_like
    assert states(run(convoy, 1)) == {FollowState.OUT_OF_VIEW}


def test_a_covered_camera_stops_it_on_the_trail_too(pair):
    convoy = pair(STRAIGHT, width=1.0)
    run(convoy, 2)
    convoy.spoil = np.zeros_like
    assert {tuple(one)[:3] for one in run(convoy, 1)} == {(0, 0, FollowState.BLANK)}


def test_without_its_leader_it_goes_no_further_than_the_trail(pair):
    convoy = pair(STRAIGHT)
    run(convoy, 2)
    last_seen, convoy.detector.sees = convoy.world.poses()[0, 0], False
    decisions = run(convoy, 22)
    assert {FollowState.OUT_OF_VIEW, FollowState.SEARCHING} < states(decisions)
    assert tuple(decisions[-1])[:3] == (0, 0, FollowState.WAITING)
    assert last_seen - 0.2 < convoy.world.poses()[1, 0] < last_seen


def test_it_does_not_drive_at_a_leader_that_vanished_while_standing_in_plain_view(pair):
    convoy = pair([0j, 0.3 + 0j])
    run(convoy, 5)
    convoy.detector.sees = False
    assert not any(decision.speed for decision in run(convoy, 3))


def test_it_stands_without_scans_and_drives_blind_only_with_a_lidar(pair):
    convoy = pair(STRAIGHT)
    run(convoy, 1)
    convoy.scans = False
    assert tuple(run(convoy, 1)[-1])[:3] == (0, 0, FollowState.NO_SCAN)
    convoy.followers = [Follower(policy(), keep="trail", gap=1.0, lidar=False)]
    assert run(convoy, 1)[-1].speed > 0
    convoy.detector.sees = False
    assert not any(decision.speed for decision in run(convoy, 1))


def test_it_stands_without_odometry_and_starts_a_new_trail_if_that_jumps(pair):
    convoy = pair(STRAIGHT)
    alone = Follower(policy(), keep="trail")
    assert alone.step(convoy.world.render(1), 0.0).state is FollowState.NO_ODOMETRY
    run(convoy, 2)
    convoy.odometry[1] = 5, -3, 2
    run(convoy, 4)
    assert convoy.score.result().trail_error_mm < 40
    assert abs(convoy.errors[0, 0]) < 0.05


def test_it_steers_round_a_crate_where_there_is_room(pair):
    convoy = pair(STRAIGHT, 1.8, [{"x": 0.3, "y": 0.03, "appears": 3.3}])
    assert FollowState.DETOUR in states(run(convoy, 6))
    score = convoy.to_the_end()
    assert score.success
    assert score.least_wall_gap_mm > 50


def test_it_waits_and_says_why_where_there_is_none(pair):
    convoy = pair([0j, 1.5 + 0j], 1.0, [{"x": 0.3, "y": 0, "appears": 3.3}])
    assert {tuple(one)[:3] for one in run(convoy, 17)[40:]} == {(0, 0, FollowState.NO_ROOM)}
    score = convoy.score.result()
    assert (score.success, score.lost, score.contacts) == (False, 1, 0)


@pytest.mark.parametrize("keep", ["place", "trail"])
def test_commands_are_smooth_within_the_limits_and_zero_behind_a_leader_at_rest(pair, keep):
    convoy = pair([0j, 2.4 + 0j], keep=keep)
    commands = np.array([decision.velocity[::2] for decision in run(convoy, 19)])
    changes = np.abs(np.diff(commands, axis=0, prepend=0)) / convoy.task.period
    assert changes[:120, 0].max() <= shipped("turtlebot4").max_acceleration + 1e-9
    assert (changes[40:120].mean(axis=0) < (0.05, 0.08)).all()
    assert not commands[-40:].any()


def test_round_a_corner_it_takes_the_nearest_of_the_line_for_its_leader():
    tracker = LeaderTracker(policy().task, on_trail=True)
    own, further = Detection(0.7 + 0.2j, 1.0), Detection(1.6 + 0.1j, 1.0)
    tracker.choose([own], 1)
    tracker.predict(STILL, 0.1, elapsed=3)
    assert tracker.choose([further], 1) == further
    tracker.predict(STILL, 0.1, elapsed=0.1)
    assert tracker.choose([further, own], 1) == own
    trail = Trail(0j, 1.6 + 0j, 0.03)
    trail.extend(0.7 + 0.02j)
    assert Curve([*trail.points, trail.end]).length == pytest.approx(0.7, abs=0.03)


def test_a_trail_shrinks_as_its_leader_backs_along_it():
    trail = Trail(0j, 1 + 0j, 0.05)
    for x in np.arange(1, 0.5, -0.01):
        trail.extend(x)
    assert Curve([*trail.points, trail.end]).length == pytest.approx(0.51)


@pytest.mark.parametrize(("half_width", "passable"), [(0.9, True), (0.5, False)])
def test_a_detour_keeps_its_margin_or_is_none(half_width, passable):
    walls = np.arange(-1, 3, 0.02) + 1j * half_width * np.array([[1], [-1]])
    obstacles = np.append(walls, 0.6 + 1j * np.arange(-0.1, 0.11, 0.01))
    detour = plan_detour(Curve([0, 2]), Projection(0, 0), 1.4, obstacles, 0.17, None)
    assert bool(detour) == passable
    if detour:
        assert clearances(detour.point_at(np.arange(0, 2, 0.01)), obstacles, 0.17).min() > MARGIN


def test_odometry_is_interpolated_to_a_frames_stamp_and_a_scan_moved_with_it():
    sensors = Sensors(shipped("turtlebot4"))
    sensors.add_odometry(0, 0, 3.1, seconds=1.0)
    sensors.add_odometry(-0.2, 0, -3.1, seconds=1.2)
    sensors.add_scan(np.array([[1.0, 0]]), seconds=1.1)
    assert sensors.pose_at(1.1) == pytest.approx((-0.1, math.pi))
    assert sensors.pose_at(1.3).position == pytest.approx(-0.3)
    assert abs(sensors.scan_at(1.2)[0]) == pytest.approx(0.9)
    assert (sensors.pose_at(2), sensors.scan_at(2)) == (None, None)


def test_the_score_measures_a_cut_corner_and_the_gap_along_the_trail():
    score = Scorecard(Lineup(turtlebots(CORNER, 1)))
    for y in np.arange(0, 0.501, 0.02):
        [errors] = score.add(np.array([[0, y, math.pi / 2], [y - 1, 0.2 * y, 0]]), 0)
    assert errors[0] == pytest.approx(0, abs=0.02)
    assert score.result().trail_error_mm == pytest.approx(100, abs=1)


def test_wrong_arguments_are_named():
    with pytest.raises(TandemError, match="keep is 'path'; use 'place' or 'trail'"):
        Follower("front", keep="path")
    with pytest.raises(TandemError, match=r"shape \(360,\); give \(n, 2\) points"):
        Follower("front").add_scan(np.ones(360), 0.0)
