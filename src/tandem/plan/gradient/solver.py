"""The gradient solver: runs of policy gradient, each from a short history to a long one.

A policy is a table of logits, [agent, step, window, action], and an agent draws its action by their
softmax. `history.py` says what a window is, `learner.py` takes the gradient steps, and this file
chooses where each run starts. The policy that is kept always takes the action of highest logit.
"""

import itertools

import numpy as np

from tandem.plan.gradient.history import History
from tandem.plan.gradient.learner import Learner, Stage
from tandem.plan.gradient.locality import Locality
from tandem.plan.problem import Floats, Problem
from tandem.plan.progress import CONVERGED, Budget, Solution
from tandem.plan.sampling.comparison import Comparison
from tandem.plan.simulation import Capabilities

FRUITLESS_RUNS = 6  # in a row without a clear gain, which end a search that has no time limit
OPTIMISM = 1.5  # a run goes on if this many times the best gain of its later stages would win
FINE_TUNING_GAP = 5.0  # between logits, so that other actions are tried under 1% of the time
FROM_SCRATCH = 0.3  # the share of runs that start from the uniform policy
FROM_PARTIAL_RESET = 0.5  # and from the best policy with some steps reset; the rest fine-tune it


def search(problem: Problem, horizon: int | None, discount: float, budget: Budget) -> Solution:
    """`problem` must be a `Simulator`, or have tables."""
    history = History.fitting(problem, horizon)
    comparison = Comparison(problem, horizon, discount, budget)
    progress = comparison.progress
    runs = Runs(comparison, history, timed=budget.seconds is not None)
    generators = budget.generators()[: 1 if Capabilities.of(problem).slow else None]
    progress.run(lambda _: runs.try_suggestions(generators[0]), 1, 1)
    progress.run(lambda thread: runs.work(generators[thread]), len(generators), len(generators))
    return progress.finish(comparison.policy("gradient"))


class Runs:
    """Shared by all threads. A run is a few stages of gradient steps, from one starting policy."""

    def __init__(self, comparison: Comparison, history: History, timed: bool) -> None:
        self._comparison = comparison
        self._history = history
        self._timed = timed
        self._capabilities = Capabilities.of(comparison.problem)
        self._locality = Locality(comparison.problem)
        self._learner = Learner(comparison, history, self._locality)
        self._best_logits: Floats | None = None
        self._late_gain: float | None = None  # the most that a run's later stages have added
        self._fruitless = 0
        self._episodes = comparison.episodes // (5 if self._capabilities.slow else 1)

    def try_suggestions(self, rng: np.random.Generator) -> None:
        comparison = self._comparison
        sources = self._capabilities.simple_plans, self._capabilities.suggestions
        offered = (plans(comparison.horizon, comparison.discount) for plans in sources)
        for graphs in itertools.chain.from_iterable(offered):
            if comparison.challenge(graphs) is comparison.best:
                self._best_logits = self._learner.imitate(graphs, FINE_TUNING_GAP, rng)
            if comparison.progress.stopped:
                break
        if self._best_logits is not None:
            # A run from scratch seldom beats a suggestion, so go on only if fine-tuning gains.
            self._fruitless = FRUITLESS_RUNS - 1
            self._run(self._best_logits, [self._fine_tuning(self._episodes)], rng)

    def work(self, rng: np.random.Generator) -> None:
        while not self._comparison.progress.stopped:
            draw = rng.random()
            if self._best_logits is None or draw < FROM_SCRATCH:
                self._run(self._learner.uniform(), self._stages(rng), rng)
            elif draw < FROM_SCRATCH + FROM_PARTIAL_RESET:
                self._run(self._partly_reset(self._best_logits, rng), self._stages(rng), rng)
            else:
                self._run(self._best_logits, [self._fine_tuning(8 * self._episodes)], rng)

    def _run(self, start: Floats, stages: list[Stage], rng: np.random.Generator) -> None:
        improved_at = self._comparison.improved_at
        self._learn(start, stages, rng)
        self._fruitless = 0 if self._comparison.improved_at > improved_at else self._fruitless + 1
        if not self._timed and self._fruitless >= FRUITLESS_RUNS:
            self._comparison.progress.halt(CONVERGED)

    def _learn(self, logits: Floats, stages: list[Stage], rng: np.random.Generator) -> None:
        """Compare the policy with the best after each stage, and give up once it cannot win."""
        comparison = self._comparison
        values: list[float] = []
        for index, stage in enumerate(stages):
            if (improved := self._learner.improve(logits, stage, rng)) is None:
                return
            logits = improved
            stopped = comparison.progress.stopped
            if index == 0 and len(stages) > 1 and not stopped:
                continue  # the first stage is too coarse to judge a run by
            tried = comparison.challenge(self._learner.graphs(logits))
            values.append(tried.value)
            if tried is comparison.best:
                self._best_logits = logits
            to_come = np.inf if self._late_gain is None else OPTIMISM * self._late_gain
            if stopped or values[0] + to_come < comparison.best.value:
                return
        if len(values) > 1:
            self._late_gain = max(self._late_gain or 0, max(values) - values[0])

    def _fine_tuning(self, episodes: int) -> Stage:
        return Stage(20, episodes, self._history.windows, rate=3, max_logit_gap=FINE_TUNING_GAP)

    def _stages(self, rng: np.random.Generator) -> list[Stage]:
        """From coarse to fine. The settings are drawn at random, so that the runs differ."""
        sizes = self._history.sizes
        episodes = self._episodes
        first = min(len(sizes) - 1, rng.choice([0, 0, 1, 3]))  # how many items a robot remembers
        middle = min(len(sizes) - 1, first + 2)
        # Most runs begin with neighbours learning together, and long ones with all steps alike.
        radius = max(2, self._locality.diameter * rng.uniform(0.1, 0.5)) * (rng.random() < 0.8)
        stationary = first > 0 and rng.random() < 1 - 5 / self._comparison.steps
        rate = rng.choice([2, 4.5])
        # With this gap, the other actions together are tried 5 to 12% of the time.
        gap = rng.uniform(2, 3) + np.log(self._history.actions - 0.999)
        return [
            Stage(50, episodes, sizes[first], rate, gap, stationary, radius),
            Stage(20, 2 * episodes, sizes[first], rate, gap),
            Stage(25, 3 * episodes, sizes[middle], rate, gap + 0.5),
            Stage(20, 6 * episodes, sizes[-1], rate, gap + 1),
        ]

    def _partly_reset(self, logits: Floats, rng: np.random.Generator) -> Floats:
        """With a few steps uniform again, so that the team can agree on them anew."""
        steps = self._history.steps
        reset = rng.random(steps) < rng.uniform(0.1, 0.5)
        reset[rng.integers(steps)] = True
        return logits * ~reset[:, None, None]
