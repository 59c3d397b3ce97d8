"""A laptop and a robot's own computer, in network namespaces, and a discovery server."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from support import BIN, PATIENCE, Process, wait_for

NUDGE = "--forward", 0.1, "--seconds", 30
PATIENT = "--set", f"connect_timeout={PATIENCE}"
pytestmark = pytest.mark.realtime


class Computer:
    """It starts programs with `prefix`, and with a disk and `variables` of its own."""

    def __init__(self, stack, folder, prefix=(), **variables):
        self._stack, self._folder = stack, folder
        tests = str(Path(__file__).parents[1])
        variables["PYTHONPATH"] = os.pathsep.join([tests, os.environ.get("PYTHONPATH", "")])
        variables["XDG_STATE_HOME"] = folder
        self._prefix = shutil.which("env"), *(f"{k}={v}" for k, v in variables.items()), *prefix
        folder.mkdir()

    def start(self, executable, *words):
        return self._stack.enter_context(Process(*self._prefix, BIN / executable, *words))

    def robot(self, kind, name):
        """Returns a function that gives the robot's speed and its distance from the start."""
        file = self._folder / name
        process = self.start("python", "-m", "emulators.turtlebots", kind, name, file)
        wait_for(file.exists, explain=lambda: process.log)
        return lambda: tuple(map(float, file.read_text().split()))


def ip(*words):
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def network(stack, tmp_path):
    """A laptop, a robot's computer, and a function that cuts the only link between them."""
    spaces = [f"tandem-{os.getpid()}-{name}" for name in ("laptop", "robot")]
    try:
        for space in spaces:
            ip("netns", "add", space)
            stack.callback(ip, "netns", "delete", space)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("network namespaces need root and iproute2")
    ip("-n", spaces[0], "link", "add", "wifi", "type", "veth", "peer", "wifi", "netns", spaces[1])
    addresses, computers = ["10.77.0.1", "10.77.0.2"], []
    for space, own, other in zip(spaces, addresses, reversed(addresses), strict=True):
        ip("-n", space, "address", "add", f"{own}/30", "dev", "wifi")
        for link in "lo", "wifi":
            ip("-n", space, "link", "set", link, "up")
        inside = "ip", "netns", "exec", space
        computers.append(Computer(stack, tmp_path / space, inside, ROS_STATIC_PEERS=other))
    # The kernel takes up to a second to call the link up, and Fast DDS looks only once.
    wait_for(lambda: all("state UP" in ip("-n", one, "link", "show", "wifi") for one in spaces))
    return *computers, lambda: ip("-n", spaces[0], "link", "set", "wifi", "down")


def test_a_turtlebot3_is_guarded_only_on_board_and_stops_when_the_link_is_cut(network):
    laptop, onboard, cut = network
    state = onboard.robot("turtlebot3", "ada")
    from_afar = laptop.start("tandem", "drive", "ada", "--robot", "turtlebot3", *NUDGE, *PATIENT)
    assert from_afar.wait() == 1
    assert "on its own computer run `guard --ros-args -r __ns:=/ada" in from_afar.log
    assert state() == (0, 0)

    parameters = "-p", "robot:=turtlebot3", "-p", f"connect_timeout:={PATIENCE}"
    guard = onboard.start("guard", "--ros-args", "-r", "__ns:=/ada", *parameters)
    wait_for(lambda: "connected" in guard.log, explain=lambda: guard.log)
    drive = laptop.start("tandem", "drive", "ada", *NUDGE)
    wait_for(lambda: state()[0] > 0.09, explain=lambda: drive.log + guard.log)
    cut()
    at_the_cut = state()[1]
    wait_for(lambda: state()[0] == 0)
    assert state()[1] - at_the_cut < 1.0  # and not the 3 m that the nudge would have gone
    assert guard.popen.poll() is None


def test_a_simulation_does_not_reach_robots_through_a_discovery_server(stack, tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    if not (BIN / "fast-discovery-server").exists():
        pytest.skip("fast-discovery-server comes with the ROS wheels")
    lab = Computer(stack, tmp_path / "lab", ROS_DISCOVERY_SERVER=f"127.0.0.1:{port}")
    lab.start("fast-discovery-server", "-i", 0, "-l", "127.0.0.1", "-p", port)
    state = lab.robot("turtlebot4", "follower")
    words = "--backend", "kinematic", "--seconds", 5, "--speed", 1, "--private"
    words += "--set", "report=false"
    simulation = lab.start("tandem", "run", "follow", *words)
    assert simulation.wait() == 0, simulation.log
    assert state() == (0, 0)
    drive = lab.start("tandem", "drive", "follower", "--robot", "turtlebot4", *NUDGE, *PATIENT)
    wait_for(lambda: state()[0] > 0, explain=lambda: drive.log)  # so the server does reach it
