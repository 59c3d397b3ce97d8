"""Telling the user that planning is going on."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

QUIET_SECONDS = 1.0
PROGRESS_SECONDS = 10.0


@contextmanager
def announced(what: str) -> Iterator[None]:
    """Say on standard error what is going on, in a log as on a terminal, while it lasts."""
    finished = threading.Event()

    def tell() -> None:
        began = time.monotonic()
        if not finished.wait(QUIET_SECONDS):
            print(f"{what}.", file=sys.stderr)
        while not finished.wait(PROGRESS_SECONDS):
            print(f"Still planning, after {time.monotonic() - began:.0f} s.", file=sys.stderr)

    threading.Thread(target=tell, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
