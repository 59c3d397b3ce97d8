"""The distance to a person, and which cameras can see one."""

import re

import numpy as np
import pytest

from person_support import GEOMETRY, TASK
from tandem.errors import TandemError
from tandem.follow.control.sensors import Pose
from tandem.follow.people.boxes import clipped
from tandem.follow.people.gap import PersonGeometry
from tandem.follow.people.legs import VEERING_SPEED, PassersBy
from tandem.follow.people.ranging import RangeFinder
from tandem.follow.people.task import check_view, person_task, warn_if_slow
from tandem.robots.robot_file import NAMES, shipped
from tandem.vision.calibration import Calibration


def seen_by(place, **mount):
    camera = TASK.mounted.model_copy(update=mount)
    geometry = PersonGeometry(camera, Calibration.of(camera))
    box = clipped(geometry.box_at(place), (camera.height, camera.width))
    return geometry, box, geometry.from_boxes(box[None])[0]


def legs_at(place):
    return place + np.array([-0.05 - 0.12j, -0.06 - 0.09j, -0.06 + 0.09j, -0.05 + 0.12j])


def located(geometry, box, depth=None, scan=None):
    return RangeFinder().locate(geometry, box, None, depth, scan, 0.0).place


WHOLE, NO_HEAD, NO_FEET, NEITHER = (
    {},
    {"mount_height": 0.25, "pitch_deg": 0},
    {"mount_height": 1.1, "pitch_deg": -15},
    {"mount_height": 0.9, "pitch_deg": 0, "fov_deg": 40},
)


@pytest.mark.parametrize("mount", [WHOLE, NO_HEAD, NO_FEET, NEITHER])
def test_the_box_gives_the_place_whatever_part_of_the_body_it_shows(mount):
    _, _, seen = seen_by(2 + 0.3j, **mount)
    assert seen.whole == (mount is WHOLE)
    assert abs(seen.place - (2 + 0.3j)) < 0.08


@pytest.mark.parametrize("mount", [WHOLE, NO_HEAD, NO_FEET, NEITHER])
def test_a_scan_and_a_depth_image_give_it_where_the_box_misleads(mount):
    geometry, box, _ = seen_by(2 + 0j, **mount)
    wall = 2.05 + 1j * np.linspace(0.5, 2, 60)
    scan = np.concatenate([legs_at(2 - 1j), legs_at(0.7), legs_at(2.3), wall])
    assert located(geometry, box, scan=scan) == pytest.approx(2.3, abs=0.05)
    depth = np.full((120, 160), 9.0)
    half = round(0.12 * (box[2] - box[0]))
    depth[:, 80 - half : 81 + half] = 2.2
    depth[np.random.default_rng(0).random(depth.shape) < 0.2] = np.nan
    assert located(geometry, box, depth) == pytest.approx(2.3, abs=0.12)


def test_a_wall_or_an_empty_range_is_not_taken_for_the_person():
    _, box, seen = seen_by(2 + 0j)
    for scan in 2.2 + 1j * np.linspace(-1, 1, 80), np.zeros(0, complex):
        assert located(GEOMETRY, box, np.zeros((60, 80)), scan) == pytest.approx(seen.place)


@pytest.mark.parametrize("own_legs_show", [True, False])
def test_the_legs_of_someone_who_passes_just_in_front_do_not_move_the_person(own_legs_show):
    _, box, _ = seen_by(3 + 0j)
    finder = RangeFinder()
    place = finder.locate(GEOMETRY, box, None, None, legs_at(3), 0.0).place
    scan = np.concatenate([legs_at(2.4 + 0.05j), *[legs_at(3)] * own_legs_show])
    assert finder.locate(GEOMETRY, box, place, None, scan, 0.1).place == pytest.approx(3, abs=0.05)


def test_a_strangers_legs_do_not_range_someone_who_reappears_behind_them():
    _, box, _ = seen_by(3 + 0j)
    _, _, stranger = seen_by(2.3 + 0.2j)
    found = RangeFinder().locate(GEOMETRY, box, None, None, legs_at(2.3 + 0.2j), 0.0, [stranger])
    assert found.place == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("name", NAMES)
def test_every_shipped_type_has_a_gap_at_which_it_sees_enough(name):
    task = person_task(shipped(name))
    check_view(task)
    assert task.robot.near_people
    assert 1.5 <= task.formation.gap <= 4


def test_a_camera_that_sees_only_shins_is_refused_with_mounts_that_work():
    robot = shipped("turtlebot3")
    with pytest.raises(TandemError, match=r"cannot see a person 1\.2 m away") as refusal:
        check_view(person_task(robot, gap=1.2))
    pitch, gap = re.search(r"to pitch_deg (-\d+).*gap of (\S+) m", str(refusal.value)).groups()
    assert "mount it 1 m up" in str(refusal.value)
    for mend in {"pitch_deg": float(pitch)}, {"up": 1.0}:
        mended = robot.model_copy(update={"camera": robot.camera.model_copy(update=mend)})
        check_view(person_task(mended, gap=1.2))
    check_view(person_task(robot, gap=float(gap)))


def test_it_says_when_a_robot_is_slower_than_walking(caplog):
    warn_if_slow(shipped("companion"))
    assert not caplog.text
    warn_if_slow(shipped("turtlebot4"))
    assert "turtlebot4 drives at 0.306 m/s at most, which is slower than walking" in caplog.text


def test_a_leg_ahead_gets_a_body_and_a_wall_or_a_door_jamb_does_not():
    leg = 1 + 0.4j + 0.03j * np.arange(4)
    wall = 2 + 1j * np.linspace(1, 2, 40)
    jamb = 0.35j + 0.02 * np.arange(-2, 3)
    scan = np.concatenate([leg, wall, jamb])
    body = PassersBy(0.2, 0.1).update(scan, None, None, 1.0).to_brake_for[len(scan) :]
    assert np.abs(body - leg.mean()) == pytest.approx([0.24] * 16)
    leader = 1.1 + 0.3j
    assert len(PassersBy(0.2, 0.1).update(scan, None, leader, 1.0).to_brake_for) == len(scan)
    assert not PassersBy(0.2, 0.1).update(scan[:0], Pose(0j, 0), None, 1.0).to_brake_for.size


def test_it_brakes_for_where_a_walker_will_be_and_steers_only_round_what_stands():
    passers_by = PassersBy(0.2, 0.1)
    leg = 0.03j * np.arange(-2, 3)
    for step in range(25):
        pose = Pose(0.05 * step + 0j, 0.01 * step)
        scan = pose.to_robot(np.append(leg + 6 - 0.1 * step, leg + 3 + 1.5j))
        obstacles = passers_by.update(scan, pose, None, braking_seconds=1.0)
    nearest = pose.to_odom(obstacles.to_brake_for).real.min()
    assert nearest == pytest.approx(3.6 - 1.0 - 0.24 - VEERING_SPEED, abs=0.02)
    assert np.abs(pose.to_odom(obstacles.to_steer_round) - (3 + 1.5j)).max() == pytest.approx(0.24)
