"""The vdn solver: rounds of exploring and replaying, with tests of the greedy policy."""

import math

import numpy as np
from threadpoolctl import threadpool_limits

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.policy import AgentPolicy, TeamPolicy
from tandem.plan.problem import IGNORED_TAIL, Floats, Problem, steps_that_matter
from tandem.plan.progress import AT_TARGET, Budget, Progress, Solution
from tandem.plan.sampling.rollouts import actor_returns, network_actor, stepper
from tandem.plan.simulation import operations
from tandem.plan.vdn.learner import Learner

ROUND_STEPS = 800  # of new episodes in each round
REPLAYS = 10  # of each step, on average
LEARNING_RATE = 2e-3  # for half of the time, after which it falls to a twentieth
EPSILON = 0.15  # the probability of a random action, once it has fallen from 1
EXPLORING_SHARE = 0.1  # of the time, in which it falls
MAX_EXPLORING_STEPS = 40_000
TESTS = 10
TEST_STEPS = 1600  # in each
SEARCH_SHARE = 0.97  # of the time; the rest is for the last test
SHORT_HORIZON = 10
SMALL_OBSERVATION = 32  # features; a finite observation of up to so many is remembered for longer
LONG_MEMORY = 4


def search(
    problem: Problem,
    horizon: int | None,
    discount: float,
    budget: Budget,
    memory: int | None = None,
) -> Solution:
    """`memory` is how many of its latest observations an agent acts on."""
    limits.require_at_most(len(problem.actions), limits.MAX_NETWORKS, "agents for vdn")
    steps = steps_that_matter(horizon, discount, IGNORED_TAIL)
    if memory is None:
        variables = stepper(problem).variables
        small = all(own.finite and own.width <= SMALL_OBSERVATION for own in variables)
        memory = min(steps, LONG_MEMORY) if small else 1
    if not 1 <= memory <= limits.MAX_MEMORY:
        raise TandemError(f"memory is {memory}; give 1 to {limits.MAX_MEMORY} observations")
    rng = np.random.default_rng(budget.seed)
    learner = Learner(
        problem, steps, horizon is None, _learning_discount(steps, discount), memory, rng
    )
    training = Training(problem, learner, steps, discount, budget)
    with threadpool_limits(1):  # more threads are slower on matrices this small
        training.progress.run(lambda _: training.run(), 1, 1)
    policy = TeamPolicy.made_for(
        problem, "vdn", horizon, discount, training.best or learner.policies()
    )
    return training.progress.finish(policy)


def _learning_discount(steps: int, discount: float) -> float:
    """Looking only part of the way ahead gives targets with far less noise."""
    return discount if steps <= SHORT_HORIZON else min(discount, max(0.85, 1 - 6 / steps))


class Training:
    def __init__(
        self, problem: Problem, learner: Learner, steps: int, discount: float, budget: Budget
    ) -> None:
        self._problem = problem
        self._learner = learner
        self._steps = steps
        self._discount = discount
        self._budget = budget
        self.progress: Progress = budget.start(SEARCH_SHARE)
        self.best: list[AgentPolicy] | None = None
        self._best_returns: Floats | None = None

    def run(self) -> None:
        progress = self.progress
        learner = self._learner
        episodes = math.ceil(ROUND_STEPS / self._steps)
        sampled = learner.explore(2 * episodes, epsilon=1)
        learner.standardise()
        to_replay = 0
        tests = 1
        while not progress.stopped:
            gone = progress.clock / progress.limit
            explored = max(gone / EXPLORING_SHARE, sampled / MAX_EXPLORING_STEPS)
            new = learner.explore(episodes, max(EPSILON, 1 - explored))
            progress.count(operations(self._problem, episodes, math.ceil(new / episodes)))
            sampled += new
            to_replay += REPLAYS * new
            while to_replay > 0 and not progress.stopped:
                replayed = learner.replay(LEARNING_RATE * float(np.clip(2.05 - 2 * gone, 0.05, 1)))
                progress.count(replayed * learner.operations_per_step)
                to_replay -= replayed
            if gone * TESTS >= tests and not progress.stopped:
                self._test()
                tests = math.floor(gone * TESTS) + 1
        if progress.stopped != AT_TARGET:
            self._test()

    def _test(self) -> None:
        """Keep the latest policy, unless it is clearly worse than the best on the same episodes."""
        policies = self._learner.policies()
        episodes = int(np.clip(TEST_STEPS / self._steps, 3, 200))
        rng = np.random.default_rng([self._budget.seed, 1])
        actor = network_actor(policies)
        returns = actor_returns(self._problem, actor, self._steps, self._discount, episodes, rng)
        self.progress.record(float(returns.mean()))
        if self._best_returns is None or _mean_plus(returns - self._best_returns, 2) >= 0:
            self.best = policies
        if self._best_returns is None or returns.mean() > self._best_returns.mean():
            self._best_returns = returns
        if self._budget.target is not None and _mean_plus(returns, -2) >= self._budget.target:
            self.best = policies
            self.progress.halt(AT_TARGET)


def _mean_plus(samples: Floats, standard_errors: float) -> float:
    return float(samples.mean() + standard_errors * samples.std(ddof=1) / math.sqrt(len(samples)))
