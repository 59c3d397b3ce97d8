"""The backward pass: a new policy, built from the last step to the first."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tandem.plan.compiled import inlined, int64, kernel, subroutine
from tandem.plan.graph.layers import UNSEEN, Ints32, Layers, Outcomes, Trajectories, random_index
from tandem.plan.graph.sweeps.game import (
    DecisionRules,
    Game,
    Payoffs,
    Size,
    best_response,
    fill_payoffs,
    size_of,
)
from tandem.plan.graph.sweeps.nodes import choose_nodes, copy_rule, sum_payoffs, value_nodes
from tandem.plan.graph.sweeps.perturb import perturb
from tandem.plan.graph.sweeps.values import back_up
from tandem.plan.problem import Flags, Floats, Ints
from tandem.plan.tabular.tables import Tables

ABSENT = -1
"""The row of a trajectory at a step that it does not cover."""

MAX_ROUNDS = 6  # of best responses
EVERYONE = -1  # as a set of agents, which has a bit for each


class BackwardOptions(NamedTuple):
    """What a backward pass plans for."""

    rows: Ints  # [trajectory, step]: where each occupancy is stored
    room: Ints  # [trajectory]: how many nodes it may add to a layer
    reachable: Flags  # [step, state]; the last row stands for all later steps
    restarts: float  # of each game, on average
    min_gain: float  # what a node must earn to be kept
    negligible: float  # a gain no larger than this is rounding
    discount: float
    seed: int


class BackwardBuffers(NamedTuple):
    """One thread's working memory, for layers of up to a given width."""

    values: Floats  # [step % 2, state * joint nodes + joint node]
    rules: DecisionRules
    trial: DecisionRules
    payoffs: Payoffs
    outcomes: Outcomes
    types: Ints  # [agent]
    ones: Ints  # [agent]: the widths after the last step
    scores: Floats  # [joint node], or [candidate node]
    node_values: Floats  # [type, candidate node]
    choice: Ints32  # [first or second, type]

    @classmethod
    def empty(cls, tables: Tables, width: int) -> BackwardBuffers:
        agents = len(tables.action_count)
        _, action, successor = Layers.empty(tables, 2, width)
        return cls(
            values=np.zeros((2, tables.reward.shape[1] * width**agents)),
            rules=DecisionRules(action[0], successor[0]),
            trial=DecisionRules(action[1], successor[1]),
            payoffs=Payoffs.empty(tables, width),
            outcomes=Outcomes.empty(tables),
            types=np.zeros(agents, np.int64),
            ones=np.ones(agents, np.int64),
            scores=np.zeros(width**agents + width),
            node_values=np.zeros((width, 2 * width)),
            choice=np.zeros((2, width), np.int32),
        )


@kernel
def improve(
    tables: Tables,
    trajectories: Trajectories,
    sweep: BackwardOptions,
    policy: Layers,
    node_of: Ints32,
    work: BackwardBuffers,
    stop: Flags,
) -> None:
    """Fill `policy`, and `work.values[0]` with the values of its first layer.

    At each step, solve each trajectory's game against the next layer, add its rules to this layer
    as nodes, and then value every joint node.

    `node_of[trajectory, agent, type]` holds the next step's new nodes, or else `UNSEEN`.
    """
    np.random.seed(sweep.seed)
    horizon, agents, most_nodes = policy.action.shape
    payoffs = work.payoffs
    future_width = work.ones
    work.values[horizon % 2, : tables.reward.shape[1]] = 0.0
    for step in range(horizon - 1, -1, -1):
        future = work.values[(step + 1) % 2]
        width = policy.width[step]
        width[:] = 0
        layer = DecisionRules(policy.action[step], policy.successor[step])
        full = False
        for index in range(len(sweep.rows)):
            row = sweep.rows[index, step]
            if stop[0]:
                return
            if row == ABSENT or full:
                node_of[index, :, 0] = UNSEEN
                continue
            begin, end = trajectories.span[row, 0], trajectories.span[row, 1]
            types = trajectories.types.width[row]
            game = Game(trajectories.entries, begin, end, types, future, future_width)
            initial_rules(trajectories.types, row, node_of, index, future_width, work.trial)
            outdated = solve_game(tables, game, sweep, work)
            for agent in range(agents):
                if outdated >> agent & 1:
                    fill_payoffs(
                        tables, game, work.rules, agent, payoffs, work.outcomes, work.types
                    )
                room = min(sweep.room[index], most_nodes - width[agent])
                size = size_of(tables, game, agent)
                width[agent] += add_nodes(
                    agent, size, layer, width[agent], room, sweep.min_gain, work
                )
                full |= width[agent] == most_nodes
                for own in range(most_nodes):
                    node_of[index, agent, own] = work.choice[0, own if own < types[agent] else 0]
                for own in range(types[agent]):
                    if copy_rule(layer, int64(work.choice[0, own]), work.rules, own, agent):
                        outdated = EVERYONE
        possible = sweep.reachable[min(step, len(sweep.reachable) - 1)]
        scale = sweep.discount if step else 1.0
        back_up(tables, layer, width, possible, future, future_width, scale, work.values[step % 2])
        future_width = width


