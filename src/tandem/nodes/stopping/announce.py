"""The ROS side of `tandem stop`, and of the live page's Stop."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Bool, String

from tandem.errors import TandemError
from tandem.nodes.base import TandemNode
from tandem.nodes.context import DISCOVERY, lone_node, spin_for
from tandem.nodes.executables import ONLOOKERS
from tandem.nodes.stopping.confirmation import Confirmations
from tandem.nodes.stopping.hold import STOP, Stop
from tandem.nodes.stopping.kept import ENDED, KEPT, NAMED
from tandem.nodes.topics import LATCHED, RELIABLE, name_of
from tandem.safety.stop_file import RELEASE, StopFile, keep_stop

CONFIRMATION_TIMEOUT = 2.0
"""Further seconds for a driver that was found late. Each gives its status once a second."""
_FROM_EVERY_DRIVER = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Announcement(NamedTuple):
    heard_by: list[str]
    """The nodes that listen for stops."""
    confirmed: Sequence[str] = ()
    """The robots whose drivers have said that they keep the stop."""
    unconfirmed: Sequence[str] = ()


class TeamStop:
    """`tandem stop`, for a node that has found the others already and so need say it only once."""

    def __init__(self, node: TandemNode) -> None:
        self._node = node
        self._stop = Stop(node, self._on_change)
        self._kept: Publisher | None = None
        self.confirmations = Confirmations(node, KEPT)

    @property
    def held(self) -> bool:
        return self._stop.held

    def pull(self, keep: bool) -> None:
        """With `keep`, every computer that has a driver keeps the stop on its disk."""
        self.confirmations.reset()
        self._stop.pull()
        if keep:
            self._kept = self._kept or self._node.create_publisher(Bool, KEPT, LATCHED)
            self._kept.publish(Bool(data=True))
            keep_stop(True)

    def _on_change(self, held: bool) -> None:
        if self._kept and not held:  # or a driver that starts later would still get the stop
            self._node.destroy_publisher(self._kept)
            self._kept = None


def stop() -> Announcement:
    """It is said over and over, to reach each node as soon as that is found."""
    with lone_node("tandem_stop") as node:
        messages = {
            node.create_publisher(Bool, to, LATCHED): Bool(data=True) for to in (KEPT, STOP)
        }
        confirmations = Confirmations(node, KEPT)
        node.create_timer(0.05, lambda: _publish(messages))
        _publish(messages)
        spin_for(node, DISCOVERY)
        spin_for(node, CONFIRMATION_TIMEOUT, until=lambda: not confirmations.unconfirmed)
        heard_by = _conclude(node, True, messages)
        return Announcement(heard_by, confirmations.confirmed, confirmations.unconfirmed)


def release(file: StopFile) -> Announcement:
    """It is said once, at one moment, or it could undo a stop that the first motion brings about.

    `file` was read when the user asked. A stop that has been said since is not theirs to end.
    """
    names: list[String] = []
    newer: list[Bool] = []
    with lone_node("tandem_stop") as node:
        ended = node.create_publisher(String, ENDED, RELIABLE)
        released = node.create_publisher(Bool, STOP, LATCHED)
        node.create_subscription(String, NAMED, names.append, _FROM_EVERY_DRIVER)
        node.create_subscription(Bool, KEPT, newer.append, RELIABLE)
        spin_for(node, DISCOVERY)
        if (file.changed() and file.held) or any(stop.data for stop in newer):
            raise TandemError(
                "a `tandem stop` came while this release was under way, so the robots stay "
                f"stopped; when the floor is clear, run {RELEASE} again"
            )
        kept = String(data=" ".join({name.data for name in names}))
        return Announcement(_conclude(node, False, {ended: kept, released: Bool(data=False)}))


def _publish(messages: Mapping[Publisher, Any]) -> None:
    for publisher, message in messages.items():
        publisher.publish(message)


def _conclude(node: Node, held: bool, messages: Mapping[Publisher, Any]) -> list[str]:
    keep_stop(held)
    _publish(messages)
    for publisher in messages:
        publisher.wait_for_all_acked(Duration(seconds=1))
    hearing = node.get_subscriptions_info_by_topic(STOP)
    return sorted({name_of(one) for one in hearing if one.node_name not in ONLOOKERS})
