"""Random changes to a game's decision rules, which lead best responses out of a local optimum."""

import numpy as np

from tandem.plan.compiled import int64, subroutine
from tandem.plan.graph import layers
from tandem.plan.graph.layers import NOBODY, Outcomes, random_index
from tandem.plan.graph.sweeps.game import DecisionRules, Game
from tandem.plan.problem import Floats, Ints
from tandem.plan.tabular.tables import Tables, draw

ANY = -1
"""In place of a joint observation."""


@subroutine
def perturb(
    tables: Tables,
    game: Game,
    rules: DecisionRules,
    outcomes: Outcomes,
    types: Ints,
    scores: Floats,
) -> None:
    """Change either every type, or only those of one likely joint type.

    Most often they are sent to the joint node that is best for that joint type, after one likely
    joint observation or after any. No agent would go there alone, and a random draw seldom does.
    """
    entries = game.entries
    entry = game.begin
    left = np.random.random()
    while entry < game.end - 1 and left > entries.probability[entry]:
        left -= entries.probability[entry]
        entry += 1
    begin = entry
    while begin > game.begin and entries.joint_type[begin - 1] == entries.joint_type[entry]:
        begin -= 1
    end = layers.decode_joint_type(entries.joint_type, begin, game.end, game.width, types)

    all_types, same_choice = np.random.random() < 0.5, np.random.random() < 0.5
    targeted = np.random.random() < 0.6
    new_successors = not targeted and np.random.random() < 0.6
    new_actions = np.random.random() < 0.5 or not (targeted or new_successors)
    for agent in range(len(types)):
        actions = tables.action_count[agent]
        action = random_index(actions)
        for own in range(game.width[agent]):
            if new_actions and (all_types or own == types[agent]):
                rules.action[agent, own] = action if same_choice else random_index(actions)
    if not (targeted or new_successors):
        return

    observed = ANY
    best = 0
    if targeted:
        joint_action = layers.joint_action_of(tables.action_stride, rules.action, types, NOBODY)
        if np.random.random() < 0.5:
            block = joint_action * tables.reward.shape[1]
            arrival = draw(tables.transition, block + entries.state[entry], np.random.random())
            row = int64(tables.observation_row[block + arrival])
            observed = draw(tables.observation, row, np.random.random())
        joint_nodes = layers.product(game.future_width)
        scores[:joint_nodes] = 0.0
        for outcome in range(layers.predict(tables, joint_action, entries, begin, end, outcomes)):
            if observed == ANY or observed == outcomes.observed[outcome]:
                first = outcomes.state[outcome] * joint_nodes
                for joint in range(joint_nodes):
                    scores[joint] += outcomes.probability[outcome] * game.future[first + joint]
        best = layers.argmax(scores, 0, joint_nodes)
    for agent in range(len(types) - 1, -1, -1):
        nodes = game.future_width[agent]
        node = best % nodes if targeted else random_index(nodes)
        best //= nodes
        for own in range(game.width[agent]):
            for seen in range(tables.observation_count[agent]):
                chosen = all_types or own == types[agent]
                if chosen and (observed == ANY or seen == tables.seen[observed, agent]):
                    same = targeted or same_choice
                    rules.successor[agent, own, seen] = node if same else random_index(nodes)
