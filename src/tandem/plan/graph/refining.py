"""Policy iteration on controllers with cycles, one agent at a time (as in Inf-JESP).

With the others fixed, the agent faces a POMDP over their nodes and the state. Each edge of its
controller is sent to the node that is best for the belief on that edge: an old node, or a new one
from a point-based backup.
"""

import itertools
import time
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array, vstack

from tandem.plan import limits
from tandem.plan.graph.chain import Transition, endless_edge_visits, reachable
from tandem.plan.graph.responses import PomdpStep, best_columns
from tandem.plan.policy_graph import PolicyGraph, merge_equivalent, teams_of
from tandem.plan.problem import Floats, Ints, steps_that_matter
from tandem.plan.tabular.tables import Tables

MAX_RESPONSES = 40
MAX_CHAIN = 10_000_000  # entries of the Markov chain over one agent's nodes and its POMDP's points
MAX_WORK = 1e9  # operations in all
MIN_GAIN = 5e-6  # as a share of the value: of a node that is kept, and of a round of responses
UNVALUED_TAIL = 1e-5  # of the discounted weight, in valuing a controller
EDGE_SHARES = (1, 0.5, 0.2, 0.05)  # of the changes; fewer are made if all together lose


def refine(
    tables: Tables, graphs: Sequence[PolicyGraph], discount: float, deadline: float
) -> tuple[float, list[PolicyGraph]]:
    """The value, which is no less than that of `graphs`, and the controllers."""
    team = list(graphs)
    values = [endless_edge_visits(tables, team, discount).value]
    iterations = steps_that_matter(None, discount, UNVALUED_TAIL)
    rng = np.random.default_rng(0)
    work = 0
    for agent in itertools.islice(itertools.cycle(range(len(team))), MAX_RESPONSES):
        min_gain = MIN_GAIN * abs(values[-1])
        values.append(values[-1])
        try:
            pomdp = _pomdp(tables, team, agent, discount)
            chain = _chain(pomdp, team[agent])
            work += 2 * iterations * chain.nnz
            for graph in _improved(tables, pomdp, chain, team[agent], iterations, min_gain, rng):
                trial = [*team[:agent], graph, *team[agent + 1 :]]
                value = endless_edge_visits(tables, trial, discount, limits.MAX_ENTRIES).value
                if value > values[-1]:
                    values[-1] = value
                    team = trial
                    break
        except limits.TooLargeError:
            break
        stalled = len(values) > len(team) and values[-1] - values[-1 - len(team)] < min_gain
        if stalled or work > MAX_WORK or time.monotonic() > deadline:
            break
    return values[-1], team


def _pomdp(tables: Tables, team: list[PolicyGraph], agent: int, discount: float) -> PomdpStep:
    """Over the points that any of the agent's actions can reach. The start's come first."""
    actions = tables.action_count[agent]
    observations = int(tables.observation_count[agent])
    others = teams_of([*team[:agent], PolicyGraph.constant(0, observations), *team[agent + 1 :]])

    def joint_actions(points: Ints) -> Ints:
        theirs = others.action[0, np.arange(len(team)), points[:, :-1]] @ tables.action_stride
        return np.add.outer(tables.action_stride[agent] * np.arange(actions), theirs)

    def step(points: Ints) -> Transition:
        each = np.tile(points, (actions, 1))
        return Transition.of(tables, each, joint_actions(points).ravel(), others.successor)

    points, place = reachable(tables, step, MAX_CHAIN // len(team[agent].action) // actions)
    moved = step(points)
    reward = tables.reward[joint_actions(points), points[:, -1]]
    following = place(moved.points)[moved.following]
    moved = moved._replace(probability=discount * moved.probability, following=following)
    return PomdpStep.of(reward, moved._replace(points=points), agent, observations)


def _chain(pomdp: PomdpStep, graph: PolicyGraph) -> csr_array:
    """[node * points + point, the same after a step], discounted."""
    points = pomdp.reward.shape[1]
    size = np.diff(pomdp.observe.indptr)[pomdp.move.indices].sum() / len(pomdp.reward)
    limits.require_at_most(int(size) * len(graph.action), MAX_CHAIN, "entries of a chain")
    outcomes = pomdp.move @ pomdp.observe
    by_action = [outcomes[first : first + points] for first in range(0, pomdp.reward.size, points)]
    blocks = []
    for action, successor in zip(*graph, strict=True):
        own = by_action[action]
        seen, point = np.divmod(own.indices, points)
        entries = own.data, successor[seen] * points + point, own.indptr
        blocks.append(csr_array(entries, shape=(points, len(graph.action) * points)))
    return csr_array(vstack(blocks))


def _improved(
    tables: Tables,
    pomdp: PomdpStep,
    chain: csr_array,
    graph: PolicyGraph,
    iterations: int,
    min_gain: float,
    rng: np.random.Generator,
) -> Iterator[PolicyGraph]:
    """Controllers with ever fewer of the changes that each promise a gain."""
    nodes = len(graph.action)
    reward = pomdp.reward[graph.action].ravel()
    start = np.zeros(len(reward))
    start[: len(tables.start.probability)] = tables.start.probability
    values: Floats = reward
    visits = start
    for _ in range(iterations):
        values = reward + chain @ values
        visits = start + visits @ chain
    values = np.ascontiguousarray(values.reshape(nodes, -1).T)

    # The last edge leads to the start.
    on_edges = pomdp.successors(csr_array(visits.reshape(nodes, -1)), graph.action)
    on_edges = csr_array(vstack([on_edges, csr_array(start[None, : len(values)])]))
    used = np.flatnonzero(np.diff(on_edges.indptr))
    beliefs = on_edges[used]
    new = np.unique(pomdp.best_nodes(beliefs, values), axis=0)
    scores = np.hstack([beliefs @ values, beliefs @ pomdp.values(new, values) - min_gain / 100])
    chosen = best_columns(scores, limits.MAX_ENDLESS_NODES, min_gain)
    targets = chosen[scores[:, chosen].argmax(axis=1)]
    actions = np.append(graph.action, new[:, 0])
    for share in EDGE_SHARES:
        edges = np.append(graph.successor, 0)
        changed = rng.random(len(used)) < share
        edges[used[changed]] = targets[changed]
        successor = np.vstack([edges[:-1].reshape(nodes, -1), new[:, 1:]])
        better = merge_equivalent(PolicyGraph(actions, successor).trimmed(int(edges[-1])))
        if len(better.action) <= limits.MAX_ENDLESS_NODES:
            yield better
