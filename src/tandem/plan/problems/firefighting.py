"""Firefighting in a row of houses, for any number of robots (MADP's FireFightingGraph)."""

import hashlib
import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.model import Model, independent
from tandem.plan.problem import Floats, Floats32, Ints, Names, one_hot_inputs
from tandem.plan.simulation import Episodes, play_by_steps

ACTIONS = ("left", "right")
OBSERVATIONS = ("flames", "no-flames")
LEVELS = 3
FLAMES = np.array([0.2, 0.5, 0.8], np.float32)  # the probability of seeing them, by the level

# [robots at the house, whether a neighbour burns, level]: the probability of a change, and to what.
CHANGES = np.array([[[0, 0.4, 0.4], [0.8] * 3], [[1] * 3, [0.6] * 3], [[1] * 3] * 2])
CHANGED = np.array([[[1, 2, 2]] * 2, [[0, 0, 1]] * 2, [[0, 0, 0]] * 2], np.int8)


@dataclass(frozen=True)
class Firefighting:
    """Robot i goes left to house i or right to house i + 1, and then may see flames there.

    Each house costs its new fire level at every step, which makes one part of the reward.
    """

    robots: int = 3
    name: str = "firefighting"
    discount: float = 1.0

    def __post_init__(self) -> None:
        if not 1 <= self.robots <= limits.MAX_FIREFIGHTERS:
            raise TandemError(
                f"firefighting has {self.robots} robots; give 1 to {limits.MAX_FIREFIGHTERS:,}"
            )

    @property
    def actions(self) -> tuple[Names, ...]:
        return (ACTIONS,) * self.robots

    @property
    def observations(self) -> tuple[Names, ...]:
        return (OBSERVATIONS,) * self.robots

    @cached_property
    def scopes(self) -> list[range]:
        """The robots that can go to each house."""
        houses = range(self.robots + 1)
        return [range(max(house - 1, 0), min(house + 1, self.robots)) for house in houses]

    @cached_property
    def fingerprint(self) -> str:
        if self._fits:
            return self.tabulate().fingerprint
        return hashlib.sha256(f"firefighting {self.robots}".encode()).hexdigest()[:16]

    def inputs(self, agent: int) -> Floats:
        return one_hot_inputs(len(OBSERVATIONS))

    def begin(self, episodes: int, rng: np.random.Generator) -> Episodes:
        levels = rng.integers(LEVELS, size=(self.robots + 1, episodes), dtype=np.int8)
        changes = CHANGES.astype(np.float32)

        def step(actions: Ints) -> tuple[Ints, Floats32]:
            nonlocal levels
            right = actions.astype(np.int8)
            case = _cases(levels, right)
            changing = rng.random(levels.shape, np.float32) < changes.take(case)
            levels = levels + changing * (CHANGED.take(case) - levels)
            visited = levels[:-1] + right * (levels[1:] - levels[:-1])
            calm = rng.random(right.shape, np.float32) >= FLAMES.take(visited)
            return calm.astype(np.int64), -levels.astype(np.float32)

        return Episodes(step)

    play = play_by_steps

    def tabulate(self) -> Model:
        if not self._fits:
            raise limits.TooLargeError(f"{self.robots} firefighters are too many to tabulate")
        return self._model

    @property
    def _fits(self) -> bool:
        """The observations make the largest table."""
        return LEVELS ** (self.robots + 1) * 4**self.robots <= limits.MAX_ENTRIES

    @cached_property
    def _model(self) -> Model:
        houses = self.robots + 1
        states = np.indices((LEVELS,) * houses, np.int8).reshape(houses, -1)
        count = states.shape[1]
        transitions = []
        observed = []
        rewards = []
        for joint in itertools.product(range(2), repeat=self.robots):
            right = np.array(joint, np.int8)[:, None].repeat(count, axis=1)
            case = _cases(states, right)
            one_hot = np.eye(LEVELS)
            probability = CHANGES.take(case)[..., None]
            after = probability * one_hot[CHANGED.take(case)] + (1 - probability) * one_hot[states]
            flames = FLAMES.astype(float).round(6)[states[np.arange(self.robots) + joint]]
            transitions.append(csr_array(independent(after)))
            observed.append(csr_array(independent(np.stack([flames, 1 - flames], axis=2))))
            rewards.append(-(after @ np.arange(LEVELS)).sum(axis=0))
        return Model(
            states=tuple("f" + "".join(map(str, levels)) for levels in states.T),
            actions=self.actions,
            observations=self.observations,
            start=np.full(count, 1 / count),
            transition=csr_array(vstack(transitions)),
            observation=csr_array(vstack(observed)),
            reward=np.array(rewards),
            discount=self.discount,
            name=self.name,
        )


def _cases(levels: NDArray[np.int8], right: NDArray[np.int8]) -> Ints:
    """Each house's flat index into `CHANGES`, from levels[house, ...] and right[robot, ...]."""
    present = np.zeros_like(levels)
    exposed = np.zeros(levels.shape, bool)
    present[:-1] += 1 - right
    present[1:] += right
    exposed[:-1] = levels[1:] > 0
    exposed[1:] |= levels[:-1] > 0
    return ((2 * present + exposed) * LEVELS + levels).astype(np.int64)
