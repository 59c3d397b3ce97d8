"""One step's Bayesian game: each type chooses an action, and a next node for each observation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tandem.plan.compiled import int64, kernel
from tandem.plan.graph.layers import (
    TINY,
    Ints32,
    Occupancies,
    Prediction,
    decode_joint_type,
    predict,
)
from tandem.plan.problem import Floats, Ints
from tandem.plan.tabular.tables import Tables


class Game(NamedTuple):
    """An occupancy, and the values of the layer that follows it."""

    entries: Occupancies
    begin: int  # of its occupancy in `entries`
    end: int
    width: Ints  # [agent]: how many types
    future: Floats  # [state * joint nodes + joint node]: the discounted values of the next layer
    future_width: Ints  # [agent]


class DecisionRules(NamedTuple):
    """For each agent, what each of its types does, and where each observation leads it."""

    action: Ints32  # [agent, type]
    successor: Ints32  # [agent, type, observation]


class Payoffs(NamedTuple):
    """What an agent's choices earn while the others keep their rules, times its type's probability.

    There is a slot for each agent, and a spare one. Where `mass` is 0, `future` is undefined.
    """

    reward: Floats  # [slot, type, action]
    mass: Floats  # [slot, type, action, observation]
    future: Floats  # [slot, type, action, observation, next node]

    @classmethod
    def empty(cls, tables: Tables, width: int) -> Payoffs:
        shape = (len(tables.action_count) + 1, width, tables.action_count.max())
        edges = (*shape, tables.observation_count.max())
        return cls(np.zeros(shape), np.zeros(edges), np.zeros((*edges, width)))


@kernel
def fill_payoffs(
    tables: Tables,
    game: Game,
    rules: DecisionRules,
    agent: int,
    out: Payoffs,
    prediction: Prediction,
    types: Ints,
) -> None:
    """Fill `agent`'s slot. Most of a search's time is spent here."""
    observation_table = tables.observation
    entries = game.entries
    agents = len(types)
    states = len(prediction.probability)
    me = np.uint64(agent)
    nodes = np.uint64(game.future_width[agent])
    stride = 1
    for other in range(agent + 1, agents):
        stride *= game.future_width[other]
    for own_type in range(game.width[me]):
        for action in range(tables.action_count[me]):
            out.reward[me, own_type, action] = 0.0
            for index in range(tables.observation_count[me]):
                out.mass[me, own_type, action, index] = 0.0

    end = game.begin
    while end < game.end:
        begin = end
        end = decode_joint_type(entries.joint_type, end, game.end, game.width, types)
        own = np.uint64(types[me])
        others_action = 0
        for other in range(agents):
            if other != agent:
                others_action += tables.action_stride[other] * rules.action[other, types[other]]
        for action in range(tables.action_count[me]):
            joint_action = others_action + action * tables.action_stride[me]
            reward = 0.0
            for entry in range(np.uint64(begin), np.uint64(end)):
                reward += (
                    entries.probability[entry] * tables.reward[joint_action, entries.state[entry]]
                )
            out.reward[me, own, action] += reward
            block = joint_action * states
            for index in range(predict(tables.transition, block, entries, begin, end, prediction)):
                arrival = prediction.state[index]
                probability = prediction.probability[arrival]
                prediction.probability[arrival] = 0.0
                row = tables.observation_row[np.uint64(block + arrival)]
                for outcome in range(
                    observation_table.first[row], observation_table.first[row + np.uint64(1)]
                ):
                    observed = observation_table.column[outcome]
                    weight = probability * observation_table.probability[outcome] + TINY
                    first = int64(arrival)  # becomes the place of this agent's node 0
                    for other in range(agents):
                        theirs = np.uint64(types[other])
                        seen = tables.seen[observed, other]
                        node = rules.successor[other, theirs, seen] * (other != agent)
                        first = first * game.future_width[other] + node
                    seen = tables.seen[observed, me]
                    if out.mass[me, own, action, seen] == 0:
                        for after in range(nodes):
                            value = game.future[np.uint64(first + int64(after) * stride)]
                            out.future[me, own, action, seen, after] = weight * value
                    else:
                        for after in range(nodes):
                            value = game.future[np.uint64(first + int64(after) * stride)]
                            out.future[me, own, action, seen, after] += weight * value
                    out.mass[me, own, action, seen] += weight


@kernel
def best_response(
    payoffs: Payoffs, slot: int, size: tuple[int, int, int, int], agent: int, out: DecisionRules
) -> tuple[float, bool]:
    """Give each of `agent`'s types its best choices. Returns their value, and if any has changed.

    `size` is how many types, actions, observations and next nodes there are. After an observation
    that a type never gets, it goes on as whichever type and action get it most.
    """
    types, actions, observations, nodes = size
    mass = payoffs.mass
    future = payoffs.future
    row = np.uint64(slot)
    total = 0.0
    changed = False
    for own in range(types):
        best = -np.inf
        chosen = 0
        for action in range(actions):
            value = payoffs.reward[row, own, action]
            for seen in range(observations):
                if mass[row, own, action, seen] > 0:
                    most = -np.inf
                    for node in range(nodes):
                        here = future[row, own, action, seen, node]
                        most = here if here > most else most
                    value += most
            if value > best:
                best = value
                chosen = action
        changed |= out.action[agent, own] != chosen
        total = total + best
        out.action[agent, own] = chosen

    for seen in range(observations):
        usual = -1
        for own in range(types):
            like = own
            action = int64(out.action[agent, own])
            chosen = usual
            heaviest = got = mass[row, own, action, seen]
            for other in range(types if got == 0 and usual < 0 else 0):
                for choice in range(actions):
                    if mass[row, other, choice, seen] > heaviest:
                        heaviest = mass[row, other, choice, seen]
                        like = other
                        action = choice
            if got > 0 or usual < 0:
                most = -np.inf
                chosen = 0
                for node in range(nodes if heaviest else 0):
                    if future[row, like, action, seen, node] > most:
                        most = future[row, like, action, seen, node]
                        chosen = node
                usual = usual if got else chosen
            changed |= out.successor[agent, own, seen] != chosen
            out.successor[agent, own, seen] = chosen
    return total, changed


@kernel
def score_joint_nodes(
    tables: Tables,
    game: Game,
    span: tuple[int, int],
    joint_action: int,
    observed: int,
    prediction: Prediction,
    out: Floats,
) -> int:
    """The next joint node that is best for some entries, after a joint action and one joint
    observation, or after any if that is negative.
    """
    observation_table = tables.observation
    block = joint_action * len(prediction.probability)
    joint_nodes = 1
    for agent in range(len(game.future_width)):
        joint_nodes *= game.future_width[agent]
    for joint in range(joint_nodes):
        out[joint] = 0.0
    for index in range(predict(tables.transition, block, game.entries, *span, prediction)):
        arrival = prediction.state[index]
        likelihood = 0.0
        row = tables.observation_row[block + arrival]
        for outcome in range(observation_table.first[row], observation_table.first[row + 1]):
            likelihood += observation_table.probability[outcome] * (
                observed < 0 or observation_table.column[outcome] == observed
            )
        weight = likelihood * prediction.probability[arrival]
        prediction.probability[arrival] = 0.0
        for joint in range(joint_nodes if likelihood else 0):
            out[joint] += weight * game.future[np.uint64(arrival * joint_nodes + joint)]
    best = 0
    for joint in range(joint_nodes):
        best = joint if out[joint] > out[best] else best
    return best
