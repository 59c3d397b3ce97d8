"""The drivers as nodes and as processes, and `tandem stop`."""

import dataclasses
import signal
import socket
import time

import numpy as np
import pytest
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Bool, String

from emulators.epuck import WifiEpuck, colour_bars
from emulators.kinds import nao
from emulators.robotino import Robotino
from support import PATIENCE, Process, wait_for
from tandem.errors import TandemError
from tandem.nodes.context import lone_node
from tandem.nodes.messages import SECOND, stamp_of, to_header, to_twist
from tandem.nodes.stopping.kept import ENDED, KEPT, NAMED
from tandem.nodes.topics import LATCHED, RELIABLE, sensor_qos
from tandem.robots.motion import Velocity
from tandem.safety.stop_file import StopFile, keep_stop, stop_path
from tandem.vision.calibration import Calibration, write_calibration
from tandem.vision.camera import Camera

DRIVER = "/ada/robotino_driver"


class Pilot:
    """Keeps commanding /ada while it waits."""

    def __init__(self, bench, kind=TwistStamped, qos=RELIABLE):
        self._bench, self._kind, self._sent = bench, kind, 0.0
        self._commands = bench.publisher(kind, "/ada/cmd_vel", qos)
        self.speed, self.also, self.stamp = 0.05, lambda: None, lambda: 0

    def until(self, condition):
        return self._bench.until(condition, self._command)

    def until_status(self, words):
        self.until(lambda: any(words in status for status in self._bench.statuses().values()))

    def for_a_while(self):
        end = time.monotonic() + 0.4
        self.until(lambda: time.monotonic() > end)

    def _command(self):
        if time.monotonic() - self._sent > 0.03:
            self._sent, twist = time.monotonic(), to_twist(Velocity(self.speed))
            stamped = TwistStamped(header=to_header(self.stamp(), ""), twist=twist)
            self._commands.publish(twist if self._kind is Twist else stamped)
            self.also()


def start(bench, executable, robot, **parameters):
    bench.start(executable, "ada", address=robot.address, connect_timeout=PATIENCE, **parameters)


def process(robot, executable="epuck_driver"):
    return Process.node(executable, "ada", address=robot.address, connect_timeout=PATIENCE)


@pytest.mark.parametrize("calibrated", [False, True])
def test_camera_info_is_a_calibration_or_says_that_there_is_none(
    stack, bench, tmp_path, calibrated
):
    given = {"rotation": 90, "calibration": tmp_path / "lens.yaml"} if calibrated else {}
    lens = Calibration.of(Camera(width=240, height=320))
    write_calibration(tmp_path / "lens.yaml", lens)
    start(bench, "epuck_driver", stack.enter_context(WifiEpuck()), **given)
    images = bench.listen(Image, "/ada/camera/image_raw")
    infos = bench.listen(CameraInfo, "/ada/camera/camera_info")
    bench.until(lambda: images and infos)
    image, info = images[0], infos[0]
    pixels = np.reshape(image.data, (image.height, image.width, 3))
    assert pixels == pytest.approx(np.rot90(colour_bars(), int(calibrated)), abs=7)
    assert (image.encoding, info.width, info.height) == ("rgb8", image.width, image.height)
    assert info.k[0] == pytest.approx(calibrated * lens.camera_matrix[0] / 2)


def test_a_driver_will_not_move_while_a_simulator_publishes_the_clock(stack, bench):
    robot, clock = stack.enter_context(Robotino()), bench.probe.create_publisher(Clock, "/clock", 1)
    start(bench, "robotino_driver", robot, twist=True)
    pilot = Pilot(bench, Twist)
    pilot.until_status("a simulator publishes /clock")
    pilot.for_a_while()
    assert not robot.pose.any()
    listener = bench.probe.create_subscription(Clock, "/clock", print, 1)
    bench.probe.destroy_publisher(clock)
    pilot.for_a_while()  # commands from a node on simulated time are no better
    assert not robot.pose.any()
    bench.probe.destroy_subscription(listener)
    pilot.until(lambda: robot.moving)


