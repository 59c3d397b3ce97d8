"""Reading anyone's ROS 2 bag: an MCAP or SQLite file, or the folder that `ros2 bag` makes.

Its metadata.yaml is not read, since a bag that was cut short or handed on may have none.
"""

import logging
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Self

from mcap.writer import MCAP0_MAGIC

from tandem.bags.decoding import ENCODINGS, Decoded, decode
from tandem.bags.locating import storage_files
from tandem.bags.mcap_file import McapFile
from tandem.bags.sqlite_file import SqliteFile
from tandem.bags.topics import Message, Topic
from tandem.bags.unpacking import TooLargeError, unpack_file
from tandem.errors import TandemError
from tandem.util.files import identify

END_OF_TIME = 2**63 - 1
_SQLITE_MAGIC = b"SQLite format 3"
_WHAT_WORKS = "give an .mcap or .db3 file, or a folder of them"
_log = logging.getLogger(__name__)


class Bag:
    topics: dict[str, Topic]
    """Those that have messages, by name."""
    metadata: dict[str, dict[str, str]]
    """An MCAP's records of that kind, by name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.topics = {}
        self.metadata = {}
        self.counts = Counter[str]()
        self._parts: list[tuple[Path, McapFile | SqliteFile]] = []
        self._seen: dict[object, Path] = {}
        with ExitStack() as stack:
            self._open_parts(stack)
            self._cleanup = stack.pop_all()

    def messages(
        self, topics: Collection[str], start: int = 0, stop: int = END_OF_TIME
    ) -> Iterator[Message]:
        """In the order of their times, from `start` to just before `stop`."""
        wanted = {self.topics[name] for name in topics if name in self.topics}
        for path, part in self._parts:
            with _naming(path):
                yield from part.messages(wanted, start, stop)

    def decode(self, message: Message) -> Decoded:
        try:
            return decode(message)
        except TooLargeError as error:
            raise TandemError(f"cannot read {self.path}: {error}") from error

    def contents(self) -> str:
        """Some of its topics and their types, for a message that says what is lacking."""
        listed = [
            f"{name} ({topic.kind}{'' if topic.encoding in ENCODINGS else f', {topic.encoding}'})"
            for name, topic in sorted(self.topics.items())
        ]
        return ", ".join(listed[:8]) + (", ..." if listed[8:] else "") or "no messages"

    def named(self, *kinds: str) -> list[str]:
        """The topics of those types that can be decoded."""
        return sorted(
            name
            for name, topic in self.topics.items()
            if topic.kind in kinds and topic.encoding in ENCODINGS
        )

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open_parts(self, stack: ExitStack) -> None:
        """A power cut can spoil the last file of a split bag. The others are still read."""
        with _naming(self.path):
            if not (files := storage_files(self.path)):
                found = "a folder with no bag in it" if self.path.is_dir() else identify(self.path)
                raise TandemError(f"it is {found}; {_WHAT_WORKS}")
        faults = []
        for file in files:
            try:
                with _naming(file):
                    self._add(file, _open(file, stack))
            except TandemError as error:
                if isinstance(error.__cause__, TooLargeError):
                    raise
                faults.append(error)
        if not self._parts:
            raise faults[0]
        for fault in faults:
            _log.warning("leaving one file out: %s", fault)

    def _add(self, file: Path, part: McapFile | SqliteFile) -> None:
        counts = +part.index()
        first = next(part.messages(counts, 0, END_OF_TIME), None)
        original = self._seen.setdefault((first, frozenset(counts.items())), file)
        if first and original != file:
            raise TandemError(f"it is a copy of {original.name}")
        self._parts.append((file, part))
        self.metadata |= part.metadata
        for topic, count in counts.items():
            if self.topics.setdefault(topic.name, topic) == topic:
                self.counts[topic.name] += count


def _open(file: Path, stack: ExitStack) -> McapFile | SqliteFile:
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    path = _unpacked(file, scratch) if file.suffix == ".zstd" else file
    with path.open("rb") as opened:
        start = opened.read(len(_SQLITE_MAGIC))
    if start.startswith(MCAP0_MAGIC):
        return stack.enter_context(closing(McapFile(path, str(file))))
    if start == _SQLITE_MAGIC:
        return stack.enter_context(closing(SqliteFile(path, scratch)))
    raise TandemError(f"it is {identify(path)}; {_WHAT_WORKS}")


def _unpacked(file: Path, scratch: Path) -> Path:
    """If a plain file lies beside it, either may be cut short: by a player, or by the recorder."""
    copy = scratch / file.stem
    unpack_file(file, copy)
    candidates = [path for path in (file.with_suffix(""), copy) if path.is_file()]
    return max(candidates, key=lambda path: path.stat().st_size)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each format and compression has errors of its own
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise TandemError(f"cannot read {path} as a ROS 2 bag: {cause}") from error
