"""Branch and bound over the decision rules of a few steps, one type's action at a time.

This is small-step MAA* (Koops et al. 2023) with lossless clustering, searched depth first.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tandem.plan.compiled import kernel, subroutine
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
    stage = agent = own = 0
    bound = np.inf
    descend = True
    while True:
        if descend:  # a new level, whose options are all still open
            level += 1
            stack.choice[level, 0], stack.choice[level, 1], stack.choice[level, 2] = (
                stage,
                agent,
                own,
            )
            if agent == 0 and own == 0:
                relax(lookahead, stages, stack, level, FREE)
            for action in range(lookahead.action_count[agent]):
                fixed = first // lookahead.action_stride[agent] % lookahead.action_count[agent]
                value = -np.inf
                if stage or first == FREE or action == fixed:
                    value = relax(lookahead, stages, stack, level, action)
                stack.option[level, action] = value if value < bound else bound
                entries = stages.size[stage, last + 1] if agent < last else 0
                work += 10 + entries + stages.size[stage, last]

        stage, agent, own = stack.choice[level, 0], stack.choice[level, 1], stack.choice[level, 2]
        chosen = 0
        for action in range(lookahead.action_count[agent]):
            chosen = action if stack.option[level, action] > stack.option[level, chosen] else chosen
        bound = stack.option[level, chosen]
        descend = False
        stack.option[level, chosen] = -np.inf
        if bound <= best or work > budget or stop[0]:
            best = bound if bound > best else best
            level -= 1
            if level < 0:
                return best, work
            continue

        relax(lookahead, stages, stack, level, chosen)
        stages.action[stage, agent, own] = chosen
        own += 1
        descend = True
        if own == stages.size[stage, agent]:
            agent += 1
            own = 0
        if stage == len(lookahead.table) - 1:
            descend = agent < last  # the last agent's best response is in the bound already
        elif agent > last:
            entries = expand(lookahead, stages, stage, stack.scratch)
            descend = entries > 0
            stage += 1
            agent = 0
            work += 30 * abs(entries)
        best = best if descend else bound


@subroutine
def relax(lookahead: Lookahead, stages: Stages, stack: Stack, level: int, action: int) -> float:
    """The bound once this level's type takes `action`, with its table left in the next level.

    The last agent goes by its own type. The other types that have no action yet may go by the joint
    type. With `FREE`, this level's own table is made, for a stage at which nothing is chosen.
    """
    stage, agent, own = stack.choice[level, 0], stack.choice[level, 1], stack.choice[level, 2]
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
            taken = stages.action[stage, other, stages.types[stage, entry, other]]
            chosen += lookahead.action_stride[other] * taken
        for reply in range(actions):
            before = after = -np.inf
            for rest in range(reply, stride * lookahead.action_count[agent], actions):
                value = lookahead.q[table, belief, np.uint64(chosen + rest)]
                before = value if value > before else before
                after = value if value > after and 0 <= rest - action * stride < stride else after
            change = before if action == FREE else after - before
            place = stages.types[stage, entry, last] * actions + reply
            partial[out, place] += stages.weight[stage, entry] * change
    total = stages.earned[stage]
    for own_type in range(types):
        most = -np.inf
        for reply in range(actions):
            value = partial[out, np.uint64(own_type * actions + reply)]
            most = value if value > most else most
        total += most
    return total


@subroutine
def expand(lookahead: Lookahead, stages: Stages, stage: int, scratch: Floats) -> int:
    """Make the next stage's game, and return how many entries it had before equivalent types were
    merged: 0 if every history has ended, and less if it does not fit. Heavier types come first.
    """
    agents = len(lookahead.action_count)
    edges = lookahead.edges
    types, weight = stages.types[stage], stages.weight[stage]
    next_types, next_weight = stages.types[stage + 1], stages.weight[stage + 1]
    made = 0
    earned = stages.earned[stage]
    for entry in range(stages.size[stage, agents]):
        belief = types[entry, agents]
        joint_action = 0
        for agent in range(agents):
            taken = stages.action[stage, agent, types[entry, agent]]
            joint_action += lookahead.action_stride[agent] * taken
        row = belief * len(lookahead.announced) + joint_action
        announced = lookahead.announced[joint_action] and stage >= lookahead.announced_from
        if announced or edges.first[row] == edges.first[row + 1]:
            earned += weight[entry] * lookahead.q[lookahead.table[stage], belief, joint_action]
            continue
        earned += weight[entry] * lookahead.reward[belief, joint_action]
        for edge in range(edges.first[row], edges.first[row + 1]):
            if made == MAX_ENTRIES:
                return -made
            for agent in range(agents):
                seen = lookahead.seen[edge, agent]
                next_types[made, agent] = types[entry, agent] * lookahead.observations + seen
            next_types[made, agents] = edges.column[edge]
            next_weight[made] = weight[entry] * lookahead.discount * edges.probability[edge]
            made += next_weight[made] > 0
    stages.earned[stage + 1] = earned

    count = made
    for agent in range(agents if made else 0):
        histories = stages.size[stage, agent] * lookahead.observations
        merged, count = merge_types(next_types, next_weight, count, agent, histories, scratch)
        if merged > MAX_TYPES:
            return -made
        stages.size[stage + 1, agent] = merged
    stages.size[stage + 1, agents] = count
    return made


@subroutine
def merge_types(
    types: Ints, weight: Floats, entries: int, agent: int, count: int, scratch: Floats
) -> tuple[int, int]:
    """Merge `agent`'s equivalent types, of `count`. Returns how many types and entries are left.

    Two are equivalent if they hold one distribution over the belief and the others' types. That is
    told by the first two moments of a hash of those.
    """
    mass, first_moment, second_moment, number = scratch[0], scratch[1], scratch[2], scratch[3]
    for own in range(count):
        mass[own] = first_moment[own] = second_moment[own] = 0.0
        number[own] = -1.0
    for entry in range(entries):
        digest = 1
        for other in range(types.shape[1]):
            digest = (digest + types[entry, other] * (other != agent)) * HASH_FACTOR
            digest ^= digest >> 29
        hashed = digest * HASH_FACTOR / 2.0**63
        own = types[entry, agent]
        mass[own] += weight[entry]
        first_moment[own] += weight[entry] * hashed
        second_moment[own] += weight[entry] * hashed * hashed
    merged = 0
    while merged <= MAX_TYPES:
        kept = 0
        heaviest = total = 0.0
        for own in range(count):
            if number[own] < 0 and mass[own] > heaviest:
                kept, heaviest = own, mass[own]
        if heaviest == 0:
            break
        mean, square = first_moment[kept] / heaviest, second_moment[kept] / heaviest
        for own in range(count):
            apart = abs(first_moment[own] - mean * mass[own])
            apart += abs(second_moment[own] - square * mass[own])
            if number[own] < 0 and (own == kept or apart < SAME_TYPE * mass[own]):
                total += mass[own]
                mass[own] = 0.0
        # Equivalent types' entries are in proportion, so the kept one's, scaled up, stand for all.
        mass[kept] = total / heaviest
        number[kept] = merged
        merged += 1
    left = 0
    for entry in range(entries):
        own = types[entry, agent]
        for other in range(types.shape[1]):
            types[left, other] = types[entry, other]
        types[left, agent] = number[own]
        weight[left] = weight[entry] * mass[own]
        left += number[own] >= 0
    return merged, left
