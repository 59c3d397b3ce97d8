"""What every driver does: cmd_vel through the guard to a link, and odom and diagnostics back."""

import sys
import time
from collections import deque
from contextlib import closing
from typing import Any, TypeVar

import numpy as np
from nav_msgs.msg import Odometry
from std_msgs.msg import Bool

from tandem.links.connection import Connection
from tandem.links.link import Link, Reading
from tandem.nodes.base import BLOCKED, ERROR, OK, WARN, TandemNode
from tandem.nodes.commands import CommandReceiver
from tandem.nodes.drivers.watchdog import Watchdog
from tandem.nodes.messages import SECOND, to_odometry
from tandem.nodes.scans import on_scans
from tandem.nodes.stopping.confirmation import HELD
from tandem.nodes.stopping.hold import Stop
from tandem.nodes.stopping.kept import StopKeeper
from tandem.nodes.topics import RELIABLE, process_of, publishing
from tandem.robots.motion import STILL, Velocity
from tandem.safety.obstacles import MAX_SCAN_AGE
from tandem.safety.stop_file import RELEASE
from tandem.scenarios.drivers import DriverParameters

SETTLING = 0.5
"""Seconds to learn of a latched stop or a simulator before taking commands."""

Parameters = TypeVar("Parameters", bound=DriverParameters)


