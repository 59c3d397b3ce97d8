"""A model's tables from the functions that describe it, over the states that can be reached."""

import inspect
import itertools
import re
from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tandem.errors import TandemError, suggest
from tandem.plan import limits
from tandem.plan.problem import Floats, Names

Distribution = Mapping[Any, float]  # a Mapping's key type must match exactly, so not Hashable


class StateSpace:
    """The states that `start` leads to, with their transitions. `listed` may fix their order."""

    def __init__(
        self,
        listed: Sequence[Hashable] | None,
        start: Distribution,
        transition: Callable[..., Distribution],
        joint_actions: Sequence[Names],
    ) -> None:
        self._joint_actions = joint_actions
        self._index = _Numbering(listed, len(joint_actions))
        self._rows = _RowList("probabilities of states")
        self._rows.add([start], self._index, "start")
        for state in self._index.found:  # the list grows meanwhile
            rows = [transition(state, joint) for joint in joint_actions]
            self._rows.add(rows, self._index, "transition")
        self._order = np.arange(len(self._index))
        if listed is not None:
            self._order = np.array([self._index[s] for s in listed if s in self._index], np.int64)
        self.states = [self._index.found[number] for number in self._order]

    def tables(self) -> tuple[Floats, csr_array]:
        """The start and the transitions, as a `Model` holds them."""
        table = self._rows.table(len(self._order))
        actions = len(self._joint_actions)
        table.indices = self._order.argsort().astype(np.int32)[table.indices]
        rows = np.add.outer(np.arange(1, 1 + actions), actions * self._order).astype(np.int32)
        return table[[0]].toarray()[0], table[rows.ravel()]

    def names(self) -> Names:
        """Each state's `str`, made fit for a .dpomdp file, and numbered where two are alike."""
        names = [re.sub(r"[^\w.-]+", "_", str(state)).strip("_") for state in self.states]
        counts = Counter(names)
        return tuple(
            name if name and counts[name] == 1 else f"{name}~{number}"
            for number, name in enumerate(names)
        )

    def rewards(self, reward: Callable[..., float]) -> Floats:
        """[joint action, state]"""
        by_actions = _takes_actions(reward)
        table = np.empty((len(self._joint_actions), len(self.states)))
        for number, state in enumerate(self.states):
            if by_actions:
                rewards = [reward(state, joint) for joint in self._joint_actions]
            else:
                rewards = [reward(state)]
            try:
                table[:, number] = [*map(float, rewards)]
            except (TypeError, ValueError) as error:
                raise TandemError(f"a reward in state {state!r} is no number: {error}") from error
        return table

    def observations(
        self, observation: Callable[..., Distribution], names: Sequence[Sequence[str]]
    ) -> tuple[csr_array, NDArray[np.int32]]:
        """The different distributions, and which of them each joint action and next state has."""
        column_of = _Known((joint, at) for at, joint in enumerate(itertools.product(*names)))
        distinct = _RowList("probabilities of observations")
        row_of = dict[tuple | None, int]()
        rows = np.empty((len(self._joint_actions), len(self.states)), np.int32)
        by_actions = _takes_actions(observation)

        def row(probabilities: Distribution) -> int:
            key = tuple(probabilities.items()) if isinstance(probabilities, Mapping) else None
            if key not in row_of:
                distinct.add([probabilities], column_of, "observation")
                row_of[key] = len(row_of)
            return row_of[key]

        for number, state in enumerate(self.states):
            if by_actions:
                rows[:, number] = [row(observation(joint, state)) for joint in self._joint_actions]
            else:
                rows[:, number] = row(observation(state))
        return distinct.table(len(column_of)), rows.ravel()


class _Numbering(dict[Hashable, int]):
    """Numbers each state when it is first looked up."""

    def __init__(self, listed: Sequence[Hashable] | None, joint_actions: int) -> None:
        self.found: list[Hashable] = []
        self._listed = None if listed is None else Counter(listed)
        self._joint_actions = joint_actions
        for state, count in self._listed.most_common(1) if self._listed else ():
            if count > 1:
                raise TandemError(f"the state {state!r} is given {count} times; states must differ")

    def __missing__(self, state: Hashable) -> int:
        if self._listed is not None and state not in self._listed:
            hint = suggest(str(state), map(str, self._listed))
            raise TandemError(f"unknown state {state!r}; {hint}")
        self[state] = number = len(self.found)
        self.found.append(state)
        limits.stop_past(len(self), limits.MAX_BUILT_STATES, "reachable states")
        pairs = len(self) * self._joint_actions
        limits.stop_past(pairs, limits.MAX_BUILT_ROWS, "pairs of a state and a joint action")
        return number


class _Known(dict[Hashable, int]):
    def __missing__(self, joint: Hashable) -> NoReturn:
        hint = suggest(str(joint), map(str, self))
        raise TandemError(f"unknown joint observation {joint!r}; {hint}")


class _RowList:
    """A sparse table that grows by rows."""

    def __init__(self, contents: str) -> None:
        self._contents = contents
        self._sizes = array("i", [0])
        self._columns = array("i")
        self._probabilities = array("d")

    def add(self, rows: list[Distribution], column_of: Mapping[Any, int], source: str) -> None:
        try:
            probabilities = array("d", [chance for row in rows for chance in row.values()])
        except (AttributeError, TypeError) as error:
            found = next((row for row in rows if not isinstance(row, Mapping)), rows[0])
            raise TandemError(
                f"{source} gives {found!r:.80}; give a dict of each outcome's probability"
            ) from error
        if 0 in probabilities:  # what cannot happen reaches no state
            rows = [{key: chance for key, chance in row.items() if chance} for row in rows]
            return self.add(rows, column_of, source)
        self._sizes.extend(map(len, rows))
        self._columns.extend(map(column_of.__getitem__, itertools.chain.from_iterable(rows)))
        self._probabilities.extend(probabilities)
        limits.stop_past(len(self._probabilities), limits.MAX_BUILT_ENTRIES, self._contents)

    def table(self, columns: int) -> csr_array:
        first = np.cumsum(self._sizes, dtype=np.int32)
        entries = np.frombuffer(self._probabilities), np.frombuffer(self._columns, np.int32), first
        return csr_array(entries, shape=(len(first) - 1, columns))


def _takes_actions(function: Callable[..., object]) -> bool:
    """False for a function whose only parameter is the state."""
    try:
        inspect.signature(function).bind("state", "actions")
    except TypeError:
        return False
    return True