def test_an_old_command_is_refused_and_the_clocks_are_named(stack, bench):
    start(bench, "robotino_driver", robot := stack.enter_context(Robotino()))
    pilot = Pilot(bench)
    pilot.stamp = lambda: time.time_ns() - 600 * SECOND
    pilot.until_status("the clocks disagree")
    pilot.for_a_while()
    assert not robot.pose.any()
    for pilot.stamp in time.time_ns, lambda: 0, lambda: time.time_ns() + 600 * SECOND:
        pilot.speed *= -1
        pilot.until(lambda: robot.velocity[0] == pytest.approx(pilot.speed))
        pilot.until_status("ready")


def test_the_answer_to_a_slow_links_reading_is_not_too_old(stack, bench):
    robot = stack.enter_context(WifiEpuck())
    driver = bench.start("epuck_driver", "ada", address=robot.address, connect_timeout=PATIENCE)
    sound = driver.connection._on_reading
    driver.connection._on_reading = lambda r: sound(dataclasses.replace(r, taken=r.taken - 1))
    odometry, pilot = bench.listen(Odometry, "/ada/odom"), Pilot(bench)
    bench.until(lambda: odometry and stamp_of(odometry[-1].header) < time.time_ns() - SECOND)
    pilot.stamp = lambda: stamp_of(odometry[-1].header)
    pilot.until(lambda: robot.moving)


def test_a_best_effort_command_is_obeyed(stack, bench):
    start(bench, "robotino_driver", robot := stack.enter_context(Robotino()))
    Pilot(bench, qos=sensor_qos(lockstep=False)).until(lambda: robot.moving)


@pytest.mark.parametrize("twist", [False, True])
def test_a_command_of_the_other_type_is_named(stack, bench, twist):
    start(bench, "robotino_driver", stack.enter_context(Robotino()), twist=twist)
    with lone_node("keyboard") as keyboard:
        keyboard.create_publisher(TwistStamped if twist else Twist, "/ada/cmd_vel", 1)
        bench.until(lambda: "/keyboard publishes" in bench.statuses().get(DRIVER, ""))
        assert f"twist:={str(not twist).lower()}" in bench.statuses()[DRIVER]
    bench.until(lambda: bench.statuses()[DRIVER] == "ready")


def test_a_robot_with_two_commanders_stands_and_names_them(stack, bench):
    start(bench, "robotino_driver", robot := stack.enter_context(Robotino()))
    pilot = Pilot(bench)
    pilot.until(lambda: robot.moving)
    with lone_node("probe") as namesake:
        rival = namesake.create_publisher(TwistStamped, "/ada/cmd_vel", 1)
        pilot.until(lambda: bench.probe.count_publishers("/ada/cmd_vel") == 2)
        pilot.for_a_while()
        assert bench.statuses()[DRIVER] == "ready"
        pilot.also = lambda: rival.publish(TwistStamped(twist=to_twist(Velocity(0.1))))
        pilot.until_status("/probe and /probe each publish /ada/cmd_vel")
        pilot.until(lambda: not robot.moving)
        pilot.also = lambda: None
        pilot.until(lambda: robot.moving)


def test_a_commander_with_a_rival_sends_zero_for_other_peoples_drivers(bench):
    bench.start("leader", "ada", guide="hand")
    commands, keys = (
        bench.listen(TwistStamped, "/ada/cmd_vel"),
        bench.publisher(TwistStamped, "/ada/teleop"),
    )

    def until_it_sends(speed, also=lambda: None):
        commands.clear()
        pressed = TwistStamped(twist=to_twist(Velocity(0.1)))
        bench.until(
            lambda: [c.twist.linear.x for c in commands if c.header.frame_id][-3:] == [speed] * 3,
            lambda: (keys.publish(pressed), also(), [bench.spin() for _ in range(8)]),
        )

    rival = bench.probe.create_publisher(TwistStamped, "/ada/cmd_vel", 1)
    until_it_sends(0.1)
    until_it_sends(0, lambda: rival.publish(TwistStamped(header=to_header(1, ""))))
    bench.until(lambda: "/ada/leader and /probe each" in bench.statuses().get("/ada/leader", ""))
    until_it_sends(0.1)


