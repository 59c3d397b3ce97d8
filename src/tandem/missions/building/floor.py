"""Where on a map a round robot fits, and its shortest routes there."""

import math
from functools import cached_property

import numpy as np
from scipy import ndimage, sparse, spatial
from scipy.sparse import csgraph

from tandem.errors import TandemError
from tandem.robots.occupancy import OccupancyMap

NODE_SPACING = 0.55
MIN_CLEARANCE = 1.3
SAFE_CLEARANCE = 2.4
"""All three are in robot radii. A clearance is from the robot's centre."""
WALL_COST = 3.0
"""The extra cost of a metre at the least clearance. It falls to nothing at the safe one."""
SMOOTHING = 1.5
"""The standard deviation of a route's Gaussian filter, in its points."""
MAX_NODES = 1_000_000
_RAYS = 360
_MOVES = [(a, b) for a in range(-2, 3) for b in range(-2, 3) if math.gcd(a, b) == 1]
"""With a knight's moves too, a route is at most 3% longer than the straight line."""


def to_xy(points: complex | np.ndarray) -> np.ndarray:
    return np.stack([np.real(points), np.imag(points)], axis=-1)


def to_points(xy: np.ndarray) -> np.ndarray:
    return xy[..., 0] + 1j * xy[..., 1]


def length_of(route: np.ndarray) -> float:
    return float(np.abs(np.diff(route)).sum())


