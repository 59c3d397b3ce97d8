"""The forward pass: where a policy, or a variation on it, takes the team."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tandem.plan.compiled import int64, kernel
from tandem.plan.problem import Flags, Floats, Ints
from tandem.plan.solvers.graph.game import Rules
from tandem.plan.solvers.graph.layers import (
    UNSEEN,
    Layers,
    Occupancies,
    Prediction,
    Small,
    Trajectories,
    pick,
    predict,
    split,
)
from tandem.plan.tables import Tables

SKETCH_BITS = 5  # beliefs are compared after hashing them into 2 ** 5 bins
GOLDEN_RATIO_HASH = 0x9E3779B1
SAME_BELIEF = 1e-9


class Course(NamedTuple):
    """How to trace a trajectory."""

    first_row: int  # where it is stored
    greedy_from: int  # the step at which it leaves the policy for the fully observed Q-values
    noise: float  # the chance that a type takes a random action
    types: int  # nodes are split by belief until an agent has this many types
    floor: float  # lighter entries of an occupancy are thinned out
    seed: int


class Scratch(NamedTuple):
    """One thread's working memory, for layers of up to a given width."""

    dense: Floats  # [joint type * states + state]: all 0 between calls
    prediction: Prediction
    types: Ints  # [agent]
    node_of: Small  # [agent, type]: its node in the policy
    target: Small  # [agent, type, observation]: the next one
    sketch: Floats  # [agent, type * observations + observation, bin]

    @classmethod
    def empty(cls, tables: Tables, width: int) -> Scratch:
        agents, (_, action, successor) = len(tables.action_count), Layers.empty(tables, 1, width)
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
    course: Course,
    out: Trajectories,
    work: Scratch,
    stop: Flags,
) -> None:
    """`q_values` is [steps left - 1, joint action, state]. The last stands for all longer."""
    np.random.seed(course.seed)
    horizon, agents = policy.width.shape
    for entry in range(len(tables.start.column)):
        work.dense[tables.start.column[entry]] = tables.start.chance[entry]
    for agent in range(agents):
        out.types.width[course.first_row, agent], work.node_of[agent, 0] = 1, 0

    for step in range(horizon):
        row, states, joint_types = course.first_row + step, tables.reward.shape[1], int64(1)
        width, rules = out.types.width[row], Rules(out.types.action[row], out.types.successor[row])
        for agent in range(agents):
            joint_types *= width[agent]
        begin, limit = out.span[row, 0], out.span[row, 2]
        shape, phase = (joint_types, states), np.random.random()
        end = out.span[row, 1] = thin(
            work.dense, shape, course.floor, phase, out.entries, begin, limit
        )

        greedy = step >= course.greedy_from
        if greedy:
            q = q_values[min(horizon - step, len(q_values)) - 1]
            act_greedily(tables, out.entries, begin, end, width, q, rules.action, work.types)
        for agent in range(agents):
            for own in range(width[agent]):
                node = work.node_of[agent, own]
                if np.random.random() < course.noise:
                    rules.action[agent, own] = pick(tables.action_count[agent])
                elif not greedy:
                    rules.action[agent, own] = policy.action[step, agent, node]
                for seen in range(work.target.shape[2]):
                    led = step + 1 < course.greedy_from
                    work.target[agent, own, seen] = (
                        policy.successor[step, agent, node, seen] if led else 0
                    )
        if step == horizon - 1 or stop[0]:
            return

        # An edge is a type and an observation. Edges become the next step's types.
        next_width, salt = out.types.width[row + 1], GOLDEN_RATIO_HASH + 2 * pick(int64(1 << 20))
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
                    course.types,
                    rules.successor,
                    work.node_of,
                )