def test_a_second_driver_of_one_robot_is_refused_and_the_first_stands(stack, bench):
    start(bench, "robotino_driver", robot := stack.enter_context(Robotino()))
    pilot, stops = Pilot(bench), bench.listen(Bool, "/stop", LATCHED)
    pilot.until(lambda: robot.moving)
    with pytest.raises(TandemError, match=f"{robot.address} is in use by {DRIVER} .process"):
        bench.start("robotino_driver", "bob", address=robot.address)
    pilot.until_status("/bob/robotino_driver (process")
    pilot.until(lambda: stops and not robot.moving)
    keep_stop(False)
    pilot.until(lambda: robot.moving)


def test_two_drivers_of_one_name_stand(stack, bench):
    robots = [stack.enter_context(Robotino()) for _ in range(2)]
    start(bench, "robotino_driver", robots[0])
    with process(robots[1], "robotino_driver") as other:
        bench.until(lambda: f"two drivers are named {DRIVER}" in other.log)
        Pilot(bench).for_a_while()
        assert not any(robot.pose.any() for robot in robots)


def test_a_release_ends_only_the_stop_that_it_names(stack, bench):
    keep_stop(True)
    earlier = StopFile().name
    keep_stop(True)
    start(bench, "robotino_driver", robot := stack.enter_context(Robotino()))
    pilot, names = Pilot(bench), bench.listen(String, NAMED, LATCHED)
    ended = bench.publisher(String, ENDED)
    replayed = [bench.publisher(Bool, topic, LATCHED) for topic in (KEPT, "/stop")]
    for publisher in replayed:
        publisher.publish(Bool(data=False))
    ended.publish(String(data=earlier))
    pilot.for_a_while()
    assert StopFile().held
    assert not robot.pose.any()
    ended.publish(bench.until(lambda: names)[-1])
    pilot.until(lambda: robot.moving)


def test_a_release_from_before_the_start_releases_nothing(stack, bench):
    robot, stop = (
        stack.enter_context(Robotino()),
        bench.probe.create_publisher(Bool, "/stop", LATCHED),
    )
    stop.publish(Bool(data=False))
    start(bench, "robotino_driver", robot, held=True)
    pilot = Pilot(bench)
    pilot.for_a_while()
    assert not robot.pose.any()
    stop.publish(Bool(data=False))
    pilot.until(lambda: robot.moving)


@pytest.mark.parametrize(("speed", "planned"), [(0.08, False), (0.2, True), (0.08, True)])
def test_the_bumper_latches_a_stop_except_in_a_slow_planned_push(stack, bench, speed, planned):
    robot, stops = stack.enter_context(Robotino()), bench.listen(Bool, "/stop", LATCHED)
    robot.meet_box(0.185 + 0.15 + 0.03, 0, side=0.3)
    start(bench, "robotino_driver", robot)
    pilot, pushing = Pilot(bench), bench.publisher(Bool, "/ada/pushing")
    bumper = bench.listen(Bool, "/ada/bumper")
    pilot.speed, pilot.also = speed, lambda: pushing.publish(Bool(data=planned))
    pilot.until(lambda: bumper and bumper[-1].data)
    if planned and speed < 0.1:
        pilot.for_a_while()
        pilot.speed = -0.2
        pilot.until(lambda: robot.pose[0] < -0.02)
        assert not stops
        return
    pilot.until(lambda: stops and stops[-1].data and not robot.moving)
    robot.place((-1, 0, 0))
    pilot.for_a_while()
    assert not robot.moving
    keep_stop(False)
    pilot.until(lambda: robot.moving)


