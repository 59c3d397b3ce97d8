"""Natural policy gradient for softmax policies, with all agents learning from each episode."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tandem.plan.gradient.history import History
from tandem.plan.gradient.locality import Locality
from tandem.plan.policy_graph import PolicyGraph, teams_of
from tandem.plan.problem import Floats, Ints
from tandem.plan.sampling.comparison import Comparison
from tandem.plan.simulation import batches, operations, simulator, team_steps

PRIOR_VISITS = 20  # an action tried less often than this moves less than its advantage says
MIN_RADIUS = 0.3  # within a smaller one, a neighbour's weight is too slight to be worth the work
CREDIT_STEPS = 30  # rewards much later than this are mostly noise to an action


class Stage(NamedTuple):
    """Some gradient steps. Early stages share parameters, so that they need few episodes."""

    iterations: int
    episodes: int
    window: int  # one of `History.sizes`: longer windows that end alike share their updates
    rate: float
    max_logit_gap: float  # no logit falls further behind the best, which keeps the agents exploring
    stationary: bool = False  # all steps share their updates
    radius: float = 0  # neighbours this near share their updates at first, and none at the end


class Learner:
    """It works on logits, [agent, step, window, action]."""

    def __init__(self, comparison: Comparison, history: History, locality: Locality) -> None:
        self._comparison = comparison
        self._history = history
        self._locality = locality
        counts = np.array([len(own) for own in comparison.problem.actions])
        self._allowed = np.arange(history.actions) < counts[:, None, None, None]
        self._shape = (len(counts), history.steps, history.windows, history.actions)
        self._first_row = np.arange(len(counts))[:, None] * history.steps * history.windows

    def uniform(self) -> Floats:
        return np.zeros(self._shape)

    def graphs(self, logits: Floats) -> list[PolicyGraph]:
        """The policy that takes the likeliest actions."""
        choices = np.where(self._allowed, logits, -np.inf).argmax(axis=3)
        return [
            self._history.graph(choice, len(seen), self._comparison.observes_first)
            for choice, seen in zip(choices, self._comparison.problem.observations, strict=True)
        ]

    def improve(self, logits: Floats, stage: Stage, rng: np.random.Generator) -> Floats | None:
        """None if the rewards never differ, so that there is nothing to learn from."""
        learned = False
        for iteration in range(stage.iterations):
            if self._comparison.progress.stopped or (iteration > 3 and not learned):
                break
            visits, totals, std = self._sample(logits, stage.episodes, rng)
            learned |= bool(std.any())
            visits = self._pooled(visits, stage.window, stage.stationary)
            totals = self._pooled(totals, stage.window, stage.stationary)
            # For a softmax table, the natural gradient is each action's advantage: its mean credit,
            # less the mean over all the actions in that step and window.
            mean = totals.sum(axis=3, keepdims=True) / visits.sum(axis=3, keepdims=True).clip(1)
            advantage = (totals - visits * mean) / (visits + PRIOR_VISITS)
            advantage /= std.clip(1e-30)[:, None, None, None]
            if (radius := stage.radius * (1 - iteration / stage.iterations) ** 2) > MIN_RADIUS:
                advantage = np.tensordot(self._locality.averaging(radius), advantage, 1)
            logits = logits + stage.rate * self._unpooled(advantage)
            logits -= np.where(self._allowed, logits, -np.inf).max(axis=3, keepdims=True)
            logits = logits.clip(-stage.max_logit_gap, 0)
        return logits if learned else None

    def imitate(
        self, graphs: Sequence[PolicyGraph], max_logit_gap: float, rng: np.random.Generator
    ) -> Floats:
        """Logits that do as `graphs` do, as far as the window allows."""
        comparison = self._comparison
        visits = self.uniform()
        episodes = batches(comparison.problem, comparison.episodes)[0]
        run = team_steps(comparison.problem, teams_of(graphs), 0, episodes, rng)
        window = np.zeros((len(graphs), episodes), np.int64)
        for step, now in zip(range(comparison.steps), run, strict=False):
            np.add.at(visits.ravel(), self._rows(step, window) * visits.shape[3] + now.action, 1)
            window = self._history.after(window, now.action, now.observation.clip(0))
        # A window that was never met does as others do that end in the same observation.
        visits += 1e-9 * self._unpooled(self._pooled(visits, self._history.observations, True))
        return -max_logit_gap * (visits < visits.max(axis=3, keepdims=True))

    def _sample(
        self, logits: Floats, episodes: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """How often each choice was made, the sum of its credits, and each agent's deviation."""
        comparison = self._comparison
        history = self._history
        problem = self._comparison.problem
        # An action is how many of its row's cumulative probabilities a uniform draw exceeds.
        odds = (np.exp(logits) * self._allowed).cumsum(axis=3).reshape(-1, history.actions)
        thresholds = np.ascontiguousarray((odds[:, :-1] / odds[:, -1:]).T, np.float32)
        credit_discount = comparison.discount
        if comparison.steps > CREDIT_STEPS:
            credit_discount = min(credit_discount, 1 - 1 / CREDIT_STEPS)
        visits = np.zeros(logits.size)
        totals = np.zeros(logits.size)
        squares = np.zeros(len(logits))
        for size in batches(problem, episodes):
            advance, first = simulator(problem).begin(size, rng)
            window = np.zeros((len(logits), size), np.int64) if first is None else first
            choices, rewards = [], []
            for step in range(comparison.steps):
                row = self._rows(step, window)
                draw = rng.random(window.shape, np.float32)
                action = sum((draw >= own.take(row) for own in thresholds), np.zeros_like(row))
                observation, reward = advance(action)
                choices.append(row * history.actions + action)
                rewards.append(reward)
                window = history.after(window, action, np.maximum(observation, 0))
            credit = np.array(self._locality.credit(rewards, credit_discount))
            chosen = np.array(choices)
            visits += np.bincount(chosen.ravel(), minlength=logits.size)
            credits = np.broadcast_to(credit, chosen.shape)
            totals += np.bincount(chosen.ravel(), credits.ravel(), logits.size)
            squares += np.einsum("tae,tae->a", credit, credit)
        comparison.progress.count(operations(problem, episodes, comparison.steps) + logits.size)
        std = np.sqrt(squares / (episodes * comparison.steps))
        return visits.reshape(self._shape), totals.reshape(self._shape), std

    def _rows(self, step: int, window: Ints) -> Ints:
        """Where each agent's step and window are in the logits, with those three axes flattened."""
        return self._first_row + min(step, self._history.steps - 1) * self._history.windows + window

    def _pooled(self, table: Floats, window: int, stationary: bool) -> Floats:
        """Summed over the windows that end alike, and if `stationary` over the steps too."""
        pooled = table.reshape(*table.shape[:2], -1, window, table.shape[3]).sum(axis=2)
        return pooled.sum(axis=1, keepdims=True) if stationary else pooled

    def _unpooled(self, pooled: Floats) -> Floats:
        return np.tile(pooled, (1, 1, self._history.windows // pooled.shape[2], 1))
