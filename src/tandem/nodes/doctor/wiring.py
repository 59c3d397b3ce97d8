"""Checking the topics of nodes that are already running, and listening to their cameras."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from tandem.errors import TandemError
from tandem.nodes.doctor.finding import Finding
from tandem.nodes.doctor.footage import Footage
from tandem.nodes.images import on_camera_info
from tandem.nodes.messages import SECOND, stamp_of
from tandem.nodes.topics import name_of, on_large_images, sensor_qos, type_name
from tandem.vision.video.ros_cameras import calibration_of, grey_of


class Topic(NamedTuple):
    name: str
    kind: type
    publishes: QoSProfile | None = None
    """How the scenario's own nodes publish it, if they do."""
    subscribes: QoSProfile | None = None
    mend_type: str = "remap one of them"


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
            if info.topic_type != expected:
                faults.append(f"{who} has {info.topic_type}, not {expected}; {topic.mend_type}")
            elif who != node.get_fully_qualified_name():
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
        faults.append(
            f"nothing {'subscribes to' if sides[0] else 'publishes'} it; start that node, or remap "
            "its topic, with the same ROS_DOMAIN_ID"
        )
    if faults or not (topic.publishes and topic.subscribes):
        yield Finding(topic.name, not faults, "; ".join(faults) or expected)


def listen(node: Node, images: Topic) -> Footage:
    """Footage that fills while the node spins."""
    footage, camera = Footage(), images.name.removesuffix("/compressed").rpartition("/")[0]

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
    name, kind = raw + "/compressed" * compressed, CompressedImage
    return Topic(name, kind if compressed else Image, subscribes=sensor_qos(False))
