"""What every solver runs under: a clock, threads, a way to stop, and a record of its best value."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.policy import TeamPolicy
from tandem.util.cores import cores

Report = Callable[[float, float], None]
"""Told the seconds so far and the best value so far, several times a second."""

INTERRUPTED = "interrupted"
OUT_OF_TIME = "time ran out"
AT_TARGET = "reached the target"
OPTIMAL = "reached the upper bound"
CONVERGED = "it had stopped improving"
DEFAULT_SECONDS = 60.0  # the most that a search takes when it is left to stop by itself
MIN_SEARCH_SHARE = 0.25  # of its time that a search gets, however long preparing took
TICK = 0.02  # seconds between looks at the clock

# A repeatable search reads no clock. It counts operations, which are turns of an innermost loop.
OPERATIONS_PER_SECOND = 100_000_000
"""What one of its seconds stands for, by definition, on any computer."""
ARRAY_CALL = 10_000
"""The operations that a short run of NumPy calls counts as, apart from the arrays' sizes."""


@dataclass
class Budget:
    """How long a search goes on, and on what."""

    seconds: float | None = None  # else until it converges
    target: float | None = None  # a value that is enough
    seed: int = 0
    threads: int | None = None  # else one for each core
    report: Report | None = None
    repeatable: bool = False  # one thread, which counts operations in place of seconds
    began: float = field(default_factory=lambda: time.monotonic())  # from when `seconds` count

    def __post_init__(self) -> None:
        limits.check_seconds(self.seconds)
        if self.repeatable and (self.threads or 1) > 1:
            raise TandemError(f"a repeatable search has one thread, not {self.threads}; keep one")

    @property
    def thread_count(self) -> int:
        return 1 if self.repeatable else self.threads or cores()

    def generators(self) -> list[np.random.Generator]:
        """One for each thread."""
        return np.random.default_rng(self.seed).spawn(self.thread_count)

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """For compiling, which only the first run does."""
        paused = time.monotonic()
        yield
        self.began += time.monotonic() - paused

    @property
    def deadline(self) -> float:
        """By `time.monotonic`."""
        return math.inf if self.seconds is None or self.repeatable else self.began + self.seconds

    def seconds_left(self, share: float = 1.0) -> float | None:
        """For the search itself, which is to end when `share` of the time has gone."""
        if self.seconds is None or self.repeatable:
            return self.seconds
        spent = time.monotonic() - self.began
        return max(share * self.seconds - spent, MIN_SEARCH_SHARE * self.seconds)

    def start(self, share: float = 1.0) -> "Progress":
        return Progress(self.seconds_left(share) or DEFAULT_SECONDS, self.report, self.repeatable)


@dataclass(frozen=True)
class Solution:
    policy: TeamPolicy
    curve: tuple[tuple[float, float], ...]  # seconds, and the solver's own figure for its best
    seconds: float
    stopped: str  # why
    upper_bound: float | None = field(default=None, kw_only=True)  # no policy earns more


class Progress:
    """Its clock starts when it is made, so make it once the compiling is done."""

    def __init__(self, seconds: float | None, report: Report | None, counted: bool = False) -> None:
        limits.check_seconds(seconds)
        self.best = -math.inf
        self.stopped = ""
        self.flag = np.zeros(1, np.bool_)  # `stopped`, for compiled code
        self.lock = threading.RLock()
        self.limit = seconds or math.inf
        self._curve: list[tuple[float, float]] = []
        self._report = report
        self._counted = counted
        self.operations = 0.0
        self._began = time.monotonic()
        self._work_before = time.process_time()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def clock(self) -> float:
        """The seconds that a search goes by. Counted ones are the same on every run."""
        return self.own_work if self._counted else self.elapsed

    @property
    def work(self) -> float:
        """The seconds that all threads have worked, which a busy computer does not stretch."""
        return self.own_work if self._counted else time.process_time() - self._work_before

    @property
    def own_work(self) -> float:
        """The seconds that this thread has worked, counted if the clock is."""
        return self.operations / OPERATIONS_PER_SECOND if self._counted else time.thread_time()

    def count(self, operations: float) -> None:
        self.operations += operations
        if self.clock >= self.limit:
            self.halt(OUT_OF_TIME)

    def record(self, value: float) -> None:
        with self.lock:
            if value > self.best:
                self.best = value
                self._curve.append((self.elapsed, value))

    def halt(self, reason: str) -> None:
        with self.lock:
            self.stopped = self.stopped or reason
            self.flag[0] = True

    def run(self, work: Callable[[int], None], jobs: int, threads: int) -> None:
        """Call `work(job)` for each job. It must return soon after `stopped` is set."""
        futures: list[Future] = []
        with ThreadPoolExecutor(threads) as pool:
            try:
                futures.extend(pool.submit(work, job) for job in range(jobs))
                while True:
                    done, pending = wait(futures, TICK, FIRST_EXCEPTION)
                    if not pending or any(future.exception() for future in done):
                        break
                    if not self._counted and self.elapsed >= self.limit:
                        self.halt(OUT_OF_TIME)
                    if self._report:
                        self._report(self.elapsed, self.best)
            except KeyboardInterrupt:
                pass
            finally:
                if not all(future.done() for future in futures) or len(futures) < jobs:
                    self.halt(INTERRUPTED)
        for future in futures:
            future.result()

    def finish(self, policy: TeamPolicy, bound: float | None = None) -> Solution:
        return Solution(policy, tuple(self._curve), self.elapsed, self.stopped, upper_bound=bound)
