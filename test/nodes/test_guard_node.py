"""The guard, in front of robots that have ROS drivers of their own."""

import math
import signal
import time

import pytest
from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import LaserScan
from typer.testing import CliRunner

from emulators.ros_robot import RosRobot
from emulators.turtlebots import TurtleBot3, TurtleBot4
from robot_types import robot_file
from support import PATIENCE, Process, wait_for
from tandem.cli.main import app
from tandem.errors import TandemError
from tandem.nodes import commands
from tandem.nodes.drivers.watchdog import Watchdog
from tandem.nodes.messages import SECOND, stamp_of, to_command, to_header
from tandem.nodes.topics import publishing
from tandem.robots.motion import Velocity
from tandem.safety.stop_file import keep_stop
from tandem.scenarios.drivers import GuardParameters


def forward(speed, stamp=0):
    return to_command(Velocity(speed), stamp, "ada", twist=False)


class Driver:
    """Keeps commanding /ada's guard while it waits."""

    def __init__(self, bench):
        self._bench, self._sent = bench, 0.0
        self._commands = bench.publisher(TwistStamped, "/ada/cmd_vel_in")

    def until(self, condition, speed=0.1, also=lambda: None):
        def command():
            if time.monotonic() - self._sent > 0.03:
                self._sent = time.monotonic()
                self._commands.publish(forward(speed))
                also()

        self._bench.until(condition, command)

    def says(self, words):
        return words in self._bench.statuses().get("/ada/guard", "")


def guarded(bench, robot, **parameters):
    bench.start("guard", "ada", robot=str(robot), connect_timeout=PATIENCE, **parameters)
    return Driver(bench)


@pytest.mark.parametrize("twist", [False, True])
def test_it_holds_limits_and_stops_a_driver_that_would_drive_on(stack, bench, tmp_path, twist):
    robot = stack.enter_context(RosRobot("ada", twist=twist))
    driver = guarded(bench, robot_file(tmp_path), twist=twist, held=True, began=time.time())
    driver.until(lambda: len(robot.told) > 10)
    assert not robot.pose.any()
    keep_stop(False)
    driver.until(lambda: robot.velocity == (0.4, 0, 0), 9.0)
    bench.until(lambda: not robot.moving)  # by the time-out
    driver.until(lambda: robot.moving)
    driver.until(lambda: not robot.moving, math.nan)
    driver.until(lambda: robot.moving)
    robot.silent = True
    driver.until(lambda: not robot.moving and driver.says("no link"))
    robot.silent = False
    driver.until(lambda: robot.moving)
    keep_stop(True)
    driver.until(lambda: not robot.moving)


@pytest.mark.parametrize("node", ["guard", "simulated_guard", "leader"])
def test_a_robot_that_takes_the_other_type_ends_the_run(stack, bench, monkeypatch, node):
    monkeypatch.setattr(commands, "WRONG_TYPE_TIMEOUT", 0.5)
    stack.enter_context(RosRobot("ada", twist=True))
    given = {"connect_timeout": PATIENCE} if node == "guard" else {}
    bench.start(node, "ada", robot="turtlebot4", **given)
    message = "/ada/base takes geometry_msgs/msg/Twist on /ada/cmd_vel; set twist: true"
    with pytest.raises(TandemError, match=message):
        bench.until(lambda: False)


def test_a_silent_joystick_is_no_rival_and_one_that_sends_is(stack, bench):
    robot = stack.enter_context(TurtleBot4("ada"))
    driver = guarded(bench, "turtlebot4")
    driver.until(lambda: robot.pose[0] > 0.05)
    driver.until(
        lambda: driver.says("/ada/teleop_twist_joy_node each publish") and not robot.moving,
        also=lambda: robot.joystick.publish(forward(0.0)),
    )
    driver.until(lambda: robot.moving)


def test_it_stops_short_of_what_a_turned_lidar_sees_and_stands_without_scans(stack, bench):
    robot = stack.enter_context(TurtleBot4("ada"))
    robot.discs = lambda: [(0.55, 0.05, 0.1)]
    driver = guarded(bench, "turtlebot4")
    driver.until(lambda: driver.says("something in the way") and not robot.moving, 0.3)
    assert 0 < math.dist(robot.pose[:2], (0.55, 0.05)) - 0.1 - robot.RADIUS < 0.06
    driver.until(lambda: driver.says("reverses only over floor") and not robot.moving, -0.2)
    assert not robot.refused
    robot.discs, robot.scanning = list, False
    driver.until(lambda: driver.says("no new scan for 0.6 s on /ada/scan") and not robot.moving)
    robot.scanning = True
    driver.until(lambda: robot.moving)