class DriverNode(TandemNode[Parameters]):
    """A subclass makes its own topics, and calls `begin` last."""

    moves_robots = True
    COMMANDS = "cmd_vel"
    OWN_ODOMETRY = True
    """It publishes `odom`. If not, the robot's own driver does."""

    def __init__(self, model: type[Parameters], **options: Any) -> None:
        super().__init__(model.EXECUTABLE, model, **options)
        # The thread that drives would otherwise wait up to 5 ms for the one that reads.
        sys.setswitchinterval(0.0005)
        self.robot = self.get_namespace().strip("/")
        self.connection = Connection(self.connect, self.settings.body, self._on_reading)
        self._odometry = self.OWN_ODOMETRY and self.create_publisher(Odometry, "odom", RELIABLE)
        self._watchdog: Watchdog | None = None
        self._late_scan = ""
        self._details: dict[str, Any] = {}
        self._commands: CommandReceiver | None = None
        self._published: deque[tuple[int, int]] = deque(maxlen=50)
        """Recent readings' stamps, each with the time at which the link delivered it."""

    @property
    def takes_twist(self) -> bool:
        return self.settings.twist

    @property
    def takes_commands(self) -> bool:
        """Whether its robot has answered, and all else is ready."""
        return self._commands is not None

    @property
    def address(self) -> str:
        """Where the robot is reached, whatever the namespace."""
        return self.settings.address

    @property
    def place(self) -> str:
        """What no other driver may use."""
        return self.settings.place

    def begin(self) -> None:
        given = self.settings
        self._claim = given.claim(self.get_fully_qualified_name(), self.place)
        self.connection.hold("settling", "starting")
        self.stop = Stop(self, self._stopped, given)
        self._stopped(self.stop.held)
        StopKeeper(self)
        self.create_subscription(Bool, "pushing", self._on_pushing, RELIABLE)
        if given.body.lidar:
            on_scans(self, given.scan_topic, given.body, self._on_scan)
        self._settled = time.monotonic() + SETTLING
        self.every(0.05, self._watch)
        name = f"{self.robot or self.get_name()} at {given.address}"
        self.connection.start(name, given.advice, given.connect_timeout)

    def start_watchdog(self) -> None:
        if not self.settings.body.stops_by_itself:
            self.connection.hold("watchdog", "starting")
            given = self.settings.model_copy(update={"address": self.address})
            self._watchdog = Watchdog(self.robot, given, lambda: any(self.connection.velocity))

    def connect(self) -> Link:
        return self.settings.connect()

    def sensed(self, reading: Reading, stamp: int) -> None:
        """Publish whatever else a reading holds. This runs on the link's thread."""

    def released(self) -> None:
        """The user has let the team go."""

    def close(self) -> None:
        with closing(self._claim):
            self.connection.close()
        if self._watchdog:
            self._watchdog.close()

    def _on_pushing(self, planned: Bool) -> None:
        self.connection.pushing(planned.data)

    def _on_scan(self, points: np.ndarray, stamp: int) -> None:
        age = (time.time_ns() - stamp) / SECOND if stamp else 0.0
        if age <= MAX_SCAN_AGE:
            self._late_scan = ""
            self.connection.scan(points)
        elif not self._late_scan:
            self._late_scan = (
                f"one was stamped {age:.1f} s before it came, so set the clocks by NTP"
            )

    def _scan_advice(self) -> str:
        topic = self.resolve_topic_name(self.settings.scan_topic)
        advice = "start the lidar or give its scan_topic; for a robot without one, `lidar: false`"
        return f" on {topic}; {self._late_scan or advice}"

    def _on_command(self, velocity: Velocity, stamp: int) -> None:
        self._check_graph()
        # An answer to a reading cannot be younger than that, and a slow link takes 0.4 s for one.
        since = dict(self._published.copy()).get(stamp, stamp)
        self.connection.command(velocity, (time.time_ns() - since) / SECOND if stamp else 0.0)

    def _stopped(self, held: bool) -> None:
        self.connection.hold("stop", f"held until {RELEASE}" if held else "")
        if not held:
            self.connection.hold("claim", "")
            self.connection.hold("stuck", "")
            self.released()

    def _check_graph(self) -> None:
        """Hold for whatever in the ROS domain makes commands doubtful."""
        hold = self.connection.hold
        name = self.get_fully_qualified_name()
        # Its robots have the same names, so the commands meant for them would arrive here.
        reason = "a simulator publishes /clock; end it, or give it another ROS_DOMAIN_ID"
        hold("clock", reason if self._simulated() else "")
        reason = f"two drivers are named {name}; end one, or give it another namespace"
        hold("twin", reason if publishing(self, "odom").count(name) > 1 else "")
        if self._commands:
            mend = f"or give this driver twist:={str(not self.settings.twist).lower()}"
            mend = mend if self.OWN_ODOMETRY else "whichever type the robot takes"
            hold("cmd_vel", self._commands.fault(mend))

    def _simulated(self) -> bool:
        if self.count_publishers("/clock"):
            return True
        if self.count_subscribers("/clock") <= self.get_parameter("use_sim_time").value:
            return False
        # DDS may find a simulation's policy seconds before its simulator.
        on_simulated_time = set(map(process_of, self.get_subscriptions_info_by_topic("/clock")))
        senders = self.get_publishers_info_by_topic(self.resolve_topic_name(self.COMMANDS))
        return any(process_of(sender) in on_simulated_time for sender in senders)

    def _on_reading(self, reading: Reading) -> None:
        now = time.time_ns()
        stamp = now - round((time.monotonic() - reading.taken) * SECOND)
        self._published.append((stamp, now))
        velocity = reading.velocity or STILL
        self._details = dict(reading.details)
        if self._odometry:
            self._odometry.publish(to_odometry(stamp, self.robot, reading.pose, velocity))
        self.sensed(reading, stamp)

    def _watch(self) -> None:
        connection = self.connection
        address = self.settings.address
        connection.check()
        if rival := self._claim.take_rival():
            connection.hold("claim", f"{rival} tried to use this robot too")
            self.stop.pull()
        if "stuck" in connection.holds and not self.settings.fails_alone:
            self.stop.pull()
        if self._watchdog and self._watchdog.is_ready():
            connection.hold("watchdog", "")
        if not self._commands:
            if (
                not connection.answered
                or "watchdog" in connection.holds
                or time.monotonic() < self._settled
            ):
                return
            self.get_logger().info(f"connected to {address}")
            self._commands = CommandReceiver(
                self, self.COMMANDS, self.takes_twist, self._on_command
            )
        self._check_graph()
        connection.hold("settling", "")
        holds = connection.holds
        values = {"address": address, "connects": connection.connects, **self._details}
        # A blocked robot is not standing: its leader would wait for it, and may be what blocks it.
        values["standing"] = bool(holds)
        values[HELD] = self.stop.held
        if "scan" in holds:
            holds["scan"] += self._scan_advice()
        if "link" in holds:
            self.report(ERROR, f"no link to {address}; reconnecting", cause=holds["link"], **values)
        elif holds:
            level = WARN if holds.keys() == {"stop"} else ERROR
            self.report(level, f"stopped: {'; '.join(holds.values())}", **values)
        elif connection.obstruction:
            self.report(WARN, f"{BLOCKED}: {connection.obstruction}", **values)
        else:
            self.report(OK, "ready", **values)
