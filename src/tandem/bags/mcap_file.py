"""One MCAP file of a bag, which may lack its index or be cut short."""

import functools
import heapq
import io
import itertools
import logging
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from mcap.exceptions import EndOfFile
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, DataEnd, McapRecord, Metadata, Schema
from mcap.records import Message as Record
from mcap.stream_reader import StreamReader
from mcap.writer import MCAP0_MAGIC

from tandem.bags.topics import Message, Topic
from tandem.bags.unpacking import MAX_BYTES, UNPACKING_ERRORS, TooLargeError, unpack
from tandem.errors import TandemError

MAX_CHUNK_RECORDS = 200_000
MAX_OVERLAPPING_BYTES = 3 * MAX_BYTES
"""Of chunks that cover the same time, which have to be in memory together."""
_BLOCK_BYTES = 1_000_000
_RECORD_OVERHEAD = 300
"""Bytes that Python takes for a message, besides its data."""


class _Block(NamedTuple):
    """Some consecutive records of the file: a chunk, or messages that are in none."""

    first_time: int
    last_time: int
    offset: int
    end: int
    channels: frozenset[int]


class McapFile:
    """The mcap library parses the records. Chunks are unpacked here, within a limit."""

    def __init__(self, path: Path, name: str) -> None:
        self.metadata: dict[str, dict[str, str]] = {}
        self._name = name
        self._file = path.open("rb")
        self._schemas: dict[int, str] = {}
        self._topics: dict[int, Topic] = {}
        self._counts = Counter[int]()
        self._blocks: list[_Block] = []
        self._messages_in = functools.lru_cache(2)(self._read_block)
        self._warned = False

    def index(self) -> Counter[Topic]:
        """How many messages each topic has."""
        if not self._read_summary():
            self._scan()
        self._blocks.sort()
        counts = Counter[Topic]()
        for channel, topic in self._topics.items():
            counts[topic] += self._counts[channel]
        return counts

    def messages(self, topics: Collection[Topic], start: int, stop: int) -> Iterator[Message]:
        channels = {channel for channel, topic in self._topics.items() if topic in topics}
        waiting: list[tuple[int, int, Message]] = []
        order = itertools.count()
        for block in self._blocks:
            if block.last_time < start or block.first_time >= stop or not channels & block.channels:
                continue
            while waiting and waiting[0][0] <= block.first_time:
                yield heapq.heappop(waiting)[-1]
            held = sum(len(message.data) + _RECORD_OVERHEAD for *_, message in waiting)
            if held > MAX_OVERLAPPING_BYTES:
                raise TooLargeError("a set of chunks that overlap in time", MAX_OVERLAPPING_BYTES)
            for record in self._messages_in(block):
                if record.channel_id in channels and start <= record.log_time < stop:
                    message = Message(self._topics[record.channel_id], record.log_time, record.data)
                    heapq.heappush(waiting, (record.log_time, next(order), message))
        yield from (message for *_, message in sorted(waiting))

    def close(self) -> None:
        self._file.close()

    def _read_summary(self) -> bool:
        """False unless the file ends with a summary that tells all that is needed."""
        try:
            reader = SeekingReader(self._file, record_size_limit=MAX_BYTES)
            summary = reader.get_summary()
            if not (summary and summary.statistics and summary.chunk_indexes and summary.channels):
                return False
            records = [*summary.schemas.values(), *summary.channels.values()]
            for record in *records, *reader.iter_metadata():
                self._note(record)
        except Exception:  # where the footer should be, there may be anything
            return False
        self._counts.update(summary.statistics.channel_message_counts)
        self._blocks = [
            _Block(
                chunk.message_start_time,
                chunk.message_end_time,
                chunk.chunk_start_offset,
                chunk.chunk_start_offset + chunk.chunk_length,
                frozenset(chunk.message_index_offsets or summary.channels),
            )
            for chunk in summary.chunk_indexes
        ]
        return bool(self._counts)

    def _scan(self) -> None:
        """Make an index by reading the whole file."""
        self._blocks = []
        offset = len(MCAP0_MAGIC)
        while records := self._records(offset, offset + _BLOCK_BYTES):
            end = self._file.tell()
            for record in records:
                self._note(record)
            if messages := [record for record in records if isinstance(record, Record)]:
                times = [message.log_time for message in messages]
                channels = [message.channel_id for message in messages]
                self._counts.update(channels)
                self._blocks.append(
                    _Block(min(times), max(times), offset, end, frozenset(channels))
                )
            if isinstance(records[-1], DataEnd):
                break
            offset = end

    def _note(self, record: McapRecord) -> None:
        if isinstance(record, Schema):
            self._schemas[record.id] = record.name
        elif isinstance(record, Channel):
            kind = self._schemas[record.schema_id] if record.schema_id else "unknown"
            self._topics[record.id] = Topic.stored(record.topic, kind, record.message_encoding)
        elif isinstance(record, Metadata):
            self.metadata[record.name] = record.metadata

    def _read_block(self, block: _Block) -> list[Record]:
        return [one for one in self._records(block.offset, block.end) if isinstance(one, Record)]

    def _records(self, offset: int, end: int) -> list[McapRecord]:
        """Those that begin before `end`, up to the first chunk's, or up to one that is damaged."""
        self._file.seek(offset)
        records: list[McapRecord] = []
        try:
            for record in _parse(self._file):
                if isinstance(record, Chunk):
                    return [*records, record, *self._unpack(record)]
                records.append(record)
                if isinstance(record, DataEnd) or self._file.tell() >= end:
                    break
        except TandemError:
            raise
        except Exception:  # the library passes on whatever the bytes bring about
            self._warn()
            self._file.seek(0, io.SEEK_END)
        return records

    def _unpack(self, chunk: Chunk) -> list[McapRecord]:
        """A damaged chunk has no records, and does not spoil those that follow it."""
        if chunk.uncompressed_size > MAX_BYTES:
            raise TooLargeError("a chunk")
        data = chunk.data
        if chunk.compression:
            with suppress(*UNPACKING_ERRORS):
                data = unpack(data, chunk.compression, "a chunk")
        checksums = 0, zlib.crc32(data)  # the first stands for none
        if len(data) != chunk.uncompressed_size or chunk.uncompressed_crc not in checksums:
            self._warn()
            return []
        records: list[McapRecord] = []
        with suppress(EndOfFile):
            for record in _parse(io.BytesIO(data)):
                records.append(record)
                if len(records) > MAX_CHUNK_RECORDS:
                    raise TandemError(f"a chunk is over the limit of {MAX_CHUNK_RECORDS:,} records")
        return records

    def _warn(self) -> None:
        if not self._warned:
            logging.getLogger(__name__).warning(
                "%s is cut short or damaged; reading what is whole", self._name
            )
        self._warned = True


def _parse(stream: IO[bytes]) -> Iterator[McapRecord]:
    return StreamReader(
        stream, skip_magic=True, emit_chunks=True, record_size_limit=MAX_BYTES
    ).records
