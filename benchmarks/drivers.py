"""How soon a driver passes a command on, and how soon it stops its robot after a fault.

    python benchmarks/drivers.py [latency] [faults] [--count 100]

Each driver is a process that talks to an emulator on 127.0.0.1, in a ROS domain of its own. A time
ends when the emulator has read the command. For the faults, all four run at once.
"""

import argparse
import itertools
import math
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import rclpy  # noqa: F401 (from wheels, this restarts the interpreter, so it comes before any work)
from geometry_msgs.msg import TwistStamped
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Bool

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from emulators.kinds import KINDS
from support import Process, wait_for
from tandem.nodes.context import lone_node
from tandem.nodes.messages import to_twist
from tandem.nodes.topics import LATCHED
from tandem.robots.motion import Velocity
from tandem.safety.stop_file import keep_stop
from tandem.scenarios.domain import isolate, private_domain

LIMIT = 0.6
OUTAGE = 0.7
FAULTS = {
    "silence": "Commands cease",
    "nan": "NaN",
    "topic": "`/stop`",
    "file": "`tandem stop`, from when it has written its file",
    "clock": "A simulator starts",
    "garble": "Replies are garbled (Nao: from when that ends)",
    "mute": "Replies cease",
    "stall": "The link stalls both ways, from when it is back",
    "cut": "The link drops, from when it is back",
    "signal": "SIGINT or SIGTERM",
}


class Rig:
    """One emulator, its driver, and a node that commands it."""

    def __init__(self, kind, stack, direct):
        self._stack, (emulator, self._executable) = stack, KINDS[kind]
        state = stack.enter_context(tempfile.TemporaryDirectory())
        isolate()
        os.environ.update(ROS_DOMAIN_ID=str(private_domain()), XDG_STATE_HOME=state)
        self.robot = stack.enter_context(emulator())
        self._address = self.robot.direct_address if direct else self.robot.address
        self.node = stack.enter_context(lone_node("benchmark"))
        self._commands = self.node.create_publisher(TwistStamped, "/robot/cmd_vel", 5)
        self._stop = self.node.create_publisher(Bool, "/stop", LATCHED)
        self.start_driver()

    def start_driver(self):
        driver = Process.node(self._executable, "robot", address=self._address, connect_timeout=30)
        self.driver = self._stack.enter_context(driver)

    def command(self, speed):
        message = TwistStamped(twist=to_twist(Velocity(speed)))
        sent = time.monotonic()
        self._commands.publish(message)
        return sent

    def drive(self, seconds=0.05, speed=0.05):
        for _ in range(round(seconds / 0.05)):
            self.command(speed)
            time.sleep(0.05)

    def get_moving(self):
        def steady():
            recent = [any(v) for when, v in self.robot.told if when > began]
            return recent and recent[-1] and self.robot.moving

        began = time.monotonic()
        wait_for(steady, self.drive)
        self.drive(0.15)

    @contextmanager
    def fault(self, name):
        """Yields the time from which a stop can get through."""
        wire, began = self.robot.wire, time.monotonic()
        if name in ("garble", "mute", "stall", "cut"):
            getattr(wire, name)()
            # qi cannot connect while its replies are garbled, so for a Nao that is an outage too.
            if name in ("stall", "cut") or (name, self._executable) == ("garble", "nao_driver"):
                self.drive(OUTAGE)
                began = time.monotonic()
                wire.restore()
            yield began
            wire.restore()
        elif name in ("topic", "file"):
            hold = keep_stop if name == "file" else lambda on: self._stop.publish(Bool(data=on))
            hold(True)
            yield began
            hold(False)
        elif name == "clock":
            clock = self.node.create_publisher(Clock, "/clock", 1)
            yield began
            self.node.destroy_publisher(clock)
        elif name == "signal":
            self.driver.popen.send_signal(random.choice([signal.SIGINT, signal.SIGTERM]))
            yield began
            self.driver.wait()
            self.start_driver()
        else:
            yield self.command(math.nan if name == "nan" else 0.05)

    def time_to_stop(self, name):
        """Commands keep coming throughout, except where their end is the fault."""
        self.get_moving()
        time.sleep(random.uniform(0, 0.05))
        with self.fault(name) as began:
            while time.monotonic() - began < 3:
                if stops := [when for when, v in self.robot.told if when > began and not any(v)]:
                    return stops[0] - began
                if name not in ("silence", "nan"):
                    self.command(0.05)
                time.sleep(0.05)
        return math.inf


def latencies(kind, count):
    with ExitStack() as stack:
        rig, seconds = Rig(kind, stack, direct=True), []
        rig.get_moving()
        # A change of direction shows in every protocol, and these are more than a cycle apart.
        for speed in itertools.islice(itertools.cycle([-0.05, 0.05]), count):
            sent = rig.command(speed)
            time.sleep(random.uniform(0, 0.05) + (0.15 if "Wi-Fi" in kind else 0.06))
            heard = [when for when, v in rig.robot.told if when > sent and v[0] * speed > 0]
            seconds.append(heard[0] - sent if heard else math.inf)
        return 1000 * np.array(seconds)


def stops(kind, count):
    with ExitStack() as stack:
        rig, seconds = Rig(kind, stack, direct=False), {name: [] for name in FAULTS}
        for name in itertools.islice(itertools.cycle(FAULTS), count):
            seconds[name].append(rig.time_to_stop(name))
        return seconds


def print_table(rows):
    for row in [["", *KINDS], ["---"] * (1 + len(KINDS)), *rows]:
        print(f"| {' | '.join(row)} |")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["latency", "faults"])
    parser.add_argument("--count", type=int, default=100)
    given = parser.parse_args()

    def for_each_kind(measure, at_once):
        with multiprocessing.get_context("fork").Pool(at_once, maxtasksperchild=1) as pool:
            return pool.starmap(measure, [(kind, given.count) for kind in KINDS], chunksize=1)

    if "latency" in given.parts:
        results = for_each_kind(latencies, at_once=1)
        shares = {"median": 50, "95th percentile": 95, "worst": 100}
        print_table(
            [f"`cmd_vel` to the wire, {name}, ms", *(f"{np.percentile(r, q):.1f}" for r in results)]
            for name, q in shares.items()
        )
    if "faults" in given.parts:
        results = for_each_kind(stops, at_once=len(KINDS))
        rows = [
            [about, *(f"{max(r[name]):.2f}" for r in results)] for name, about in FAULTS.items()
        ]
        within = [sum(t <= LIMIT for times in r.values() for t in times) for r in results]
        print_table([*rows, [f"Within {LIMIT} s", *(f"{n} of {given.count}" for n in within)]])


if __name__ == "__main__":
    main()
