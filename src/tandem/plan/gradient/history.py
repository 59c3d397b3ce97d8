"""What an agent remembers: the step, and a window of its latest observations and actions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tandem.plan import limits
from tandem.plan.policy_graph import PolicyGraph
from tandem.plan.problem import Ints, Problem

LONGEST_WINDOW = 256  # in different contents
MAX_CHOICES = 1_000_000  # agents x steps x windows x actions
MAX_EDGES = 5_000_000  # the same with observations in place of actions


@dataclass(frozen=True)
class History:
    """A window is a number, whose lowest digit is the last observation, then the last action, then
    the observation before. So a window modulo any of `sizes` is a shorter one.
    """

    actions: int  # the most that any agent has
    observations: int
    sizes: tuple[int, ...]
    steps: int  # that it can count; the last stands for all later ones

    @classmethod
    def fitting(cls, problem: Problem, horizon: int | None) -> Self:
        agents = len(problem.actions)
        actions = max(map(len, problem.actions))
        observations = max(map(len, problem.observations))
        limits.require_at_most(2 * agents * observations * actions, limits.MAX_ENTRIES, "choices")
        room = min(MAX_CHOICES // actions, MAX_EDGES // observations) // agents
        steps = horizon if horizon and horizon * observations <= room else 2
        longest = LONGEST_WINDOW if horizon else limits.MAX_ENDLESS_NODES // 2 - 1
        sizes = [1, observations]
        for digit in [actions, observations] * min(8, horizon or 8):
            if sizes[-1] * digit > min(longest, room // steps):
                break
            sizes.append(sizes[-1] * digit)
        return cls(actions, observations, tuple(sorted(set(sizes))), steps)

    @property
    def windows(self) -> int:
        return self.sizes[-1]

    def after(self, window: Ints, action: Ints, observation: Ints) -> Ints:
        longer = (window * self.actions + action) * self.observations + observation
        return longer - longer // self.windows * self.windows  # faster than %

    def graph(self, choice: Ints, observations: int, observes_first: bool) -> PolicyGraph:
        """The policy that takes `choice[step, window]`. It may observe before its first action."""
        if self.windows == self.observations:
            # The window is one observation, so all that lead to one action can share a node.
            step, action = np.indices((self.steps, self.actions)).reshape(2, -1)
            later = np.minimum(step + 1, self.steps - 1)
            successor = later[:, None] * self.actions + choice[later, :observations]
            firsts = choice[0, :observations]
        else:
            step, window = np.indices(choice.shape).reshape(2, -1, 1)
            following = self.after(window, choice.reshape(-1, 1), np.arange(observations))
            successor = np.minimum(step + 1, self.steps - 1) * self.windows + following
            action = choice.ravel()
            firsts = np.arange(observations)
        if observes_first:
            return PolicyGraph(np.append(0, action), 1 + np.vstack([firsts, successor])).trimmed()
        return PolicyGraph(action, successor).trimmed(int(firsts[0]))
