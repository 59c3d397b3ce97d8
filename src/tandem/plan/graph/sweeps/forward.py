"""The forward pass: where a policy, or a variation on it, takes the team."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tandem.plan.compiled import int64, kernel
from tandem.plan.graph.layers import (
    UNSEEN,
    Ints32,
    Layers,
    Occupancies,
    Prediction,
    Trajectories,
    decode_joint_type,
    predict,
    random_index,
)
from tandem.plan.graph.sweeps.game import DecisionRules
from tandem.plan.problem import Flags, Floats, Ints
from tandem.plan.tabular.tables import Tables

SKETCH_BITS = 5  # beliefs are compared after hashing them into 2 ** 5 bins
GOLDEN_RATIO_HASH = 0x9E3779B1
SAME_BELIEF = 1e-9


class TraceOptions(NamedTuple):
    """How to trace a trajectory."""

    first_row: int  # where it is stored
    greedy_from: int  # the step at which it leaves the policy for the fully observed Q-values
    noise: float  # the probability that a type takes a random action
    types: int  # nodes are split by belief until an agent has this many types
    min_probability: float  # less likely entries of an occupancy are resampled
    seed: int


class ForwardBuffers(NamedTuple):
    """One thread's working memory, for layers of up to a given width."""

    dense: Floats  # [joint type * states + state]: all 0 between calls
    prediction: Prediction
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
            prediction=Prediction.empty(tables),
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
    out: Trajectories,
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
    for agent in range(agents):
        out.types.width[options.first_row, agent] = 1
        work.node_of[agent, 0] = 0

    for step in range(horizon):
        row = options.first_row + step
        states = tables.reward.shape[1]
        joint_types = int64(1)
        width = out.types.width[row]
        rules = DecisionRules(out.types.action[row], out.types.successor[row])
        for agent in range(agents):
            joint_types *= width[agent]
        begin, limit = out.span[row, 0], out.span[row, 2]
        shape = (joint_types, states)
        phase = np.random.random()
        end = out.span[row, 1] = sparsify(
            work.dense, shape, options.min_probability, phase, out.entries, begin, limit
        )

        greedy = step >= options.greedy_from
        if greedy:
            q = q_values[min(horizon - step, len(q_values)) - 1]
            act_greedily(tables, out.entries, begin, end, width, q, rules.action, work.types)
        for agent in range(agents):
            for own in range(width[agent]):
                node = work.node_of[agent, own]
                if np.random.random() < options.noise:
                    rules.action[agent, own] = random_index(tables.action_count[agent])
                elif not greedy:
                    rules.action[agent, own] = policy.action[step, agent, node]
                for seen in range(work.target.shape[2]):
                    follows_policy = step + 1 < options.greedy_from
                    work.target[agent, own, seen] = (
                        policy.successor[step, agent, node, seen] if follows_policy else 0
                    )
        if step == horizon - 1 or stop[0]:
            return

        # An edge is a type and an observation. Edges become the next step's types.
        next_width = out.types.width[row + 1]
        salt = GOLDEN_RATIO_HASH + 2 * random_index(int64(1 << 20))
        # The first pass sketches the edges' beliefs and clusters them. The second moves the mass.
        for sketching in range(1, -1, -1):
            advance(
                tables, out.entries, begin, end, width, rules, next_width, salt * sketching, work
            )
            for agent in range(agents * sketching):
                next_width[agent] = cluster(
                    work.sketch,
                    work.target,
                    agent,
                    width[agent],
                    options.types,
                    rules.successor,
                    work.node_of,
                )


@kernel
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
                    carried = carried - min_probability
                    mass = min_probability
                if end < limit:
                    out.joint_type[end] = joint
                    out.state[end] = state
                    out.probability[end] = mass
                end += 1
        if end <= limit:
            break
        min_probability = 4 * min_probability + 1e-3 / (limit - begin)
    for index in range(joint_types * states):
        dense[index] = 0.0
    return end


@kernel
def act_greedily(
    tables: Tables,
    entries: Occupancies,
    begin: int,
    end: int,
    width: Ints,
    q: Floats,
    action: Ints32,
    types: Ints,
) -> None:
    """Each type takes its part of the joint action best for its belief, then adapts to the rest."""
    agents = len(width)
    stride = tables.action_stride
    count = tables.action_count
    for turn in range(2 * agents):
        agent = turn % agents
        adapting = turn >= agents
        choices = count[agent] if adapting else len(q)
        value = np.empty(width[agent] * choices)
        last = begin
        others = 0
        for index in range(len(value)):
            value[index] = 0.0
        for entry in range(begin, end):
            if entry == last:
                last = decode_joint_type(entries.joint_type, entry, end, width, types)
                others = 0
                for other in range(agents):
                    others += stride[other] * action[other, types[other]] * (other != agent)
            for choice in range(choices):
                joint_action = others + choice * stride[agent] if adapting else choice
                gain = entries.probability[entry] * q[joint_action, entries.state[entry]]
                value[types[agent] * choices + choice] += gain
        for own in range(width[agent]):
            best = 0
            for choice in range(choices):
                best = (
                    choice if value[own * choices + choice] > value[own * choices + best] else best
                )
            action[agent, own] = best if adapting else best // stride[agent] % count[agent]


