"""One SQLite file of a bag, as rosbag2's `sqlite3` storage writes it."""

import shutil
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from tandem.bags.topics import Message, Topic
from tandem.bags.unpacking import MAX_BYTES, TooLargeError
from tandem.errors import TandemError

_JOURNALS = "-wal", "-journal"


class SqliteFile:
    """A recorder that was killed leaves its last messages in a journal beside the file.

    SQLite writes to a file as it takes those in, so it then gets copies, in `scratch`.
    """

    def __init__(self, path: Path, scratch: Path) -> None:
        self.metadata: dict[str, dict[str, str]] = {}
        self._topics: dict[int, Topic] = {}
        journals = [Path(f"{path}{suffix}") for suffix in _JOURNALS]
        if journals := [file for file in journals if file.is_file() and file.stat().st_size]:
            for file in path, *journals:
                shutil.copyfile(file, scratch / file.name)
            uri = (scratch / path.name).as_uri()
        else:
            uri = f"{path.absolute().as_uri()}?immutable=1"
        self._database = sqlite3.connect(uri, uri=True, check_same_thread=False)
        self._database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_BYTES)

    def index(self) -> Counter[Topic]:
        """How many messages each topic has."""
        query = self._database.execute
        counts = Counter[Topic]()
        with _explaining():
            tables = {
                name for (name,) in query("SELECT name FROM sqlite_master WHERE type='table'")
            }
            if not {"topics", "messages"} <= tables:
                raise TandemError("it is an SQLite database without rosbag2's tables")
            for number, *topic in query("SELECT id, name, type, serialization_format FROM topics"):
                self._topics[number] = Topic.stored(*topic)
            for number, count in query("SELECT topic_id, COUNT(*) FROM messages GROUP BY topic_id"):
                if number in self._topics:
                    counts[self._topics[number]] += count
        return counts

    def messages(self, topics: Collection[Topic], start: int, stop: int) -> Iterator[Message]:
        numbers = [number for number, topic in self._topics.items() if topic in topics]
        if not numbers:
            return
        with _explaining():
            for number, time, data in self._database.execute(
                "SELECT topic_id, timestamp, data FROM messages "
                "WHERE timestamp >= ? AND timestamp < ? "
                f"AND topic_id IN ({','.join('?' * len(numbers))}) ORDER BY timestamp",
                (start, stop, *numbers),
            ):
                yield Message(self._topics[number], time, data)

    def close(self) -> None:
        self._database.close()


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except sqlite3.DataError as error:
        raise TooLargeError("a message") from error
    except sqlite3.DatabaseError as error:
        raise TandemError(
            f"{error}; `sqlite3 FILE .recover | sqlite3 NEW.db3` saves what is whole"
        ) from error
