"""Grid meeting: each step begun with every robot in one cell pays 1 (sections IV.C.1 and 2)."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.compiled import kernel
from tandem.plan.grids.base import Grid
from tandem.plan.grids.layout import MOVES, Cell
from tandem.plan.model import Model, certain
from tandem.plan.policy_graph import PolicyGraph
from tandem.plan.problem import Floats, Ints, Names, Teams
from tandem.plan.simulation import Episodes
from tandem.plan.tabular.tables import Indices, follow

ACTIONS = tuple(MOVES)
STAY = ACTIONS.index("stay")
SUGGESTED_VENUES = 12
UNKNOWN_STARTS = 400  # cells that stand for all, in choosing those


@dataclass(frozen=True)
class Meeting(Grid):
    """Actions are the keys of `MOVES`, and a robot sees its own cell exactly.

    A move that goes wrong goes one of the three other ways or nowhere, each as likely. A blocked
    move stays, and `stay` is exact. Robots do not hinder each other.
    """

    venues: tuple[Cell, ...] | None = None  # where a meeting pays; anywhere unless given

    @property
    def actions(self) -> tuple[Names, ...]:
        return (ACTIONS,) * self.robots

    @cached_property
    def observations(self) -> tuple[Names, ...]:
        return (tuple(cell.name for cell in self.layout.cells),) * self.robots

    def observe(self, cell: Cell) -> str:
        """The observation of a robot in `cell`."""
        return self.observations[0][self.layout.index(cell)]

    @cached_property
    def moves(self) -> list[sparse.csr_array]:
        """For each action, one robot's probabilities of going from cell to cell."""
        cells = len(self.layout.cells)
        probabilities = np.tile([1 - self.noise, *[self.noise / 4] * 4], cells)
        origins = np.arange(cells).repeat(len(ACTIONS))
        alone = [
            sparse.csr_array((probabilities, (origins, arrival.ravel())), shape=(cells, cells))
            for arrival in self._arrival.swapaxes(0, 1)
        ]
        for moves in alone:
            moves.eliminate_zeros()
        return alone

    def inputs(self, agent: int) -> Floats:
        """A cell's two coordinates, scaled to lie from -1 to 1. An unknown start is the middle."""
        layout = self.layout
        middle = (np.array([layout.width, layout.height]) - 1) / 2
        first = layout.starts[agent] if self.known_start else middle
        return (np.array([first, *layout.cells]) - middle) / np.maximum(middle, 0.5)

    def play(
        self, teams: Teams, horizon: int, discount: float, episodes: int, rng: np.random.Generator
    ) -> Floats:
        slips = self._slips(rng.random((horizon, episodes, self.robots)))
        starts = self._first_cells(episodes, rng)
        returns = np.zeros((len(teams.action), episodes))
        room = np.empty((2, *starts.shape), np.uint32)
        _play(self._arrival, self._meeting_reward, starts, slips, teams, discount, room, returns)
        return returns

    def begin(self, episodes: int, rng: np.random.Generator) -> Episodes:
        cell = self._first_cells(episodes, rng).T

        def step(actions: Ints) -> tuple[Ints, Floats]:
            nonlocal cell
            reward = (cell == cell[0]).all(axis=0) * self._meeting_reward[cell[0]]
            cell = self._arrival[cell, actions, self._slips(rng.random(cell.shape))]
            return cell, reward[None]

        return Episodes(step)

    def simple_plans(self, horizon: int | None, discount: float) -> Iterator[list[PolicyGraph]]:
        """Everyone heads for one venue. No search would find that by chance for a large team."""
        cells = len(self.layout.cells)

        def moves_from(sources: Ints) -> Floats:
            adjacent = sum(self.moves[:STAY]) > 0
            return csgraph.shortest_path(adjacent, unweighted=True, indices=sources).clip(max=cells)

        anywhere = np.unique(np.linspace(0, cells - 1, UNKNOWN_STARTS).astype(np.int64))
        venues = np.flatnonzero(self._meeting_reward)
        away = moves_from(np.array(self._starts) if self.known_start else anywhere)[:, venues]
        nearest = venues[np.lexsort([away.sum(axis=0), away.max(axis=0)])[:SUGGESTED_VENUES]]
        for steps in moves_from(nearest):
            # Expected steps to the venue, by value iteration.
            left = steps
            for _ in range(min(cells, 4 * int(steps[steps < cells].max()) + 20)):
                after = np.array([moves @ left for moves in self.moves])
                left = np.where(steps > 0, 1 + after.min(axis=0), 0)
            best = np.where(steps > 0, after.argmin(axis=0), STAY)
            following = np.tile(1 + best, (1 + len(ACTIONS), 1))
            commonest = [np.bincount(best).argmax()] * self.robots
            firsts = best[self._starts] if self.known_start else commonest
            yield [PolicyGraph(np.r_[first, : len(ACTIONS)], following) for first in firsts]

    def __post_init__(self) -> None:
        if self.layout.box:
            raise TandemError(f"the map has a box, and {self.name} has none; solve it as push")
        for cell in self.venues or ():
            self.layout.index(cell)
        if self.venues is not None and not self.venues:
            raise TandemError("the meeting has no venues; give at least one cell")

    def _slips(self, uniform: Floats) -> Ints:
        slips = (uniform / max(self.noise, 1e-12) * STAY).astype(np.int64) + 1
        slips[uniform >= self.noise] = 0
        return slips

    def _first_cells(self, episodes: int, rng: np.random.Generator) -> Ints:
        """[episode, robot]"""
        if self.known_start:
            return np.tile(self._starts, (episodes, 1))
        return rng.integers(len(self.layout.cells), size=(episodes, self.robots))

    def _rules(self) -> tuple:
        venues = () if self._meeting_reward.all() else (self._meeting_reward.tolist(),)
        return super()._rules() + venues

    @cached_property
    def _meeting_reward(self) -> Floats:
        """[cell]: the reward for meeting there."""
        venues = set(self.venues or self.layout.cells)
        return np.array([float(cell in venues) for cell in self.layout.cells])

    @cached_property
    def _starts(self) -> list[int]:
        return [self.layout.index(cell) for cell in self.layout.starts]

    @cached_property
    def _arrival(self) -> Ints:
        """[cell, action, slip]: where a robot ends. Slip 0 is none, and 1 to 4 the ways to err."""
        taken = np.add.outer(range(len(ACTIONS)), range(len(ACTIONS))) % len(ACTIONS)
        taken[STAY] = STAY
        return np.ascontiguousarray(self.layout.arrivals(ACTIONS)[:, taken])

    def _model(self) -> Model:
        cells = len(self.layout.cells)
        robots = self.robots
        states = cells**robots
        limits.check_counts(states, [len(ACTIONS)] * robots, [cells] * robots)
        entries = sum(moves.nnz for moves in self.moves) ** robots
        limits.require_at_most(entries, limits.MAX_ENTRIES, "transition probabilities")
        together = [
            reduce(lambda a, b: sparse.kron(a, b, format="csr"), joint)
            for joint in itertools.product(self.moves, repeat=robots)
        ]
        start = np.full(states, 0.0 if self.known_start else 1 / states)
        if self.known_start:
            start[np.ravel_multi_index(self._starts, (cells,) * robots)] = 1
        places = np.indices((cells,) * robots).reshape(robots, -1)
        met = (np.ptp(places, axis=0) == 0) * self._meeting_reward[places[0]]
        return Model(
            states=tuple(map("-".join, itertools.product(*self.observations))),
            actions=self.actions,
            observations=self.observations,
            start=start,
            transition=sparse.csr_array(sparse.vstack(together)),
            observation=certain(np.tile(np.arange(states), len(together)), states),
            reward=np.tile(met, (len(together), 1)),
            discount=self.discount,
            name=self.name,
        )


@kernel
def _play(
    arrival: Ints,
    meeting_reward: Floats,
    starts: Ints,
    slips: Ints,
    teams: Teams,
    discount: float,
    room: Indices,
    returns: Floats,
) -> None:
    """Episodes advance side by side, so that the processor can overlap their look-ups."""
    horizon, episodes, robots = slips.shape
    cell, node = room[0], room[1]
    for team in range(len(teams.action)):
        for episode in range(episodes):
            for robot in range(robots):
                cell[episode, robot] = starts[episode, robot]
                node[episode, robot] = teams.start[robot]
        weight = 1.0
        for step in range(horizon):
            for episode in range(episodes):
                met = True
                for robot in range(1, robots):
                    met &= cell[episode, robot] == cell[episode, 0]
                returns[team, episode] += weight * met * meeting_reward[cell[episode, 0]]
            for robot in range(robots):
                for episode in range(episodes):
                    action = np.uint32(teams.action[team, robot, node[episode, robot]])
                    slip = np.uint32(slips[step, episode, robot])
                    there = np.uint32(arrival[cell[episode, robot], action, slip])
                    after = follow(teams.successor, robot, node[episode, robot], there)
                    cell[episode, robot], node[episode, robot] = there, after
            weight *= discount
