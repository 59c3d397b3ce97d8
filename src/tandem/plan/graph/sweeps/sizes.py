"""What every sweep needs of the problem, and how wide a policy fits in memory."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from tandem.plan import limits
from tandem.plan.bounds.mdp import q_values, reachable_states
from tandem.plan.model import Model
from tandem.plan.problem import Flags, Floats

MAX_WIDTH = 64
ARRAY_BUDGET = 4_000_000  # numbers in any one working array
STEP_BUDGET = 50_000_000  # operations between two looks at the stop flag, roughly
TRACES = 3  # the policy's own trajectory, and two variations


@dataclass(frozen=True)
class SweepProblem:
    model: Model
    horizon: int
    discount: float
    q_values: Floats  # [steps left - 1, joint action, state]; the last stands for all longer
    reachable: Flags  # [step, state]; likewise
    reward_span: float
    width: int  # the most nodes of one agent in a layer
    entries: int  # the most entries of an occupancy

    @classmethod
    def of(cls, model: Model, horizon: int, discount: float) -> SweepProblem:
        states, actions = len(model.start), max(model.action_counts)
        entries = min(
            ARRAY_BUDGET / (TRACES * horizon),
            STEP_BUDGET / (25 * actions * _backup_operations(model) / states),
        )
        kept = max(1, min(horizon, ARRAY_BUDGET // model.reward.size))
        q = list(itertools.islice(q_values(model, discount), kept))
        return cls(
            model=model,
            horizon=horizon,
            discount=discount,
            q_values=np.array(q, float, order="C"),
            reachable=reachable_states(model, horizon),
            reward_span=float(np.ptp(model.reward)),
            width=widest_layer(model, horizon),
            entries=max(100, int(min(entries, MAX_WIDTH**2 * states))),
        )


def widest_layer(model: Model, horizon: int) -> int:
    """How many nodes each agent can have, if every joint node is to be valued in every state."""
    states = len(model.start)
    agents = len(model.actions)
    actions = max(model.action_counts)
    edges = agents * max(model.observation_counts)
    limits.require_at_most(horizon * edges, limits.MAX_ENTRIES, "edges in a policy")
    limits.require_at_most(actions * edges, ARRAY_BUDGET, "choices at one node")
    width = min(
        MAX_WIDTH,
        (ARRAY_BUDGET / max(states, edges)) ** (1 / agents),
        (STEP_BUDGET / _backup_operations(model)) ** (1 / agents),
        (ARRAY_BUDGET / (actions * edges)) ** 0.5,
        ARRAY_BUDGET / (horizon * edges),
    )
    return max(1, int(width))


def _backup_operations(model: Model) -> float:
    """The operations that it takes to value one joint node in every state."""
    outcomes = np.diff(model.observation.indptr).mean() * len(model.start)
    return model.transition.nnz / len(model.reward) + len(model.actions) * outcomes
