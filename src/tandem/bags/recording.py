"""A recording in progress: written on a thread of its own, and kept within its size."""

import queue
import threading
from collections import defaultdict
from collections.abc import Sequence

from tandem.bags.topics import IMAGES, Message
from tandem.bags.writer import BagWriter
from tandem.errors import TandemError

MAX_WAITING = 20
"""Batches, which the recorder makes four times a second."""
IMAGES_SHARE = 0.9
"""Of the size limit. The rest is for poses, commands and states, which it holds for longer."""
MB = 1e6
OVERHEAD = 50
"""Bytes that MCAP adds to each message."""


class Recording:
    """A limit or a rate of 0 is none. If `blocking`, `add` waits for a slow disk."""

    def __init__(
        self, bag: BagWriter, limit_mb: float, camera_mb_per_second: float, blocking: bool
    ) -> None:
        self.bag = bag
        self.fault = ""
        self._blocking = blocking
        self._limit = limit_mb * MB or float("inf")
        self._rate = camera_mb_per_second * MB
        self._ended = False
        self._takes_images = True
        self._due = defaultdict[str, float](float)
        self._batches = queue.Queue[Sequence[Message] | None](MAX_WAITING)
        self._thread = threading.Thread(target=self._write_all, daemon=True)
        self._thread.start()

    def add(self, messages: Sequence[Message]) -> None:
        if self._ended or not messages:
            return
        try:
            self._batches.put(list(filter(self._is_due, messages)), block=self._blocking)
        except queue.Full:
            self.fault = f"the disk is too slow for {self.bag.path}, which has gaps"

    def close(self) -> None:
        self._batches.put(None)
        self._thread.join()

    def _is_due(self, message: Message) -> bool:
        if not (self._rate and message.topic.kind in IMAGES):
            return True
        seconds = message.time / 1e9
        due = self._due[message.topic.name]
        if seconds >= due:  # with a second's credit, for frames that come in bursts
            self._due[message.topic.name] = max(due, seconds - 1) + len(message.data) / self._rate
        return seconds >= due

    def _write_all(self) -> None:
        for batch in iter(self._batches.get, None):
            try:
                if not self._ended:
                    self._write(batch)
            except Exception as error:  # whatever it is, the run must not wait for this thread
                self._ended = True
                self.fault = f"{error}; it holds the run until then"
        self.bag.close()

    def _write(self, batch: Sequence[Message]) -> None:
        """Sizes are counted as if the batch would not compress, so the limit always holds."""
        limit = f"record_limit_mb, {self._limit / MB:g}"
        kept: list[Message] = []
        size = self.bag.final_size
        for message in batch:
            image = message.topic.kind in IMAGES
            grown = size + len(message.data) + OVERHEAD
            if image and self._takes_images and grown > IMAGES_SHARE * self._limit:
                self._takes_images = False
                self.fault = f"{self.bag.path} is near {limit}, and takes no more images"
            if image and not self._takes_images:
                continue
            if (size := grown) > self._limit:
                self.bag.write(kept)
                raise TandemError(f"{self.bag.path} has reached {limit}")
            kept.append(message)
        self.bag.write(kept)
