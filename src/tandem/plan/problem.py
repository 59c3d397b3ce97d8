"""What the solvers and the evaluation ask of a problem, whether or not it is tabulated."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from tandem.errors import TandemError
from tandem.plan import limits

if TYPE_CHECKING:
    from tandem.plan.model import Model

Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Names = tuple[str, ...]

MISSING = -1
"""The successor of a node that does not say what follows an observation."""
IGNORED_TAIL = 0.01
"""The share of an infinite horizon's discounted weight that a sampling solver leaves out."""


class Teams(NamedTuple):
    """Team policies as arrays. They share one graph for each agent, and differ in its actions."""

    start: Ints  # [agent]
    successor: Ints  # [agent, node, observation]; without memory, one node's row stands for all
    action: Ints  # [team, agent, node]
    first: Ints = np.zeros((0, 0), np.int64)  # [agent, observation]: the start, after a first one

    def following(self, agent: Ints, node: Ints, observation: Ints) -> Ints:
        _, rows, observations = self.successor.shape
        row = agent * rows + (node if rows > 1 else 0)
        return self.successor.take(row * observations + observation)


@runtime_checkable
class Problem(Protocol):
    """A Dec-POMDP that can be sampled."""

    @property
    def name(self) -> str: ...

    @property
    def discount(self) -> float: ...

    @property
    def actions(self) -> tuple[Names, ...]:
        """Each agent's action names."""

    @property
    def observations(self) -> tuple[Names, ...]:
        """Each agent's observation names."""

    @property
    def fingerprint(self) -> str:
        """The same for two problems that differ only in their name or discount."""

    def inputs(self, agent: int) -> Floats:
        """What an agent's networks are fed: a row for the start, then one for each observation."""

    def play(
        self, teams: Teams, horizon: int, discount: float, episodes: int, rng: np.random.Generator
    ) -> Floats:
        """Sampled returns, [team, episode]. All teams get common random numbers."""

    def tabulate(self) -> Model:
        """The problem's tables, or else a `TooLargeError`."""


def one_hot_inputs(observations: int) -> Floats:
    """`Problem.inputs` with an input for each observation, all of which are 0 at the start."""
    limits.require_at_most(observations**2, limits.MAX_ENTRIES, "network inputs")
    return np.eye(1 + observations, observations, -1)


def checked_discount(problem: Problem, horizon: int | None, discount: float | None) -> float:
    """Check a horizon, where None is infinite, and a discount, which is else the problem's own."""
    discount = problem.discount if discount is None else discount
    limits.check_discount(discount)
    if horizon is not None:
        limits.check_horizon(horizon)
    elif discount > limits.MAX_ENDLESS_DISCOUNT:
        raise TandemError(
            f"the discount is {discount:g}; an infinite horizon needs one of at most "
            f"{limits.MAX_ENDLESS_DISCOUNT}, such as --discount 0.9"
        )
    return float(discount)


def steps_that_matter(horizon: int | None, discount: float, share: float = IGNORED_TAIL) -> int:
    """The horizon, or for an infinite one the step after which `share` of the weight is left."""
    return horizon or max(2, math.ceil(math.log(share) / math.log(max(discount, 1e-9))))
