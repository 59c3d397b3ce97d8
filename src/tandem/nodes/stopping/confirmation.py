"""Which robots' drivers have said that they keep a stop."""

import time

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from tandem.nodes.executables import OBEYING_NODES
from tandem.nodes.messages import SECOND, stamp_of

HELD = "held"
"""The key, in a driver's status, of whether it keeps a stop."""
ROBOTS = "robots"
"""The key, in the supervisor's status, of the robots that it expects."""
MAX_AGE = 5.0
"""Seconds. An older status is from a bag that is being played."""


class Confirmations:
    """It hears the drivers while `node` spins. A frozen or unreachable one says nothing."""

    def __init__(self, node: Node, kept_topic: str) -> None:
        self._node = node
        self._kept_topic = kept_topic
        self._expected: set[str] = set()
        self._held: set[str] = set()
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)

    def reset(self) -> None:
        """Only what the drivers say from now on counts."""
        self._held.clear()

    @property
    def confirmed(self) -> list[str]:
        return sorted(self._held)

    @property
    def unconfirmed(self) -> list[str]:
        drivers = self._node.get_subscriptions_info_by_topic(self._kept_topic)
        known = {one.node_namespace.strip("/") for one in drivers if one.node_name in OBEYING_NODES}
        return sorted((self._expected | known) - self._held)

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        if time.time_ns() - stamp_of(array.header) > MAX_AGE * SECOND:
            return
        for status in array.status:
            values = {pair.key: pair.value for pair in status.values}
            self._expected.update(values.get(ROBOTS, "").split())
            if values.get(HELD) == str(True):
                self._held.add(status.hardware_id)
            elif HELD in values:
                self._held.discard(status.hardware_id)
                self._expected.add(status.hardware_id)