@subroutine
def initial_rules(
    types: Layers, row: int, node_of: Ints32, index: int, future_width: Ints, out: DecisionRules
) -> None:
    """The rules that traced a trajectory, led on to the new nodes of the types that follow."""
    for agent in range(len(future_width)):
        any_node = random_index(future_width[agent])
        placed = node_of[index, agent, 0] != UNSEEN
        for own in range(types.width[row, agent]):
            out.action[agent, own] = types.action[row, agent, own]
            for seen in range(types.successor.shape[3]):
                child = types.successor[row, agent, own, seen]
                node = node_of[index, agent, 0 if child == UNSEEN else child]  # 0 is the likeliest
                out.successor[agent, own, seen] = node if placed else any_node


@inlined
def solve_game(tables: Tables, game: Game, sweep: BackwardOptions, work: BackwardBuffers) -> int:
    """Alternating maximisation from `work.trial`, and from perturbed copies of the best so far,
    which is left in `work.rules`. Returns the set of agents whose payoffs do not match that.
    """
    agents = len(game.width)
    best = -np.inf
    outdated = EVERYONE
    for attempt in range(1 + int64(sweep.restarts + np.random.random()) * (agents > 1)):
        if attempt:
            perturb(tables, game, work.trial, work.outcomes, work.types, work.scores)
        agent = random_index(agents)
        value = -np.inf
        converged = 0
        outdated = EVERYONE
        for _ in range(MAX_ROUNDS * agents):
            if outdated >> agent & 1:
                fill_payoffs(
                    tables, game, work.trial, agent, work.payoffs, work.outcomes, work.types
                )
            size = size_of(tables, game, agent)
            responded, changed = best_response(work.payoffs, agent, size, agent, work.trial)
            outdated = (EVERYONE if changed else outdated) & ~(1 << agent)
            converged = 1 if responded > value + sweep.negligible else converged + 1
            value = responded
            agent = (agent + 1) % agents
            if converged == agents:
                break
        better = value > best + sweep.negligible
        source, target = (work.trial, work.rules) if better else (work.rules, work.trial)
        best = value if better else best
        for agent in range(agents):
            for own in range(game.width[agent]):
                if copy_rule(source, own, target, own, agent) and not better:
                    outdated = EVERYONE
    return outdated


@inlined
def add_nodes(
    agent: int,
    size: Size,
    layer: DecisionRules,
    old: int,
    room: int,
    min_gain: float,
    work: BackwardBuffers,
) -> int:
    """Find each of one agent's types a node, in `work.choice[0]`, and return how many are new.

    A new node gets the rule that is best for all of its types together.
    """
    payoffs = work.payoffs
    trial = work.trial
    types, actions, observations, nodes = size
    best_response(payoffs, agent, size, agent, trial)
    value_nodes(payoffs, agent, size, layer, old, work.node_values, 0)
    value_nodes(payoffs, agent, size, trial, types, work.node_values, old)
    added = choose_nodes(work.node_values, types, old, room, min_gain, work.choice, work.scores)
    sum_payoffs(payoffs, agent, size, work.choice, old)
    best_response(payoffs, len(work.types), (added, actions, observations, nodes), agent, trial)
    for new in range(added):
        copy_rule(trial, new, layer, old + new, agent)
    return added
