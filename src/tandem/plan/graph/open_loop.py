"""Open-loop plans, which ignore the observations, for a search to start from."""

import itertools

import numpy as np
from scipy.sparse import csr_array

from tandem.plan.bounds.mdp import q_values
from tandem.plan.graph.layers import Layers
from tandem.plan.model import Model
from tandem.plan.problem import Floats, Ints
from tandem.plan.tabular.tables import Tables, acting

KEPT_VALUES = 20_000_000  # states times steps, of the fully observed value function
MAX_BEAM = 1000
BEAM_WORK = 50_000_000  # operations; the beam narrows to keep within them
BEAM_PLANS = 2  # how many plans the beam gives


def random_cycle(tables: Tables, steps: int, rng: np.random.Generator) -> Layers:
    """A few random actions over and over, and half the time the same for every agent."""
    counts = tables.action_count
    cycle = Layers.empty(tables, int(rng.integers(1, 5)), 1)
    cycle.action[:, :, 0] = rng.random((len(cycle.width), rng.choice([1, len(counts)]))) * counts
    return cycle.repeated(steps)


class OpenLoopPlans:
    """They are guided by the values of a team that sees the state."""

    def __init__(self, model: Model, steps: int, discount: float) -> None:
        self._model = model
        self._steps = steps
        self._discount = discount
        kept = min(steps - 1, KEPT_VALUES // len(model.start))
        self._values = [np.zeros(len(model.start))]  # by the steps left
        self._values += [q.max(axis=0) for q in itertools.islice(q_values(model, discount), kept)]

    def from_mdp(self, rng: np.random.Generator) -> Layers:
        """What a team that saw the state did in one sampled episode."""
        tables = self._model.tables
        taken = []
        state = tables.start.sample(np.zeros(1, np.int64), rng.random(1))
        for step in range(self._steps):
            [q] = self._q(state, step)
            taken.append(rng.choice(np.flatnonzero(q >= q.max() - 1e-9 * np.abs(q).max())))
            row = taken[-1] * len(self._model.start) + state
            state = tables.transition.sample(row, rng.random(1))
        return self._plan(np.array(taken))

    def best(self) -> list[Layers]:
        """By beam search over sequences of joint actions. A larger team seldom finds these by
        responses alone, since several agents may have to change at once.
        """
        model = self._model
        actions, states = self._model.reward.shape
        work = self._steps * model.transition.nnz / actions
        width = int(np.clip(BEAM_WORK / work, 1, MAX_BEAM))
        beliefs = csr_array(model.start[None])
        earned = np.zeros(1)
        plans = np.zeros((1, 0), np.int64)
        projection = np.random.default_rng(0).random(states)
        for step in range(self._steps):
            support = np.unique(beliefs.indices).astype(np.int64)
            weight = self._discount**step
            estimate = earned[:, None] + weight * (beliefs[:, support] @ self._q(support, step))
            best = np.argsort(-estimate, axis=None, kind="stable")[:width]
            origin, action = np.divmod(best, actions)
            chosen = acting(beliefs[origin], action, actions)
            earned = earned[origin] + weight * (chosen @ model.reward.ravel())
            beliefs = chosen @ model.transition
            plans = np.column_stack([plans[origin], action])
            # Keep one plan for each belief. A random projection tells beliefs apart.
            new = np.sort(np.unique((beliefs @ projection).round(12), return_index=True)[1])
            beliefs, earned, plans = beliefs[new], earned[new], plans[new]
        return [self._plan(plan) for plan in plans[:BEAM_PLANS]]

    def _q(self, states: Ints, step: int) -> Floats:
        """[state, joint action]"""
        model = self._model
        later = self._values[min(self._steps - 1 - step, len(self._values) - 1)]
        rows = np.add.outer(states, np.arange(len(model.reward)) * len(model.start))
        expected = (model.transition[rows.ravel()] @ later).reshape(rows.shape)
        return model.reward.flat[rows] + self._discount * expected

    def _plan(self, joint_actions: Ints) -> Layers:
        layers = Layers.empty(self._model.tables, self._steps, 1)
        layers.action[:, :, 0].T[:] = np.unravel_index(joint_actions, self._model.action_counts)
        return layers
