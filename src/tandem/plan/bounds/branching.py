"""Branch and bound over the decision rules of a few steps, one type's action at a time.

This is small-step MAA* (Koops et al. 2023) with lossless clustering, searched depth first.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tandem.plan.compiled import int64, kernel
from tandem.plan.problem import Flags, Floats, Ints
from tandem.plan.tabular.tables import Indices, Rows

MAX_TYPES = 96  # of one agent at one stage. The search goes no deeper where there are more.
MAX_ENTRIES = 4096
FREE = -1  # as the first joint action: any
SAME_TYPE = 1e-12
HASH_FACTOR = 0x2545F4914F6CDD1D


class Lookahead(NamedTuple):
    """What is searched. A joint history ends, and is paid its Q-value, when it reaches the last
    stage or the frontier of the beliefs, or takes an `announced` joint action at a stage
    from `announced_from` on.
    """

    edges: Rows  # as in BeliefGraph
    seen: Indices  # [edge, agent]
    reward: Floats  # [belief, joint action]
    announced: Flags  # [joint action]
    announced_from: int
    q: Floats  # [table, belief, joint action]: upper bounds
    table: Ints  # [stage]: its place in `q`
    action_count: Ints  # [agent]
    action_stride: Ints
    observations: int  # the most that any agent has
    discount: float


class Stages(NamedTuple):
    """The Bayesian game of each stage, as a list of joint types."""

    size: Ints  # [stage, agent]: how many types; and in the last column, how many entries
    types: Ints  # [stage, entry, agent]; and in the last column, the entry's belief
    weight: Floats  # [stage, entry]: its probability, discounted
    action: Ints  # [stage, agent, type]
    earned: Floats  # [stage]: before it, and by the histories that have ended


class Stack(NamedTuple):
    """A level for each action that has been chosen."""

    choice: Ints  # [level, (stage, agent, type)]
    option: Floats  # [level, action]: the bound if it is taken, or minus infinity once it has been
    # [level, type * actions + action] of the last agent: its bound, given the choices before
    partial: Floats
    scratch: Floats  # [4, type * observations + observation]

    @classmethod
    def empty(cls, lookahead: Lookahead) -> tuple[Stages, Stack]:
        depth = len(lookahead.table)
        agents = len(lookahead.action_count)
        actions = lookahead.action_count.max()
        levels = depth * agents * MAX_TYPES + 1
        stages = Stages(
            size=np.ones((depth, agents + 1), np.int64),
            types=np.zeros((depth, MAX_ENTRIES, agents + 1), np.int64),
            weight=np.ones((depth, MAX_ENTRIES)),
            action=np.zeros((depth, agents, MAX_TYPES), np.int64),
            earned=np.zeros(depth),
        )
        return stages, cls(
            choice=np.zeros((levels, 3), np.int64),
            option=np.zeros((levels, actions)),
            partial=np.zeros((levels, MAX_TYPES * actions)),
            scratch=np.zeros((4, MAX_TYPES * lookahead.observations)),
        )


@kernel
def branch_and_bound(
    lookahead: Lookahead,
    belief: int,
    first: int,
    lower_bound: float,
    budget: int,
    stages: Stages,
    stack: Stack,
    stop: Flags,
) -> tuple[float, int]:
    """An upper bound on the value of `belief` with `first` as the first joint action, and the work
    done. It is at least `lower_bound`, and may be looser if the work passes `budget`.
    """
    last = len(lookahead.action_count) - 1
    best = lower_bound
    work = 0
    stages.types[0, 0, last + 1] = belief
    level = -1
    stage = 0
    agent = 0
    own = 0
    bound = np.inf
    descend = True
    while True:
        if descend:  # a new level, whose options are all still open
            level += 1
            stack.choice[level, 0] = stage
            stack.choice[level, 1] = agent
            stack.choice[level, 2] = own
            if agent == 0 and own == 0:
                relax(lookahead, stages, stack, level, int64(FREE))
            for action in range(lookahead.action_count[agent]):
                fixed = first // lookahead.action_stride[agent] % lookahead.action_count[agent]
                value = -np.inf
                if stage or first == FREE or action == fixed:
                    value = relax(lookahead, stages, stack, level, action)
                stack.option[level, action] = value if value < bound else bound
                work += (
                    10 + stages.size[stage, last + 1] * (agent < last) + stages.size[stage, last]
                )

        stage = stack.choice[level, 0]
        agent = stack.choice[level, 1]
        own = stack.choice[level, 2]
        chosen = 0
        for action in range(lookahead.action_count[agent]):
            chosen = action if stack.option[level, action] > stack.option[level, chosen] else chosen
        bound = stack.option[level, chosen]
        descend = False
        stack.option[level, chosen] = -np.inf
        if bound <= best or work > budget or stop[0]:
            best = bound if bound > best else best
            level = level - 1
            if level < 0:
                return best, work
            continue

        relax(lookahead, stages, stack, level, chosen)
        stages.action[stage, agent, own] = chosen
        own = own + 1
        descend = True
        if own == stages.size[stage, agent]:
            agent = agent + 1
            own = 0
        if stage == len(lookahead.table) - 1:
            descend = agent < last  # the last agent's best response is in the bound already
        elif agent > last:
            entries = expand(lookahead, stages, stage, stack.scratch)
            descend = entries > 0
            stage = stage + 1
            agent = 0
            work = work + 30 * abs(entries)
        best = best if descend else bound


@kernel
def relax(lookahead: Lookahead, stages: Stages, stack: Stack, level: int, action: int) -> float:
    """The bound once this level's type takes `action`, with its table left in the next level.

    The last agent goes by its own type. The other types that have no action yet may go by the joint
    type. With `FREE`, this level's own table is made, for a stage at which nothing is chosen.
    """
    stage = stack.choice[level, 0]
    agent = stack.choice[level, 1]
    own = stack.choice[level, 2]
    last = len(lookahead.action_count) - 1
    table = np.uint64(lookahead.table[stage])
    partial = stack.partial
    actions = lookahead.action_count[last]
    types = stages.size[stage, last]
    out = level + (action != FREE)
    for index in range(types * actions):
        partial[out, index] = 0.0 if action == FREE else partial[level, index]
    for reply in range(actions if agent == last and action != FREE else 0):
        partial[out, own * actions + reply] -= 0.0 if reply == action else np.inf
    for entry in range(stages.size[stage, last + 1] if agent < last or action == FREE else 0):
        if action != FREE and stages.types[stage, entry, agent] != own:
            continue
        belief = np.uint64(stages.types[stage, entry, last + 1])
        stride = lookahead.action_stride[agent]
        chosen = 0
        for other in range(agent):
            chosen += (
                lookahead.action_stride[other]
                * stages.action[stage, other, stages.types[stage, entry, other]]
            )
        for reply in range(actions):
            before = after = -np.inf
            for rest in range(reply, stride * lookahead.action_count[agent], actions):
                value = lookahead.q[table, belief, np.uint64(chosen + rest)]
                before = value if value > before else before
                after = value if value > after and 0 <= rest - action * stride < stride else after
            change = before if action == FREE else after - before
            partial[out, stages.types[stage, entry, last] * actions + reply] += (
                stages.weight[stage, entry] * change
            )
    total = stages.earned[stage]
    for own_type in range(types):
        most = -np.inf
        for reply in range(actions):
            value = partial[out, np.uint64(own_type * actions + reply)]
            most = value if value > most else most
        total += most
    return total


@kernel
def expand(lookahead: Lookahead, stages: Stages, stage: int, scratch: Floats) -> int:
    """Make the next stage's game, and return how many entries it had before equivalent types were
    merged: 0 if every history has ended, and less if it does not fit. Heavier types come first.
    """
    agents = len(lookahead.action_count)
    edges = lookahead.edges
    types = stages.types
    weight = stages.weight
    after = stage + 1
    count = 0
    earned = stages.earned[stage]
    for entry in range(stages.size[stage, agents]):
        belief = types[stage, entry, agents]
        joint_action = 0
        for agent in range(agents):
            joint_action += (
                lookahead.action_stride[agent]
                * stages.action[stage, agent, types[stage, entry, agent]]
            )
        row = belief * len(lookahead.announced) + joint_action
        announced = lookahead.announced[joint_action] and stage >= lookahead.announced_from
        if announced or edges.first[row] == edges.first[row + 1]:
            earned += (
                weight[stage, entry] * lookahead.q[lookahead.table[stage], belief, joint_action]
            )
            continue
        earned += weight[stage, entry] * lookahead.reward[belief, joint_action]
        for edge in range(edges.first[row], edges.first[row + 1]):
            if count == MAX_ENTRIES:
                return -count
            for agent in range(agents):
                types[after, count, agent] = (
                    types[stage, entry, agent] * lookahead.observations
                    + lookahead.seen[edge, agent]
                )
            types[after, count, agents] = edges.column[edge]
            weight[after, count] = (
                weight[stage, entry] * lookahead.discount * edges.probability[edge]
            )
            count += weight[after, count] > 0
    stages.earned[after] = earned
    made = count

    # Two types are equivalent if they hold one distribution over the belief and the others' types.
    # Rows of `scratch`: a type's weight, two moments of a hash of those, and its new number.
    for agent in range(agents if count else 0):
        type_count = stages.size[stage, agent] * lookahead.observations
        numbered = 0
        for own_type in range(type_count):
            scratch[0, own_type] = 0.0
            scratch[1, own_type] = 0.0
            scratch[2, own_type] = 0.0
            scratch[3, own_type] = -1.0
        for entry in range(count):
            digest = 1
            own_type = types[after, entry, agent]
            for other in range(agents + 1):
                digest = (digest + types[after, entry, other] * (other != agent)) * HASH_FACTOR
                digest ^= digest >> 29
            hashed = digest * HASH_FACTOR / 2.0**63
            scratch[0, own_type] += weight[after, entry]
            scratch[1, own_type] += weight[after, entry] * hashed
            scratch[2, own_type] += weight[after, entry] * hashed * hashed
        while True:
            representative = 0
            heaviest = 0.0
            total = 0.0
            for own_type in range(type_count):
                if scratch[3, own_type] < 0 and scratch[0, own_type] > heaviest:
                    representative = own_type
                    heaviest = scratch[0, own_type]
            if heaviest == 0:
                break
            if numbered == MAX_TYPES:
                return -made
            mean, square = (
                scratch[1, representative] / heaviest,
                scratch[2, representative] / heaviest,
            )
            for own_type in range(type_count):
                mass = scratch[0, own_type]
                apart = abs(scratch[1, own_type] - mean * mass) + abs(
                    scratch[2, own_type] - square * mass
                )
                if scratch[3, own_type] < 0 and (
                    own_type == representative or apart < SAME_TYPE * mass
                ):
                    total = total + mass
                    scratch[0, own_type] = 0.0
            # Equivalent types' entries are in proportion, so the representative's stand for all.
            scratch[0, representative] = total / heaviest
            scratch[3, representative] = numbered
            numbered = numbered + 1
        kept = 0
        for entry in range(count):
            own_type = types[after, entry, agent]
            for other in range(agents + 1):
                types[after, kept, other] = types[after, entry, other]
            types[after, kept, agent] = scratch[3, own_type]
            weight[after, kept] = weight[after, entry] * scratch[0, own_type]
            kept += scratch[3, own_type] >= 0
        count = kept
        stages.size[after, agent] = numbered
    stages.size[after, agents] = count
    return made
