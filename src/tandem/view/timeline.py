"""A run's messages by topic and time, live or from a bag. Times are in nanoseconds."""

import bisect
import functools
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from tandem.bags.decoding import DamagedMessageError, Decoded, decode
from tandem.bags.topics import IMAGES, RECORDED, VELOCITIES, Message, Topic

if TYPE_CHECKING:
    from tandem.bags.reader import Bag

SECOND = 10**9
MARKERS = "visualization_msgs/msg/MarkerArray", "visualization_msgs/msg/Marker"
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
KEY_VALUE = "diagnostic_msgs/msg/KeyValue"
POSE = "geometry_msgs/msg/PoseStamped"
ESTIMATES = "nav_msgs/msg/Odometry", "geometry_msgs/msg/PoseWithCovarianceStamped"
FORMATION = "geometry_msgs/msg/TransformStamped"
NUMBER = "std_msgs/msg/Float32"
LARGE = (*IMAGES, *MARKERS)
SHOWN = (*LARGE, *VELOCITIES, *ESTIMATES, DIAGNOSTICS, KEY_VALUE, POSE, FORMATION, NUMBER)
"""The types that the page has a use for."""
LIVE_MESSAGES = 4000
"""Kept of each topic whose messages are small."""


class Timeline:
    """Topics go by the names that they had live. A bag's large messages stay in it until needed."""

    def __init__(self, bag: "Bag | None" = None) -> None:
        self._bag = bag
        self.topics: dict[str, Topic] = {}
        self._times: dict[str, list[int]] = {}
        self._data: dict[str, list[bytes]] = {}
        self._read_small = functools.lru_cache(20_000)(self._read)
        self._read_large = functools.lru_cache(32)(self._read)
        self.start = self.end = self.count = 0

    def add(self, message: Message) -> None:
        topic, time, data = message
        name = topic.name
        if name.startswith(f"{RECORDED}/"):
            name = name.removeprefix(RECORDED)
        self.count += 1
        self.start = min(self.start, time) if self.topics else time
        self.end = max(self.end, time)
        self.topics.setdefault(name, topic)
        times = self._times.setdefault(name, [])
        payloads = self._data.setdefault(name, [])
        index = bisect.bisect_right(times, time)
        times.insert(index, time)
        payloads.insert(index, b"" if self._bag and topic.kind in LARGE else data)
        if not self._bag:
            old = slice(-2 if topic.kind in LARGE else -LIVE_MESSAGES)
            del times[old], payloads[old]

    def named(self, *kinds: str) -> list[str]:
        return sorted(name for name, topic in self.topics.items() if topic.kind in kinds)

    def times(self, topic: str, start: int, end: int) -> list[int]:
        """Those of a topic's messages from `start` to `end`, inclusive."""
        times = self._times.get(topic, [])
        return times[bisect.bisect_left(times, start) : bisect.bisect_right(times, end)]

    def latest(self, topic: str, time: int, within: float = math.inf) -> Decoded | None:
        """The last message up to `time`, if it is at most `within` seconds old."""
        for when, message in self.before(topic, time, 1):
            if time - when <= within * SECOND:
                return message
        return None

    def before(self, topic: str, time: int, count: int) -> Iterator[tuple[int, Decoded]]:
        """Messages up to `time`, with their own times. The newest is first."""
        last = bisect.bisect_right(self._times.get(topic, ()), time) - 1
        return self._at(topic, range(last, max(last - count, -1), -1))

    def after(self, topic: str, time: int, count: int) -> Iterator[tuple[int, Decoded]]:
        times = self._times.get(topic, ())
        first = bisect.bisect_right(times, time)
        return self._at(topic, range(first, min(first + count, len(times))))

    def between(self, topic: str, start: int, end: int) -> Iterator[tuple[int, Decoded]]:
        """Every message after `start` and up to `end`, read in one pass."""
        count = len(self.times(topic, start + 1, end))
        if not (self._bag and count):
            yield from self.after(topic, start, count)
            return
        for message in self._bag.messages([self.topics[topic].name], start + 1, end + 1):
            if (decoded := self._read(message)) is not None:
                yield message.time, decoded

    def _at(self, name: str, indices: range) -> Iterator[tuple[int, Decoded]]:
        for index in indices:
            topic = self.topics[name]
            time = self._times[name][index]
            read = self._read_large if topic.kind in LARGE else self._read_small
            if (message := read(Message(topic, time, self._data[name][index]))) is not None:
                yield time, message

    def _read(self, message: Message) -> Decoded | None:
        topic, time, data = message
        with suppress(DamagedMessageError):
            if not self._bag:
                return decode(message)
            if not data:
                *_, message = message, *self._bag.messages([topic.name], time, time + 1)
            return self._bag.decode(message)
        return None
