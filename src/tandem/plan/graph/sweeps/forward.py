"""The forward pass: where a policy, or a variation on it, takes the team."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tandem.plan.compiled import allocating_subroutine, kernel, subroutine
from tandem.plan.graph import layers
from tandem.plan.graph.layers import NOBODY, Ints32, Layers, Occupancies, Outcomes
from tandem.plan.graph.sweeps.clustering import cluster
from tandem.plan.graph.sweeps.game import DecisionRules
from tandem.plan.problem import Flags, Floats, Ints
from tandem.plan.tabular.tables import Tables

SKETCH_BITS = 5  # beliefs are compared after hashing them into 2 ** 5 bins
GOLDEN_RATIO_HASH = 0x9E3779B1


class TraceOptions(NamedTuple):
    """How to trace a trajectory."""

    first_row: int  # where it is stored
    greedy_from: int  # the step at which it leaves the policy for the fully observed Q-values
    noise: float  # the probability that a type takes a random action
    types: int  # nodes are split by belief until an agent has this many types
    min_probability: float  # less likely entries of an occupancy are resampled
    seed: int


class Occupancy(NamedTuple):
    """One step's, from `begin` to `end` of `entries`."""

    entries: Occupancies
    begin: int
    end: int
    width: Ints  # [agent]: how many types


class ForwardBuffers(NamedTuple):
    """One thread's working memory, for layers of up to a given width."""

    dense: Floats  # [joint type * states + state]: all 0 between calls
    outcomes: Outcomes
    types: Ints  # [agent]
    node_of: Ints32  # [agent, type]: its node in the policy
    target: Ints32  # [agent, type, observation]: the next one
    sketch: Floats  # [agent, type * observations + observation, bin]

    @classmethod
    def empty(cls, tables: Tables, width: int) -> ForwardBuffers:
        agents = len(tables.action_count)
        _, action, successor = Layers.empty(tables, 1, width)
        return cls(
            dense=np.zeros(tables.reward.shape[1] * width**agents),
            outcomes=Outcomes.empty(tables),
            types=np.zeros(agents, np.int64),
            node_of=action[0],
            target=successor[0],
            sketch=np.zeros((agents, successor[0, 0].size, 1 << SKETCH_BITS)),
        )


@kernel
def trace(
    tables: Tables,
    policy: Layers,
    q_values: Floats,
    options: TraceOptions,
    out: layers.Trajectories,
    work: ForwardBuffers,
    stop: Flags,
) -> None:
    """Store the occupancy and the types' rules of each step in `out`.

    `q_values` is [steps left - 1, joint action, state]. The last stands for all longer horizons.
    """
    np.random.seed(options.seed)
    horizon, agents = policy.width.shape
    for entry in range(len(tables.start.column)):
        work.dense[tables.start.column[entry]] = tables.start.probability[entry]
    out.types.width[options.first_row] = 1
    work.node_of[:, 0] = 0

    for step in range(horizon):
        row = options.first_row + step
        width = out.types.width[row]
        rules = DecisionRules(out.types.action[row], out.types.successor[row])
        begin, limit = out.span[row, 0], out.span[row, 2]
        shape = layers.product(width), tables.reward.shape[1]
        phase = np.random.random()
        end = sparsify(work.dense, shape, options.min_probability, phase, out.entries, begin, limit)
        out.span[row, 1] = end
        occupancy = Occupancy(out.entries, begin, end, width)

        greedy = step >= options.greedy_from
        if greedy:
            q = q_values[min(horizon - step, len(q_values)) - 1]
            act_greedily(tables, occupancy, q, rules.action, work.types)
        follows_policy = step + 1 < options.greedy_from
        for agent in range(agents):
            for own in range(width[agent]):
                node = work.node_of[agent, own]
                if np.random.random() < options.noise:
                    rules.action[agent, own] = layers.random_index(tables.action_count[agent])
                elif not greedy:
                    rules.action[agent, own] = policy.action[step, agent, node]
                for seen in range(work.target.shape[2]):
                    after = policy.successor[step, agent, node, seen]
                    work.target[agent, own, seen] = after if follows_policy else 0
        if step == horizon - 1 or stop[0]:
            return

        # An edge is a type and an observation. Edges with like beliefs become one next type.
        next_width = out.types.width[row + 1]
        salt = GOLDEN_RATIO_HASH + 2 * layers.random_index(1 << 20)
        sketch_beliefs(tables, occupancy, rules.action, salt, work)
        for agent in range(agents):
            next_width[agent] = cluster(
                work.sketch[agent],
                work.target[agent],
                width[agent],
                options.types,
                rules.successor[agent],
                work.node_of[agent],
            )
        advance(tables, occupancy, rules, next_width, work)


