"""A process beside a driver, which stops the robot if that driver freezes or is killed.

The driver writes its parameters to the watchdog's standard input, and then a byte many times a
second. A frozen driver is killed first, so that it cannot wake up and send an old command.

The robot stands until its watchdog is ready, so that imports only what its kind of stop needs.
"""

import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

from tandem.errors import TandemError

if TYPE_CHECKING:
    from tandem.scenarios.drivers import DriverParameters

BEAT = 0.05
MOVING, STANDING, GOODBYE = b"m", b"s", b"."
TIMEOUTS = {MOVING: 0.5, STANDING: 2.0}
"""Seconds without a byte after which the driver counts as frozen, by its last one."""
STOPPING = 2.0
"""Seconds for which zeros are sent to a robot's own driver. It may subscribe best effort, and DDS
may be deaf for a second after a process was killed in the middle of a message."""


class Watchdog:
    """The driver's side. `is_moving` is called on a thread of its own."""

    def __init__(
        self, robot: str, given: "DriverParameters", is_moving: Callable[[], bool]
    ) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,  # out of reach of signals to the driver's process group
        )
        self._ready = threading.Event()
        self._closing = threading.Event()
        orders = {"robot": robot, "node": given.EXECUTABLE, "given": given.model_dump(mode="json")}
        self._thread = threading.Thread(target=self._beat, args=(orders, is_moving), daemon=True)
        self._thread.start()

    def is_ready(self) -> bool:
        if self._process.poll() is not None:
            raise TandemError("the driver's watchdog has ended")
        return self._ready.is_set()

    def close(self) -> None:
        """Call once the robot has been stopped."""
        self._closing.set()
        if not self._ready.is_set():
            self._process.kill()
        self._thread.join()

    def _beat(self, orders: dict[str, object], is_moving: Callable[[], bool]) -> None:
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError), self._process.stdin as pipe:
            pipe.write(json.dumps(orders).encode() + b"\n")
            if self._process.stdout.read(1):
                self._ready.set()
            while not self._closing.wait(BEAT):
                pipe.write(MOVING if is_moving() else STANDING)
            pipe.write(GOODBYE)


def _driver_failed() -> bool:
    """Wait until the driver says goodbye, freezes or dies."""
    last = STANDING
    silence = 0.0
    # Counted, not timed: if the whole computer stalls, the driver has not been silent for us.
    while silence < TIMEOUTS[last]:
        if not select.select([sys.stdin], [], [], BEAT)[0]:
            silence += BEAT
            continue
        last = os.read(sys.stdin.fileno(), 4096)[-1:]
        silence = 0.0
        if last not in TIMEOUTS:
            return last != GOODBYE
    return True


def _stop_by_link(executable: str, given: dict[str, Any]) -> Callable[[], None]:
    from tandem.scenarios.drivers import DRIVERS

    [driver] = (one(**given) for one in DRIVERS.values() if executable == one.EXECUTABLE)
    return lambda: driver.connect().close()  # a link begins and ends with a stop


def _stop_by_topic(robot: str, topic: str, twist: bool, stack: ExitStack) -> Callable[[], None]:
    from tandem.nodes.context import DISCOVERY, lone_node, spin_for
    from tandem.nodes.messages import to_command
    from tandem.nodes.topics import RELIABLE, UNNAMED
    from tandem.robots.motion import STILL

    node = stack.enter_context(lone_node("tandem_watchdog"))
    zeros = node.create_publisher(type(to_command(STILL, 0, robot, twist)), topic, RELIABLE)

    def reaches_the_driver() -> bool:
        names = [one.node_name for one in node.get_subscriptions_info_by_topic(topic)]
        found = any(name not in ("guard", UNNAMED) for name in names)
        return found and zeros.get_subscription_count() >= len(names)

    # Until then, its zeros would go nowhere. If there is no driver at all, the guard says so.
    spin_for(node, DISCOVERY, until=reaches_the_driver)

    def send_zeros() -> None:
        for _ in range(round(STOPPING / BEAT)):
            zeros.publish(to_command(STILL, time.time_ns(), robot, twist))
            time.sleep(BEAT)

    return send_zeros


def _watch() -> None:
    driver = os.getppid()
    if not (line := sys.stdin.readline()):
        return
    orders = json.loads(line)
    robot, given = orders["robot"], orders["given"]
    with ExitStack() as stack, suppress(OSError):
        if orders["node"] == "guard":
            stop_the_robot = _stop_by_topic(robot, given["address"], given["twist"], stack)
        else:
            stop_the_robot = _stop_by_link(orders["node"], given)
        os.write(sys.stdout.fileno(), b"!")
        if not _driver_failed():
            return
        if os.getppid() == driver:
            os.kill(driver, signal.SIGKILL)
        stop_the_robot()
        print(f"the driver of {robot} froze or died; it was told to stop", file=sys.stderr)


if __name__ == "__main__":
    _watch()
