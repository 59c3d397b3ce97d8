"""Subscribing to all of a run's topics, as bytes, in the order in which they arrive."""

import functools
import importlib
import struct
import time
from collections.abc import Callable
from operator import itemgetter

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.topic_endpoint_info import TopicEndpointInfo

from tandem.bags.topics import VELOCITIES, Message, Topic
from tandem.nodes.base import Inbox, TandemNode
from tandem.nodes.executables import NODES, ONLOOKERS
from tandem.nodes.messages import SECOND
from tandem.nodes.topics import UNNAMED

CLOCK = "/clock"
_COSTLY = "/overhead/annotated"
"""Drawn only for a subscriber, in the tracker's own time."""


class Listener:
    """A topic is the run's if one of Tandem's nodes publishes it or subscribes to it.

    `depth` says how many messages of a topic may wait for `take`. Those with 0 are not heard.
    """

    def __init__(self, node: TandemNode, simulated: bool, depth: Callable[[Topic], int]) -> None:
        self._node = node
        self._simulated = simulated
        self._depth = depth
        self._inboxes: dict[str, tuple[Topic, Inbox]] = {}
        self._endpoint_counts: dict[str, tuple[int, int]] = {}
        self._waiting: list[tuple[int, Topic, bytes]] = []
        self.time = SECOND if simulated else time.time_ns()
        """The run's: by /clock in a simulation. It never runs backwards."""

    def discover(self) -> None:
        """Subscribe to what is new, as closely as all its publishers allow."""
        node = self._node
        for name, _ in node.get_topic_names_and_types():
            counts = node.count_publishers(name), node.count_subscribers(name)
            # Asking who the endpoints are takes a hundred times as long as counting them.
            if counts == self._endpoint_counts.get(name):
                continue
            self._endpoint_counts[name] = counts
            known, inbox = self._inboxes.get(name, (None, None))
            if not (topic := self._offered(name, known)) or topic == known:
                continue
            if inbox:
                self._collect()
                node.destroy_subscription(inbox.subscription)
            qos = QoSProfile(depth=self._depth(topic))
            if not topic.reliable:
                qos.reliability = ReliabilityPolicy.BEST_EFFORT
            if topic.latched:
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            self._inboxes[name] = topic, node.create_inbox(_type_of(topic.kind), name, qos)

    def take(self) -> list[Message]:
        began = time.time_ns()
        self._collect()
        ended = time.time_ns()
        waiting = self._waiting
        messages = []
        # What came while the inboxes were being emptied may have overtaken something.
        self._waiting = [one for one in waiting if began < one[0] <= ended]
        for arrived, topic, data in sorted(waiting, key=itemgetter(0)):
            if began < arrived <= ended:
                continue
            if not self._simulated:
                self.time = max(self.time, arrived)
            elif topic.name == CLOCK:
                seconds, nanoseconds = struct.unpack_from("<iI", data, 4)
                self.time = max(self.time, seconds * SECOND + nanoseconds)
            messages.append(Message(topic, self.time, data))
        if not self._simulated:
            self.time = max(self.time, began)
        return messages

    def _collect(self) -> None:
        for topic, inbox in self._inboxes.values():
            self._waiting += [
                (info["received_timestamp"] or time.time_ns(), topic, data)
                for data, info in inbox.take()
            ]

    def _offered(self, name: str, known: Topic | None) -> Topic | None:
        publishers = self._node.get_publishers_info_by_topic(name)
        if not publishers or not (known := known or self._wanted(name, publishers)):
            return None
        offers = [one.qos_profile for one in publishers if one.topic_type == known.kind]
        return known._replace(
            latched=known.latched
            and all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers),
            reliable=known.reliable
            and all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers),
        )

    def _wanted(self, name: str, publishers: list[TopicEndpointInfo]) -> Topic | None:
        subscribers = self._node.get_subscriptions_info_by_topic(name)
        if any(one.node_name == UNNAMED for one in (*publishers, *subscribers)):
            del self._endpoint_counts[name]  # to ask again, when DDS has learned whose it is
        ours = [one for one in publishers if one.node_name in NODES]
        ours += [one for one in subscribers if one.node_name in NODES.keys() - set(ONLOOKERS)]
        if not ours or (name == _COSTLY and not subscribers):
            return None
        topic = Topic(name, ours[0].topic_type, latched=True)
        # A guard takes any subscriber of its commands for the robot's own driver.
        guarded = any(one.node_name in ("guard", UNNAMED) for one in publishers)
        return topic if self._depth(topic) and not (guarded and topic.kind in VELOCITIES) else None


@functools.cache
def _type_of(kind: str) -> type:
    package, folder, name = kind.split("/")
    return getattr(importlib.import_module(f"{package}.{folder}"), name)
