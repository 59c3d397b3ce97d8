"""A node's part in /stop: hearing stops and releases, and stopping the team itself."""

import time
from collections import deque
from collections.abc import Callable

from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool, Int64MultiArray

from tandem.nodes.base import TandemNode
from tandem.nodes.messages import SECOND
from tandem.safety.stop_file import RELEASE, StopFile
from tandem.scenarios.spec import HeldStart

STOP = "/stop"
WITHDRAWN = "/stop/withdrawn"
"""The two times between which a node said a stop that has since been released."""
_LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
"""Deep enough that one publisher's message does not push another's out."""
_ANY = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
_ROUNDING = 1000
"""Nanoseconds, for DDS keeps its times as binary fractions."""
_AT_THE_START = -1


class Stop:
    """Calls back with True at each stop and False at each release, on /stop or by `tandem stop`.

    A release can overtake a node's stop that is still on its way to another node. So a stop is
    known by the time at which it was sent, and its sender withdraws it by that time. Clocks need
    not agree for this, and it undoes nobody else's stop, as a further False would.
    """

    def __init__(
        self,
        node: TandemNode,
        callback: Callable[[bool], None] = lambda held: None,
        start: HeldStart | None = None,
    ) -> None:
        self._node = node
        self._callback = callback
        self._file = StopFile()
        start = start or HeldStart()
        self._began = round(start.began * SECOND) or time.time_ns()
        held = start.held and not self._file.released_since(self._began / SECOND)
        self._stops = {_AT_THE_START} if held else set()
        self._heard: deque[tuple[int, bool]] = deque(maxlen=100)
        self._withdrawn: deque[range] = deque(maxlen=100)
        self._own: tuple[Publisher, range] | None = None
        self._withdrawals: Publisher | None = None
        node.create_subscription(Bool, STOP, self._on_latched, _LATCHED)
        node.create_subscription(Bool, STOP, self._on_message, _ANY)
        node.create_subscription(Int64MultiArray, WITHDRAWN, self._on_withdrawn, _LATCHED)
        node.every(0.05, self._look)
        if self._file.held:
            node.get_logger().warning(f"held by an earlier `tandem stop`, until {RELEASE}")

    @property
    def held(self) -> bool:
        return bool(self._stops) or self._file.held

    @property
    def reason(self) -> str:
        """For a node's status. It is empty unless the team is held."""
        return f"held until {RELEASE}" if self.held else ""

    def pull(self) -> None:
        """Stop the team, nodes that start later included, until anyone releases it."""
        if self._own:
            return
        node = self._node
        if not self._withdrawals:
            self._withdrawals = node.create_publisher(Int64MultiArray, WITHDRAWN, _LATCHED)
        publisher = node.create_publisher(Bool, STOP, _LATCHED)
        before = time.time_ns()
        publisher.publish(Bool(data=True))
        self._own = publisher, range(before - _ROUNDING, time.time_ns() + _ROUNDING)
        self._stops.add(before)

    def _look(self) -> None:
        if self._file.changed():
            if not self._file.held:
                self._release()
            self._callback(self.held)

    def _release(self) -> None:
        self._stops.clear()
        if self._own and self._withdrawals:
            (publisher, sent), self._own = self._own, None
            self._node.destroy_publisher(publisher)
            self._withdrawn.append(sent)
            self._withdrawals.publish(Int64MultiArray(data=[sent.start, sent.stop]))

    def _on_latched(self, message: Bool, info: dict[str, int]) -> None:
        # A release that was latched before the run began was not meant for it.
        if message.data or info["source_timestamp"] > self._began:
            self._on_message(message, info)

    def _on_message(self, message: Bool, info: dict[str, int]) -> None:
        self._look()
        sent = info["source_timestamp"]
        if sent and (sent, message.data) in self._heard:  # by the other subscription
            return
        self._heard.append((sent, message.data))
        if not message.data:
            if not self._file.held:
                self._release()
                self._callback(False)
        elif not any(sent in withdrawn for withdrawn in self._withdrawn):
            self._stops.add(sent)
            self._callback(True)

    def _on_withdrawn(self, message: Int64MultiArray) -> None:
        if len(message.data) != 2:
            return
        self._withdrawn.append(withdrawn := range(*message.data))
        if ended := {sent for sent in self._stops if sent in withdrawn}:
            self._stops -= ended
            self._callback(self.held)
