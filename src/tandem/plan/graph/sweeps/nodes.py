"""Turning the rules of many types into a few nodes of the layer that all trajectories share."""

import numpy as np

from tandem.plan.compiled import subroutine
from tandem.plan.graph.layers import Ints32
from tandem.plan.graph.sweeps.game import DecisionRules, Payoffs, Size
from tandem.plan.problem import Floats


@subroutine
def value_nodes(
    payoffs: Payoffs,
    agent: int,
    size: Size,
    nodes: DecisionRules,
    count: int,
    out: Floats,
    first: int,
) -> None:
    """`out[type, first + node]`: what each type would earn at each of `count` nodes."""
    types, _, observations, _ = size
    for node in range(count):
        action = np.uint32(nodes.action[agent, node])
        for own in range(types):
            total = payoffs.reward[agent, own, action]
            for seen in range(observations):
                if payoffs.mass[agent, own, action, seen] > 0:
                    after = np.uint32(nodes.successor[agent, node, seen])
                    total += payoffs.future[agent, own, action, seen, after]
            out[own, first + node] = total


@subroutine
def choose_nodes(
    value: Floats, types: int, old: int, room: int, min_gain: float, choice: Ints32, loss: Floats
) -> int:
    """Give each type a node, in `choice[0]`, by backward elimination. Return how many are new.

    The candidates in `value[type, candidate]` are `old` nodes, then one for each type. Of those,
    the one whose types lose least by their second choice is dropped, again and again, until at most
    `room` are left and each earns more than `min_gain`. The rest are numbered from `old` on.
    """
    candidates = old + types
    for candidate in range(candidates):
        loss[candidate] = 0.0  # infinite once it is dropped
    for left in range(types, -1, -1):
        for own in range(types):
            if left == types or loss[choice[0, own]] + loss[choice[1, own]] == np.inf:
                best = -np.inf
                runner_up = -np.inf
                first = 0
                second = 0
                for candidate in range(candidates):
                    if loss[candidate] < np.inf and value[own, candidate] > runner_up:
                        runner_up = value[own, candidate]
                        second = candidate
                        if runner_up > best:
                            best, runner_up, first, second = runner_up, best, second, first
                choice[0, own] = first
                choice[1, own] = second
        if left == 0 or old + left == 1:
            break
        for candidate in range(candidates):
            loss[candidate] = np.inf if loss[candidate] == np.inf else 0.0
        for own in range(types):
            loss[choice[0, own]] += value[own, choice[0, own]] - value[own, choice[1, own]]
        cheapest = old
        for candidate in range(old, candidates):
            cheapest = candidate if loss[candidate] <= loss[cheapest] else cheapest
        if left <= room and loss[cheapest] > min_gain:
            break
        loss[cheapest] = np.inf

    added = 0
    for own in range(types):
        choice[1, own] = choice[0, own]
        twin = 0
        while choice[1, twin] != choice[1, own]:
            twin += 1
        if choice[1, own] >= old:
            choice[0, own] = choice[0, twin] if twin < own else old + added
            added += twin == own
    return added


@subroutine
def sum_payoffs(payoffs: Payoffs, agent: int, size: Size, choice: Ints32, old: int) -> None:
    """On the spare slot, sum the payoffs of the types that chose each new node."""
    types, actions, observations, nodes = size
    reward, mass, future = payoffs
    spare = len(reward) - 1
    begun = 0
    for own in range(types):
        new = choice[0, own] - old
        for action in range(actions if new >= 0 else 0):
            before = reward[spare, new, action] if new < begun else 0.0
            reward[spare, new, action] = before + reward[agent, own, action]
            for seen in range(observations):
                had = mass[spare, new, action, seen] if new < begun else 0.0
                mass[spare, new, action, seen] = had + mass[agent, own, action, seen]
                for node in range(nodes if mass[agent, own, action, seen] else 0):
                    before = future[spare, new, action, seen, node] if had else 0.0
                    future[spare, new, action, seen, node] = (
                        before + future[agent, own, action, seen, node]
                    )
        begun += new == begun


@subroutine
def copy_rule(
    source: DecisionRules, own_type: int, target: DecisionRules, node: int, agent: int
) -> bool:
    """Returns whether the target has changed."""
    changed = target.action[agent, node] != source.action[agent, own_type]
    target.action[agent, node] = source.action[agent, own_type]
    for seen in range(source.successor.shape[2]):
        changed |= target.successor[agent, node, seen] != source.successor[agent, own_type, seen]
        target.successor[agent, node, seen] = source.successor[agent, own_type, seen]
    return changed
