"""The guard in front of a robot in someone else's simulator.

It passes each command on once, with its own stamp, and judges scans by their stamps too. So the
simulator may run at any speed, or wait for each answer.
"""

from typing import Any

import numpy as np

from tandem.nodes.base import BLOCKED, ERROR, OK, WARN, TandemNode
from tandem.nodes.commands import CommandReceiver, CommandSender
from tandem.nodes.messages import SECOND
from tandem.nodes.scans import on_scans
from tandem.robots.motion import STILL, Velocity
from tandem.safety.guard import MotionGuard
from tandem.scenarios.drivers import GUARDED, SimulatedGuardParameters


class SimulatedGuardNode(TandemNode[SimulatedGuardParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("simulated_guard", SimulatedGuardParameters, **options)
        given = self.settings
        # A simulator may leave out the lidar that the real robot has.
        self._guard = MotionGuard(given.robot, needs_scans=False)
        self._now = 0.0
        self._sender = CommandSender(self, "cmd_vel", self.get_namespace(), given.twist)
        if given.robot.lidar:
            on_scans(self, given.scan_topic, given.robot, self._on_scan)
        CommandReceiver(self, GUARDED, False, self._on_command)

    def close(self) -> None:
        self._sender.send(STILL, 0)

    def _on_scan(self, points: np.ndarray, stamp: int) -> None:
        self._guard.scan(points, stamp / SECOND or self._now)

    def _on_command(self, velocity: Velocity, stamp: int) -> None:
        self._now = stamp / SECOND or self._now
        rival = self._sender.rival
        self._guard.hold(bool(rival), "cmd_vel")
        self._guard.command(velocity, self._now)
        self._sender.send(self._guard.update(self._now), stamp)
        if cause := rival or self._guard.blindness:
            self.report(ERROR, f"stopped: {cause}", standing=True)
        elif self._guard.obstruction:
            self.report(WARN, f"{BLOCKED}: {self._guard.obstruction}")
        else:
            self.report(OK, "ready")