def test_a_nao_stands_up_at_its_release_and_not_again_after_a_reconnect(stack, bench):
    robot = stack.enter_context(nao(delay=0, awake=False))
    start(bench, "nao_driver", robot, wake_up=True, held=True)
    pilot = Pilot(bench)
    pilot.for_a_while()
    assert not robot.calls
    keep_stop(False)
    pilot.until(lambda: robot.moving)
    robot.awake = False
    robot.wire.cut()
    pilot.until_status("no link")
    robot.wire.restore()
    pilot.until_status("the motors are off")
    assert robot.calls.count("wakeUp") == 1


def test_tandem_stop_outlasts_itself_and_the_driver(stack, bench, monkeypatch, tmp_path):
    robot = stack.enter_context(WifiEpuck())

    def stop_from_another_computer(*words):
        with monkeypatch.context() as patch:
            patch.setenv("XDG_STATE_HOME", str(tmp_path))
            command = stack.enter_context(Process("tandem", "stop", *words))
        pilot.until(lambda: command.popen.poll() is not None)
        assert command.wait() == 0
        return command.log

    with process(robot):
        pilot = Pilot(bench)
        pilot.until(lambda: robot.moving)
        assert "/ada/epuck_driver" in stop_from_another_computer()
        pilot.until(lambda: not robot.moving and StopFile().held)
    before = len(robot.told)
    with process(robot) as driver:
        bench.probe.create_publisher(Bool, "/stop", LATCHED).publish(Bool(data=False))
        pilot.until(lambda: "stopped: held until" in driver.log)
        pilot.for_a_while()
        assert not any(any(velocity) for _, velocity in robot.told[before:])
        stop_from_another_computer("--release")
        pilot.until(lambda: robot.moving)
        assert driver.interrupt() == 0
        assert not robot.moving


def test_a_kept_stop_holds_what_starts_later(bench):
    keep_stop(True)
    node = bench.start("leader", "ada")
    assert node._commander.held
    keep_stop(False)
    bench.until(lambda: not node._commander.held)
    stop_path().write_bytes(b"\0\0\0")
    bench.until(lambda: node._commander.held)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGTSTP, signal.SIGKILL, signal.SIGSTOP])
def test_the_robot_of_a_driver_that_is_ended_or_frozen_stops(stack, bench, ending):
    robot = stack.enter_context(WifiEpuck())
    driver = stack.enter_context(process(robot))
    Pilot(bench).until(lambda: robot.moving)
    driver.popen.send_signal(ending)
    assert driver.wait() == (0 if ending in (signal.SIGTERM, signal.SIGTSTP) else -signal.SIGKILL)
    wait_for(lambda: not robot.moving)


def test_ctrl_z_ends_a_commander_with_a_zero_for_a_driver_that_has_no_time_out(bench):
    commands = bench.listen(TwistStamped, "/ada/cmd_vel")
    with Process.node("leader", "ada", guide="hand") as leader:
        keys, pressed = bench.publisher(TwistStamped, "/ada/teleop"), to_twist(Velocity(0.1))
        bench.until(lambda: commands, lambda: keys.publish(TwistStamped(twist=pressed)))
        leader.popen.send_signal(signal.SIGTSTP)
        assert leader.wait() == 0
    bench.until(lambda: commands[-1].twist == Twist())


def test_a_missing_or_unreachable_address_names_the_robot():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with (
            Process.node("robotino_driver", "ada") as missing,
            Process.node("epuck_driver", "bob", address=address, connect_timeout=0.3) as closed,
        ):
            assert (missing.wait(), closed.wait()) == (1, 1)
            assert "/ada/robotino_driver: address is missing; give http://HOST:80" in missing.log
            assert f"cannot reach bob at {address}" in closed.log