def test_a_robot_may_lack_its_types_lidar_and_name_its_odometry(stack, bench):
    robot = stack.enter_context(RosRobot("ada", odom="diff_drive_controller/odom"))
    driver = guarded(bench, "turtlebot3", lidar=False, odom_topic="diff_drive_controller/odom")
    driver.until(lambda: robot.moving)


def test_odometry_that_keeps_one_pose_stops_the_team_until_a_release(stack, bench):
    robot = stack.enter_context(TurtleBot3("ada"))
    robot.frozen_odometry = robot.odometry
    driver = guarded(bench, "turtlebot3")
    driver.until(lambda: driver.says("its odometry did not change") and not robot.moving, 0.2)
    driver.until(lambda: driver.says("held until"))
    robot.frozen_odometry = None
    keep_stop(False)
    driver.until(lambda: robot.moving)


@pytest.mark.parametrize("ending", [signal.SIGSTOP, signal.SIGKILL])
def test_the_robot_of_a_frozen_or_killed_guard_is_stopped(stack, bench, ending):
    robot = stack.enter_context(TurtleBot3("ada"))
    guard = stack.enter_context(
        Process.node("guard", "ada", robot="turtlebot3", connect_timeout=PATIENCE)
    )
    driver = Driver(bench)
    driver.until(lambda: robot.moving)
    guard.popen.send_signal(ending)
    wait_for(lambda: not robot.moving, explain=lambda: guard.log)
    assert guard.wait() == -signal.SIGKILL
    wait_for(lambda: "it was told to stop" in guard.log)  # or its zeros would reach the next test


def test_a_watchdog_is_not_ready_until_it_can_reach_the_robot(stack, bench):
    given = GuardParameters(robot="turtlebot3", address="/cy/cmd_vel")
    watchdog = Watchdog("cy", given, is_moving=lambda: False)
    stack.callback(watchdog.close)
    bench.until(lambda: "/tandem_watchdog" in publishing(bench.probe, "/cy/cmd_vel"))
    time.sleep(0.2)
    assert not watchdog.is_ready()
    stack.enter_context(TurtleBot3("cy"))
    wait_for(watchdog.is_ready)


@pytest.mark.realtime
def test_tandem_stop_names_the_robot_that_did_not_confirm_it(stack, bench):
    stack.enter_context(TurtleBot4("ada"))
    guarded(bench, "turtlebot4")
    bench.start("supervisor", robots=["ada", "bob"])
    with Process("tandem", "stop", "--json") as stop:
        bench.until(lambda: stop.popen.poll() is not None)
        assert stop.wait() == 1
        assert "NOT CONFIRMED by the driver of bob," in stop.log
        assert '"confirmed": ["ada"]' in stop.log
        assert "Stopped" not in stop.log


def test_tandem_stop_does_not_claim_to_have_stopped_anything_when_nobody_answers(monkeypatch):
    monkeypatch.setattr("tandem.nodes.stopping.announce.DISCOVERY", 0.2)
    assert CliRunner().invoke(app, "stop").stdout.startswith("No real robot's driver answered.")


def test_an_outside_simulators_guard_goes_by_stamps_and_answers_each_command_once(bench):
    bench.start("simulated_guard", "ada", robot="turtlebot4")
    answers = bench.listen(TwistStamped, "/ada/cmd_vel")
    asked = bench.publisher(TwistStamped, "/ada/cmd_vel_in")
    scans = bench.publisher(LaserScan, "/ada/scan")
    bench.until(lambda: bench.probe.count_publishers("/ada/cmd_vel"))
    start = time.time_ns() + 1000 * SECOND

    def answer(step, wall=None):
        stamp = start + step * SECOND // 10
        if wall:
            scan = LaserScan(header=to_header(stamp, "base_link"), ranges=[wall], range_max=9.0)
            scans.publish(scan)
            for _ in range(20):
                bench.spin()
        asked.publish(forward(0.3, stamp))
        bench.until(lambda: answers and stamp_of(answers[-1].header) == stamp)
        return round(answers[-1].twist.linear.x, 6)

    assert [answer(step) for step in range(5)] == [0.09, 0.18, 0.27, 0.3, 0.3]
    assert [answer(5, wall=3.0), answer(6, wall=0.2), answer(7, wall=3.0)] == [0.3, 0, 0.09]
    assert answer(20) == 0  # its scans have ceased
    assert len(answers) == 9


def test_a_guard_on_another_middleware_must_be_told_that_it_is_on_board(stack, bench, monkeypatch):
    monkeypatch.setattr("tandem.nodes.drivers.placement.FAST_DDS", b"??")
    robot = stack.enter_context(TurtleBot3("ada"))
    guarded(bench, "turtlebot3", onboard=True).until(lambda: robot.moving)
    with pytest.raises(TandemError, match=r"drives on if its commands cease.*onboard: true"):
        bench.start("guard", "bob", robot="turtlebot3", odom_topic="/ada/odom")
        bench.until(lambda: False)
