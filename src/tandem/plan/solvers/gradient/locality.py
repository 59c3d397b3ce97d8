"""Which rewards an agent answers for, and which agents are its neighbours."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from tandem.errors import TandemError
from tandem.plan.problem import Floats, Problem

REACH = 3  # an agent's effect is followed through this many rings of rewards

Singles = NDArray[np.float32]


class Locality:
    """Without `scopes`, every agent answers for the whole reward and is next to all the others."""

    def __init__(self, problem: Problem) -> None:
        agents = len(problem.actions)
        scopes = getattr(problem, "scopes", None)
        self._rings: list[csr_array] = []
        self.distance = 1.0 - np.eye(agents)
        if scopes is not None:
            affects = np.zeros((agents, len(scopes)), np.float32)
            for part, scope in enumerate(scopes):
                if not all(0 <= agent < agents for agent in scope):
                    raise TandemError(
                        f"scope {part} is {[*scope]}; agents count from 0 to {agents - 1}"
                    )
                affects[list(scope), part] = 1
            self.distance = csgraph.shortest_path(affects @ affects.T > 0, unweighted=True)
            self._rings = [
                csr_array((self.distance <= ring) @ affects > 0, dtype=np.float32)
                for ring in range(REACH)
            ]
        self.diameter = float(self.distance[np.isfinite(self.distance)].max())
        kinds = [*zip(problem.actions, problem.observations, strict=True)]
        self._alike = np.array([[own == other for other in kinds] for own in kinds])

    def credit(self, rewards: list[NDArray[np.floating]], discount: float) -> list[Singles]:
        """For each step, [agent or 1, episode]: the later rewards that an action can have changed.

        An effect spreads by one ring in each step. What the step before foretells is taken off,
        which no action can have changed and so is only noise.
        """
        near = [
            [ring @ paid for ring in self._rings]
            or [paid.sum(axis=0, keepdims=True, dtype=np.float32)]
            for paid in rewards
        ]
        rings, credits, tail = len(near[0]), [], np.float32(0)
        for step in reversed(range(len(near))):
            ahead = near[step : step + rings]
            if len(ahead) == rings:
                tail = ahead.pop()[-1] + discount * tail
            credit = discount ** (rings - 1) * tail
            credit = sum((discount**ring * paid[ring] for ring, paid in enumerate(ahead)), credit)
            credit = credit - credit.mean(axis=1, keepdims=True)
            if step:
                before = near[step - 1][rings // 2]
                before = before - before.mean(axis=1, keepdims=True)
                slope = (before * credit).sum(axis=1) / ((before**2).sum(axis=1) + 1e-30)
                credit -= slope[:, None] * before
            credits.append(credit)
        return credits[::-1]

    def blend(self, radius: float) -> Floats:
        """[agent, agent]: the weights of a mean over neighbours that have the same choices."""
        weights = np.exp(-self.distance / radius) * self._alike
        return weights / weights.sum(axis=1, keepdims=True)
