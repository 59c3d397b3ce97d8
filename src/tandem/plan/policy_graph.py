"""One agent's policy as arrays, which is how the solvers hand it over, and its smallest form."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tandem.plan.policy import AgentPolicy, Node, TeamPolicy
from tandem.plan.problem import MISSING, Floats, Ints, Names, Problem, Teams

CANDIDATES = 12  # how many nodes each one is compared with for each of its edges, when merging


class PolicyGraph(NamedTuple):
    """A finite-state controller, which starts at node 0."""

    action: Ints  # [node]
    successor: Ints  # [node, observation], or MISSING where that cannot come

    @classmethod
    def constant(cls, action: int, observations: int) -> PolicyGraph:
        return cls(np.array([action]), np.zeros((1, observations), np.int64))

    @classmethod
    def layered(cls, actions: Sequence[Ints], successors: Sequence[Ints]) -> PolicyGraph:
        """From a layer for each step, whose successors count within the next.

        The last layer's nodes lead to themselves, and what node 0 does not lead to is dropped.
        """
        used = np.zeros(1, np.int64)
        count = 0
        chosen = []
        following = []
        for step, (action, successor) in enumerate(zip(actions, successors, strict=True)):
            chosen.append(action[used])
            edges = successor[used]
            count += len(used)
            if step == len(actions) - 1:
                following.append(np.indices(edges.shape)[0] + count - len(used))
            else:
                used, place = np.unique(edges, return_inverse=True)
                following.append(count + place.reshape(edges.shape))
        return cls(np.concatenate(chosen).astype(np.int64), np.concatenate(following))

    def reached(self, *starts: int) -> list[int]:
        """The nodes that `starts` lead to, nearest first."""
        order = list(dict.fromkeys(starts))
        known = {MISSING, *order}
        rows = self.successor.tolist()
        for node in order:  # the list grows meanwhile
            for after in rows[node]:
                if after not in known:
                    known.add(after)
                    order.append(after)
        return order

    def trimmed(self, start: int = 0) -> PolicyGraph:
        """Without the nodes that `start` does not lead to, and nearest first."""
        order = self.reached(start)
        place = np.zeros(len(self.action), np.int64)
        place[order] = range(len(order))
        return PolicyGraph(self.action[order], self.successor[order]).renamed(place)

    def renamed(self, replacement: Ints) -> PolicyGraph:
        """Every edge into a node leads to its `replacement` instead."""
        return PolicyGraph(self.action, np.append(replacement, MISSING)[self.successor])


def teams_of(graphs: Sequence[PolicyGraph], observes_first: bool = False) -> Teams:
    """With `observes_first`, node 0 takes no action, but leads on by the first observation."""
    nodes = max(len(graph.action) for graph in graphs)
    observations = max(graph.successor.shape[1] for graph in graphs)
    action = np.zeros((1, len(graphs), nodes), np.int64)
    successor = np.zeros((len(graphs), nodes, observations), np.int64)
    for agent, graph in enumerate(graphs):
        action[0, agent, : len(graph.action)] = graph.action
        successor[agent, : len(graph.action), : graph.successor.shape[1]] = graph.successor
    teams = Teams(np.zeros(len(graphs), np.int64), successor, action)
    return teams._replace(first=successor[:, 0].copy()) if observes_first else teams


def merge_compatible(graph: PolicyGraph) -> tuple[PolicyGraph, Ints]:
    """Merge nodes that take one action and agree on every edge that both have, from the last node
    to the first. Returns the graph, in which nothing has moved, and each node's representative.
    """
    replacement = list(range(len(graph.action)))
    kept: dict[int, dict[int, int]] = {}
    # The kept nodes, by their action, and by their action and one edge.
    index_of: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for node in reversed(range(len(replacement))):
        action = int(graph.action[node])
        row = graph.successor[node].tolist()
        edges = {seen: replacement[after] for seen, after in enumerate(row) if after != MISSING}
        keys = [*((action, *edge) for edge in edges.items()), (action,)]
        candidates = (other for key in keys for other in index_of[key][: -CANDIDATES - 1 : -1])
        for other in dict.fromkeys(candidates):
            moved = {seen: other if after == node else after for seen, after in edges.items()}
            if all(kept[other].get(seen, after) == after for seen, after in moved.items()):
                replacement[node] = other
                edges = moved
                break
        else:
            kept[node] = {}
            index_of[action,].append(node)
        for seen in edges.keys() - kept[replacement[node]].keys():
            kept[replacement[node]][seen] = edges[seen]
            index_of[action, seen, edges[seen]].append(replacement[node])
    successor = np.full_like(graph.successor, MISSING)
    for node, edges in kept.items():
        successor[node, list(edges)] = list(edges.values())
    representative = np.array(replacement)
    merged = PolicyGraph(graph.action, successor[representative])
    return merged.renamed(representative), representative


def merge_equivalent(graph: PolicyGraph) -> PolicyGraph:
    """Merge the nodes that no sequence of observations tells apart (Moore's algorithm)."""
    label = graph.action
    count = 0
    while True:
        rows = np.column_stack([label, np.append(label, MISSING)[graph.successor]])
        _, first, label = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        if len(first) == count:
            return graph.renamed(first[label.ravel()]).trimmed()
        label = label.ravel()
        count = len(first)


def agent_policy(
    graph: PolicyGraph,
    actions: Names,
    observations: Names,
    edge_visits: Floats | None = None,
    first_observations: Floats | None = None,
) -> AgentPolicy:
    """The graph by its names, with equal nodes merged.

    `edge_visits[node, observation]` says how often each edge is taken. Unused ones are dropped.
    `first_observations` is the distribution of the first observation, by which node 0 leads on.
    """
    successor = graph.successor[:, : len(observations)]
    if edge_visits is not None:
        stays = (successor == np.arange(len(successor))[:, None]).all(axis=1, keepdims=True)
        taken = (edge_visits > 0) | (stays & edge_visits.any(axis=0))
        successor = np.where(taken, successor, MISSING)
    merged, representative = merge_compatible(PolicyGraph(graph.action, successor))

    start, firsts = int(representative[0]), []
    if first_observations is not None:
        firsts = merged.successor[0].tolist()
        start = firsts[first_observations.argmax()]
    order = merged.reached(start, *firsts)
    place = {node: index for index, node in enumerate(order)}

    def edges(row: list[int]) -> dict[str, int]:
        pairs = zip(observations, row, strict=False)
        return {name: place[after] for name, after in pairs if after != MISSING}

    nodes = [
        Node(action=actions[merged.action[node]], next=edges(merged.successor[node].tolist()))
        for node in order
    ]
    otherwise = None
    if edge_visits is not None and any(len(node.next) < len(observations) for node in nodes):
        # An observation that was not expected leads where it most often does, or to the start.
        targets = zip(representative[graph.successor.T], edge_visits.T, strict=False)
        usual = [np.bincount(to, used).argmax() if used.any() else start for to, used in targets]
        otherwise = edges([*map(int, usual)])
    first = {name: node for name, node in edges(firsts).items() if node}
    return AgentPolicy(start=0, nodes=nodes, first=first or None, otherwise=otherwise)


def team_policy(
    problem: Problem,
    solver: str,
    horizon: int | None,
    discount: float,
    graphs: Sequence[PolicyGraph],
    edge_visits: Sequence[Floats] | None = None,
    first_observations: Sequence[Floats] | None = None,
) -> TeamPolicy:
    """`edge_visits` and `first_observations` are each agent's, as for `agent_policy`."""
    parts = [graphs, problem.actions, problem.observations]
    unknown = [None] * len(graphs)
    agents = list(map(agent_policy, *parts, edge_visits or unknown, first_observations or unknown))
    return TeamPolicy.made_for(problem, solver, horizon, discount, agents)
