"""One step's Bayesian game: each type chooses an action, and a next node for each observation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tandem.plan.compiled import int64, kernel
from tandem.plan.problem import Floats, Ints
from tandem.plan.solvers.graph.layers import TINY, Occupancies, Prediction, Small, predict, split
from tandem.plan.tables import Tables


class Game(NamedTuple):
    entries: Occupancies
    begin: int  # of its occupancy in `entries`
    end: int
    width: Ints  # [agent]: how many types
    future: Floats  # [state * joint nodes + joint node]: the discounted values of the next layer
    future_width: Ints  # [agent]


class Rules(NamedTuple):
    """A decision rule for each agent."""

    action: Small  # [agent, type]
    successor: Small  # [agent, type, observation]


class Payoffs(NamedTuple):
    """What an agent's choices earn while the others keep their rules, times its type's chance.

    There is a sheet for each agent, and a spare. Where `mass` is 0, `future` holds rubbish.
    """

    reward: Floats  # [sheet, type, action]
    mass: Floats  # [sheet, type, action, observation]
    future: Floats  # [sheet, type, action, observation, next node]

    @classmethod
    def empty(cls, tables: Tables, width: int) -> Payoffs:
        shape = (len(tables.action_count) + 1, width, tables.action_count.max())
        edges = (*shape, tables.observation_count.max())
        return cls(np.zeros(shape), np.zeros(edges), np.zeros((*edges, width)))


@kernel
def fill_payoffs(
    tables: Tables,
    game: Game,
    rules: Rules,
    agent: int,
    out: Payoffs,
    prediction: Prediction,
    types: Ints,
) -> None:
    """Fill `agent`'s sheet. Most of a search's time is spent here."""
    sights, entries, agents, states = (
        tables.observation,
        game.entries,
        len(types),
        len(prediction.chance),
    )
    me, nodes, stride = np.uint64(agent), np.uint64(game.future_width[agent]), 1
    for other in range(agent + 1, agents):
        stride *= game.future_width[other]
    for kind in range(game.width[me]):
        for action in range(tables.action_count[me]):
            out.reward[me, kind, action] = 0.0
            for index in range(tables.observation_count[me]):
                out.mass[me, kind, action, index] = 0.0

    end = game.begin
    while end < game.end:
        begin, end = end, split(entries.joint_type, end, game.end, game.width, types)
        own, others_action = np.uint64(types[me]), 0
        for other in range(agents):
            if other != agent:
                others_action += tables.action_stride[other] * rules.action[other, types[other]]
        for action in range(tables.action_count[me]):
            joint_action, reward = others_action + action * tables.action_stride[me], 0.0
            for entry in range(np.uint64(begin), np.uint64(end)):
                reward += entries.chance[entry] * tables.reward[joint_action, entries.state[entry]]
            out.reward[me, own, action] += reward
            block = joint_action * states
            for index in range(predict(tables.transition, block, entries, begin, end, prediction)):
                arrival = prediction.state[index]
                chance, prediction.chance[arrival] = prediction.chance[arrival], 0.0
                row = tables.observation_row[np.uint64(block + arrival)]
                for sight in range(sights.first[row], sights.first[row + np.uint64(1)]):
                    observed, weight = sights.column[sight], chance * sights.chance[sight] + TINY
                    first = int64(arrival)  # becomes the place of this agent's node 0
                    for other in range(agents):
                        theirs, seen = np.uint64(types[other]), tables.seen[observed, other]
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
    payoffs: Payoffs, sheet: int, size: tuple[int, int, int, int], agent: int, out: Rules
) -> tuple[float, bool]:
    """Give each of `agent`'s types its best choices. Returns their value, and if any has changed.

    `size` is how many types, actions, observations and next nodes there are. After an observation
    that a type never gets, it goes on as whichever type and action get it most.
    """
    types, actions, observations, nodes = size
    mass, future, page, total, changed = payoffs.mass, payoffs.future, np.uint64(sheet), 0.0, False
    for own in range(types):
        best, chosen = -np.inf, 0
        for action in range(actions):
            value = payoffs.reward[page, own, action]
            for seen in range(observations):
                if mass[page, own, action, seen] > 0:
                    most = -np.inf
                    for node in range(nodes):
                        here = future[page, own, action, seen, node]
                        most = here if here > most else most
                    value += most
            if value > best:
                best, chosen = value, action
        changed |= out.action[agent, own] != chosen
        total, out.action[agent, own] = total + best, chosen

    for seen in range(observations):
        usual = -1
        for own in range(types):
            like, action, chosen = own, int64(out.action[agent, own]), usual
            heaviest = got = mass[page, own, action, seen]
            for other in range(types if got == 0 and usual < 0 else 0):
                for choice in range(actions):
                    if mass[page, other, choice, seen] > heaviest:
                        heaviest, like, action = mass[page, other, choice, seen], other, choice
            if got > 0 or usual < 0:
                most, chosen = -np.inf, 0
                for node in range(nodes if heaviest else 0):
                    if future[page, like, action, seen, node] > most:
                        most, chosen = future[page, like, action, seen, node], node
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
    sights, block, joint_nodes = tables.observation, joint_action * len(prediction.chance), 1
    for agent in range(len(game.future_width)):
        joint_nodes *= game.future_width[agent]
    for joint in range(joint_nodes):
        out[joint] = 0.0
    for index in range(predict(tables.transition, block, game.entries, *span, prediction)):
        arrival, likelihood = prediction.state[index], 0.0
        row = tables.observation_row[block + arrival]
        for sight in range(sights.first[row], sights.first[row + 1]):
            likelihood += sights.chance[sight] * (observed < 0 or sights.column[sight] == observed)
        weight, prediction.chance[arrival] = likelihood * prediction.chance[arrival], 0.0
        for joint in range(joint_nodes if likelihood else 0):
            out[joint] += weight * game.future[np.uint64(arrival * joint_nodes + joint)]
    best = 0
    for joint in range(joint_nodes):
        best = joint if out[joint] > out[best] else best
    return best
