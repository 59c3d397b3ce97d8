"""Ways out of an equilibrium: commit the other agents to something new, for one to respond to."""

import numpy as np

from tandem.plan.compiled import inlined, int64
from tandem.plan.problem import Floats, Ints
from tandem.plan.solvers.graph.game import Game, Rules, score_joint_nodes
from tandem.plan.solvers.graph.layers import Prediction, pick, split
from tandem.plan.tables import Tables, draw


@inlined
def perturb(
    tables: Tables, game: Game, rules: Rules, prediction: Prediction, types: Ints, scores: Floats
) -> None:
    """Change either every type, or only those of one likely joint type.

    Most often they are sent to the joint node that is best for that joint type, after one likely
    joint observation or after any. No agent would go there alone, and chance rarely hits it.
    """
    entries, entry, left = game.entries, game.begin, np.random.random()
    while entry < game.end - 1 and left > entries.chance[entry]:
        entry, left = entry + 1, left - entries.chance[entry]
    begin = entry
    while begin > game.begin and entries.joint_type[begin - 1] == entries.joint_type[entry]:
        begin -= 1
    end = split(entries.joint_type, begin, game.end, game.width, types)

    everyone, alike = np.random.random() < 0.5, np.random.random() < 0.5
    aimed = np.random.random() < 0.6
    new_successors = not aimed and np.random.random() < 0.6
    new_actions = np.random.random() < 0.5 or not (aimed or new_successors)
    joint_action = int64(0)
    for agent in range(len(types)):
        action = pick(tables.action_count[agent])
        for own in range(game.width[agent] if new_actions else 0):
            if everyone or own == types[agent]:
                rules.action[agent, own] = action if alike else pick(tables.action_count[agent])
        joint_action += tables.action_stride[agent] * rules.action[agent, types[agent]]

    observed, best = int64(-1), 0
    if aimed:
        if np.random.random() < 0.5:
            block = joint_action * len(prediction.chance)
            arrival = draw(tables.transition, block + entries.state[entry], np.random.random())
            row = int64(tables.observation_row[block + arrival])
            observed = draw(tables.observation, row, np.random.random())
        best = score_joint_nodes(
            tables, game, (begin, end), joint_action, observed, prediction, scores
        )
    for agent in range(len(types) - 1 if aimed or new_successors else -1, -1, -1):
        nodes = game.future_width[agent]
        best, node = best // nodes, best % nodes if aimed else pick(nodes)
        for own in range(game.width[agent]):
            for seen in range(tables.observation_count[agent] * (everyone or own == types[agent])):
                if observed < 0 or seen == tables.seen[observed, agent]:
                    rules.successor[agent, own, seen] = node if aimed or alike else pick(nodes)