@kernel
def thin(
    dense: Floats,
    shape: tuple[int, int],
    floor: float,
    phase: float,
    out: Occupancies,
    begin: int,
    limit: int,
) -> int:
    """Move `dense` into the entries from `begin`, and return their end.

    Entries under the floor are resampled systematically, which keeps their mass. The floor rises
    until they end within `limit`. `phase` is a draw from 0 to 1.
    """
    joint_types, states = shape
    while True:
        end, carried = begin, phase * floor
        for joint in range(joint_types):
            for state in range(states):
                mass = dense[np.uint64(joint * states + state)]
                if mass == 0:
                    continue
                if mass < floor:
                    carried += mass
                    if carried < floor:
                        continue
                    carried, mass = carried - floor, floor
                if end < limit:
                    out.joint_type[end], out.state[end], out.chance[end] = joint, state, mass
                end += 1
        if end <= limit:
            break
        floor = 4 * floor + 1e-3 / (limit - begin)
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
    action: Small,
    types: Ints,
) -> None:
    """Each type takes its part of the joint action best for its belief, then adapts to the rest."""
    agents, stride, count = len(width), tables.action_stride, tables.action_count
    for turn in range(2 * agents):
        agent, adapting = turn % agents, turn >= agents
        choices = count[agent] if adapting else len(q)
        value, last, others = np.empty(width[agent] * choices), begin, 0
        for index in range(len(value)):
            value[index] = 0.0
        for entry in range(begin, end):
            if entry == last:
                last, others = split(entries.joint_type, entry, end, width, types), 0
                for other in range(agents):
                    others += stride[other] * action[other, types[other]] * (other != agent)
            for choice in range(choices):
                joint_action = others + choice * stride[agent] if adapting else choice
                gain = entries.chance[entry] * q[joint_action, entries.state[entry]]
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
    rules: Rules,
    next_width: Ints,
    salt: int,
    work: Scratch,
) -> None:
    """With `salt` 0, add the next occupancy to `work.dense`. With any other, add to `work.sketch`
    each edge's mass over the next state and the others' targets, hashed by that salt.
    """
    sights, prediction, types, target = tables.observation, work.prediction, work.types, work.target
    (agents, most_types, observations), states, end = target.shape, len(prediction.chance), begin
    while end < limit:
        begin, end, block = end, split(entries.joint_type, end, limit, width, types), int64(0)
        for agent in range(agents):
            block += states * tables.action_stride[agent] * rules.action[agent, types[agent]]
        for index in range(predict(tables.transition, block, entries, begin, end, prediction)):
            arrival = prediction.state[index]
            chance, prediction.chance[arrival] = prediction.chance[arrival], 0.0
            row = tables.observation_row[np.uint64(block + arrival)]
            for sight in range(sights.first[row], sights.first[row + np.uint64(1)]):
                observed, mass, joint = sights.column[sight], chance * sights.chance[sight], 0
                for agent in range(agents if mass > 0 else 0):
                    own, seen = np.uint64(types[agent]), tables.seen[observed, agent]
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
    target: Small,
    agent: int,
    parents: int,
    wanted: int,
    child: Small,
    node_of: Small,
) -> int:
    """Group one agent's edges into types, in `child`, and return how many. `sketch` is left 0.

    Each node that is reached gets a type, founded by its heaviest edge. Then the edge whose belief
    is served worst founds another, until there are `wanted`. Edges join the nearest founder.
    """
    observations, bins, most = target.shape[2], sketch.shape[2], parents * target.shape[2]
    edges, goal, joined = (
        np.empty(most, np.uint32),
        np.empty(most, np.uint32),
        np.empty(most, np.uint32),
    )
    mass, distance, count = np.empty(most), np.empty(most), 0
    for parent in range(parents):
        for seen in range(observations):
            child[agent, parent, seen], edge, total = (
                UNSEEN,
                np.uint64(parent * observations + seen),
                0.0,
            )
            for index in range(bins):
                total += sketch[agent, edge, index]
            if total > 0:
                for index in range(bins):
                    sketch[agent, edge, index] /= total
                edges[count], goal[count] = edge, target[agent, parent, seen]
                mass[count], distance[count] = total, np.inf
                count += 1

    types = 0
    while True:
        founder, urgency, homeless = 0, 0.0, False
        for at in range(count):
            if distance[at] == np.inf:
                if not homeless or mass[at] > urgency:
                    founder, urgency, homeless = at, mass[at], True
            elif not homeless and distance[at] > SAME_BELIEF and mass[at] * distance[at] > urgency:
                founder, urgency = at, mass[at] * distance[at]
        if not homeless and (types >= wanted or urgency == 0):
            break
        for at in range(count):
            if goal[at] == goal[founder]:
                apart = 0.0
                for index in range(bins):
                    apart += abs(
                        sketch[agent, edges[at], index] - sketch[agent, edges[founder], index]
                    )
                if apart < distance[at]:
                    joined[at], distance[at] = types, apart
        node_of[agent, types] = goal[founder]
        types += 1

    for at in range(count):
        child[agent, edges[at] // observations, edges[at] % observations] = joined[at]
        for index in range(bins):
            sketch[agent, edges[at], index] = 0.0
    return types
