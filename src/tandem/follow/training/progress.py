"""A progress bar whose estimate of the time left can be trusted from the start."""

import sys

from tqdm import tqdm

WARM_UP_CALLS = 5
"""The first steps compile code and fill caches, and take many times as long as the rest."""


class Progress:
    def __init__(self, name: str, total: int) -> None:
        self._name = name
        self._total = total
        self._calls = 0
        self._bar: tqdm | None = None
        self.note = ""
        print(f"{name}: starting {total:,} steps", file=sys.stderr)

    def advance_to(self, done: int) -> None:
        done = min(done, self._total)
        self._calls += 1
        if self._bar is not None:
            self._bar.set_postfix_str(self.note, refresh=False)
            self._bar.update(done - self._bar.n)
        elif self._calls >= WARM_UP_CALLS:
            seconds = 0.5 if sys.stderr.isatty() else 5
            timing = {"mininterval": seconds, "delay": 1, "smoothing": 0.1}
            self._bar = tqdm(
                desc=self._name, total=self._total, initial=done, unit="step", **timing
            )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
