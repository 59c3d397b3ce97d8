"""Credit assignment: which rewards an agent can affect, and which agents are its neighbours."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from tandem.errors import TandemError
from tandem.plan.problem import Floats, Floats32, Problem
from tandem.plan.simulation import Capabilities

RINGS = 3  # an agent's effect is followed through this many rings of rewards


class Locality:
    """Without `scopes`, every agent affects the whole reward and is next to all the others."""

    def __init__(self, problem: Problem) -> None:
        agents = len(problem.actions)
        scopes = Capabilities.of(problem).scopes
        self._rings: list[csr_array] = []
        self.distance = 1.0 - np.eye(agents)
        if scopes is not None:
            affects = np.zeros((agents, len(scopes)), np.float32)
            for part, scope in enumerate(scopes):
                if not all(0 <= agent < agents for agent in scope):
                    raise TandemError(f"scope {part} is {[*scope]}; give agents 0 to {agents - 1}")
                affects[list(scope), part] = 1
            self.distance = csgraph.shortest_path(affects @ affects.T > 0, unweighted=True)
            self._rings = [
                csr_array((self.distance <= ring) @ affects > 0, dtype=np.float32)
                for ring in range(RINGS)
            ]
        self.diameter = float(self.distance[np.isfinite(self.distance)].max())
        kinds = [*zip(problem.actions, problem.observations, strict=True)]
        self._alike = np.array([[own == other for other in kinds] for own in kinds])

    def credit(self, rewards: list[NDArray[np.floating]], discount: float) -> list[Floats32]:
        """For each step, [agent or 1, episode]: the later rewards that an action can have changed.

        An effect spreads by one ring of neighbours in each step. The baseline that is subtracted is
        a linear regression on the step before's rewards, which the action cannot have changed.
        """
        near = [
            [ring @ reward for ring in self._rings]
            or [reward.sum(axis=0, keepdims=True, dtype=np.float32)]
            for reward in rewards
        ]
        rings = len(near[0])
        credits = []
        tail = np.float32(0)
        for step in reversed(range(len(near))):
            ahead = near[step : step + rings]
            if len(ahead) == rings:
                tail = ahead.pop()[-1] + discount * tail
            credit = discount ** (rings - 1) * tail
            for ring, reward in enumerate(ahead):
                credit = credit + discount**ring * reward[ring]
            credit = credit - credit.mean(axis=1, keepdims=True)
            if step:
                before = near[step - 1][rings // 2]
                before = before - before.mean(axis=1, keepdims=True)
                slope = (before * credit).sum(axis=1) / ((before**2).sum(axis=1) + 1e-30)
                credit -= slope[:, None] * before
            credits.append(credit)
        return credits[::-1]

    def averaging(self, radius: float) -> Floats:
        """[agent, agent]: the weights of a mean over neighbours that have the same choices."""
        weights = np.exp(-self.distance / radius) * self._alike
        return weights / weights.sum(axis=1, keepdims=True)
