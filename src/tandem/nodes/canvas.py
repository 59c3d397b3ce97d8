"""A node that draws on /markers, at little cost to the nodes that share its process."""

import math
from collections.abc import Callable
from typing import Any

from rclpy.qos import QoSProfile
from visualization_msgs.msg import Marker, MarkerArray

from tandem.nodes.base import Inbox, Parameters, TandemNode
from tandem.nodes.topics import LATCHED, RELIABLE, sensor_qos

PERIOD = 0.2
MAX_READ = 8
"""Messages of a topic, for one picture. A fast simulation sends many more."""
STREAM = sensor_qos(False, 200)


class CanvasNode(TandemNode[Parameters]):
    """It does nothing until there is a subscriber, so a run that nobody watches is not slowed."""

    def __init__(self, name: str, model: type[Parameters], **options: Any) -> None:
        super().__init__(name, model, **options)
        self._picture_publisher = self.create_publisher(MarkerArray, "/markers", RELIABLE)
        self._scenery_publisher = self.create_publisher(MarkerArray, "/markers/scenery", LATCHED)
        self._feeds: list[tuple[Inbox, Callable[[Any], None]]] = []
        self._begun = False
        self.every(PERIOD, self._publish)

    def begin(self) -> None:
        """Called before the first picture, to `listen`."""
        raise NotImplementedError

    def draw(self) -> list[Marker]:
        """Everything that moves or changes. Each picture replaces the one before."""
        raise NotImplementedError

    def scenery(self) -> list[Marker]:
        """What never changes, such as walls. It is asked for once, after `begin`."""
        return []

    def listen(
        self, kind: type, topic: str, callback: Callable[[Any], None], qos: QoSProfile = STREAM
    ) -> None:
        """Before each picture, `callback` gets some of the new messages, up to the last."""
        self._feeds.append((self.create_inbox(kind, topic, qos), callback))

    def _publish(self) -> None:
        publishers = self._picture_publisher, self._scenery_publisher
        if not any(publisher.get_subscription_count() for publisher in publishers):
            return
        if not self._begun:
            self._begun = True
            self.begin()
            self._scenery_publisher.publish(MarkerArray(markers=self.scenery()))
        for inbox, callback in self._feeds:
            if taken := inbox.take():
                stride = math.ceil(len(taken) / MAX_READ)
                for data, _ in reversed(taken[::-stride]):
                    callback(inbox.read(data))
        self._picture_publisher.publish(MarkerArray(markers=self.draw()))
