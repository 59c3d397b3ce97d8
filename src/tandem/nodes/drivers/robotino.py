"""The Robotino's driver: also its bumper, which latches a stop for the whole team."""

import math
from typing import Any

from std_msgs.msg import Bool

from tandem.links.link import Reading
from tandem.nodes.drivers.base import DriverNode
from tandem.nodes.topics import RELIABLE
from tandem.scenarios.drivers import RobotinoParameters


class RobotinoNode(DriverNode[RobotinoParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__(RobotinoParameters, **options)
        self._bumper = self.create_publisher(Bool, "bumper", RELIABLE)
        self._pressed = self._bumped = False
        self.every(0.05, self._stop_the_team)
        self.begin()

    def sensed(self, reading: Reading, stamp: int) -> None:
        forward, left, _ = self.connection.velocity
        if self._pressed:  # the bumper is still on the box while the robot starts to back off
            forward = max(forward, 0.0)
        self._pressed = reading.bumper
        self._bumped = reading.bumper and not self.connection.may_touch(math.hypot(forward, left))
        if self._bumped:
            self.connection.hold("bumper", "the bumper was hit, and the robot must be freed")
        self._bumper.publish(Bool(data=reading.bumper))

    def released(self) -> None:
        if not self._bumped:
            self.connection.hold("bumper", "")

    def _stop_the_team(self) -> None:
        if "bumper" in self.connection.holds:
            self.stop.pull()
