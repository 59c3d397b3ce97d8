"""The Dec-POMDP of a `GridTask`: robots that move exactly, and act on and sense the task's facts.

A state is each robot's cell and the facts. The task's tables are for one robot, so a team of any
size can be sampled. Arrays are [robot, episode].
"""

import hashlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from tandem.plan import limits
from tandem.plan.grids.layout import MOVES, Cell, Layout
from tandem.plan.grids.task_responses import TaskResponses
from tandem.plan.grids.task_routes import Round, Routes
from tandem.plan.grids.task_tables import TaskTables
from tandem.plan.model import Model, independent
from tandem.plan.policy_graph import PolicyGraph, teams_of
from tandem.plan.problem import (
    Floats,
    Ints,
    Names,
    Teams,
    one_hot_inputs,
    steps_that_matter,
)
from tandem.plan.simulation import Episodes, operations, play_by_steps, standard_error, team_steps

CHANCE_EPISODES = 50_000
LONGEST_EPISODE = 3000  # steps
ROUND_EPISODES = 1000  # for each trial of the local search over rounds
MAX_TRIALS = 300
ROUND_OPERATIONS = 500_000_000  # for all of them


@dataclass(frozen=True, eq=False)
class TaskProblem:
    name: str
    layout: Layout
    own_actions: Names
    own_observations: Names
    tables: TaskTables
    discount: float = 1.0

    @property
    def robots(self) -> int:
        return len(self.layout.starts)

    @property
    def actions(self) -> tuple[Names, ...]:
        return (self.own_actions,) * self.robots

    @property
    def observations(self) -> tuple[Names, ...]:
        return (self.own_observations,) * self.robots

    @cached_property
    def fingerprint(self) -> str:
        names = self.layout.cells, self.layout.starts, self.own_actions, self.own_observations
        digest = hashlib.sha256(repr(names).encode())
        for table in self.tables[1:]:
            digest.update(np.asarray(table, np.float32).tobytes())
        return digest.hexdigest()[:16]

    def inputs(self, agent: int) -> Floats:
        return one_hot_inputs(len(self.own_observations))

    def moved(self, cells: Ints, actions: Ints) -> Ints:
        """In their order, each robot takes the cell that it makes for, unless another is in it."""
        wanted = self._arrival[cells, actions]
        cells = cells.copy()
        for own, wish in zip(cells, wanted, strict=True):
            np.copyto(own, wish, where=(cells != wish).all(axis=0))
        return cells

    def done(self, facts: Ints, cells: Ints, actions: Ints) -> tuple[Ints, Floats]:
        """The facts after each robot's action in turn, and the step's reward."""
        tables = self.tables
        reward = self.tables.step_reward[facts]
        for choice in cells * len(self.own_actions) + actions:
            entry = facts * tables.after[0].size + choice
            facts = tables.after.take(entry)
            reward = reward + tables.action_reward.take(entry)
        return facts, reward

    def begin(self, episodes: int, rng: np.random.Generator) -> Episodes:
        start, drift, sense = self._thresholds
        facts = start.searchsorted(rng.random(episodes), side="right")
        cells = self._starts[:, None].repeat(episodes, axis=1)

        def step(actions: Ints) -> tuple[Ints, Floats]:
            nonlocal cells, facts
            facts, reward = self.done(facts, cells, actions)
            cells = self.moved(cells, actions)
            if drift is not None:
                facts = drift.searchsorted(facts + rng.random(episodes), side="right")
                facts %= len(self.tables.facts)
            row = facts * len(self.layout.cells) + cells
            draws = rng.random(cells.shape)
            seen = sum((draws >= least.take(row) for least in sense), np.zeros_like(cells))
            return seen, reward[None]

        return Episodes(step)

    play = play_by_steps

    def simple_plans(self, horizon: int | None, discount: float) -> Iterator[list[PolicyGraph]]:
        """Random exploration would seldom walk far enough to earn a reward."""
        return (graphs for _, graphs in self._simple_plans)

    def suggestions(self, horizon: int | None, discount: float) -> Iterator[list[PolicyGraph]]:
        """From best responses where those fit, and else from a local search over rounds."""
        if horizon:
            responses = TaskResponses(self.tables, self._arrival, self._starts, horizon, discount)
            if responses.orders:
                return responses.teams()
        return self._better_rounds(steps_that_matter(horizon, discount), discount)

    def _better_rounds(self, steps: int, discount: float) -> Iterator[list[PolicyGraph]]:
        """Hill climbing on common random numbers. Yields the best so far every few trials."""

        def sampled(graphs: list[PolicyGraph]) -> Floats:
            rng = np.random.default_rng(0)
            return self.play(teams_of(graphs), steps, discount, ROUND_EPISODES, rng)[0]

        if not self._simple_plans:
            return
        tried = [(sampled(graphs), rounds, graphs) for rounds, graphs in self._simple_plans]
        best_returns, best_rounds, best_graphs = max(tried, key=lambda one: one[0].mean())
        known = {tuple(rounds) for _, rounds, _ in tried}
        rng = np.random.default_rng(0)
        work = operations(self, ROUND_EPISODES, steps) + self.robots * steps * self._arrival.size
        for trial in range(1, min(MAX_TRIALS, int(ROUND_OPERATIONS / work)) + 1):
            rounds = self._routes.varied(best_rounds, rng)
            if tuple(rounds) not in known:
                known.add(tuple(rounds))
                graphs = self._routes.graphs(rounds)
                gain = sampled(graphs) - best_returns
                if gain.mean() > standard_error(gain):
                    best_returns, best_rounds, best_graphs = best_returns + gain, rounds, graphs
            if trial % 10 == 0:
                yield best_graphs

    @cached_property
    def _routes(self) -> Routes:
        marked = [*map(self.layout.index, self.layout.places)]
        return Routes(self.tables, self._arrival, self._starts, marked)

    @cached_property
    def _simple_plans(self) -> list[tuple[list[Round], list[PolicyGraph]]]:
        return [(rounds, self._routes.graphs(rounds)) for rounds in self._routes.simple_rounds()]

    def chance_of_goal(self, teams: Teams, horizon: int) -> float:
        """By sampling, to about 0.002."""
        counting = self._counting(self.tables.start)
        reached = counting.play(teams, horizon, 1.0, CHANCE_EPISODES, np.random.default_rng(0))
        return float(self.tables.start @ self.tables.goal + reached.mean())

    def routes(self, teams: Teams, facts: int, steps: int, rng: np.random.Generator) -> Ints:
        """One episode's cells, [step, robot], from the given facts until the goal."""
        counting = self._counting(np.eye(len(self.tables.facts))[facts])
        cells = [self._starts[:, None]]
        reached = 0.0
        for now in itertools.islice(team_steps(counting, teams, 0, 1, rng), steps):
            cells.append(self.moved(cells[-1], now.action))
            if (reached := reached + now.reward.item()) > 0.999:
                break
        return np.hstack(cells).T

    def unvisited(self, teams: Teams) -> list[Cell]:
        """The places that no robot reaches in one long episode."""
        steps = min(4 * len(self.layout.cells), LONGEST_EPISODE)
        facts = int(self.tables.start.argmax())
        visited = self.routes(teams, facts, steps, np.random.default_rng(0))
        return [self.layout.cells[cell] for cell in np.setdiff1d(self._routes.places, visited)]

    def _counting(self, start: Floats) -> "TaskProblem":
        """The same problem, whose expected return is the probability of reaching the goal."""
        tables = self.tables
        soon = tables.drift @ tables.goal
        action_reward = soon[tables.after] - soon[:, None, None]
        tables = tables._replace(action_reward=action_reward, step_reward=soon - tables.goal)
        return replace(self, tables=tables._replace(start=start))

    def tabulate(self) -> Model:
        return self._model

    @cached_property
    def _starts(self) -> Ints:
        return np.array([*map(self.layout.index, self.layout.starts)])

    @cached_property
    def _arrival(self) -> Ints:
        """[cell, action]: where a robot that is alone ends."""
        return self.layout.arrivals([way if way in MOVES else "stay" for way in self.own_actions])

    @cached_property
    def _thresholds(self) -> tuple[Floats, Floats | None, Floats]:
        """Cumulative probabilities to draw by. The drift's, if any, go on from row to row."""
        start, drift, sense = (
            table.cumsum(axis=-1) / table.cumsum(axis=-1)[..., -1:]
            for table in (self.tables.start, self.tables.drift, self.tables.sense)
        )
        steady = (self.tables.drift.diagonal() == 1).all()
        rising = None if steady else (drift + np.arange(len(drift))[:, None]).ravel()
        return start, rising, np.ascontiguousarray(sense.reshape(-1, sense.shape[2]).T[:-1])

    @cached_property
    def _model(self) -> Model:
        tables = self.tables
        robots = self.robots
        cell_count = len(self.layout.cells)
        fact_count = len(tables.facts)
        action_count = len(self.own_actions)
        observations = len(self.own_observations)
        states = math.perm(cell_count, robots) * fact_count
        rows = states * action_count**robots
        try:
            limits.check_counts(states, [action_count] * robots, [observations] * robots)
            widest = max((tables.sense > 0).sum(axis=2).max().item() ** robots, 1)
            widest = max(widest, (tables.drift > 0).sum(axis=1).max().item())
            limits.require_at_most(rows * widest, limits.MAX_ENTRIES, "probabilities")
        except limits.TooLargeError as error:
            raise limits.TooLargeError(f"{self.name} is too large to tabulate: {error}") from error

        placements = np.array([*itertools.permutations(range(cell_count), robots)]).T
        codes = np.ravel_multi_index(tuple(placements), (cell_count,) * robots)

        def placement_index(cells: Ints) -> Ints:
            return codes.searchsorted(np.ravel_multi_index(tuple(cells), (cell_count,) * robots))

        cells = placements.repeat(fact_count, axis=1)
        facts = np.tile(np.arange(fact_count), len(codes))
        ends, rewards = [], []
        for joint in itertools.product(range(action_count), repeat=robots):
            actions = np.array(joint)[:, None]
            after, reward = self.done(facts, cells, actions)
            placement = placement_index(self.moved(placements, actions))
            ends.append(placement.repeat(fact_count) * fact_count + after)
            rewards.append(reward)
        drift = sparse.kron(sparse.identity(len(codes)), sparse.csr_array(tables.drift), "csr")
        seen = independent(tables.sense[facts, cells])
        start = np.zeros((len(codes), fact_count))
        start[placement_index(self._starts)] = tables.start
        return Model(
            states=tuple(
                "-".join([*(self.layout.cells[cell].name for cell in own), f"facts{kind}"])
                for own, kind in zip(cells.T.tolist(), facts.tolist(), strict=True)
            ),
            actions=self.actions,
            observations=self.observations,
            start=start.ravel(),
            transition=sparse.csr_array(drift)[np.concatenate(ends)],
            observation=sparse.csr_array(sparse.vstack([sparse.csr_array(seen)] * len(ends))),
            reward=np.array(rewards),
            discount=self.discount,
            name=self.name,
        )
