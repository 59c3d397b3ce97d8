"""One step's Bayesian game: each type chooses an action, and a next node for each observation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tandem.plan.compiled import int64, subroutine
from tandem.plan.graph.layers import (
    Ints32,
    Occupancies,
    Outcomes,
    decode_joint_type,
    joint_action_of,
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


Size = tuple[int, int, int, int]
"""How many types, actions, observations and next nodes one agent has in a game."""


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


@subroutine
def size_of(tables: Tables, game: Game, agent: int) -> Size:
    actions, observations = tables.action_count[agent], tables.observation_count[agent]
    return game.width[agent], actions, observations, game.future_width[agent]


@subroutine
def fill_payoffs(
    tables: Tables,
    game: Game,
    rules: DecisionRules,
    agent: int,
    out: Payoffs,
    outcomes: Outcomes,
    types: Ints,
) -> None:
    """Fill `agent`'s slot. Most of a search's time is spent here."""
    entries = game.entries
    me = np.uint64(agent)
    nodes = np.uint64(game.future_width[agent])
    stride = 1  # between this agent's next nodes in `game.future`
    for other in range(agent + 1, len(types)):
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
        others_action = joint_action_of(tables.action_stride, rules.action, types, agent)
        for action in range(tables.action_count[me]):
            joint_action = others_action + action * tables.action_stride[me]
            reward = 0.0
            for at in range(np.uint64(begin), np.uint64(end)):
                reward += entries.probability[at] * tables.reward[joint_action, entries.state[at]]
            out.reward[me, own, action] += reward
            for outcome in range(predict(tables, joint_action, entries, begin, end, outcomes)):
                observed, weight = outcomes.observed[outcome], outcomes.probability[outcome]
                first = int64(outcomes.state[outcome])  # becomes the place of its own node 0
                for other in range(len(types)):
                    seen = tables.seen[observed, other]
                    node = rules.successor[other, np.uint64(types[other]), seen] * (other != agent)
                    first = first * game.future_width[other] + node
                seen = tables.seen[observed, me]
                begun = out.mass[me, own, action, seen] != 0
                out.mass[me, own, action, seen] += weight
                for after in range(nodes):
                    so_far = out.future[me, own, action, seen, after] if begun else 0.0
                    value = game.future[np.uint64(first + int64(after) * stride)]
                    out.future[me, own, action, seen, after] = so_far + weight * value


@subroutine
def best_response(
    payoffs: Payoffs, slot: int, size: Size, agent: int, out: DecisionRules
) -> tuple[float, bool]:
    """Give each of `agent`'s types its best choices. Returns their value, and if any has changed.

    After an observation that a type never gets, it goes on as the type and action that get it most.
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
        total += best
        out.action[agent, own] = chosen

    for seen in range(observations):
        usual = -1  # the next node for types that never get this observation, once it is known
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
