"""Every link under a failing wire."""

import socket
import time

import pytest

from emulators.kinds import KINDS
from support import wait_for
from tandem.errors import TandemError
from tandem.links.connection import Connection
from tandem.scenarios.drivers import DRIVERS, EpuckParameters


@pytest.fixture(params=KINDS)
def rig(request, driven):
    emulator, executable = KINDS[request.param]
    options = {"camera": False} if "serial" in request.param else {}
    return driven(emulator(), executable, **options)


def test_split_packets_are_whole_and_bad_or_missing_ones_stop_the_robot(rig):
    robot = rig.robot
    assert not any(robot.told[0][1])
    robot.wire.split = True
    rig.until(lambda: rig.readings[-1].pose[0] > 0.01)
    assert rig.readings[-1].pose[1:] == pytest.approx([0, 0], abs=0.005)
    for fault in robot.wire.garble, robot.wire.mute:
        rig.until(lambda: robot.told_to_move and robot.moving)
        fault()
        # qi cannot even connect while its replies are garbled, but the Nao's last goal ends.
        rig.until(lambda: not robot.moving)
        robot.wire.restore()
    rig.until(lambda: robot.told_to_move)
    assert 0 < rig.readings[-1].pose[0] <= robot.pose[0] + 0.005


def test_a_dropped_link_comes_back_with_a_zero_and_no_old_command(rig):
    robot, connection = rig.robot, rig.connection
    rig.until(lambda: robot.moving)
    robot.wire.cut()
    rig.until(lambda: "link" in connection.holds)
    before, count = len(robot.told), len(rig.readings)
    robot.wire.restore()
    wait_for(lambda: len(rig.readings) > count + 2 and not robot.moving)
    assert robot.told[before:]
    assert not any(any(velocity) for _, velocity in robot.told[before:])
    assert rig.readings[-1].pose == pytest.approx(rig.readings[count - 1].pose, abs=0.05)
    rig.until(lambda: robot.told_to_move)
    connection.close()
    wait_for(lambda: not robot.moving)


def test_a_fault_of_our_own_stops_the_robot_before_it_is_raised(driven):
    rig = driven(KINDS["epuck2 Wi-Fi"][0](), "epuck_driver")
    rig.until(lambda: rig.robot.moving)
    rig.connection._on_reading = lambda _: 1 / 0
    with pytest.raises(ZeroDivisionError):
        rig.until(lambda: False)
    assert not rig.robot.told_to_move


@pytest.mark.parametrize("listening", [False, True])
@pytest.mark.parametrize("kind", ["epuck", "robotino", "nao"])
def test_a_closed_or_silent_port_is_named(kind, listening):
    if kind == "nao":
        pytest.importorskip("qi")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        if listening:
            reserved.listen()
        address = f"{next(iter(DRIVERS[kind].URLS))}://127.0.0.1:{reserved.getsockname()[1]}"
        given = DRIVERS[kind](address=address)
        began, connection = time.monotonic(), Connection(given.connect, given.body, print)
        with pytest.raises(TandemError, match=r"cannot reach Ada: .+; try this"):
            connection.open("Ada", "try this", timeout=0.2)
        assert time.monotonic() - began < 10


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" TCP://Robot.local/ ", "tcp://robot.local:1000"),
        ("tcp://[::1]:7", "tcp://[::1]:7"),
        ("/dev/rfcomm0", "serial:///dev/rfcomm0"),
        ("serial:///dev/ttyACM2", "serial:///dev/ttyACM2"),
    ],
)
def test_addresses_as_people_type_them(typed, meant):
    assert str(EpuckParameters(address=typed).url) == meant


@pytest.mark.parametrize(
    "typed",
    ["", "robot:1000", "http://robot", "tcp://", "tcp://a:99999", "serial://dev/x", "tcp://a..b"],
)
def test_a_bad_address_is_told_what_would_work(typed):
    with pytest.raises(ValueError, match="give tcp://HOST:1000 or serial:///dev/DEVICE"):
        EpuckParameters(address=typed)
