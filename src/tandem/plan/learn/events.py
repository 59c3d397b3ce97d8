"""Sampled episodes, and their steps as a sequence of discrete events."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tandem.plan.graph.chain import distinct
from tandem.plan.problem import Floats, Ints, Problem, Teams
from tandem.plan.simulation import batches, simulator

LAST = -1
"""The view after the last step, which is not known, since a simulator may have ended there."""

REWARD_CLASSES = 24
EPSILONS = (0.03, 0.1, 0.3)  # the probability of a random action; each episode draws one


class Experience(NamedTuple):
    joint_action: Ints  # [episode, step]
    reward: Floats  # [episode, step]
    seen: Ints  # [episode, step + 1, agent]: before the first action, and after each

    @classmethod
    def gather(
        cls,
        problem: Problem,
        teams: Teams | None,
        episodes: int,
        steps: int,
        rng: np.random.Generator,
    ) -> Experience:
        """Under a policy with some random actions, or with none at random throughout."""
        counts = np.array([[len(own)] for own in problem.actions])
        parts = []
        agent = np.arange(len(counts))[:, None]
        for size in batches(problem, episodes):
            step, first = simulator(problem).begin(size, rng)
            seen = [np.zeros((len(counts), size), np.int64) if first is None else first]
            node = seen[0] if first is None or not teams else teams.first[agent, first]
            epsilon = rng.choice(EPSILONS, size)
            actions = []
            rewards = []
            for _ in range(steps):
                action = rng.integers(counts, size=node.shape)
                if teams:
                    exploring = rng.random(node.shape) < epsilon
                    action = np.where(exploring, action, teams.action[0, agent, node])
                observation, reward = step(action)
                node = teams.successor[agent, node, observation.clip(0)] if teams else node
                actions.append(np.ravel_multi_index(tuple(action), counts.ravel().tolist()))
                rewards.append(reward.sum(axis=0))
                seen.append(observation)
            by_step = map(np.array, (actions, rewards, seen))
            parts.append(cls._make(np.moveaxis(own, -1, 0) for own in by_step))
        return cls.joined(parts)

    @classmethod
    def joined(cls, parts: Sequence[Experience]) -> Experience:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Events(NamedTuple):
    """An event is a view, a joint action, a class of reward and the next view. A view is a joint
    observation, together with whether it came before the first action.
    """

    sequence: Ints  # [episode, step]
    before: Ints  # [event]: a view
    joint_action: Ints  # [event]
    after: Ints  # [event], or LAST
    reward: Floats  # [event]: its mean
    seen: Ints  # [view, agent]
    start: Floats  # [view]: the probability that an episode begins with it

    @classmethod
    def of(cls, experience: Experience, timed: bool) -> Events:
        """If `timed`, the views of different steps differ too."""
        episodes, steps, agents = experience.seen.shape
        clock = np.tile(np.arange(steps).clip(max=steps if timed else 1), episodes)
        views, view = distinct(np.column_stack([clock, experience.seen.reshape(-1, agents) + 1]))
        view = view.reshape(episodes, steps)
        view[:, -1] = LAST
        classes = _classes(experience.reward)
        columns = view[:, :-1], experience.joint_action, view[:, 1:] + 1, classes
        events, event = distinct(np.stack(columns, axis=2).reshape(-1, len(columns)))
        reward = np.bincount(event, experience.reward.ravel()) / np.bincount(event)
        start = np.bincount(view[:, 0], minlength=len(views)) / episodes
        before, joint_action, after, _ = events.T
        seen = (views[:, 1:] - 1).clip(0)
        sequence = event.reshape(episodes, -1)
        return cls(sequence, before, joint_action, after - 1, reward, seen, start)


def _classes(rewards: Floats) -> Ints:
    """Each value is a class of its own, unless there are many."""
    values, which = np.unique(rewards.round(9), return_inverse=True)
    if len(values) <= REWARD_CLASSES:
        return which.reshape(rewards.shape)
    return np.digitize(rewards, np.quantile(values, np.linspace(0, 1, REWARD_CLASSES // 3)[1:-1]))
