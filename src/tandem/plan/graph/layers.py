"""A policy with a layer of nodes for each step, and the occupancies that it leads through."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tandem.plan.compiled import int64, subroutine
from tandem.plan.policy_graph import PolicyGraph
from tandem.plan.problem import Floats, Ints
from tandem.plan.tabular.tables import Indices, Tables

Ints32 = NDArray[np.int32]

UNSEEN = -1
"""Stands for the successor after an observation that never comes."""

NOBODY = -1
"""In place of an agent."""

TINY = 1e-300
"""Keeps a product of probabilities above 0, since 0 marks what has not been met yet."""


class Layers(NamedTuple):
    """A team policy with one layer of nodes for each step and agent. It starts at nodes 0."""

    width: Ints  # [step, agent]
    action: Ints32  # [step, agent, node]
    successor: Ints32  # [step, agent, node, observation]

    @classmethod
    def empty(cls, tables: Tables, steps: int, width: int) -> Layers:
        agents = len(tables.action_count)
        observations = tables.observation_count.max()
        return cls(
            np.ones((steps, agents), np.int64),
            np.zeros((steps, agents, width), np.int32),
            np.zeros((steps, agents, width, observations), np.int32),
        )

    @classmethod
    def unrolled(cls, tables: Tables, steps: int, graphs: Sequence[PolicyGraph]) -> Layers:
        layers = cls.empty(tables, steps, max(len(graph.action) for graph in graphs))
        for agent, (action, successor) in enumerate(graphs):
            layers.width[1:, agent] = len(action)
            layers.action[:, agent, : len(action)] = action
            layers.successor[:, agent, : len(action), : successor.shape[1]] = successor
        return layers

    def widened(self, room: int) -> Layers:
        """A copy with room for at least this many nodes in a layer."""
        more = [(0, 0), (0, 0), (0, max(0, room - self.action.shape[2]))]
        return Layers(
            self.width.copy(), np.pad(self.action, more), np.pad(self.successor, [*more, (0, 0)])
        )

    def repeated(self, steps: int) -> Layers:
        """This policy over and over. Its last layer leads to nodes 0, and so to its first."""
        order = np.arange(steps) % len(self.width)
        return Layers(self.width[order], self.action[order], self.successor[order])

    def graphs(self, tables: Tables) -> list[PolicyGraph]:
        return [
            PolicyGraph.layered([*self.action[:, agent]], [*self.successor[:, agent, :, :seen]])
            for agent, seen in enumerate(tables.observation_count)
        ]


class Candidate(NamedTuple):
    value: float
    layers: Layers

    def better(self, other: Candidate) -> Candidate:
        return other if other.value > self.value else self


class Occupancies(NamedTuple):
    """Occupancies, each in a span of these arrays. An occupancy is the distribution over the state
    and the agents' types at one step, and an entry is one of its nonzero probabilities.

    A type is a set of one agent's histories that the search does not tell apart. In a joint type or
    a joint node the last agent varies fastest. Entries of one joint type lie side by side.
    """

    joint_type: Indices
    state: Indices
    probability: Floats

    @classmethod
    def empty(cls, entries: int) -> Occupancies:
        return cls(np.empty(entries, np.uint32), np.empty(entries, np.uint32), np.empty(entries))


class Trajectories(NamedTuple):
    """Occupancies over time, one for each row, and the graph of types that leads through them."""

    types: Layers
    span: Ints  # [row, (begin, end, limit)] in `entries`
    entries: Occupancies

    @classmethod
    def empty(cls, tables: Tables, rows: int, width: int, entries: int) -> Trajectories:
        span = entries * np.add.outer(np.arange(rows), [0, 0, 1])
        return cls(Layers.empty(tables, rows, width), span, Occupancies.empty(rows * entries))


class Outcomes(NamedTuple):
    """What can follow one joint type's joint action. `predict` fills the first three alike."""

    state: Indices  # [outcome]: the next state
    observed: Indices  # [outcome]: the joint observation
    probability: Floats  # [outcome]
    arrivals: Indices  # the different next states
    arriving: Floats  # [state]: its probability; all 0 between calls

    @classmethod
    def empty(cls, tables: Tables) -> Outcomes:
        states = tables.reward.shape[1]
        observations = np.diff(tables.observation.first)[tables.observation_row]
        most = observations.reshape(-1, states).sum(axis=1).max()
        state, observed = np.zeros((2, most), np.uint32)
        return cls(
            state, observed, np.zeros(most), np.zeros(states + 1, np.uint32), np.zeros(states)
        )


@subroutine
def predict(
    tables: Tables, joint_action: int, entries: Occupancies, begin: int, end: int, out: Outcomes
) -> np.uint64:
    """List the outcomes of a joint action in some entries, and return how many there are."""
    transition, observation = tables.transition, tables.observation
    one = np.uint64(1)
    block = joint_action * len(out.arriving)
    arrivals = np.uint64(0)
    for entry in range(np.uint64(begin), np.uint64(end)):
        row = np.uint64(block + entries.state[entry])
        mass = entries.probability[entry]
        for move in range(transition.first[row], transition.first[row + one]):
            state = transition.column[move]
            out.arrivals[arrivals] = state
            arrivals += np.uint64(out.arriving[state] == 0)
            out.arriving[state] += mass * transition.probability[move] + TINY
    count = np.uint64(0)
    for arrival in range(arrivals):
        state = out.arrivals[arrival]
        mass = out.arriving[state]
        out.arriving[state] = 0.0
        row = np.uint64(tables.observation_row[np.uint64(block + state)])
        for seen in range(observation.first[row], observation.first[row + one]):
            out.state[count] = state
            out.observed[count] = observation.column[seen]
            out.probability[count] = mass * observation.probability[seen] + TINY
            count += one
    return count


@subroutine
def joint_action_of(stride: Ints, action: Ints32, types: Ints, without: int) -> int:
    """What these types do, by `action[agent, type]`. Agent `without`, if any, takes action 0."""
    joint_action = 0
    for agent in range(len(types)):
        joint_action += stride[agent] * action[agent, types[agent]] * (agent != without)
    return joint_action


@subroutine
def product(widths: Ints) -> int:
    total = 1
    for agent in range(len(widths)):
        total *= widths[agent]
    return total


@subroutine
def argmax(values: Floats, first: int, count: int) -> int:
    """Of so many values from `first` on. NumPy's own takes far longer to compile."""
    best = 0
    for index in range(count):
        best = index if values[first + index] > values[first + best] else best
    return best


@subroutine
def decode_joint_type(joint_type: Indices, begin: int, limit: int, width: Ints, types: Ints) -> int:
    """Write each agent's type at entry `begin` into `types`, and return that joint type's end."""
    joint = joint_type[begin]
    end = begin + 1
    while end < limit and joint_type[np.uint64(end)] == joint:
        end += 1
    for agent in range(len(width) - 1, 0, -1):
        rest = np.uint32(joint // np.uint32(width[agent]))
        types[agent] = joint - rest * width[agent]
        joint = rest
    types[0] = joint
    return end


@subroutine
def random_index(count: int) -> int:
    """A uniform draw from 0 to `count` - 1."""
    return int64(np.random.random() * count)
