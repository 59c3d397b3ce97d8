"""From a long plan to a small controller with cycles, by merging nodes that act alike."""

import time
from collections.abc import Sequence

import numpy as np

from tandem.plan import limits
from tandem.plan.graph.chain import edge_visits, endless_edge_visits
from tandem.plan.graph.refining import refine
from tandem.plan.model import Model
from tandem.plan.policy_graph import PolicyGraph, merge_equivalent
from tandem.plan.problem import Floats
from tandem.plan.tabular.exact import fits_densely

COMPARED_NODES = 2000  # of each agent's nodes, from the first
TOLERANCES = 10.0 ** np.arange(0, -9, -0.5)
REFINED_NODES = 80  # policy iteration starts from the best controllers of up to so many
VALUE_TOLERANCE = 2e-5  # a smaller controller may lose this share of the value


def fold(
    model: Model, graphs: Sequence[PolicyGraph], steps: int, discount: float, deadline: float
) -> list[PolicyGraph]:
    """The smallest of the best controllers that layered `graphs` of `steps` steps fold into.

    Ever finer tolerances are tried, until a controller is too large to value. If all fall short of
    the plan, policy iteration improves one of them. The whole ends by about `deadline`.
    """
    tables = model.tables
    edges, planned = edge_visits(tables, graphs, steps, discount)
    # What the plan would earn for ever, if it is long enough to tell.
    estimate = planned / (1 - discount**steps) if discount**steps < 10 * VALUE_TOLERANCE else np.inf
    enough = estimate - VALUE_TOLERANCE * abs(planned)
    halfway = (time.monotonic() + deadline) / 2
    distances = [distance(graph, used, discount) for graph, used in zip(graphs, edges, strict=True)]
    weights = [used.sum(axis=1) for used in edges]
    found: dict[bytes, tuple[float, list[PolicyGraph]]] = {}
    for tolerance in TOLERANCES:
        team = [_folded(*own, tolerance) for own in zip(graphs, distances, weights, strict=True)]
        if (key := b"".join(graph.successor.tobytes() for graph in team)) in found:
            continue
        try:
            dense = fits_densely(model, [len(graph.action) for graph in team])
            most = np.inf if dense else limits.MAX_ENTRIES
            found[key] = endless_edge_visits(tables, team, discount, most).value, team
        except limits.TooLargeError:
            break
        full = _nodes(team) >= limits.MAX_ENDLESS_NODES
        if full or time.monotonic() > halfway or found[key][0] >= enough:
            break
    if not found:
        return [PolicyGraph(graph.action[:1], 0 * graph.successor[:1]) for graph in graphs]
    if max(value for value, _ in found.values()) < enough:
        small = [one for one in found.values() if _nodes(one[1]) <= REFINED_NODES]
        _, start = max(small, key=lambda one: one[0], default=next(iter(found.values())))
        found[b"refined"] = refine(tables, start, discount, deadline)
    best = max(value for value, _ in found.values())
    good = [team for value, team in found.values() if value >= best - VALUE_TOLERANCE * abs(best)]
    return min(good, key=lambda team: sum(len(graph.action) for graph in team))


def _nodes(team: Sequence[PolicyGraph]) -> int:
    return max(len(graph.action) for graph in team)


def distance(graph: PolicyGraph, edges: Floats, discount: float) -> Floats:
    """[node, earlier node]: the discounted probability that the earlier one would act differently,
    on the observations that the later one gets. Nodes past the compared ones count as equal.
    """
    count = min(len(graph.action), COMPARED_NODES)
    action = graph.action[:count]
    successor = graph.successor[:count].clip(max=count)
    probabilities = edges[:count] / edges[:count].sum(axis=1, keepdims=True).clip(1e-300)
    distances = np.zeros((count + 1, count + 1))
    for node in reversed(range(count)):
        seen = np.flatnonzero(probabilities[node])
        later = distances[successor[node, seen], successor[:, seen]] @ probabilities[node, seen]
        distances[node, :count] = np.where(action == action[node], discount * later, 1)
    return distances[:count, :count]


def _folded(graph: PolicyGraph, distances: Floats, weight: Floats, tolerance: float) -> PolicyGraph:
    """Step by step, each node that is reached is kept, unless a kept one is near enough."""
    replacement = np.zeros(len(graph.action), np.int64)
    reached = {*graph.successor[0].tolist()}
    kept = [0]
    for node in range(1, len(distances)):
        if node not in reached:
            continue
        replacement[node] = nearest = kept[distances[node, kept].argmin()]
        distinct = weight[node] * distances[node, nearest] > tolerance
        if distinct and len(kept) < limits.MAX_ENDLESS_NODES:
            replacement[node] = node
            kept.append(node)
            reached.update(graph.successor[node].tolist())
    return merge_equivalent(graph.renamed(replacement).trimmed())
