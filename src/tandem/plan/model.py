"""A Dec-POMDP as sparse tables."""

from __future__ import annotations

import hashlib
import itertools
import re
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import prod
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.problem import Floats, Ints, Names, Teams, one_hot_inputs
from tandem.plan.simulation import Episodes
from tandem.plan.tabular.building import StateSpace
from tandem.plan.tabular.tables import Tables, play

StateT = TypeVar("StateT", bound=Hashable)
Table = Literal["start", "transition", "observation"]

# A row may miss 1 by this much, and by the rounding of each of its entries to six decimals.
ROW_TOLERANCE = 1e-5
ENTRY_TOLERANCE = 5e-7


class RowSumError(TandemError):
    """A distribution does not sum to 1."""

    def __init__(self, message: str, table: Table, row: int) -> None:
        super().__init__(message)
        self.table = table
        self.row = row


@dataclass(frozen=True, eq=False)
class Model:
    """The tuple <n, S, A, T, Omega, Obs, R> of the paper's section II.

    In a joint action or a joint observation, the last agent varies fastest.
    """

    states: Names
    actions: tuple[Names, ...]
    observations: tuple[Names, ...]
    start: Floats  # [state]
    transition: csr_array  # [joint action * states + state, next state]
    observation: csr_array  # [joint action * states + next state, joint observation]
    reward: Floats  # [joint action, state]
    discount: float = 1.0
    name: str = "model"
    # [joint action * states + next state]: its row of `observation`, where rows are shared
    observation_rows: NDArray[np.int32] | None = None

    def __post_init__(self) -> None:
        if not self.actions or len(self.actions) != len(self.observations):
            raise TandemError(
                f"{len(self.actions)} agents have actions and {len(self.observations)} have "
                "observations; give both for each of one or more agents"
            )
        limits.check_counts(1, self.action_counts, self.observation_counts)
        limits.require_at_most(len(self.states), limits.MAX_BUILT_STATES, "states")
        limits.check_discount(self.discount)
        for names in (self.states, *self.actions, *self.observations):
            check_names(names)
        self._check_shapes()
        if not (np.abs(self.reward) <= limits.MAX_REWARD).all():
            worst = np.abs(self.reward).max()
            raise TandemError(f"a reward has size {worst:g}; keep within {limits.MAX_REWARD:g}")
        self._check_rows("start", csr_array(self.start[None]))
        self._check_rows("transition", self.transition)
        self._check_rows("observation", self.observation)

    @classmethod
    def build(
        cls,
        *,
        states: Sequence[StateT] | None = None,
        actions: Sequence[Sequence[str]],
        observations: Sequence[Sequence[str]],
        start: Mapping[StateT, float],
        transition: Callable[[StateT, Names], Mapping[StateT, float]],
        observation: Callable[..., Mapping[Names, float]],
        reward: Callable[..., float],
        discount: float = 1.0,
        name: str = "model",
    ) -> Model:
        """Tabulate `transition(state, actions)`, `observation(actions, next_state)` and
        `reward(state, actions)` for the states that `start` can lead to.

        A state is any hashable value, named after its `str`. With `states`, any other is a fault.
        `observation` and `reward` may take the state alone, and are then called far less often.
        """
        limits.check_counts(1, [*map(len, actions)], [*map(len, observations)])
        for names in (*actions, *observations):
            check_names(names)
        space = StateSpace(states, start, transition, list(itertools.product(*actions)))
        if not space.states:
            raise TandemError("start is empty; give the probability of at least one state")
        first, transitions = space.tables()
        observed, rows = space.observations(observation, observations)
        share = np.diff(observed.indptr)[rows].sum() > limits.MAX_ENTRIES
        transitions.sort_indices()
        return cls(
            states=space.names(),
            actions=tuple(map(tuple, actions)),
            observations=tuple(map(tuple, observations)),
            start=first,
            transition=transitions,
            observation=observed if share else observed[rows],
            reward=space.rewards(reward),
            discount=discount,
            name=name,
            observation_rows=rows if share else None,
        )

    @property
    def action_counts(self) -> tuple[int, ...]:
        return tuple(map(len, self.actions))

    @property
    def observation_counts(self) -> tuple[int, ...]:
        return tuple(map(len, self.observations))

    @cached_property
    def tables(self) -> Tables:
        """The model in the form that compiled code reads."""
        return Tables.of(self)

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.actions, self.observations)).encode())
        for rows in (self.tables.transition, self.tables.observation):
            digest.update(rows.first.tobytes() + rows.column.tobytes())
            digest.update(_rounded(rows.probability))
        if self.observation_rows is not None:
            digest.update(self.tables.observation_row.tobytes())
        digest.update(_rounded(self.start) + _rounded(self.reward))
        return digest.hexdigest()[:16]

    def inputs(self, agent: int) -> Floats:
        """One input for each observation. At the start all are 0, unless only one can be seen."""
        inputs = one_hot_inputs(self.observation_counts[agent])
        start_rows = np.flatnonzero(np.tile(self.start > 0, len(self.reward)))
        observed = self.observation[np.unique(self.tables.observation_row[start_rows])]
        seen = np.unique(self.tables.seen[observed.nonzero()[1], agent])
        inputs[0, seen] = len(seen) == 1
        return inputs

    def play(
        self, teams: Teams, horizon: int, discount: float, episodes: int, rng: np.random.Generator
    ) -> Floats:
        returns = np.zeros((len(teams.action), episodes))
        uniform = rng.random((episodes, horizon, 2))
        play(self.tables, teams, float(discount), uniform, teams.start.copy(), returns)
        return returns

    def begin(self, episodes: int, rng: np.random.Generator) -> Episodes:
        tables = self.tables
        state = rng.choice(len(self.start), episodes, p=self.start / self.start.sum())

        def step(actions: Ints) -> tuple[Ints, Floats]:
            nonlocal state
            block = len(self.start) * (tables.action_stride @ actions)
            reward = tables.reward.take(block + state)
            state = tables.transition.sample(block + state, rng.random(episodes))
            rows = tables.observation_row[block + state]
            observed = tables.observation.sample(rows, rng.random(episodes))
            return tables.seen[observed].T.astype(np.int64), reward[None]

        return Episodes(step)

    def tabulate(self) -> Model:
        return self

    def _check_shapes(self) -> None:
        states, joint_actions = len(self.states), prod(self.action_counts)
        shared = self.observation_rows
        observed = joint_actions * states if shared is None else int(shared.max()) + 1
        for table, shape in {
            "start": (states,),
            "transition": (joint_actions * states, states),
            "observation": (observed, prod(self.observation_counts)),
            "reward": (joint_actions, states),
        }.items():
            if (found := getattr(self, table).shape) != shape:
                raise TandemError(f"the {table} table has shape {found}; expected {shape}")

    def _check_rows(self, table: Table, rows: csr_array) -> None:
        if not (rows.data >= 0).all():
            raise TandemError(f"a {table} probability is {rows.data.min():g}; give 0 to 1")
        sums = rows.sum(axis=1)
        wrong = np.abs(sums - 1) > ROW_TOLERANCE + ENTRY_TOLERANCE * np.diff(rows.indptr)
        if not wrong.any():
            return
        if table == "observation" and self.observation_rows is not None:
            wrong, sums = wrong[self.observation_rows], sums[self.observation_rows]
        row = int(wrong.argmax())
        joint_action, state = divmod(row, len(self.states))
        chosen = np.unravel_index(joint_action, self.action_counts)
        taken = " ".join(names[i] for names, i in zip(self.actions, chosen, strict=True))
        where = f" for actions '{taken}' and state '{self.states[state]}'"
        fault = f"the {table} probabilities{where * (table != 'start')} sum to {sums[row]:.8g}"
        raise RowSumError(f"{fault}; they must sum to 1", table, row)


def check_names(names: Sequence[str]) -> None:
    """Refuse names that a .dpomdp file could not tell apart."""
    if not names:
        raise TandemError("a list of states, actions or observations is empty; give at least one")
    for name, count in Counter(names).items():
        if count > 1:
            raise TandemError(f"the name '{name}' is given {count} times; names must differ")
        if not re.fullmatch(r'[^\s:#*"]+', name):
            raise TandemError(f"'{name}' cannot be a name; use letters, digits, '-' and '_'")


def certain(outcomes: Ints, width: int) -> csr_array:
    """A table of distributions, each of which is sure of one of `outcomes`."""
    rows = len(outcomes)
    return csr_array((np.ones(rows), outcomes, np.arange(rows + 1)), shape=(rows, width))


def independent(factors: Floats) -> Floats:
    """The joint distributions, [row, joint outcome], of `factors[factor, row, outcome]`."""
    return reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), factors)


def _rounded(numbers: Floats) -> bytes:
    """The same for numbers that differ only by the order in which they were summed."""
    # The offset keeps short decimals away from where the rounding turns.
    return np.floor(numbers * 1e9 + np.pi / 10).astype(np.float32).tobytes()
