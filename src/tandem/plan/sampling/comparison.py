"""The best policy so far, where policies can be judged only by sampled episodes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tandem.plan.policy import TeamPolicy
from tandem.plan.policy_graph import PolicyGraph, team_policy, teams_of
from tandem.plan.problem import Floats, Problem, Teams, steps_that_matter
from tandem.plan.progress import AT_TARGET, Budget
from tandem.plan.simulation import Capabilities, operations, returns, standard_error

BATCHES = (1, 1, 2, 4, 8, 16, 32)  # a close comparison goes on, in these multiples of `episodes`
DECISIVE = 3.0  # standard errors
CHEAP = 10_000_000  # operations, which a first batch of episodes may take


@dataclass(eq=False)
class SampledPolicy:
    """A team policy, and its returns in the batches of episodes so far."""

    graphs: Sequence[PolicyGraph]
    teams: Teams
    batches: list[Floats] = field(default_factory=list)
    value: float = -math.inf


class Comparison:
    """Policies are compared on common random numbers, so that a small difference shows soon."""

    def __init__(
        self, problem: Problem, horizon: int | None, discount: float, budget: Budget
    ) -> None:
        """This starts the search's clock."""
        self.problem = problem
        self.discount = discount
        self.progress = budget.start()
        self.steps = steps_that_matter(horizon, discount)
        self.first_observations = Capabilities.of(problem).first_observations
        self.observes_first = self.first_observations is not None
        self.episodes = int(np.clip(1000 * CHEAP / operations(problem, 1000, self.steps), 20, 1000))
        """As many as can be sampled at little cost."""
        self.improved_at = 0.0
        """When the best policy was last clearly bettered."""
        self.horizon = horizon
        self._budget = budget
        first_actions = [PolicyGraph.constant(0, len(own)) for own in problem.observations]
        self.best = self._sampled(first_actions)

    def challenge(self, graphs: Sequence[PolicyGraph]) -> SampledPolicy:
        """Compare a policy with the best, whose place it takes if it earns more.

        Its `value` is the best one's, plus the difference between the two.
        """
        policy = self._sampled(graphs)
        best = self.best
        for batch in range(len(BATCHES)):
            own, theirs = self._returns(policy, batch), self._returns(best, batch)
            advantage = (own - theirs).mean()
            error = standard_error(own - theirs)
            if abs(advantage) >= DECISIVE * error or self.progress.stopped:
                break
        best_value = float(np.concatenate(best.batches).mean())
        policy.value = best_value + float(advantage)
        if best is not self.best:  # another thread's has become the best meanwhile
            return self.challenge(graphs) if advantage > error else policy
        if advantage > error:
            self.best, best_value = policy, policy.value
            if advantage >= DECISIVE * error:
                self.improved_at = self.progress.clock
        self.progress.record(best_value)
        if self._budget.target is not None and self._reaches(self.best, self._budget.target):
            self.progress.halt(AT_TARGET)
        return policy

    def policy(self, solver: str) -> TeamPolicy:
        made_for = self.problem, solver, self.horizon, self.discount
        return team_policy(*made_for, self.best.graphs, first_observations=self.first_observations)

    def _reaches(self, policy: SampledPolicy, target: float) -> bool:
        for batch in range(len(BATCHES)):
            own = self._returns(policy, batch)
            if abs(own.mean() - target) >= DECISIVE * standard_error(own):
                break
        return bool(own.mean() >= target)

    def _sampled(self, graphs: Sequence[PolicyGraph]) -> SampledPolicy:
        return SampledPolicy(graphs, teams_of(graphs, self.observes_first))

    def _returns(self, policy: SampledPolicy, batch: int) -> Floats:
        """Those of all batches up to this one."""
        if batch == len(policy.batches):
            episodes = BATCHES[batch] * self.episodes
            rng = np.random.default_rng([self._budget.seed, batch, 1])
            [own] = returns(self.problem, policy.teams, self.steps, self.discount, episodes, rng)
            policy.batches[batch : batch + 1] = [own]
            self.progress.count(operations(self.problem, episodes, self.steps))
        return np.concatenate(policy.batches[: batch + 1])
