"""Checking the topics of nodes that are already running, and listening to their cameras."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from geometry_msgs.msg import Twist
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from tandem.errors import TandemError
from tandem.nodes.commands import CommandReceiver
from tandem.nodes.doctor.finding import Finding
from tandem.nodes.doctor.footage import Footage
from tandem.nodes.executables import NODES
from tandem.nodes.images import on_camera_info
from tandem.nodes.messages import SECOND, stamp_of
from tandem.nodes.topics import name_of, on_large_images, publishing, sensor_qos, type_name
from tandem.robots.motion import Velocity
from tandem.vision.video.ros_cameras import calibration_of, grey_of


class Topic(NamedTuple):
    name: str
    kind: type
    publishes: QoSProfile | None = None
    """How the scenario's own nodes publish it, if they do."""
    subscribes: QoSProfile | None = None
    mend_type: str = "remap one of them"
    mend_absence: str = "start that node, or remap its topic, with the same ROS_DOMAIN_ID"


def check_topic(node: Node, topic: Topic) -> Iterator[Finding]:
    """Others must provide the side that the scenario does not, and agree with it."""
    expected = type_name(topic.kind)
    faults, sides = [], []
    for infos, own in (
        (node.get_publishers_info_by_topic(topic.name), topic.publishes),
        (node.get_subscriptions_info_by_topic(topic.name), topic.subscribes),
    ):
        sides.append([("the scenario", own)] if own else [])
        for info in infos:
            who = name_of(info)
            if who == node.get_fully_qualified_name():
                continue
            if info.topic_type != expected:
                faults.append(f"{who} has {info.topic_type}, not {expected}; {topic.mend_type}")
            else:
                sides[-1].append((who, info.qos_profile))
    for (publisher, offered), (subscriber, asked) in itertools.product(*sides):
        reliabilities, durabilities = zip(
            *((qos.reliability, qos.durability) for qos in (offered, asked)), strict=True
        )
        if reliabilities == (ReliabilityPolicy.BEST_EFFORT, ReliabilityPolicy.RELIABLE):
            faults.append(f"{publisher} publishes best effort, which {subscriber} cannot hear")
            faults.append("publish reliable")
        if durabilities == (DurabilityPolicy.VOLATILE, DurabilityPolicy.TRANSIENT_LOCAL):
            faults.append(f"{subscriber} subscribes transient local, so cannot hear {publisher}")
            faults.append("subscribe volatile")
    if not (faults or all(sides)):
        missing = "subscribes to" if sides[0] else "publishes"
        faults.append(f"nothing {missing} it; {topic.mend_absence}")
    if faults or not (topic.publishes and topic.subscribes):
        yield Finding(topic.name, not faults, "; ".join(faults) or expected)


def listen_for_commands(node: Node, topic: str) -> list[Velocity]:
    """A list that fills, while the node spins, with the commands that others send."""
    heard: list[Velocity] = []
    for publisher in node.get_publishers_info_by_topic(topic)[:1]:
        twist = publisher.topic_type == type_name(Twist)
        CommandReceiver(node, topic, twist, lambda velocity, _: heard.append(velocity))
    return heard


def check_senders(node: Node, topic: str, heard: list[Velocity]) -> Iterator[Finding]:
    """A publisher that is silent, as a stock robot's joystick node is, does no harm."""
    names = publishing(node, topic)
    others = [name for name in names if name.rpartition("/")[2] not in (*NODES, "tandem_watchdog")]
    # Tandem's own nodes send zeros while they wait.
    if others and (any(map(any, heard)) if len(others) < len(names) else heard):
        text = f"{' or '.join(others)} is sending commands, so the robot would be held; end that"
        yield Finding(topic, False, text)
    elif others:
        yield Finding(topic, True, f"{', '.join(others)} may publish it too, but sent nothing")


def listen(node: Node, images: Topic) -> Footage:
    """Footage that fills while the node spins."""
    footage = Footage()
    camera = images.name.removesuffix("/compressed").rpartition("/")[0]

    def on_image(image: Image | CompressedImage) -> None:
        try:
            footage.add(grey_of(image), stamp_of(image.header) / SECOND)
        except TandemError as error:
            footage.fault = str(error)

    def on_info(info: CameraInfo) -> None:
        try:
            footage.lens = calibration_of(info, f"{camera}/camera_info")
        except TandemError as error:
            footage.fault = str(error)

    on_large_images(node, images.kind, images.name, on_image)
    on_camera_info(node, f"{camera}/camera_info", on_info)
    return footage


def image_topic(raw: str, compressed: bool) -> Topic:
    name = raw + "/compressed" * compressed
    kind = CompressedImage
    return Topic(name, kind if compressed else Image, subscribes=sensor_qos(False))
