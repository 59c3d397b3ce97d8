"""The ROS side of `tandem stop`. Each function returns the nodes that listened."""

import time
from collections.abc import Mapping
from typing import Any

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Bool, String

from tandem.errors import TandemError
from tandem.nodes.executables import ONLOOKERS
from tandem.nodes.kept_stop import ENDED, KEPT, NAMED
from tandem.nodes.process.context import DISCOVERY, lone_node, spin_for
from tandem.nodes.stop import STOP
from tandem.nodes.topics import LATCHED, RELIABLE, name_of
from tandem.safety.stop_file import RELEASE, StopFile, keep_stop

_FROM_EVERY_DRIVER = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def stop() -> list[str]:
    """It is said over and over, to reach each node as soon as that is found."""
    with lone_node("tandem_stop") as node:
        words = {node.create_publisher(Bool, to, LATCHED): Bool(data=True) for to in (KEPT, STOP)}
        deadline = time.monotonic() + DISCOVERY
        while time.monotonic() < deadline:
            for publisher, word in words.items():
                publisher.publish(word)
            time.sleep(0.05)
        return _conclude(node, True, words)


def release(file: StopFile) -> list[str]:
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
        if (file.changed() and file.held) or any(word.data for word in newer):
            raise TandemError(
                "a `tandem stop` came while this release was under way, so the robots stay "
                f"stopped; when the floor is clear, run {RELEASE} again"
            )
        kept = String(data=" ".join({name.data for name in names}))
        return _conclude(node, False, {ended: kept, released: Bool(data=False)})


def _conclude(node: Node, held: bool, words: Mapping[Publisher, Any]) -> list[str]:
    keep_stop(held)
    for publisher, word in words.items():
        publisher.publish(word)
    for publisher in words:
        publisher.wait_for_all_acked(Duration(seconds=1))
    hearing = node.get_subscriptions_info_by_topic(STOP)
    return sorted({name_of(one) for one in hearing if one.node_name not in ONLOOKERS})
