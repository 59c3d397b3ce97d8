"""What the solvers have in common that train one network for the whole team."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.neural.network import Inputs, Layer, Network, first_layer
from tandem.plan.policy import AgentPolicy, TeamPolicy
from tandem.plan.problem import (
    Flags,
    Floats,
    Floats32,
    Ints,
    Problem,
    steps_that_matter,
)
from tandem.plan.progress import AT_TARGET, Budget, Progress, Solution
from tandem.plan.sampling.rollouts import actor_returns, network_actor, stepper
from tandem.plan.simulation import Observed, standard_error

SHORT_HORIZON = 10  # up to which the learning looks all the way ahead
SMALL_OBSERVATION = 32  # features; a finite observation of up to so many is remembered for longer
LONG_MEMORY = 4
TESTS = 8  # in a search
TEST_STEPS = 1600  # in each
SEARCH_SHARE = 0.97  # of the time; the rest is for the last test

Weights = tuple[NDArray[np.floating], NDArray[np.floating]]
"""A layer's weights, [input, output], and its biases."""


class TeamInputs:
    """Agents of different kinds share the network too. So each one's inputs are padded to the
    widest, and followed by its number, one-hot.
    """

    def __init__(
        self, problem: Problem, horizon: int | None, discount: float, memory: int | None
    ) -> None:
        """`memory` is how many of its latest observations an agent acts on."""
        self.problem = problem
        self.world = stepper(problem)
        self.horizon = horizon
        self.discount = discount
        self.steps = steps_that_matter(horizon, discount)
        self.agents = len(problem.actions)
        self.actions = max(map(len, problem.actions))
        limits.require_at_most(self.agents, limits.MAX_NETWORKS, "agents with a network")
        if memory is None:
            variables = self.world.variables
            small = all(own.finite and own.width <= SMALL_OBSERVATION for own in variables)
            memory = min(self.steps, LONG_MEMORY) if small else 1
        if not 1 <= memory <= limits.MAX_MEMORY:
            raise TandemError(f"memory is {memory}; give 1 to {limits.MAX_MEMORY} observations")
        self._memory = memory
        self.begin(1)
        self.width = max(own.width for own in self._each) + self.agents

    @property
    def learning_discount(self) -> float:
        """Looking only part of the way ahead gives targets with far less noise."""
        if self.steps <= SHORT_HORIZON:
            return self.discount
        return min(self.discount, max(0.85, 1 - 6 / self.steps))

    def begin(self, episodes: int) -> None:
        self._each = [
            Inputs(variables, len(names), self._memory, self.horizon, episodes)
            for variables, names in zip(self.world.variables, self.problem.actions, strict=True)
        ]

    def observe(self, observed: Observed) -> tuple[Floats32, Flags]:
        """The inputs and the allowed actions, both by episode and agent."""
        inputs = np.zeros((*observed.live.T.shape, self.width), np.float32)
        inputs[..., -self.agents :] = np.eye(self.agents)
        allowed = np.zeros((*observed.live.T.shape, self.actions), bool)
        for agent, (own, values) in enumerate(zip(self._each, observed.values, strict=True)):
            count = len(self.problem.actions[agent])
            inputs[:, agent, : own.width] = own.observe(values)
            allowed[:, agent, :count] = self.world.variables[agent].allowed(values, count)
        return inputs, allowed

    def act(self, action: Ints) -> None:
        """[episode, agent]"""
        for own, taken in zip(self._each, action.T, strict=True):
            own.act(taken)

    def forget(self, episodes: Flags) -> None:
        for own in self._each:
            own.forget(episodes)

    def policies(
        self, layers: Sequence[Weights], mean: Floats32, scale: Floats32, temperature: float
    ) -> list[AgentPolicy]:
        """Each agent's own part of a ReLU network, whose inputs were less `mean` over `scale`."""
        (weights, biases), *hidden, (last_weights, last_biases) = layers
        shared = [Layer.of(*layer) for layer in hidden]
        policies = []
        for agent, names in enumerate(self.problem.actions):
            # Its padding and its number never change, so they go into the biases.
            width = self._each[agent].width
            constant = np.eye(1, self.width, self.width - self.agents + agent)[0]
            own_biases = biases + ((constant - mean) / scale)[width:] @ weights[width:]
            network = Network(
                actions=list(names),
                activation="relu",
                memory=self._memory,
                clock=self.horizon,
                temperature=temperature,
                layers=[
                    first_layer(weights[:width], own_biases, mean[:width], scale[:width]),
                    *shared,
                    Layer.of(last_weights[:, : len(names)], last_biases[: len(names)]),
                ],
            )
            policies.append(AgentPolicy(variables=self.world.variables[agent], network=network))
        return policies


class Checkpoints:
    """Tests the policy now and then, always on the same episodes, and keeps the one to return."""

    def __init__(self, team: TeamInputs, budget: Budget) -> None:
        self._team = team
        self._budget = budget
        self._tests = 0
        self._kept: list[AgentPolicy] = []
        self._best_returns: Floats | None = None
        self.progress: Progress = budget.start(SEARCH_SHARE)

    @property
    def gone(self) -> float:
        """The share of the time."""
        return self.progress.clock / self.progress.limit

    @property
    def due(self) -> bool:
        """After a stop too, for the last test."""
        if self.progress.stopped:
            return self.progress.stopped != AT_TARGET
        return self.gone * TESTS >= self._tests + 1

    def test(self, *variants: list[AgentPolicy]) -> None:
        """Keep the best of these, unless it is clearly worse than an earlier policy."""
        self._tests = math.floor(self.gone * TESTS)
        tested = [(self._returns(policies), policies) for policies in variants]
        returns, policies = max(tested, key=lambda one: one[0].mean())
        self.progress.record(float(returns.mean()))
        if self._best_returns is None or _mean_plus(returns - self._best_returns, 2) >= 0:
            self._kept = policies
        if self._best_returns is None or returns.mean() > self._best_returns.mean():
            self._best_returns = returns
        if self._budget.target is not None and _mean_plus(returns, -2) >= self._budget.target:
            self._kept = policies
            self.progress.halt(AT_TARGET)

    def solution(self, solver: str) -> Solution:
        team = self._team
        policy = TeamPolicy.made_for(team.problem, solver, team.horizon, team.discount, self._kept)
        return self.progress.finish(policy)

    def _returns(self, policies: list[AgentPolicy]) -> Floats:
        team = self._team
        episodes = int(np.clip(TEST_STEPS / team.steps, 3, 200))
        rng = np.random.default_rng([self._budget.seed, 1])
        actor = network_actor(policies)
        return actor_returns(team.problem, actor, team.steps, team.discount, episodes, rng)


def _mean_plus(samples: Floats, standard_errors: float) -> float:
    return float(samples.mean() + standard_errors * standard_error(samples))
