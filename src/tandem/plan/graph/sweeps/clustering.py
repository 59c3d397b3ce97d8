"""Grouping one agent's edges into the next step's types, by the beliefs that they lead to."""

import numpy as np

from tandem.plan.compiled import allocating_subroutine
from tandem.plan.graph.layers import UNSEEN, Ints32
from tandem.plan.problem import Floats

SAME_BELIEF = 1e-9


@allocating_subroutine
def cluster(
    sketch: Floats, target: Ints32, parents: int, wanted: int, child: Ints32, node_of: Ints32
) -> int:
    """Give each edge a type, in `child[parent, observation]`, and return how many types there are.

    This is farthest-point clustering of the beliefs in `sketch[edge, bin]`, which is left 0. Each
    `target` node that is reached gets a type, whose centre is its likeliest edge. Then the edge
    farthest from a centre, weighted by its probability, becomes another, until there are `wanted`.
    Edges join the nearest centre of their own node.
    """
    observations = target.shape[1]
    bins = sketch.shape[1]
    most = parents * observations
    edges, node, joined = (
        np.empty(most, np.uint32),
        np.empty(most, np.uint32),
        np.empty(most, np.uint32),
    )
    mass, distance = np.empty(most), np.empty(most)
    count = 0
    for edge in range(most):
        parent, seen = edge // observations, edge % observations
        child[parent, seen] = UNSEEN
        total = 0.0
        for index in range(bins):
            total += sketch[edge, index]
        if total > 0:
            for index in range(bins):
                sketch[edge, index] /= total
            edges[count] = edge
            node[count] = target[parent, seen]
            mass[count] = total
            distance[count] = np.inf
            count += 1

    types = 0
    while True:
        centre = 0
        priority = 0.0
        unassigned = False  # whether some node has no centre yet
        for at in range(count):
            if distance[at] == np.inf:
                if not unassigned or mass[at] > priority:
                    centre, priority = at, mass[at]
                    unassigned = True
            elif (
                not unassigned and distance[at] > SAME_BELIEF and mass[at] * distance[at] > priority
            ):
                centre, priority = at, mass[at] * distance[at]
        if not unassigned and (types >= wanted or priority == 0):
            break
        for at in range(count):
            if node[at] == node[centre]:
                gap = 0.0
                for index in range(bins):
                    gap += abs(sketch[edges[at], index] - sketch[edges[centre], index])
                if gap < distance[at]:
                    joined[at] = types
                    distance[at] = gap
        node_of[types] = node[centre]
        types += 1

    for at in range(count):
        child[edges[at] // observations, edges[at] % observations] = joined[at]
        sketch[edges[at]] = 0.0
    return types
