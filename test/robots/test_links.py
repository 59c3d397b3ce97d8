"""What is particular to each protocol."""

import itertools
import math
import time

import numpy as np
import pytest

from emulators.epuck import SerialEpuck, WifiEpuck, colour_bars
from emulators.kinds import nao
from emulators.robotino import Robotino
from robot_types import EPUCK, NAO
from support import wait_for
from tandem.errors import TandemError
from tandem.links.epuck.parts import Wheels
from tandem.links.link import Reading
from tandem.links.nao import LEAD, NaoLink
from tandem.links.odometer import Odometer
from tandem.robots.motion import Velocity
from tandem.scenarios.drivers import EpuckParameters, NaoParameters
from tandem.vision.calibration import Calibration, read_calibration, write_calibration
from tandem.vision.camera import Camera

UNDER_THE_LEFT_SENSOR = np.array([[0.03, 0.01]])


def test_wifi_drops_the_stale_first_cycle_and_decodes_the_rest(driven):
    robot = WifiEpuck()
    robot.line = UNDER_THE_LEFT_SENSOR
    first = driven(robot, "epuck_driver").readings[0]
    assert first.image == pytest.approx(colour_bars(), abs=7)
    assert (first.floor, first.details["battery_volts"]) == ((300, 950, 950), "3.90")


def test_wifi_never_fills_the_robots_queue_and_outlasts_its_pause(driven):
    robot = WifiEpuck()
    rig, speeds = driven(robot, "epuck_driver", address=robot.direct_address), itertools.count()
    while len(rig.readings) < 8:
        rig.connection.command(Velocity(0.05 + 0.04 * math.sin(next(speeds))))
        time.sleep(0.005)
    assert robot.longest_queue <= 3
    robot.pause = 1.0
    rig.until(lambda: "silence" in rig.connection.holds and not robot.told_to_move)
    rig.until(lambda: robot.told_to_move and robot.moving)
    assert rig.connection.connects == 1
    rig.connection.close()
    assert not robot.moving


@pytest.mark.parametrize("version", [1, 2])
def test_serial_finds_its_place_in_a_request_that_was_cut_short(driven, version):
    robot = SerialEpuck(version=version)
    robot.line = UNDER_THE_LEFT_SENSOR
    robot.wire.carry("up", b"\xbc\xf4\x01", robot.wire._heard.extend)
    first = driven(robot, "epuck_driver").readings[0]
    assert first.floor == (300, 950, 950)
    assert (first.image == colour_bars(64, 48)[..., 1]).all()
    assert not robot.moving


@pytest.mark.parametrize(("version", "zoom"), [(1, 8), (2, 4)])
@pytest.mark.parametrize("rotation", [0, 90])
def test_a_serial_image_is_the_middle_of_the_sensor(driven, tmp_path, version, zoom, rotation):
    size, file = (160, 120)[:: -1 if rotation else 1], tmp_path / "wifi.yaml"
    write_calibration(file, wifi := Calibration.of(Camera(width=size[0], height=size[1])))
    rig = driven(SerialEpuck(version=version), "epuck_driver")
    given = EpuckParameters(address=rig.robot.address, calibration=file, rotation=rotation)
    lens, shape = given.lens(rig.readings[0].window), given.upright(rig.readings[0].image).shape
    assert (lens.image_height, lens.image_width) == shape
    assert lens.matrix[0, 0] == pytest.approx(wifi.matrix[0, 0] * 4 / zoom)
    assert lens.matrix[:2, 2] == pytest.approx((np.array(shape[::-1]) - 1) / 2)


def test_a_serial_calibration_serves_serial_and_not_wifi(tmp_path):
    write_calibration(file := tmp_path / "usb.yaml", Calibration.of(Camera(width=64, height=48)))
    assert EpuckParameters(address="/dev/null", calibration=file).lens() == read_calibration(file)
    with pytest.raises(TandemError, match=r"usb\.yaml: it is for 64x48.*calibrate over Wi-Fi"):
        EpuckParameters(address="tcp://127.0.0.1", calibration=file).lens()


def test_step_counters_wrap_and_wheels_keep_to_their_limit():
    wheels = Wheels(EPUCK)
    wheels.pose((65000, 65500))
    assert wheels.pose((464, 964)) == pytest.approx([0.04 * math.pi, 0, 0])
    assert wheels.rates(Velocity(0.126)) == (1000, 1000)
    assert wheels.rates(Velocity(turn=1.0)) == (-211, 211)


def test_odometry_starts_at_zero_and_ignores_a_leap():
    odometer = Odometer(max_speed=0.3)
    poses = [(4, 2, math.pi / 2), (4, 2.02, math.pi / 2), (0, 0, 0), (0.02, 0, 0)]
    readings = [odometer(Reading(n / 10, np.array(pose))) for n, pose in enumerate(poses)]
    assert [reading.pose[0] for reading in readings] == pytest.approx([0, 0.02, 0.02, 0.04])
    assert readings[1].velocity == pytest.approx((0.2, 0, 0))


def test_a_robotino_needs_no_keep_alive_but_does_need_its_bumper(driven):
    rig = driven(Robotino(keep_alive=False), "robotino_driver")
    rig.until(lambda: rig.robot.pose[0] > 0.02)
    rig.robot.absent.add("/data/bumper")
    rig.until(lambda: "bumper" in rig.connection.holds.get("robot", "") and not rig.robot.moving)


@pytest.mark.parametrize("self_ending", [True, False])
def test_a_nao_whose_link_dies_stops_within_15_cm_only_if_it_walks_by_goals(driven, self_ending):
    rig = driven(nao(), "nao_driver", self_ending=self_ending)
    rig.until(lambda: rig.robot.pose[0] > 0.02, Velocity(1.0))
    rig.robot.wire.cut()
    farthest = rig.robot.pose[0] + 0.15
    wait_for(lambda: not rig.robot.moving or rig.robot.pose[0] > farthest)
    assert (rig.robot.pose[0] < farthest) == self_ending


def test_a_nao_backs_no_faster_than_asked_though_its_steps_are_long(driven):
    rig, began = driven(nao(), "nao_driver"), time.monotonic()
    rig.until(lambda: rig.robot.pose[0] < -0.06, Velocity(-0.02))
    assert time.monotonic() - began > 0.06 / 0.02 + NAO.delay - LEAD - 0.3


def test_a_nao_is_woken_only_if_asked_and_released(driven):
    robot, released = nao(delay=0, awake=False), []
    given = NaoParameters(address=robot.address, wake_up=True, rest=True, obstacle_protection=False)
    rig = driven(
        robot, "nao_driver", lambda: NaoLink(given.url, given, lambda: bool(released), lambda: True)
    )
    rig.until(lambda: len(rig.readings) > 5)
    assert not robot.calls
    released.append(True)
    rig.until(lambda: robot.moving)
    rig.connection.close()
    ready, end = ["life disabled", "wakeUp", "moveInit"], ["protect Move True", "rest"]
    assert robot.calls == [*ready, "protect Move False", *end]
