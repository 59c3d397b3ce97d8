"""Progress bars."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def meter(items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """A bar on standard error, if that is a terminal. It waits a second, and leaves no line."""
    return tqdm(items, **{"disable": None, "leave": False, "delay": 1, **options})
