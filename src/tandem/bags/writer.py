"""Writing an MCAP bag that opens whenever and however the writing ends."""

import io
import os
import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC, Writer

from tandem.bags.topics import Message, Topic, definition_of
from tandem.errors import TandemError

CHUNK_BYTES = 4_000_000
SPARE_BYTES = 200_000_000
SPARE_SHARE = 0.05
"""The lesser is left free on the disk, where `tandem stop` and reports need room too."""
_SUMMARY_BYTES = 100_000
"""Enough for the schemas and channels, which the index repeats."""
_FOOTER = (
    struct.pack("<BQI", Opcode.DATA_END, 4, 0)
    + struct.pack("<BQQQI", Opcode.FOOTER, 20, 0, 0, 0)
    + MCAP0_MAGIC
)
"""The end of a valid MCAP that has no index."""


def check_unused(path: Path) -> None:
    if path.is_dir() or (path.exists() and (path.stat().st_size or not path.is_file())):
        raise TandemError(f"{path} exists, and a recording replaces nothing; give another name")


class _AlwaysValidFile(io.BytesIO):
    """Takes what the library writes, and adds it to the file together with a valid end."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        path.parent.mkdir(parents=True, exist_ok=True)
        check_unused(path)
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
        self.stored = 0

    def tell(self) -> int:
        return self.stored + super().tell()

    def check_room(self, size: int) -> None:
        disk = os.fstatvfs(self._descriptor)
        free = disk.f_bavail * disk.f_frsize
        total = disk.f_blocks * disk.f_frsize
        if total and free - size < min(SPARE_BYTES, SPARE_SHARE * total):
            raise OSError("the disk is nearly full")

    def store(self, end: bytes) -> None:
        """If this fails, the file is as it was, and nothing more can be stored."""
        size = super().tell()
        self.write(end)
        data = memoryview(self.getvalue())
        written = 0
        try:
            while written < len(data):
                written += os.pwrite(self._descriptor, data[written:], self.stored + written)
        except OSError:
            footer = _FOOTER if self.stored else b""
            os.ftruncate(self._descriptor, self.stored + len(footer))
            os.pwrite(self._descriptor, footer, self.stored)
            raise
        self.stored += size
        self.seek(0)
        self.truncate()

    def release(self) -> None:
        os.close(self._descriptor)


class BagWriter:
    """After a TandemError, only `close` may be called."""

    def __init__(self, path: Path, metadata: Mapping[str, Mapping[str, str]]) -> None:
        self.path = path
        self._intact = True
        self._batches = 0
        self._schemas: dict[str, int] = {}
        self._channels: dict[tuple[str, str], int] = {}
        try:
            self._file = _AlwaysValidFile(path)
            self._mcap = Writer(self._file, CHUNK_BYTES)
            self._mcap.start("ros2")
            for name, values in metadata.items():
                self._mcap.add_metadata(name, dict(values))
            self._file.store(_FOOTER)
        except OSError as error:
            raise self._failure(error) from error

    @property
    def final_size(self) -> int:
        """At most so many bytes, once the index has been added."""
        chunks = self._batches + self._file.stored // CHUNK_BYTES
        return self._file.stored + chunks * (100 + 10 * len(self._channels)) + _SUMMARY_BYTES

    def write(self, messages: Sequence[Message]) -> None:
        """Add messages, in the order of their times. They are in the file when this returns."""
        try:
            self._file.check_room(sum(len(message.data) for message in messages))
            self._intact = False
            for topic, time, data in messages:
                self._mcap.add_message(self._channel(topic), time, data, time)
            self._mcap.flush()
            self._file.store(_FOOTER)
            self._intact = True
            self._batches += 1
        except OSError as error:
            raise self._failure(error) from error

    def close(self) -> None:
        """Add the index, unless it would list messages that the disk did not take."""
        with suppress(OSError):  # the bag is whole without it
            if self._intact:
                self._mcap.finish()
                self._file.store(b"")
        self._file.release()

    def _channel(self, topic: Topic) -> int:
        key = topic.name, topic.kind
        if key not in self._channels:
            self._channels[key] = self._mcap.register_channel(
                topic.name_in_bag,
                topic.encoding,
                self._schema(topic.kind),
                {"offered_qos_profiles": topic.offered_qos},
            )
        return self._channels[key]

    def _schema(self, kind: str) -> int:
        if kind not in self._schemas:
            text = definition_of(kind).encode()
            self._schemas[kind] = self._mcap.register_schema(kind, "ros2msg", text)
        return self._schemas[kind]

    def _failure(self, error: OSError) -> TandemError:
        return TandemError(f"cannot write {self.path}: {error.strerror or error}")
