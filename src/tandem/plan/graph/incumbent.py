"""The best policy so far, and when a search has done enough."""

import math

import numpy as np

from tandem.plan.evaluation import PROOF_TOLERANCE
from tandem.plan.graph.layers import Candidate, Layers
from tandem.plan.model import Model
from tandem.plan.progress import AT_TARGET, OPTIMAL, Budget, Progress

# A search has converged after so many restarts without a significant gain: by whether it has
# stalled for no period, one, or two. A period is half the time up to the last such gain.
RESTARTS_TO_CONVERGE = 100, 4, 2
STALL_SECONDS = 1.0  # the shortest period, for each thread
SIGNIFICANT_GAIN = 2e-3  # as a share of the value


class Incumbent:
    """Shared by all threads."""

    def __init__(
        self, model: Model, steps: int, bound: float, budget: Budget, progress: Progress
    ) -> None:
        # What is left to return if the search is stopped before it has found anything.
        layers = Layers.empty(model.tables, steps, 1)
        best_at_first = (model.reward @ model.start).argmax()
        layers.action[:, :, 0] = np.unravel_index(best_at_first, model.action_counts)
        self.best = Candidate(-math.inf, layers)
        self.progress = progress
        self.fruitless_restarts = 0
        self._bound = bound
        self._target = math.inf if budget.target is None else budget.target
        self._stall = STALL_SECONDS * budget.thread_count
        self._span = float(np.ptp(model.reward))
        self._last_significant = -math.inf
        self._gained_at = 0.0

    def offer(self, candidate: Candidate) -> None:
        with self.progress.lock:
            if not candidate.value > self.best.value + self.of_reward_span(1e-13):
                return
            if candidate.value > self._last_significant + SIGNIFICANT_GAIN * abs(candidate.value):
                self._last_significant = candidate.value
                self._gained_at = self.progress.work
                self.fruitless_restarts = 0
            self.best = candidate
            self.progress.record(candidate.value)
            self.cap(self._bound)
            if candidate.value >= self._target:
                self.progress.halt(AT_TARGET)

    def cap(self, bound: float) -> None:
        """No policy is better than `bound`."""
        self._bound = min(self._bound, bound)
        if self.best.value >= self._bound - PROOF_TOLERANCE / 2 * abs(self._bound):
            self.progress.halt(OPTIMAL)

    def pause(self, seconds: float) -> None:
        """Do not count these seconds, spent on other work, as a stall."""
        self._gained_at += seconds

    @property
    def converged(self) -> bool:
        stalls = (self.progress.work - self._gained_at) / max(self._stall, self._gained_at / 2)
        return self.fruitless_restarts >= RESTARTS_TO_CONVERGE[int(np.clip(stalls, 0, 2))]

    def of_reward_span(self, share: float) -> float:
        """A tolerance that scales with the model: `share` of its largest minus its least reward."""
        return share * self._span
