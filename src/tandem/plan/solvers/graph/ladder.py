"""A ladder of climbs by sweeps, from many narrow policies to a few wide ones."""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tandem.plan.solvers.graph.incumbent import Incumbent
from tandem.plan.solvers.graph.layers import Candidate, Layers
from tandem.plan.solvers.graph.setting import Setting
from tandem.plan.solvers.graph.sweeper import Effort, Sweeper


class Rung(NamedTuple):
    widths: tuple[int, ...]  # a climb takes one of these
    price: float  # as in Effort
    floor: float
    patience: int  # sweeps without a gain that end a climb
    share: float  # of the time


# Narrow sweeps are cheap and find a policy's shape. Wide ones add the last decimals.
RUNGS = (
    Rung((2, 3, 4), price=1e-6, floor=3e-4, patience=5, share=2),
    Rung((4, 6), price=1e-10, floor=1e-4, patience=12, share=3),
    Rung((6, 8), price=1e-11, floor=1e-6, patience=12, share=3),
    Rung((10, 14), price=1e-11, floor=1e-8, patience=8, share=2),
    Rung((20, 28), price=1e-11, floor=1e-9, patience=4, share=1),
)
DEARER = 4  # how much longer a sweep is expected to take on the next rung
RIVALS = 8
PACE = 0.1  # the share of its gap to the record that a lagging climb must close to go on
POLISHING = 2  # from this rung up, a climb gives way as soon as a better start is waiting


class Ladder:
    """What the threads share: the peaks that each rung has reached."""

    def __init__(self, setting: Setting, incumbent: Incumbent) -> None:
        self._setting, self._incumbent = setting, incumbent
        self._records = [-math.inf] * len(RUNGS)
        self._waiting: list[Candidate | None] = [None] * (len(RUNGS) + 1)  # to climb each rung
        self._rivals: deque[Layers] = deque(maxlen=RIVALS)

    def sweeps(self, rng: np.random.Generator, greedy: bool) -> Iterator[None]:
        """Sweep on the rung that is furthest behind its share of the work, and yield after each."""
        progress = self._incumbent.progress
        sweeper = Sweeper(self._setting, rng, progress)
        self._waiting[0] = first = sweeper.open(Effort(3, RUNGS[0].price, RUNGS[0].floor), greedy)
        self._incumbent.offer(first)
        climbs = [self._climbs(sweeper, rng, level) for level in range(len(RUNGS))]
        shares = np.array([rung.share for rung in RUNGS])
        spent, cost = np.zeros(len(RUNGS)), np.array([0] + [math.inf] * (len(RUNGS) - 1))
        while True:
            yield
            level, began = int(((spent + cost) / shares).argmin()), progress.own_work
            self._incumbent.offer(next(climbs[level]))
            cost[level] = progress.own_work - began
            spent[level] += cost[level]
            if level + 1 < len(RUNGS) and not spent[level + 1]:
                cost[level + 1] = DEARER * max(cost[level], spent[level] / 10)

    def _climbs(
        self, sweeper: Sweeper, rng: np.random.Generator, level: int
    ) -> Iterator[Candidate]:
        """One climb after another, yielding after every sweep.

        The lowest rung starts afresh and draws on no rivals, so that it finds peaks of its own. The
        others start from the best peak of the rung below, or from the best policy of all.
        """
        rung, incumbent, lock = RUNGS[level], self._incumbent, self._incumbent.progress.lock
        while True:
            effort = Effort(int(rng.choice(rung.widths)), rung.price, rung.floor)
            with lock:
                start, self._waiting[level] = self._waiting[level], None
            if level and (start is None or (level == 1 and rng.random() < 0.3)):
                start = incumbent.best
            current = sweeper.sweep(start.layers, effort) if start else sweeper.open(effort)
            peak, idle = current, 0
            while idle < rung.patience:
                with lock:
                    rivals = [*self._rivals, incumbent.best.layers] if level else []
                    if peak.value > self._records[level] + incumbent.slight(1e-8):
                        self._records[level], self._waiting[level + 1] = peak.value, peak
                yield current
                waiting = self._waiting[level]
                if level >= POLISHING and waiting and waiting.value > peak.value:
                    break
                current = sweeper.sweep(current.layers, effort, rivals)
                gap = self._records[level] - peak.value
                wanted = max(PACE * gap, incumbent.slight(1e-8 if level else 1e-3))
                idle = 0 if current.value > peak.value + wanted else idle + 1
                peak = max(peak, current, key=lambda candidate: candidate.value)
            incumbent.offer(peak)
            with lock:
                self._rivals.append(peak.layers)
                incumbent.quiet_climbs += level == 0
                waiting = self._waiting[level + 1]
                if level < POLISHING and (waiting is None or peak.value > waiting.value):
                    self._waiting[level + 1] = peak
