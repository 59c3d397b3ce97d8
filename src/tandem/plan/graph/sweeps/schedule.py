"""How the sweeps' time is shared among local searches, from many narrow ones to a few wide ones.

Each level runs one local search after another, and hands its best local optimum up to the next.
"""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tandem.plan.graph.incumbent import Incumbent
from tandem.plan.graph.layers import Candidate, Layers
from tandem.plan.graph.sweeps.sizes import SweepProblem
from tandem.plan.graph.sweeps.sweeper import Sweeper, SweepOptions


class Level(NamedTuple):
    widths: tuple[int, ...]  # each local search draws one
    min_gain: float  # this and the next are as in SweepOptions
    min_probability: float
    patience: int  # sweeps without a gain that end a local search
    share: float  # of the time

    def options(self, width: int) -> SweepOptions:
        return SweepOptions(width, self.min_gain, self.min_probability)


# Narrow sweeps are cheap and find a policy's shape. Wide ones add the last decimals.
LEVELS = (
    Level((2, 3, 4), min_gain=1e-6, min_probability=3e-4, patience=5, share=2),
    Level((4, 6), min_gain=1e-10, min_probability=1e-4, patience=12, share=3),
    Level((6, 8), min_gain=1e-11, min_probability=1e-6, patience=12, share=3),
    Level((10, 14), min_gain=1e-11, min_probability=1e-8, patience=8, share=2),
    Level((20, 28), min_gain=1e-11, min_probability=1e-9, patience=4, share=1),
)
COST_RATIO = 4  # how much longer a sweep is expected to take on the next level
KEPT_OPTIMA = 8
MIN_PROGRESS = 0.1  # a sweep gains only if it closes this share of the gap to its level's record
FIRST_REFINING_LEVEL = 2  # from here up, a search gives way as soon as a better start is waiting


class WidthSchedule:
    """Shared by all threads: the local optima that each level has reached."""

    def __init__(self, problem: SweepProblem, incumbent: Incumbent) -> None:
        self._problem = problem
        self._incumbent = incumbent
        self._records = [-math.inf] * len(LEVELS)
        self._waiting: dict[int, Candidate] = {}  # each level's next start
        self._earlier_optima: deque[Layers] = deque(maxlen=KEPT_OPTIMA)

    def sweeps(self, rng: np.random.Generator) -> Iterator[None]:
        """Sweep on the level furthest behind its share of the time, and yield after each."""
        progress = self._incumbent.progress
        sweeper = Sweeper(self._problem, rng, progress)
        self._waiting[0] = first = sweeper.start(LEVELS[0].options(width=3))
        self._incumbent.offer(first)
        searches = [self._local_searches(sweeper, rng, level) for level in range(len(LEVELS))]
        shares = np.array([spec.share for spec in LEVELS])
        spent = np.zeros(len(LEVELS))
        cost = np.array([0] + [math.inf] * (len(LEVELS) - 1))
        while True:
            yield
            level = int(((spent + cost) / shares).argmin())
            began = progress.own_work
            self._incumbent.offer(next(searches[level]))
            cost[level] = progress.own_work - began
            spent[level] += cost[level]
            if level + 1 < len(LEVELS) and not spent[level + 1]:
                cost[level + 1] = COST_RATIO * max(cost[level], spent[level] / 10)

    def _local_searches(
        self, sweeper: Sweeper, rng: np.random.Generator, level: int
    ) -> Iterator[Candidate]:
        """One local search after another, yielding after every sweep.

        Level 0 starts from scratch and borrows from no earlier optima, so that it finds new ones.
        The others start from the best optimum of the level below, or from the best policy of all.
        """
        spec = LEVELS[level]
        incumbent = self._incumbent
        lock = self._incumbent.progress.lock
        while True:
            options = spec.options(int(rng.choice(spec.widths)))
            with lock:
                start = self._waiting.pop(level, None)
            if level and (start is None or (level == 1 and rng.random() < 0.3)):
                start = incumbent.best
            current = sweeper.sweep(start.layers, options) if start else sweeper.restart(options)
            optimum = current
            fruitless = 0
            while fruitless < spec.patience:
                with lock:
                    earlier_optima = [*self._earlier_optima, incumbent.best.layers] if level else []
                    if optimum.value > self._records[level] + incumbent.of_reward_span(1e-8):
                        self._records[level] = optimum.value
                        self._waiting[level + 1] = optimum
                yield current
                waiting = self._waiting.get(level)
                if level >= FIRST_REFINING_LEVEL and waiting and waiting.value > optimum.value:
                    break
                current = sweeper.sweep(current.layers, options, earlier_optima)
                gap = self._records[level] - optimum.value
                wanted = max(MIN_PROGRESS * gap, incumbent.of_reward_span(1e-8 if level else 1e-3))
                fruitless = 0 if current.value > optimum.value + wanted else fruitless + 1
                optimum = Candidate.better(optimum, current)
            incumbent.offer(optimum)
            with lock:
                self._earlier_optima.append(optimum.layers)
                incumbent.fruitless_restarts += level == 0
                if level < FIRST_REFINING_LEVEL:
                    waiting = self._waiting.get(level + 1, optimum)
                    self._waiting[level + 1] = Candidate.better(waiting, optimum)
