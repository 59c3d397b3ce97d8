"""The Robotino's driver: also its bumper, which latches a stop for the whole team."""

import math
import time
from typing import Any

from std_msgs.msg import Bool

from tandem.links.link import Reading
from tandem.nodes.drivers.base import DriverNode
from tandem.nodes.topics import RELIABLE
from tandem.safety.guard import COMMAND_TIMEOUT
from tandem.scenarios.drivers import RobotinoParameters

MAX_PUSH_SPEED = 0.1
"""Metres per second. Faster than this, touching even the box is a collision."""


class RobotinoNode(DriverNode[RobotinoParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__(RobotinoParameters, **options)
        self._bumper = self.create_publisher(Bool, "bumper", RELIABLE)
        self.create_subscription(Bool, "pushing", self._on_pushing, RELIABLE)
        self._pushing = -math.inf
        self._pressed = self._bumped = False
        self.every(0.05, self._stop_the_team)
        self.begin()

    def sensed(self, reading: Reading, stamp: int) -> None:
        forward, left, _ = self.connection.velocity
        if self._pressed:  # the bumper is still on the box while the robot starts to back off
            forward = max(forward, 0.0)
        planned = time.monotonic() - self._pushing < COMMAND_TIMEOUT
        slow = math.hypot(forward, left) <= MAX_PUSH_SPEED
        self._pressed, self._bumped = reading.bumper, reading.bumper and not (planned and slow)
        if self._bumped:
            self.connection.hold("bumper", "the bumper was hit, and the robot must be freed")
        self._bumper.publish(Bool(data=reading.bumper))

    def released(self) -> None:
        if not self._bumped:
            self.connection.hold("bumper", "")

    def _stop_the_team(self) -> None:
        if "bumper" in self.connection.holds:
            self.stop.pull()

    def _on_pushing(self, message: Bool) -> None:
        self._pushing = time.monotonic() if message.data else -math.inf
