"""The exact value of every joint node of a layer, from those of the next."""

import numpy as np

from tandem.plan.compiled import allocating_subroutine
from tandem.plan.graph.layers import product
from tandem.plan.graph.sweeps.game import DecisionRules
from tandem.plan.problem import Flags, Floats, Ints
from tandem.plan.tabular.tables import Tables


@allocating_subroutine
def back_up(
    tables: Tables,
    nodes: DecisionRules,
    width: Ints,
    possible: Flags,
    future: Floats,
    future_width: Ints,
    scale: float,
    out: Floats,
) -> None:
    """Fill `out[state * joint nodes + joint node]`, times `scale`, for the `possible` states.

    Joint nodes that share a joint action are handled together, so the inner loops run over them.
    """
    transition, observation = tables.transition, tables.observation
    joint_actions, states = tables.reward.shape
    agents, _, observations = nodes.successor.shape
    joint_nodes, future_nodes = product(width), product(future_width)

    # Chain the joint nodes of each joint action into a list, counting from 1.
    head = np.zeros(joint_actions, np.int64)
    link = np.zeros(joint_nodes + 1, np.int64)
    for joint in range(joint_nodes):
        joint_action = 0
        rest = joint
        for agent in range(agents - 1, -1, -1):
            joint_action += tables.action_stride[agent] * nodes.action[agent, rest % width[agent]]
            rest //= width[agent]
        link[joint + 1] = head[joint_action]
        head[joint_action] = joint + 1

    # A member's next joint node is the sum of an offset for each agent's observation.
    offset = np.empty((agents * observations, joint_nodes), np.uint32)
    members, following = np.empty(joint_nodes, np.uint32), np.empty(joint_nodes, np.uint32)
    total = np.empty(joint_nodes)
    on_arrival = np.empty((states, joint_nodes))  # each member's value after reaching a state
    known_for = np.zeros(states, np.int64)  # 1 + the joint action for which that was worked out
    for joint_action in range(joint_actions):
        count = 0
        joint = head[joint_action]
        block = joint_action * states
        while joint:
            members[count] = joint - 1
            rest = joint - 1
            stride = 1
            for agent in range(agents - 1, -1, -1):
                node = rest % width[agent]
                rest //= width[agent]
                for seen in range(observations):
                    after = nodes.successor[agent, node, seen]
                    offset[agent * observations + seen, count] = stride * after
                stride *= future_width[agent]
            count += 1
            joint = link[joint]

        size = np.uint64(count)
        for state in range(states if count else 0):
            if not possible[state]:
                continue
            for member in range(size):
                total[member] = tables.reward[joint_action, state]
            for move in range(transition.first[block + state], transition.first[block + state + 1]):
                arrival, probability = transition.column[move], transition.probability[move]
                if known_for[arrival] <= joint_action:
                    known_for[arrival] = joint_action + 1
                    row = tables.observation_row[block + arrival]
                    for member in range(size):
                        on_arrival[arrival, member] = 0.0
                    for outcome in range(observation.first[row], observation.first[row + 1]):
                        for agent in range(agents):
                            seen = tables.seen[observation.column[outcome], agent]
                            edge = np.uint64(agent * observations + seen)
                            for member in range(size):
                                before = following[member] if agent else arrival * future_nodes
                                following[member] = before + offset[edge, member]
                        likelihood = observation.probability[outcome]
                        for member in range(size):
                            on_arrival[arrival, member] += likelihood * future[following[member]]
                for member in range(size):
                    total[member] += probability * on_arrival[arrival, member]
            for member in range(size):
                out[np.uint64(state * joint_nodes + members[member])] = scale * total[member]
