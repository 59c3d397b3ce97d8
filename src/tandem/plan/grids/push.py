"""Cooperative box pushing, without the small boxes (section IV.C.3)."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.grids import push_rules
from tandem.plan.grids.base import Grid
from tandem.plan.grids.layout import HEADINGS, Cell
from tandem.plan.grids.push_rules import ACTIONS, OBSERVATIONS, TARGET_ROW, PushGrid, observe_ahead
from tandem.plan.model import Model, certain
from tandem.plan.problem import Flags, Floats, Ints, Names, Teams
from tandem.plan.simulation import Episodes

PushState = tuple[int, ...]
"""Each robot's pose as the rules number it, and then the box's row."""


@dataclass(frozen=True)
class Pushing(Grid):
    """Actions are turn-left, turn-right, forward and stay. A robot sees the cell ahead exactly.

    The box moves up a row when a robot pushes behind each of its cells. Once it is in the top row,
    one free step puts everything back. An action that goes wrong does nothing.
    """

    target_row = TARGET_ROW

    @property
    def actions(self) -> tuple[Names, ...]:
        return (ACTIONS,) * self.robots

    @property
    def observations(self) -> tuple[Names, ...]:
        return (OBSERVATIONS,) * self.robots

    @property
    def headings(self) -> tuple[str, ...]:
        """Which of `HEADINGS` each robot starts in: along its row, towards the box's middle."""
        middle = (self.layout.box[0].column + self.layout.box[-1].column) / 2
        return tuple("right" if cell.column < middle else "left" for cell in self.layout.starts)

    def observe(self, cell: Cell, heading: str, others: Sequence[Cell], box_row: int) -> str:
        """What a robot in `cell` sees ahead, given the other robots' cells and the box's row."""
        poses = [self._pose(at, heading) for at in (cell, *others)]
        return OBSERVATIONS[observe_ahead(self._grid, np.array([*poses, box_row]), 0)]

    def step(
        self, cells: Sequence[Cell], headings: Sequence[str], box_row: int, actions: Sequence[str]
    ) -> tuple[tuple[Cell, ...], tuple[str, ...], int]:
        """The robots' cells and headings and the box's row, after `actions` that all work."""
        now = np.array([[*map(self._pose, cells, headings), box_row]])
        chosen = np.array([[*map(ACTIONS.index, actions)]])
        [after] = self._step(now, chosen, np.ones(chosen.shape, bool), np.zeros(chosen.shape)).state
        places, ways = np.divmod(after[:-1], len(HEADINGS))
        next_cells = tuple(self.layout.cells[place] for place in places)
        return next_cells, tuple(HEADINGS[way] for way in ways), int(after[-1])

    def inputs(self, agent: int) -> Floats:
        """One input for each observation. At an unknown start, all are 0."""
        one_hot = np.eye(len(OBSERVATIONS))
        first = one_hot[observe_ahead(self._grid, self._grid.start, agent)] * self.known_start
        return np.vstack([first, one_hot])

    def play(
        self, teams: Teams, horizon: int, discount: float, episodes: int, rng: np.random.Generator
    ) -> Floats:
        count = len(teams.action)  # they all play at once, each in its own rows
        team = np.arange(count).repeat(episodes)[:, None]
        first_node = (team * self.robots + np.arange(self.robots)) * teams.action.shape[2]
        step = self._episodes(lambda: np.tile(rng.random((episodes, self.robots)), (count, 1)))
        node = np.tile(teams.start, (len(team), 1))
        returns = np.zeros(len(team))
        for weight in discount ** np.arange(horizon):
            _, seen, reward = step(teams.action.take(first_node + node))
            returns += weight * reward
            node = teams.following(np.arange(self.robots), node, seen)
        return returns.reshape(count, episodes)

    def begin(self, episodes: int, rng: np.random.Generator) -> Episodes:
        advance = self._episodes(lambda: rng.random((episodes, self.robots)))

        def step(actions: Ints) -> tuple[Ints, Floats]:
            _, seen, reward = advance(np.ascontiguousarray(actions.T))
            return seen.T, reward[None]

        return Episodes(step)

    def _episodes(self, draw: Callable[[], Floats]) -> Callable[[Ints], push_rules.Stepped]:
        """What steps them. `draw` gives a number from 0 to 1 for each episode and robot."""
        draws = draw()
        delivered = np.zeros((len(draws), self.robots + 1), np.int64)
        now = self._step(delivered, np.zeros(draws.shape, np.int64), draws > 0, draws)

        def step(actions: Ints) -> push_rules.Stepped:
            nonlocal now
            draws = draw()
            now = self._step(now.state, actions, draws >= self.noise, draws)
            return now

        return step

    def _step(self, now: Ints, actions: Ints, works: Flags, draws: Floats) -> push_rules.Stepped:
        out = push_rules.Stepped(np.empty_like(now), np.empty_like(actions), np.zeros(len(now)))
        push_rules.step_all(self._grid, actions, works, draws, now, out)
        return out

    def __post_init__(self) -> None:
        layout = self.layout
        box = self.layout.box
        if len(box) < 2 or any(a.moved("right") != b for a, b in itertools.pairwise(box)):
            raise TandemError("push needs one box; draw two or more B side by side in one row")
        if len(box) > self.robots:
            raise TandemError(f"a box of {len(box)} cells needs as many robots, not {self.robots}")
        if any(cell.row <= box[0].row for cell in layout.starts) or box[0].row == TARGET_ROW:
            raise TandemError("draw the box below the top row, and every robot below the box")
        for column, row in itertools.product([cell.column for cell in box], range(box[0].row + 2)):
            if not layout.is_free(Cell(column, row)):
                raise TandemError(
                    f"cell ({column}, {row}) is blocked; keep the cells behind the box free, "
                    "and its way to the top row"
                )

    def _pose(self, cell: Cell, heading: str) -> int:
        return self.layout.index(cell) * len(HEADINGS) + HEADINGS.index(heading)

    @cached_property
    def _grid(self) -> PushGrid:
        layout = self.layout
        box_row = self.layout.box[0].row
        lane = {cell.column for cell in layout.box}
        below = [layout.index(cell) for cell in layout.cells if cell.row > box_row]
        return PushGrid(
            ahead=layout.neighbours(HEADINGS).ravel(),
            lane_row=np.array([cell.row if cell.column in lane else -1 for cell in layout.cells]),
            box_width=len(lane),
            start=np.array([*map(self._pose, layout.starts, self.headings), box_row]),
            start_cells=np.array([] if self.known_start else below, np.int64),
        )

    def _starts(self) -> list[PushState]:
        grid = self._grid
        if self.known_start:
            return [tuple(grid.start.tolist())]
        return [
            (*(len(HEADINGS) * np.array(cells) + headings).tolist(), int(grid.start[-1]))
            for cells in itertools.permutations(grid.start_cells, self.robots)
            for headings in itertools.product(range(len(HEADINGS)), repeat=self.robots)
        ]

    def _model(self) -> Model:
        """Tabulate the states that can be reached. All with the box delivered are one."""
        robots = self.robots
        grid = self._grid
        box = self.layout.box
        # Until the box has moved, nobody gets past it if its row is otherwise blocked.
        sealed = box[0].row == 1 and sum(cell.row == 1 for cell in self.layout.cells) == len(box)
        room = sum(cell.row > 1 or not sealed for cell in self.layout.cells)
        most = math.perm(room, robots) * len(HEADINGS) ** robots * box[0].row
        limits.check_counts(most, [len(ACTIONS)] * robots, [len(OBSERVATIONS)] * robots)

        joint_actions = np.array(list(itertools.product(range(len(ACTIONS)), repeat=robots)))
        works = np.array(list(itertools.product([True, False], repeat=robots)))
        odds = np.where(works, 1 - self.noise, self.noise).prod(axis=1)
        works, odds = works[odds > 0], odds[odds > 0]
        tried = joint_actions.repeat(len(works), axis=0)
        cases = tried, np.tile(works, (len(joint_actions), 1)), np.zeros(tried.shape)
        starts = self._starts()
        found = [(0,) * robots + (TARGET_ROW,), *starts]
        index = {one: state for state, one in enumerate(found)}
        arrivals = []
        rewards = [np.zeros(len(joint_actions))]
        for one in itertools.islice(found, 1, None):  # the list grows meanwhile
            outcomes = len(found) * len(joint_actions) * len(works)
            limits.stop_past(outcomes, limits.MAX_ENTRIES, "transition probabilities")
            following, _, reward = self._step(np.tile(one, (len(tried), 1)), *cases)
            rewards.append(reward[:: len(works)])
            for after in map(tuple, following.tolist()):
                if after[-1] != TARGET_ROW and after not in index:
                    index[after] = len(found)
                    found.append(after)
                arrivals.append(index.get(after, 0))

        states = len(found)
        blocks = np.arange(len(joint_actions)) * len(found)
        moving = np.add.outer(np.arange(1, states), blocks).repeat(len(odds))
        start = np.zeros(states)
        start[1 : len(starts) + 1] = 1 / len(starts)
        rows = np.concatenate([moving, blocks.repeat(len(starts))])
        columns = np.concatenate([arrivals, np.tile(np.flatnonzero(start), len(blocks))])
        probabilities = np.full(len(rows), 1 / len(starts))
        probabilities[: len(moving)] = np.resize(odds, len(moving))
        sights = [
            [observe_ahead(grid, at, robot) for at in np.array(found)] for robot in range(robots)
        ]
        seen = np.tile(np.ravel_multi_index(sights, (len(OBSERVATIONS),) * robots), len(blocks))
        return Model(
            states=("delivered", *map(self._state_name, found[1:])),
            actions=self.actions,
            observations=self.observations,
            start=start,
            transition=csr_array((probabilities, (rows, columns)), shape=(len(seen), states)),
            observation=certain(seen, len(OBSERVATIONS) ** robots),
            reward=np.array(rewards).T,
            discount=self.discount,
            name=self.name,
        )

    def _state_name(self, one: PushState) -> str:
        poses = (divmod(pose, len(HEADINGS)) for pose in one[:-1])
        robots = [self.layout.cells[cell].name + HEADINGS[heading] for cell, heading in poses]
        return "-".join([*robots, f"box{one[-1]}"])
