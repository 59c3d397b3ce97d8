"""Random changes to a game's decision rules, which lead best responses out of a local optimum."""

import numpy as np

from tandem.plan.compiled import inlined, int64
from tandem.plan.graph.layers import Prediction, decode_joint_type, random_index
from tandem.plan.graph.sweeps.game import DecisionRules, Game, score_joint_nodes
from tandem.plan.problem import Floats, Ints
from tandem.plan.tabular.tables import Tables, draw


@inlined
def perturb(
    tables: Tables,
    game: Game,
    rules: DecisionRules,
    prediction: Prediction,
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
        left = left - entries.probability[entry]
        entry = entry + 1
    begin = entry
    while begin > game.begin and entries.joint_type[begin - 1] == entries.joint_type[entry]:
        begin -= 1
    end = decode_joint_type(entries.joint_type, begin, game.end, game.width, types)

    all_types, same_choice = np.random.random() < 0.5, np.random.random() < 0.5
    targeted = np.random.random() < 0.6
    new_successors = not targeted and np.random.random() < 0.6
    new_actions = np.random.random() < 0.5 or not (targeted or new_successors)
    joint_action = int64(0)
    for agent in range(len(types)):
        action = random_index(tables.action_count[agent])
        for own in range(game.width[agent] if new_actions else 0):
            if all_types or own == types[agent]:
                rules.action[agent, own] = (
                    action if same_choice else random_index(tables.action_count[agent])
                )
        joint_action += tables.action_stride[agent] * rules.action[agent, types[agent]]

    observed = int64(-1)
    best = 0
    if targeted:
        if np.random.random() < 0.5:
            block = joint_action * len(prediction.probability)
            arrival = draw(tables.transition, block + entries.state[entry], np.random.random())
            row = int64(tables.observation_row[block + arrival])
            observed = draw(tables.observation, row, np.random.random())
        best = score_joint_nodes(
            tables, game, (begin, end), joint_action, observed, prediction, scores
        )
    for agent in range(len(types) - 1 if targeted or new_successors else -1, -1, -1):
        nodes = game.future_width[agent]
        best, node = best // nodes, best % nodes if targeted else random_index(nodes)
        for own in range(game.width[agent]):
            for seen in range(tables.observation_count[agent] * (all_types or own == types[agent])):
                if observed < 0 or seen == tables.seen[observed, agent]:
                    rules.successor[agent, own, seen] = (
                        node if targeted or same_choice else random_index(nodes)
                    )
