"""The best policy so far, and when a search has done enough."""

import math

import numpy as np

from tandem.plan.evaluation import PROOF_TOLERANCE
from tandem.plan.model import Model
from tandem.plan.progress import AT_TARGET, OPTIMAL, Progress
from tandem.plan.solvers.graph.layers import Candidate, Layers

# The gains have run out after this many fresh climbs without one that is worth waiting for. A few
# will do after a quiet spell, which is at least these seconds and half as long as the search took
# until then, and two after two such spells.
QUIET_CLIMBS = 100, 4, 2
QUIET_SECONDS = 1.0
WORTH_WAITING_FOR = 2e-3  # as a share of the value


class Incumbent:
    """Shared by all threads."""

    def __init__(
        self, model: Model, steps: int, bound: float, target: float | None, progress: Progress
    ) -> None:
        # What is left to return if the search is stopped before it has found anything.
        layers = Layers.empty(model.tables, steps, 1)
        layers.action[:, :, 0] = np.unravel_index(
            (model.reward @ model.start).argmax(), model.action_counts
        )
        self.best = Candidate(-math.inf, layers)
        self.progress, self.quiet_climbs = progress, 0
        self._bound, self._target = bound, math.inf if target is None else target
        self._span, self._noted, self._gained_at = float(np.ptp(model.reward)), -math.inf, 0.0

    def offer(self, candidate: Candidate) -> None:
        with self.progress.lock:
            if not candidate.value > self.best.value + self.slight(1e-13):
                return
            if candidate.value > self._noted + WORTH_WAITING_FOR * abs(candidate.value):
                self._noted, self._gained_at, self.quiet_climbs = (
                    candidate.value,
                    self.progress.clock,
                    0,
                )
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
        """The search has stood still for this long."""
        self._gained_at += seconds

    @property
    def settled(self) -> bool:
        spells = (self.progress.clock - self._gained_at) / max(QUIET_SECONDS, self._gained_at / 2)
        return self.quiet_climbs >= QUIET_CLIMBS[int(np.clip(spells, 0, 2))]

    def slight(self, share: float) -> float:
        """A share of the span of the rewards."""
        return share * self._span
