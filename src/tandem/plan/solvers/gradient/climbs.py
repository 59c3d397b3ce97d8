"""One climb after another, each from a short memory to a long one."""

import numpy as np

from tandem.plan.problem import Floats, Problem
from tandem.plan.progress import SETTLED, Budget, Solution
from tandem.plan.simulation import suggested
from tandem.plan.solvers.contest import Contest
from tandem.plan.solvers.gradient.learner import Learner, Stage
from tandem.plan.solvers.gradient.locality import Locality
from tandem.plan.solvers.gradient.memory import Memory

QUIET_CLIMBS = 6  # without a clear gain, which end a search that was given no time
HOPE = 1.5  # a climb goes on if this many times the best gain from more memory would win
POLISHING_FLOOR = 5.0


def search(problem: Problem, horizon: int | None, discount: float, budget: Budget) -> Solution:
    """`problem` must be a `Simulator`, or have tables."""
    memory, locality = Memory.fitting(problem, horizon), Locality(problem)
    contest = Contest(problem, horizon, discount, budget, progress := budget.start())
    climbs = Climbs(contest, memory, locality, patient=budget.seconds is not None)
    generators = budget.generators()[: 1 if hasattr(problem, "batch") else None]
    progress.run(lambda _: climbs.take_suggestions(generators[0]), 1, 1)
    progress.run(lambda thread: climbs.work(generators[thread]), len(generators), len(generators))
    return progress.finish(contest.policy("gradient"))


class Climbs:
    """What the threads share."""

    def __init__(self, contest: Contest, memory: Memory, locality: Locality, patient: bool) -> None:
        self._contest, self._memory, self._locality = contest, memory, locality
        self._learner, self._patient = Learner(contest, memory, locality), patient
        self._logits: Floats | None = None  # of the best policy
        self._gain: float | None = None  # the most that a climb has gained after its first stages
        self._quiet = 0
        self._episodes = contest.episodes // (5 if hasattr(contest.problem, "batch") else 1)

    def take_suggestions(self, rng: np.random.Generator) -> None:
        contest = self._contest
        for graphs in suggested(contest.problem, contest.horizon, contest.discount):
            if contest.enter(graphs) is contest.best:
                self._logits = self._learner.imitate(graphs, POLISHING_FLOOR, rng)
            if contest.progress.stopped:
                break
        if self._logits is not None:
            # Few searches better a suggestion by chance, so only a gain from polishing is pursued.
            self._quiet = QUIET_CLIMBS - 1
            self._next([self._polish(self._episodes)], self._logits, rng)

    def work(self, rng: np.random.Generator) -> None:
        while not self._contest.progress.stopped:
            kind = rng.random()
            if self._logits is None or kind < 0.3:
                self._next(self._stages(rng), self._learner.blank(), rng)
            elif kind < 0.8:
                self._next(self._stages(rng), self._partly_forgotten(self._logits, rng), rng)
            else:
                self._next([self._polish(8 * self._episodes)], self._logits, rng)

    def _next(self, stages: list[Stage], start: Floats, rng: np.random.Generator) -> None:
        won_at = self._contest.won_at
        self._climb(start, stages, rng)
        self._quiet = 0 if self._contest.won_at > won_at else self._quiet + 1
        if not self._patient and self._quiet >= QUIET_CLIMBS:
            self._contest.progress.halt(SETTLED)

    def _polish(self, episodes: int) -> Stage:
        return Stage(20, episodes, self._memory.windows, False, 0, 3, POLISHING_FLOOR)

    def _stages(self, rng: np.random.Generator) -> list[Stage]:
        sizes, episodes = self._memory.sizes, self._episodes
        first = min(len(sizes) - 1, rng.choice([0, 0, 1, 3]))
        radius = max(2, self._locality.diameter * rng.uniform(0.1, 0.5)) * (rng.random() < 0.8)
        timeless = first > 0 and rng.random() < 1 - 5 / self._contest.steps
        rate, floor = rng.choice([2, 4.5]), rng.uniform(2, 3) + np.log(self._memory.actions - 0.999)
        return [
            Stage(50, episodes, sizes[first], timeless, radius, rate, floor),
            Stage(20, 2 * episodes, sizes[first], False, 0, rate, floor),
            Stage(
                25, 3 * episodes, sizes[min(first + 2, len(sizes) - 1)], False, 0, rate, floor + 0.5
            ),
            Stage(20, 6 * episodes, sizes[-1], False, 0, rate, floor + 1),
        ]

    def _partly_forgotten(self, logits: Floats, rng: np.random.Generator) -> Floats:
        """With a few steps blank, so that the team can agree on them anew."""
        steps = self._memory.steps
        blank = rng.random(steps) < rng.uniform(0.1, 0.5)
        blank[rng.integers(steps)] = True
        return logits * ~blank[:, None, None]

    def _climb(self, start: Floats, stages: list[Stage], rng: np.random.Generator) -> None:
        contest, logits, values = self._contest, start, list[float]()
        for index, stage in enumerate(stages):
            if (improved := self._learner.improve(logits, stage, rng)) is None:
                return
            logits, stopped = improved, contest.progress.stopped
            if index == 0 and len(stages) > 1 and not stopped:
                continue
            entry = contest.enter(self._learner.graphs(logits))
            values.append(entry.value)
            if entry is contest.best:
                self._logits = logits
            if stopped or (
                self._gain is not None and values[0] + HOPE * self._gain < contest.best.value
            ):
                return
        if len(values) > 1:
            self._gain = max(self._gain or 0, max(values) - values[0])
