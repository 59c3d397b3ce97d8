"""Qualities of service, and who is on a topic."""

from collections.abc import Callable
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.topic_endpoint_info import TopicEndpointInfo

RELIABLE = QoSProfile(depth=5)
"""For publishing: it reaches reliable and best-effort subscribers alike."""
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
UNNAMED = "_NODE_NAME_UNKNOWN_"
"""The name of an endpoint's node, until DDS has learned it."""
RECORDING = "/recording"
"""The bag's path, from when the recorder has found every node."""


def sensor_qos(lockstep: bool, depth: int = 2) -> QoSProfile:
    """For subscribing. Best effort hears every publisher, but lockstep can lose nothing."""
    reliability = ReliabilityPolicy.RELIABLE if lockstep else ReliabilityPolicy.BEST_EFFORT
    return QoSProfile(depth=depth, reliability=reliability)


def name_of(endpoint: TopicEndpointInfo) -> str:
    """That of its node."""
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


def process_of(endpoint: TopicEndpointInfo) -> bytes:
    return bytes(endpoint.endpoint_gid[:12])


def type_name(kind: type) -> str:
    return f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"


def publishing(node: Node, topic: str) -> list[str]:
    """The nodes that publish `topic`. Namesakes in different processes are each listed."""
    endpoints = node.get_publishers_info_by_topic(node.resolve_topic_name(topic))
    return [name for name, _ in sorted({(name_of(one), process_of(one)) for one in endpoints})]


def on_any_publisher(
    node: Node, kind: type, topic: str, callback: Callable[..., None], depth: int, reliable: bool
) -> None:
    """Subscribe reliable where every publisher offers that, or else best effort.

    `reliable` is the first guess, until there is a publisher.
    """
    topic = node.resolve_topic_name(topic)

    def subscribe() -> Any:
        qos = sensor_qos(reliable, depth)
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)  # it mends a mismatch
        return node.create_subscription(kind, topic, callback, qos, event_callbacks=quiet)

    subscription = subscribe()

    def adapt() -> None:
        nonlocal reliable, subscription
        offers = {info.qos_profile.reliability for info in node.get_publishers_info_by_topic(topic)}
        if offers and reliable != (offers == {ReliabilityPolicy.RELIABLE}):
            reliable = not reliable
            node.destroy_subscription(subscription)
            subscription = subscribe()

    adapt()
    node.create_timer(0.5, adapt, clock=Clock(clock_type=ClockType.STEADY_TIME))


def on_large_images(node: Node, kind: type, topic: str, callback: Callable[[Any], None]) -> None:
    """Follow the newest image. Best effort loses most megapixel ones, even on one computer."""
    on_any_publisher(node, kind, topic, callback, depth=1, reliable=False)