class Floor:
    """A lattice of nodes over the free space. Unknown space counts as wall.

    A route is an array of points, `spacing` apart.
    """

    def __init__(self, occupancy: OccupancyMap, radius: float) -> None:
        self.map = occupancy
        self.walls = occupancy.unknown_as_walls()
        self.radius = radius
        self.min_clearance = MIN_CLEARANCE * radius
        stride = max(1, round(NODE_SPACING * radius / occupancy.resolution))
        self.spacing = stride * occupancy.resolution
        clearances = self.walls.clearances[::stride, ::stride]
        self._fits = clearances >= self.min_clearance
        if not 0 < (count := int(self._fits.sum())) <= MAX_NODES:
            raise TandemError(
                f"the map has {count * self.spacing**2:,.0f} m² where a robot {2 * radius:g} m "
                f"across fits; give one with some, and under {MAX_NODES * self.spacing**2:,.0f} m²"
            )
        self.nodes = to_points(self.walls.centre_of(np.argwhere(self._fits) * stride))
        self.clearances = clearances[self._fits]
        """Each node's."""
        self._tree = spatial.KDTree(to_xy(self.nodes))
        self._ways_to: dict[int, np.ndarray] = {}

    def clearance(self, points: complex | np.ndarray) -> np.ndarray:
        return self.walls.clearance(to_xy(points))

    def nearest(self, point: complex) -> int:
        return int(self._tree.query(to_xy(point))[1])

    def reachable_from(self, point: complex) -> np.ndarray:
        """A flag for each node."""
        return self._parts == self._parts[self.nearest(point)]

    def rooms(self, door_width: float) -> np.ndarray:
        """Each node's room, from 1 up. It is 0 where a passage that narrow would not have it."""
        roomy = np.zeros_like(self._fits)
        roomy[self._fits] = self.clearances > door_width / 2
        return ndimage.label(roomy, np.ones((3, 3)))[0][self._fits]

    def seen_from(self, point: complex, limit: float) -> np.ndarray:
        """A flag for each node: whether it is within `limit`, with no wall between."""
        ranges = self.walls.cast(to_xy(point), np.arange(_RAYS) * math.tau / _RAYS, limit)
        offsets = self.nodes - point
        rays = np.round(np.angle(offsets) * _RAYS / math.tau).astype(int) % _RAYS
        return np.abs(offsets) <= np.minimum(ranges[rays], limit)

    def distances_to(self, points: np.ndarray, limit: float) -> np.ndarray:
        """From each node to the nearest of `points`, in a straight line, and at most `limit`."""
        distances = np.full(len(self.nodes), limit)
        if len(points):
            others = spatial.KDTree(to_xy(points))
            pairs = self._tree.sparse_distance_matrix(others, limit, output_type="ndarray")
            np.minimum.at(distances, pairs["i"], pairs["v"])
        return distances

    def cost_of(self, clearances: np.ndarray) -> np.ndarray:
        """The extra cost of a metre at such clearances."""
        safe = SAFE_CLEARANCE * self.radius
        return WALL_COST * ((safe - clearances) / (safe - self.min_clearance)).clip(0) ** 2

    def route(self, start: complex, goal: complex) -> np.ndarray:
        """The best on the empty floor, or an empty one if there is no way.

        All routes to one goal come from one search.
        """
        node = self.nearest(goal)
        if node not in self._ways_to:
            _, self._ways_to[node] = csgraph.dijkstra(
                self._graph(0.0), indices=node, return_predecessors=True
            )
        way = _traced(self._ways_to[node], self.nearest(start))
        if way[-1] != node:
            return np.zeros(0, complex)
        return self._smoothed([start, *self.nodes[way[1:-1]], goal])

    def search(self, start: complex, extra_cost: np.ndarray, end_cost: np.ndarray) -> np.ndarray:
        """The best route by two more costs for each node: of a metre there, and of ending there.

        It is empty if every end has an infinite cost.
        """
        costs, before = csgraph.dijkstra(
            self._graph(extra_cost), indices=self.nearest(start), return_predecessors=True
        )
        end = int(np.argmin(costs + end_cost))
        if math.isinf(costs[end] + end_cost[end]):
            return np.zeros(0, complex)
        return self._smoothed([start, *self.nodes[_traced(before, end)[-2::-1]]])

    @cached_property
    def _edges(self) -> sparse.csr_array:
        """The length of each."""
        numbers = np.full(self._fits.shape, -1, np.int32)
        numbers[self._fits] = np.arange(len(self.nodes))
        rows, columns = np.nonzero(self._fits)
        padded = np.pad(numbers, 2, constant_values=-1)
        ends = np.column_stack([padded[rows + 2 + a, columns + 2 + b] for a, b in _MOVES])
        lengths = np.broadcast_to(self.spacing * np.hypot(*np.transpose(_MOVES)), ends.shape)
        exists = ends >= 0
        first = np.append(0, exists.sum(axis=1).cumsum()).astype(np.int32)
        return sparse.csr_array((lengths[exists], ends[exists], first), (len(ends), len(ends)))

    @cached_property
    def _parts(self) -> np.ndarray:
        return csgraph.connected_components(self._edges, directed=False)[1]

    def _graph(self, extra_cost: np.ndarray | float) -> sparse.csr_array:
        edges = self._edges
        per_metre = 1 + self.cost_of(self.clearances) + extra_cost
        costs = edges.data * per_metre[edges.indices]
        return sparse.csr_array((costs, edges.indices, edges.indptr), edges.shape)

    def _smoothed(self, corners: list[complex]) -> np.ndarray:
        points = self._resampled(np.array(corners))
        # Mirrored through each end, a route keeps its ends and its directions there.
        margin = math.ceil(4 * SMOOTHING)
        mirrored = np.pad(points, margin, "reflect", reflect_type="odd")
        return self._resampled(ndimage.gaussian_filter1d(mirrored, SMOOTHING)[margin:-margin])

    def _resampled(self, points: np.ndarray) -> np.ndarray:
        travelled = np.append(0, np.abs(np.diff(points)).cumsum())
        count = 1 + math.ceil(travelled[-1] / self.spacing)
        return np.interp(np.linspace(0, travelled[-1], count), travelled, points)


def _traced(predecessors: np.ndarray, node: int) -> list[int]:
    """From `node` back to where a search began."""
    nodes = [node]
    while (before := int(predecessors[nodes[-1]])) >= 0:
        nodes.append(before)
    return nodes
