"""From a message's bytes to an object with its fields.

Only ROS's standard types are read, so the definitions that a bag carries are never needed.
"""

import functools
from typing import Any, TypeAlias

import zstandard
from rosbags.typesys import Stores, get_typestore

from tandem.bags.topics import IMAGES, Message
from tandem.bags.unpacking import TooLargeError, unpack
from tandem.errors import TandemError

Decoded: TypeAlias = Any
"""A message with the fields of its ROS 2 type. Its class is made at run time, by rosbags."""
ENCODINGS = "cdr", "ros1"
MAX_OTHER_BYTES = 20_000_000
"""Of a message that is no image. As Python's objects, it takes ten times as much."""
_RELEASES = Stores.ROS2_JAZZY, Stores.ROS2_FOXY
"""The Marker of Foxy, like that of ROS 1, has fewer fields than that of any later release."""

_typestore = functools.cache(get_typestore)


class DamagedMessageError(TandemError):
    """One message is unusable. The next may well be fine."""


def decode(message: Message) -> Decoded:
    topic, _, data = message
    what = f"a message on {topic.name}"
    try:
        if data[:4] == zstandard.FRAME_HEADER:  # by `ros2 bag record --compression-mode message`
            data = unpack(data, "zstd", what)
    except zstandard.ZstdError as error:
        raise DamagedMessageError(f"{what} is damaged: {error}") from error
    if topic.kind not in IMAGES and len(data) > MAX_OTHER_BYTES:
        raise TooLargeError(what, MAX_OTHER_BYTES)
    causes = []
    for release in _RELEASES:
        try:
            types = _typestore(release)
            cdr = types.ros1_to_cdr(data, topic.kind) if topic.encoding == "ros1" else data
            return types.deserialize_cdr(cdr, topic.kind)
        except Exception as error:  # the library passes on whatever the bytes bring about
            causes.append(error)
    raise DamagedMessageError(f"{what} is damaged: {causes[0]}")
