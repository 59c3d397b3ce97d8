"""When frames come: too often, too seldom or too late. Times are in seconds."""

import math
import statistics
from collections import deque
from itertools import pairwise

PERIOD_TOLERANCE = 0.2
CLOCK_DRIFT = 2e-4
"""How fast two computers' clocks may part, in seconds a second."""
CLOCK_RESET = 60.0
"""Times that differ by so much are of different clocks, or of one that has been reset."""
CLOCK_START = 5.0
"""So are stamps that fall back to less than this."""


class Thinner:
    """Takes frames of a faster camera so that they come, on average, one `period` apart."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._due = -math.inf
        self._last = -math.inf
        self._intervals: deque[float] = deque(maxlen=9)

    def takes(self, stamp: float) -> bool:
        interval = stamp - self._last
        self._last = stamp
        if 0 < interval < math.inf:
            self._intervals.append(interval)
            usual = statistics.fmean(sorted(self._intervals)[:7])
            # A camera at about the right rate loses nothing to its jitter.
            if usual < (1 - PERIOD_TOLERANCE) * self._period and stamp < self._due - usual / 2:
                return False
        on_time = abs(stamp - self._due) < self._period / 2
        self._due = (self._due if on_time else stamp) + self._period
        return True


class RateCheck:
    """Watches the time between frames. Dropped frames and jitter are no fault; a slow camera is."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._intervals: deque[float] = deque(maxlen=20)
        self.has_fitted = False
        """Whether a full window of frames has ever come at the right rate."""

    def add(self, seconds: float) -> float | None:
        """Note one more interval. Returns the usual one if that does not fit."""
        self._intervals.append(seconds)
        # A late stamp lengthens one interval and shortens the next, so pairs pass wide jitter.
        # The share of single intervals that are right passes heavy losses.
        usual = statistics.median([sum(two) / 2 for two in pairwise(self._intervals)] or [seconds])
        right = sum(abs(one / self._period - 1) <= PERIOD_TOLERANCE for one in self._intervals)
        count = len(self._intervals)
        if fast_enough(usual, self._period) or right >= 0.2 * count or count < 8:
            self.has_fitted |= count == self._intervals.maxlen
            return None
        return usual


def fast_enough(interval: float, period: float) -> bool:
    return 0 < interval <= (1 + PERIOD_TOLERANCE) * period


class Lateness:
    """A frame's age: by a simulator's clock if it is stamped by that. Otherwise the clocks may be
    offset, so it is how much later the frame comes than the promptest one did."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self._least = math.inf
        self._stamp = -math.inf
        self._now = 0.0

    def of(self, stamp: float, now: float, simulated: float | None = None) -> float:
        if simulated is not None and abs(simulated - stamp) < CLOCK_RESET:
            return simulated - stamp
        fell = self._stamp - stamp
        if fell > CLOCK_RESET or (fell > 0 and stamp < CLOCK_START):
            self._least = math.inf
        delay = now - stamp
        if delay - self._least < self.limit:  # or a backlog would in time pass for drift
            self._least += CLOCK_DRIFT * max(now - self._now, 0)
        self._least = min(self._least, delay)
        self._stamp = stamp
        self._now = now
        return delay - self._least