@subroutine
def sparsify(
    dense: Floats,
    shape: tuple[int, int],
    min_probability: float,
    phase: float,
    out: Occupancies,
    begin: int,
    limit: int,
) -> int:
    """Move `dense` into the entries from `begin`, and return their end.

    Entries under `min_probability` are resampled systematically, which keeps their mass. That
    threshold rises until they end within `limit`. `phase` is a draw from 0 to 1.
    """
    joint_types, states = shape
    while True:
        end = begin
        carried = phase * min_probability
        for joint in range(joint_types):
            for state in range(states):
                mass = dense[np.uint64(joint * states + state)]
                if mass == 0:
                    continue
                if mass < min_probability:
                    carried += mass
                    if carried < min_probability:
                        continue
                    carried -= min_probability
                    mass = min_probability
                if end < limit:
                    out.joint_type[end] = joint
                    out.state[end] = state
                    out.probability[end] = mass
                end += 1
        if end <= limit:
            break
        min_probability = 4 * min_probability + 1e-3 / (limit - begin)
    dense[: joint_types * states] = 0.0
    return end


@allocating_subroutine
def act_greedily(
    tables: Tables, occupancy: Occupancy, q: Floats, action: Ints32, types: Ints
) -> None:
    """Each type takes its part of the joint action best for its belief, then adapts to the rest."""
    entries, begin, end, width = occupancy
    agents = len(width)
    stride = tables.action_stride
    count = tables.action_count
    for turn in range(2 * agents):
        agent = turn % agents
        adapting = turn >= agents
        choices = count[agent] if adapting else len(q)
        value = np.empty(width[agent] * choices)
        value[:] = 0.0
        last = begin
        others = 0
        for entry in range(begin, end):
            if entry == last:
                last = layers.decode_joint_type(entries.joint_type, entry, end, width, types)
                others = layers.joint_action_of(stride, action, types, agent)
            for choice in range(choices):
                joint_action = others + choice * stride[agent] if adapting else choice
                gain = entries.probability[entry] * q[joint_action, entries.state[entry]]
                value[types[agent] * choices + choice] += gain
        for own in range(width[agent]):
            best = layers.argmax(value, own * choices, choices)
            action[agent, own] = best if adapting else best // stride[agent] % count[agent]


@subroutine
def sketch_beliefs(
    tables: Tables, occupancy: Occupancy, action: Ints32, salt: int, work: ForwardBuffers
) -> None:
    """Add to `work.sketch` each edge's mass over the next state and the others' targets, hashed."""
    entries, end, limit, width = occupancy
    outcomes, types, target = work.outcomes, work.types, work.target
    agents, most_types, observations = target.shape
    while end < limit:
        begin = end
        end = layers.decode_joint_type(entries.joint_type, begin, limit, width, types)
        joint_action = layers.joint_action_of(tables.action_stride, action, types, NOBODY)
        for outcome in range(layers.predict(tables, joint_action, entries, begin, end, outcomes)):
            observed = outcomes.observed[outcome]
            for agent in range(agents):
                hidden = 0
                for other in range(agents):
                    if other != agent:
                        node = target[other, np.uint64(types[other]), tables.seen[observed, other]]
                        hidden = hidden * most_types + node
                hidden = hidden * tables.reward.shape[1] + outcomes.state[outcome]
                hashed = np.uint64((hidden * salt & 0xFFFFFFFF) >> (32 - SKETCH_BITS))
                edge = np.uint64(types[agent] * observations + tables.seen[observed, agent])
                work.sketch[agent, edge, hashed] += outcomes.probability[outcome]


@subroutine
def advance(
    tables: Tables,
    occupancy: Occupancy,
    rules: DecisionRules,
    next_width: Ints,
    work: ForwardBuffers,
) -> None:
    """Add the next occupancy to `work.dense`."""
    entries, end, limit, width = occupancy
    outcomes, types = work.outcomes, work.types
    while end < limit:
        begin = end
        end = layers.decode_joint_type(entries.joint_type, begin, limit, width, types)
        joint_action = layers.joint_action_of(tables.action_stride, rules.action, types, NOBODY)
        for outcome in range(layers.predict(tables, joint_action, entries, begin, end, outcomes)):
            joint = 0
            for agent in range(len(types)):
                seen = tables.seen[outcomes.observed[outcome], agent]
                after = rules.successor[agent, np.uint64(types[agent]), seen]
                joint = joint * next_width[agent] + after
            place = np.uint64(joint * tables.reward.shape[1] + outcomes.state[outcome])
            work.dense[place] += outcomes.probability[outcome]
