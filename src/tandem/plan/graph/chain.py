"""The Markov chain that a team's policy graphs make of a model.

A point is a state of that chain: a row of each agent's node, and then the model's state.
"""

import itertools
from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tandem.plan import limits
from tandem.plan.policy_graph import PolicyGraph, teams_of
from tandem.plan.problem import Floats, Ints
from tandem.plan.tabular.tables import Tables

MAX_POINTS = 500_000  # that endless controllers may reach


class Transition(NamedTuple):
    """From some points and their joint actions, to arrivals, and from those to the next points.

    An arrival is a joint node, a joint action and the next state.
    """

    move: csr_array  # [point, arrival]
    nodes: Ints  # [outcome, agent]. An outcome is an arrival and a joint observation.
    seen: Ints  # [outcome, agent]
    arrival: Ints  # [outcome]
    probability: Floats  # [outcome], given its arrival
    following: Ints  # [outcome]: a row of `points`
    points: Ints

    @classmethod
    def of(cls, tables: Tables, points: Ints, joint_action: Ints, successor: Ints) -> "Transition":
        """`successor` is [agent, node, observation]."""
        states = tables.reward.shape[1]
        agents = np.arange(len(successor))
        groups, group = distinct(np.column_stack([points[:, :-1], joint_action]))
        origin, state, probability = tables.transition.entries(
            joint_action * states + points[:, -1]
        )
        keys, arrival = np.unique(group[origin] * states + state, return_inverse=True)
        move = csr_array((probability, (origin, arrival)), shape=(len(points), len(keys)))
        group, state = np.divmod(keys, states)
        rows = tables.observation_row[groups[group, -1] * states + state]
        arrival, observed, probability = tables.observation.entries(rows)

        # Far fewer pairs of a group and a joint observation differ than outcomes do.
        edges, edge = distinct(np.column_stack([group[arrival], observed]))
        nodes = groups[edges[:, 0], :-1]
        seen = tables.seen[edges[:, 1]].astype(np.int64)
        joint_nodes, joint_node = distinct(successor[agents, nodes, seen])
        pairs, following = distinct(np.column_stack([joint_node[edge], state[arrival]]))
        after = np.column_stack([joint_nodes[pairs[:, 0]], pairs[:, 1]])
        return cls(move, nodes[edge], seen[edge], arrival, probability, following, after)

    def flow(self, occupancy: Floats) -> Floats:
        """The probability of each outcome."""
        return (occupancy @ self.move)[self.arrival] * self.probability


class EdgeVisits(NamedTuple):
    """Each agent's discounted visits to its edges, [node, observation], and the team's value."""

    edges: list[Floats]
    value: float


def distinct(rows: Ints) -> tuple[Ints, Ints]:
    """The different rows in order, and which of them each one is."""
    sizes = rows.max(axis=0) + 1
    if (count := prod(sizes.tolist())) >= 2**62:
        found, which = np.unique(rows, axis=0, return_inverse=True)
        return found, which.ravel()
    keys = np.ravel_multi_index(tuple(rows.T), sizes)
    if count > 8 * len(rows):
        present, which = np.unique(keys, return_inverse=True)
    else:  # no need to sort
        occurs = np.bincount(keys) > 0
        present = np.flatnonzero(occurs)
        which = (occurs.cumsum() - 1)[keys]
    return np.column_stack(np.unravel_index(present, sizes)), which


def first_points(tables: Tables) -> Ints:
    nodes = np.zeros((len(tables.start.column), len(tables.action_count)), np.int64)
    return np.column_stack([nodes, tables.start.column])


def reachable(
    tables: Tables, step: Callable[[Ints], Transition], most: int
) -> tuple[Ints, Callable[[Ints], Ints]]:
    """The points that `step` leads to, with the start's first, and what looks up their indices."""
    number = {tuple(point): index for index, point in enumerate(first_points(tables).tolist())}
    new = list(number)
    while new:
        reached = map(tuple, step(np.array(new)).points.tolist())
        new = [point for point in reached if point not in number]
        number.update(zip(new, itertools.count(len(number))))
        limits.stop_past(len(number), most, "joint nodes and states")
    return np.array(list(number)), lambda rows: np.array([number[*row] for row in rows.tolist()])


def edge_visits(
    tables: Tables, graphs: Sequence[PolicyGraph], horizon: int, discount: float
) -> EdgeVisits:
    counter = _EdgeCounter(tables, graphs)
    points = first_points(tables)
    occupancy = tables.start.probability
    value = 0.0
    for _ in range(horizon):
        step, reward = counter.step(points)
        value += float(occupancy @ reward)
        flow = step.flow(occupancy)
        counter.note(step, flow)
        points = step.points
        occupancy = discount * np.bincount(step.following, flow)
    return EdgeVisits(counter.edges, float(value))


def endless_edge_visits(
    tables: Tables, graphs: Sequence[PolicyGraph], discount: float, max_outcomes: float = np.inf
) -> EdgeVisits:
    """Refuses a chain with over `max_outcomes` pairs of a point and one of its outcomes."""
    counter = _EdgeCounter(tables, graphs)
    points, place = reachable(tables, lambda new: counter.step(new)[0], MAX_POINTS)
    step, reward = counter.step(points)
    if np.bincount(step.arrival)[step.move.indices].sum() > max_outcomes:
        raise limits.TooLargeError("the controllers are too large to value exactly")
    places = place(step.points)[step.following], step.arrival
    observe = csr_array((discount * step.probability, places), shape=step.move.shape)
    move = step.move.T
    occupancy, visits = np.zeros((2, len(points)))
    occupancy[: len(tables.start.probability)] = tables.start.probability
    left = 1.0
    for _ in range(limits.MAX_HORIZON * 10):
        visits += occupancy
        occupancy = observe @ (move @ occupancy)
        left *= discount
        if left < 1e-9:
            break
    # Every edge that can be taken counts, however late that is.
    counter.note(step, step.flow(visits) + 1e-300)
    return EdgeVisits(counter.edges, float(visits @ reward))


class _EdgeCounter:
    def __init__(self, tables: Tables, graphs: Sequence[PolicyGraph]) -> None:
        self._tables = tables
        self._teams = teams_of(graphs)
        self.edges = [np.zeros(graph.successor.shape) for graph in graphs]

    def step(self, points: Ints) -> tuple[Transition, Floats]:
        """The step from `points`, and their rewards."""
        tables = self._tables
        actions = self._teams.action[0]
        joint_action = actions[np.arange(len(actions)), points[:, :-1]] @ tables.action_stride
        step = Transition.of(tables, points, joint_action, self._teams.successor)
        return step, tables.reward[joint_action, points[:, -1]]

    def note(self, step: Transition, flow: Floats) -> None:
        for agent, edges in enumerate(self.edges):
            edge = step.nodes[:, agent] * edges.shape[1] + step.seen[:, agent]
            np.add.at(edges.ravel(), edge, flow)
