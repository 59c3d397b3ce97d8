"""Plans that ignore what is seen, for a search to start from."""

import itertools

import numpy as np
from scipy.sparse import csr_array

from tandem.plan.bounds.mdp import q_values
from tandem.plan.model import Model
from tandem.plan.problem import Floats, Ints
from tandem.plan.solvers.graph.layers import Layers
from tandem.plan.tables import Tables

KEPT_VALUES = 20_000_000
BEAM, BEAM_WORK = 1000, 50_000_000
BEST = 2  # how many plans the beam gives


def habit(tables: Tables, steps: int, rng: np.random.Generator) -> Layers:
    """A few random actions over and over, and half the time the same for every agent."""
    counts = tables.action_count
    cycle = Layers.empty(tables, int(rng.integers(1, 5)), 1)
    cycle.action[:, :, 0] = rng.random((len(cycle.width), rng.choice([1, len(counts)]))) * counts
    return cycle.repeated(steps)


class BlindPlans:
    """They are guided by the values of a team that sees the state."""

    def __init__(self, model: Model, steps: int, discount: float) -> None:
        self._model, self._steps, self._discount = model, steps, discount
        kept = min(steps - 1, KEPT_VALUES // len(model.start))
        self._values = [np.zeros(len(model.start))]  # by the steps left
        self._values += [q.max(axis=0) for q in itertools.islice(q_values(model, discount), kept)]

    def informed(self, rng: np.random.Generator) -> Layers:
        """What a team that saw the state did in one sampled episode."""
        tables, taken = self._model.tables, []
        state = tables.start.sample(np.zeros(1, np.int64), rng.random(1))
        for step in range(self._steps):
            [q] = self._q(state, step)
            taken.append(rng.choice(np.flatnonzero(q >= q.max() - 1e-9 * np.abs(q).max())))
            state = tables.transition.sample(
                taken[-1] * len(self._model.start) + state, rng.random(1)
            )
        return self._plan(np.array(taken))

    def best(self) -> list[Layers]:
        """By beam search over sequences of joint actions. A larger team seldom finds these by
        responses alone, since several agents may have to change at once.
        """
        model, (actions, states) = self._model, self._model.reward.shape
        width = int(np.clip(BEAM_WORK / (self._steps * model.transition.nnz / actions), 1, BEAM))
        beliefs, earned, plans = (
            csr_array(model.start[None]),
            np.zeros(1),
            np.zeros((1, 0), np.int64),
        )
        direction = np.random.default_rng(0).random(states)
        for step in range(self._steps):
            held, weight = np.unique(beliefs.indices).astype(np.int64), self._discount**step
            hoped = earned[:, None] + weight * (beliefs[:, held] @ self._q(held, step))
            origin, action = np.divmod(
                np.argsort(-hoped, axis=None, kind="stable")[:width], actions
            )
            chosen = beliefs[origin]
            columns = chosen.indices + (states * action).repeat(np.diff(chosen.indptr))
            acting = csr_array(
                (chosen.data, columns, chosen.indptr), shape=(len(action), actions * states)
            )
            earned = earned[origin] + weight * (acting @ model.reward.ravel())
            beliefs, plans = acting @ model.transition, np.column_stack([plans[origin], action])
            new = np.sort(np.unique((beliefs @ direction).round(12), return_index=True)[1])
            beliefs, earned, plans = beliefs[new], earned[new], plans[new]
        return [self._plan(plan) for plan in plans[:BEST]]

    def _q(self, states: Ints, step: int) -> Floats:
        """[state, joint action]"""
        model, later = self._model, self._values[min(self._steps - 1 - step, len(self._values) - 1)]
        rows = np.add.outer(states, np.arange(len(model.reward)) * len(model.start))
        return model.reward.flat[rows] + self._discount * (
            model.transition[rows.ravel()] @ later
        ).reshape(rows.shape)

    def _plan(self, joint_actions: Ints) -> Layers:
        layers = Layers.empty(self._model.tables, self._steps, 1)
        layers.action[:, :, 0] = np.transpose(
            np.unravel_index(joint_actions, self._model.action_counts)
        )
        return layers
