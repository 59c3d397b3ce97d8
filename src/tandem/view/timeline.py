"""A run's messages by topic and time, live or from a bag. Times are in nanoseconds."""

import bisect
import functools
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tandem.bags.decoding import DamagedMessageError, decode
from tandem.bags.topics import IMAGES, VELOCITIES, Message, Topic

if TYPE_CHECKING:
    from tandem.bags.reader import Bag

MARKERS, STATES = "visualization_msgs/msg/MarkerArray", "diagnostic_msgs/msg/DiagnosticArray"
POSE, FORMATION = "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/TransformStamped"
NUMBER, ODOMETRY = "std_msgs/msg/Float32", "nav_msgs/msg/Odometry"
LARGE = (*IMAGES, MARKERS)
SHOWN = (*LARGE, *VELOCITIES, STATES, POSE, FORMATION, NUMBER, ODOMETRY)
"""The types that the page has a use for."""
LIVE_MESSAGES = 2000
"""Kept of each topic whose messages are small."""


class Timeline:
    """With a bag, large messages stay in it until they are asked for."""

    def __init__(self, bag: "Bag | None" = None) -> None:
        self._bag = bag
        self.topics: dict[str, Topic] = {}
        self._times: dict[str, list[int]] = {}
        self._data: dict[str, list[bytes]] = {}
        self._read_small = functools.lru_cache(20_000)(self._read)
        self._read_large = functools.lru_cache(32)(self._read)
        self.start = self.end = 0

    def add(self, message: Message) -> None:
        topic, time, data = message
        self.start, self.end = min(self.start, time) if self.topics else time, max(self.end, time)
        self.topics.setdefault(topic.name, topic)
        times, own = self._times.setdefault(topic.name, []), self._data.setdefault(topic.name, [])
        place = bisect.bisect_right(times, time)
        times.insert(place, time)
        own.insert(place, b"" if self._bag and topic.kind in LARGE else data)
        if not self._bag:
            spare = slice(-2 if topic.kind in LARGE else -LIVE_MESSAGES)
            del times[spare], own[spare]

    def named(self, *kinds: str) -> list[str]:
        return sorted(name for name, topic in self.topics.items() if topic.kind in kinds)

    def latest(self, topic: str, time: int, within: float = float("inf")) -> Any:
        """The last message up to `time`, if it is at most `within` seconds old."""
        for when, message in self.before(topic, time, 1):
            if time - when <= 1e9 * within:
                return message
        return None

    def before(self, topic: str, time: int, most: int) -> Iterator[tuple[int, Any]]:
        """Messages up to `time`, with their own times. The newest is first."""
        last = bisect.bisect_right(self._times.get(topic, ()), time) - 1
        return self._at(topic, range(last, max(last - most, -1), -1))

    def after(self, topic: str, time: int, most: int) -> Iterator[tuple[int, Any]]:
        times = self._times.get(topic, ())
        first = bisect.bisect_right(times, time)
        return self._at(topic, range(first, min(first + most, len(times))))

    def _at(self, name: str, places: range) -> Iterator[tuple[int, Any]]:
        for place in places:
            topic, time = self.topics[name], self._times[name][place]
            read = self._read_large if topic.kind in LARGE else self._read_small
            if (message := read(Message(topic, time, self._data[name][place]))) is not None:
                yield time, message

    def _read(self, message: Message) -> Any:
        with suppress(DamagedMessageError):
            if not self._bag:
                return decode(message)
            if not message.data:
                *_, message = self._bag.messages(
                    [message.topic.name], message.time, message.time + 1
                )
            return self._bag.decode(message)
        return None
