"""`tandem drive`."""

import json
import os
import pty
import signal
import subprocess
import termios
import time

import pytest
from geometry_msgs.msg import TwistStamped

from emulators.robotino import Robotino
from emulators.ros_robot import RosRobot
from support import BIN, PATIENCE, Process, wait_for
from tandem.errors import TandemError
from tandem.nodes.drivers import by_hand
from tandem.robots import hands
from tandem.robots.motion import STILL, Velocity
from tandem.safety.stop_file import keep_stop

FORWARD = Velocity(0.05)
PATIENT = "--set", f"connect_timeout={PATIENCE}"


@pytest.fixture
def robot(stack, bench):
    robot = stack.enter_context(Robotino())
    bench.start("robotino_driver", "ada", address=robot.address, connect_timeout=PATIENCE)
    bench.until(lambda: bench.statuses().get("/ada/robotino_driver") == "ready")
    return robot


@pytest.fixture(autouse=True)
def _quickly(monkeypatch):
    monkeypatch.setattr(by_hand, "LISTENING", 0.2)
    monkeypatch.setattr(by_hand, "DISCOVERY", 0.3)


def drive(bench, hand, name="ada"):
    node = by_hand.HandNode(name, hand, print, context=bench.context)
    bench.nodes.append(node)
    bench.executor.add_node(node)
    return node


def test_a_nudge_ends_by_itself_and_says_how_far_it_went(stack, bench, robot):
    node = drive(bench, hands.Nudge(Velocity(left=0.1), 0.5))
    bench.until(lambda: node.done)
    assert not robot.moving
    assert node.moved["left"] == pytest.approx(robot.pose[1], abs=0.01)
    assert robot.pose[1] > 0.02


def test_a_stop_ends_a_nudge_and_refuses_the_next(stack, bench, robot):
    node = drive(bench, hands.Nudge(FORWARD, 30))
    bench.until(lambda: robot.moving)
    keep_stop(True)
    with pytest.raises(TandemError, match="ada is stopped: held until"):
        bench.until(lambda: False)
    bench.executor.remove_node(node)
    bench.nodes.pop().destroy_node()
    bench.until(lambda: not robot.moving)
    before = robot.pose
    drive(bench, hands.Nudge(FORWARD, 30))
    with pytest.raises(TandemError, match="ada is stopped: held until"):
        bench.until(lambda: False)
    assert (robot.pose == before).all()


def test_it_does_not_become_a_second_sender(stack, bench, robot):
    other = bench.publisher(TwistStamped, "/ada/cmd_vel")
    node = drive(bench, hands.Nudge(FORWARD, 1))
    with pytest.raises(TandemError, match="/probe already publishes /ada/cmd_vel"):
        bench.until(lambda: False, lambda: other.publish(TwistStamped()))
    assert not node.topic


def test_it_drives_a_leader_through_its_node_though_that_is_found_late(bench, robot, monkeypatch):
    monkeypatch.setattr(by_hand, "DISCOVERY", PATIENCE)
    node = drive(bench, hands.Nudge(FORWARD, 30))
    later = time.monotonic() + 3 * by_hand.LISTENING
    bench.until(lambda: time.monotonic() > later)
    bench.start("leader", "ada", guide="hand")
    bench.until(lambda: robot.moving)
    assert node.topic == "/ada/teleop"


def test_a_driver_that_might_drive_on_is_not_spoken_to_without_a_guard(stack, bench):
    robot = stack.enter_context(RosRobot("ada"))
    bench.until(lambda: bench.probe.count_subscribers("/ada/cmd_vel"))
    drive(bench, hands.Nudge(FORWARD, 1))
    with pytest.raises(TandemError, match=r"/ada/base takes /ada/cmd_vel.*--robot TYPE"):
        bench.until(lambda: False)
    assert not robot.told


def test_killing_the_command_stops_such_a_robot(stack):
    robot = stack.enter_context(RosRobot("ada", twist=True))
    words = "--robot", "turtlebot3", "--set", "twist=true", "--set", "lidar=false"
    words += "--forward", 0.1, "--seconds", 30
    with Process("tandem", "drive", "ada", *words, *PATIENT) as command:
        wait_for(lambda: robot.moving, explain=lambda: command.log)
        command.popen.send_signal(signal.SIGKILL)
        wait_for(lambda: not robot.moving)


def test_the_keyboard_drives_a_robot_whose_driver_it_starts(stack):
    robot, (keyboard, terminal) = stack.enter_context(Robotino()), pty.openpty()
    before = termios.tcgetattr(terminal)
    words = ["drive", "ada", "--robot", "robotino", "--address", robot.address, *PATIENT, "--json"]
    with subprocess.Popen([BIN / "tandem", *words], stdin=terminal, stdout=subprocess.PIPE) as run:
        stack.callback(run.kill)
        wait_for(lambda: os.write(keyboard, b"a") and robot.moving)
        wait_for(lambda: not robot.moving)
        os.write(keyboard, b"x")
        result = json.loads(run.communicate(timeout=PATIENCE)[0])
    assert result["moved"]["turn_deg"] > 0 == run.returncode
    assert termios.tcgetattr(terminal) == before


def test_a_robot_moves_only_while_a_key_is_down():
    terminal, keyboard = os.pipe()
    keys = hands.Keys(terminal, 0.05, 0.4)

    def after(typed, now):
        os.write(keyboard, typed)
        return keys.velocity(now)

    assert [after(b"w", 0), after(b"", 0.6), after(b"w", 0.65), after(b"", 0.81)] == [
        *[FORWARD] * 3,
        STILL,
    ]
    assert [after(b"w" * 999, 1), after(b"", 1.2)] == [FORWARD, STILL]  # a backlog
    assert [after(b"\x1b[D", 2), after(b" ", 2.1)] == [Velocity(turn=0.4), STILL]
    assert after(b"\x1b[1;5S", 3) == STILL
    assert after(b"+W", 4) == Velocity(0.0625)
    os.write(keyboard, b"w")
    keys.forget()
    assert keys.velocity(4.1) == STILL
    os.close(keyboard)
    assert keys.velocity(5) is None
