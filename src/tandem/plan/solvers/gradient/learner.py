"""Natural policy gradient for softmax policies, with all agents learning from each episode."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tandem.plan.policy_graph import PolicyGraph, teams_of
from tandem.plan.problem import Floats, Ints
from tandem.plan.simulation import batches, moments, seconds_for, simulator
from tandem.plan.solvers.contest import Contest
from tandem.plan.solvers.gradient.locality import Locality
from tandem.plan.solvers.gradient.memory import Memory

PRIOR_VISITS = 20  # an action tried less often than this moves less than its advantage says
CREDIT_STEPS = 30  # rewards much later than this are mostly noise to an action


class Stage(NamedTuple):
    """Some gradient steps. Early ones pool what is learned, so that it takes few episodes."""

    iterations: int
    episodes: int
    window: int  # one of `Memory.sizes`: longer windows that end alike learn together
    timeless: bool  # all steps learn together
    radius: float  # neighbours this near learn together at first, and none at the end
    rate: float
    floor: float  # no logit falls further behind the best, which keeps the agents exploring


class Learner:
    """It works on logits, [agent, step, window, action]."""

    def __init__(self, contest: Contest, memory: Memory, locality: Locality) -> None:
        self._contest, self._memory, self._locality = contest, memory, locality
        counts = np.array([len(own) for own in contest.problem.actions])
        self._allowed = np.arange(memory.actions) < counts[:, None, None, None]
        self._shape = (len(counts), memory.steps, memory.windows, memory.actions)
        self._first_row = np.arange(len(counts))[:, None] * memory.steps * memory.windows

    def blank(self) -> Floats:
        return np.zeros(self._shape)

    def graphs(self, logits: Floats) -> list[PolicyGraph]:
        """The policy that takes the likeliest actions."""
        choices, opened = (
            np.where(self._allowed, logits, -np.inf).argmax(axis=3),
            self._contest.openings,
        )
        return [
            self._memory.graph(choice, len(seen), opened is not None)
            for choice, seen in zip(choices, self._contest.problem.observations, strict=True)
        ]

    def improve(self, logits: Floats, stage: Stage, rng: np.random.Generator) -> Floats | None:
        """None if the rewards never differ, so that there is nothing to learn from."""
        learned = False
        for iteration in range(stage.iterations):
            if self._contest.progress.stopped or (iteration > 3 and not learned):
                break
            visits, totals, spread = self._sample(logits, stage.episodes, rng)
            learned |= bool(spread.any())
            visits, totals = (
                self._pooled(part, stage.window, stage.timeless) for part in (visits, totals)
            )
            mean = totals.sum(axis=3, keepdims=True) / visits.sum(axis=3, keepdims=True).clip(1)
            advantage = (totals - visits * mean) / (visits + PRIOR_VISITS)
            advantage /= spread.clip(1e-30)[:, None, None, None]
            if (radius := stage.radius * (1 - iteration / stage.iterations) ** 2) > 0.3:
                advantage = np.tensordot(self._locality.blend(radius), advantage, 1)
            logits = logits + stage.rate * self._spread_out(advantage)
            logits -= np.where(self._allowed, logits, -np.inf).max(axis=3, keepdims=True)
            logits = logits.clip(-stage.floor, 0)
        return logits if learned else None

    def imitate(
        self, graphs: Sequence[PolicyGraph], floor: float, rng: np.random.Generator
    ) -> Floats:
        """Logits that do as `graphs` do, as far as the window allows."""
        contest, visits = self._contest, self.blank()
        episodes = batches(contest.problem, contest.episodes)[0]
        run = moments(contest.problem, teams_of(graphs), 0, episodes, rng)
        window = np.zeros((len(graphs), episodes), np.int64)
        for step, now in zip(range(contest.steps), run, strict=False):
            np.add.at(
                visits.reshape(-1, self._memory.actions), (self._rows(step, window), now.action), 1
            )
            window = self._memory.after(window, now.action, now.observation.clip(0))
        visits += 1e-9 * self._spread_out(self._pooled(visits, self._memory.observations, True))
        return -floor * (visits < visits.max(axis=3, keepdims=True))

    def _sample(
        self, logits: Floats, episodes: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """How often each choice was made, the sum of its credits, and each agent's deviation."""
        contest, memory, problem = self._contest, self._memory, self._contest.problem
        odds = (np.exp(logits) * self._allowed).cumsum(axis=3).reshape(-1, memory.actions)
        thresholds = np.ascontiguousarray((odds[:, :-1] / odds[:, -1:]).T, np.float32)
        fading = min(contest.discount, 1 - (contest.steps > CREDIT_STEPS) / CREDIT_STEPS)
        visits, totals, squares = (
            np.zeros(logits.size),
            np.zeros(logits.size),
            np.zeros(len(logits)),
        )
        for size in batches(problem, episodes):
            advance, first = simulator(problem).begin(size, rng)
            window = np.zeros((len(logits), size), np.int64) if first is None else first
            choices, rewards = [], []
            for step in range(contest.steps):
                row, draw = self._rows(step, window), rng.random(window.shape, np.float32)
                action = sum((draw >= own.take(row) for own in thresholds), np.zeros_like(row))
                observation, reward = advance(action)
                choices.append(row * memory.actions + action)
                rewards.append(reward)
                window = memory.after(window, action, np.maximum(observation, 0))
            credit = np.array(self._locality.credit(rewards, fading))
            chosen = np.array(choices)
            visits += np.bincount(chosen.ravel(), minlength=logits.size)
            totals += np.bincount(
                chosen.ravel(), np.broadcast_to(credit, chosen.shape).ravel(), logits.size
            )
            squares += np.einsum("tae,tae->a", credit, credit)
        contest.progress.count(seconds_for(problem, episodes, contest.steps) + 5e-8 * logits.size)
        spread = np.sqrt(squares / (episodes * contest.steps))
        return visits.reshape(self._shape), totals.reshape(self._shape), spread

    def _rows(self, step: int, window: Ints) -> Ints:
        return self._first_row + min(step, self._memory.steps - 1) * self._memory.windows + window

    def _pooled(self, table: Floats, window: int, timeless: bool) -> Floats:
        pooled = table.reshape(*table.shape[:2], -1, window, table.shape[3]).sum(axis=2)
        return pooled.sum(axis=1, keepdims=True) if timeless else pooled

    def _spread_out(self, pooled: Floats) -> Floats:
        return np.tile(pooled, (1, 1, self._memory.windows // pooled.shape[2], 1))