@kernel
def advance(
    tables: Tables,
    entries: Occupancies,
    begin: int,
    limit: int,
    width: Ints,
    rules: DecisionRules,
    next_width: Ints,
    salt: int,
    work: ForwardBuffers,
) -> None:
    """With `salt` 0, add the next occupancy to `work.dense`. With any other, add to `work.sketch`
    each edge's mass over the next state and the others' targets, hashed by that salt.
    """
    observation_table = tables.observation
    prediction = work.prediction
    types = work.types
    target = work.target
    agents, most_types, observations = target.shape
    states = len(prediction.probability)
    end = begin
    while end < limit:
        begin = end
        end = decode_joint_type(entries.joint_type, end, limit, width, types)
        block = int64(0)
        for agent in range(agents):
            block += states * tables.action_stride[agent] * rules.action[agent, types[agent]]
        for index in range(predict(tables.transition, block, entries, begin, end, prediction)):
            arrival = prediction.state[index]
            probability = prediction.probability[arrival]
            prediction.probability[arrival] = 0.0
            row = tables.observation_row[np.uint64(block + arrival)]
            for outcome in range(
                observation_table.first[row], observation_table.first[row + np.uint64(1)]
            ):
                observed = observation_table.column[outcome]
                mass = probability * observation_table.probability[outcome]
                joint = 0
                for agent in range(agents if mass > 0 else 0):
                    own = np.uint64(types[agent])
                    seen = tables.seen[observed, agent]
                    if not salt:
                        joint = joint * next_width[agent] + rules.successor[agent, own, seen]
                        continue
                    hidden = 0
                    for other in range(agents):
                        if other != agent:
                            node = target[
                                other, np.uint64(types[other]), tables.seen[observed, other]
                            ]
                            hidden = hidden * most_types + node
                    hashed = ((hidden * states + arrival) * salt & 0xFFFFFFFF) >> (32 - SKETCH_BITS)
                    work.sketch[agent, own * np.uint64(observations) + seen, np.uint64(hashed)] += (
                        mass
                    )
                if not salt:
                    work.dense[np.uint64(joint * states + arrival)] += mass


@kernel
def cluster(
    sketch: Floats,
    target: Ints32,
    agent: int,
    parents: int,
    wanted: int,
    child: Ints32,
    node_of: Ints32,
) -> int:
    """Group one agent's edges into types, in `child`, and return how many. `sketch` is left 0.

    This is farthest-point clustering of the edges' beliefs. Each node that is reached gets a type,
    whose centre is its likeliest edge. Then the edge farthest from a centre, weighted by its
    probability, becomes another, until there are `wanted`. Edges join the nearest centre.
    """
    observations = target.shape[2]
    bins = sketch.shape[2]
    most = parents * target.shape[2]
    edges = np.empty(most, np.uint32)
    target_node = np.empty(most, np.uint32)
    joined = np.empty(most, np.uint32)
    mass = np.empty(most)
    distance = np.empty(most)
    count = 0
    for parent in range(parents):
        for seen in range(observations):
            child[agent, parent, seen] = UNSEEN
            edge = np.uint64(parent * observations + seen)
            total = 0.0
            for index in range(bins):
                total += sketch[agent, edge, index]
            if total > 0:
                for index in range(bins):
                    sketch[agent, edge, index] /= total
                edges[count] = edge
                target_node[count] = target[agent, parent, seen]
                mass[count] = total
                distance[count] = np.inf
                count += 1

    types = 0
    while True:
        centre = 0
        priority = 0.0
        unassigned = False
        for at in range(count):
            if distance[at] == np.inf:
                if not unassigned or mass[at] > priority:
                    centre = at
                    priority = mass[at]
                    unassigned = True
            elif (
                not unassigned and distance[at] > SAME_BELIEF and mass[at] * distance[at] > priority
            ):
                centre = at
                priority = mass[at] * distance[at]
        if not unassigned and (types >= wanted or priority == 0):
            break
        for at in range(count):
            if target_node[at] == target_node[centre]:
                gap = 0.0
                for index in range(bins):
                    gap += abs(
                        sketch[agent, edges[at], index] - sketch[agent, edges[centre], index]
                    )
                if gap < distance[at]:
                    joined[at] = types
                    distance[at] = gap
        node_of[agent, types] = target_node[centre]
        types += 1

    for at in range(count):
        child[agent, edges[at] // observations, edges[at] % observations] = joined[at]
        for index in range(bins):
            sketch[agent, edges[at], index] = 0.0
    return types
