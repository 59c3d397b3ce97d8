"""Cooperative box pushing, without the small boxes (section IV.C.3)."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.compiled import kernel
from tandem.plan.grids.base import Grid
from tandem.plan.grids.layout import HEADINGS, Cell
from tandem.plan.grids.push_rules import (
    ACTIONS,
    OBSERVATIONS,
    TARGET_ROW,
    PushGrid,
    advance,
    observe_ahead,
    reset_state,
)
from tandem.plan.model import Model
from tandem.plan.problem import Flags, Floats, Ints, Names, Teams
from tandem.plan.simulation import Episodes
from tandem.plan.tabular.tables import follow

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
        now = np.array([*map(self._pose, cells, headings), box_row])
        chosen = np.array([[*map(ACTIONS.index, actions)]])
        works = np.ones((1, self.robots), bool)
        [after], _ = _outcomes(self._grid, now, chosen, works)
        places, ways = np.divmod(after[:-1], len(HEADINGS))
        next_cells = tuple(self.layout.cells[reset_state] for reset_state in places)
        return next_cells, tuple(HEADINGS[way] for way in ways), int(after[-1])

    def inputs(self, agent: int) -> Floats:
        """One input for each observation. At an unknown start, all are 0."""
        one_hot = np.eye(len(OBSERVATIONS))
        first = one_hot[observe_ahead(self._grid, self._grid.start, agent)] * self.known_start
        return np.vstack([first, one_hot])

    def play(
        self, teams: Teams, horizon: int, discount: float, episodes: int, rng: np.random.Generator
    ) -> Floats:
        uniform = rng.random((episodes, horizon + 1, self.robots))
        return _play(self._grid, float(self.noise), uniform, teams, discount)

    def begin(self, episodes: int, rng: np.random.Generator) -> Episodes:
        now = np.zeros((episodes, self.robots + 1), np.int64)  # as if the box had been delivered

        def step(actions: Ints) -> tuple[Ints, Floats]:
            seen = np.empty((self.robots, episodes), np.int64)
            rewards = np.zeros((1, episodes))
            draws = rng.random((episodes, self.robots))
            chosen = np.ascontiguousarray(actions.T)
            _step(self._grid, draws, draws >= self.noise, chosen, now, seen, rewards)
            return seen, rewards

        step(np.zeros((self.robots, episodes), np.int64))
        return Episodes(step)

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
        starts = self._starts()
        found = [(0,) * robots + (TARGET_ROW,), *starts]
        index = {one: state for state, one in enumerate(found)}
        arrivals = []
        rewards = [np.zeros(len(joint_actions))]
        for one in itertools.islice(found, 1, None):  # the list grows meanwhile
            outcomes = len(found) * len(joint_actions) * len(works)
            limits.stop_past(outcomes, limits.MAX_ENTRIES, "transition probabilities")
            following, reward = _outcomes(grid, np.array(one), joint_actions, works)
            rewards.append(reward)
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
            observation=csr_array(
                (np.ones(len(seen)), seen, np.arange(len(seen) + 1)),
                shape=(len(seen), len(OBSERVATIONS) ** robots),
            ),
            reward=np.array(rewards).T,
            discount=self.discount,
            name=self.name,
        )

    def _state_name(self, one: PushState) -> str:
        poses = (divmod(pose, len(HEADINGS)) for pose in one[:-1])
        robots = [self.layout.cells[cell].name + HEADINGS[heading] for cell, heading in poses]
        return "-".join([*robots, f"box{one[-1]}"])


@kernel
def _outcomes(grid: PushGrid, now: Ints, joint_actions: Ints, works: Flags) -> tuple[Ints, Floats]:
    """What follows each joint action and each way that it can go, and each one's reward."""
    following = np.empty((len(joint_actions) * len(works), len(now)), np.int64)
    rewards = np.empty(len(joint_actions))
    for joint in range(len(joint_actions)):
        for way in range(len(works)):
            after = following[joint * len(works) + way]
            rewards[joint] = advance(grid, now, joint_actions[joint], works[way], after)
    return following, rewards


@kernel
def _step(
    grid: PushGrid,
    draws: Floats,
    works: Flags,
    actions: Ints,
    now: Ints,
    seen: Ints,
    rewards: Floats,
) -> None:
    """Move every episode's state in `now` on by one step."""
    after = np.empty(now.shape[1], np.int64)
    for episode in range(len(now)):
        if now[episode, -1] == TARGET_ROW:
            reset_state(grid, draws[episode], after)
        else:
            chosen = actions[episode]
            rewards[0, episode] = advance(grid, now[episode], chosen, works[episode], after)
        for part in range(len(after)):
            now[episode, part] = after[part]
        for robot in range(len(seen)):
            seen[robot, episode] = observe_ahead(grid, after, robot)


@kernel
def _play(grid: PushGrid, noise: float, uniform: Floats, teams: Teams, discount: float) -> Floats:
    episodes, draws, robots = uniform.shape
    returns = np.zeros((len(teams.action), episodes))
    now, after = np.empty(robots + 1, np.int64), np.empty(robots + 1, np.int64)
    node, actions = np.empty(robots, np.int64), np.empty(robots, np.int64)
    works = np.empty(robots, np.bool_)
    for team in range(len(teams.action)):
        for episode in range(episodes):
            reset_state(grid, uniform[episode, 0], now)
            for robot in range(robots):
                node[robot] = teams.start[robot]
            weight = 1.0
            for step in range(1, draws):
                for robot in range(robots):
                    actions[robot] = teams.action[team, robot, node[robot]]
                    works[robot] = uniform[episode, step, robot] >= noise
                if now[robots] == TARGET_ROW:
                    reset_state(grid, uniform[episode, step], after)
                else:
                    returns[team, episode] += weight * advance(grid, now, actions, works, after)
                for robot in range(robots + 1):
                    now[robot] = after[robot]
                weight *= discount
                for robot in range(robots):
                    node[robot] = follow(
                        teams.successor, robot, node[robot], observe_ahead(grid, now, robot)
                    )
    return returns
