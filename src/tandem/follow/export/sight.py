"""`perception.sight.Sight` and `Geometry.place` as a graph, for one frame with no history."""

import numpy as np

from tandem.follow.control.tracking import SURE, WIDEST_START
from tandem.follow.export.views import GraphView, corrected, corrections
from tandem.follow.networks.graph import Tensor, op, whole
from tandem.follow.networks.layers import GraphLayers
from tandem.follow.networks.sight import CHECKER_OUTPUTS, FINDER_OUTPUTS
from tandem.follow.perception import sight as plain
from tandem.follow.perception.geometry import Geometry
from tandem.follow.perception.views import SHIFT_UNIT
from tandem.follow.task.definition import Task

NEVER = -1e9
"""Log odds."""


def leader_in(
    frame: Tensor, sight: plain.Sight, task: Task, distance_scale: float
) -> dict[str, Tensor]:
    """Of the robots that sight is sure of, the one nearest the leader's place in the formation."""
    spots, confidence = _candidates(frame, sight, task)
    sizes = sight.shape.true_size(spots[:, 2])
    ahead, left, possible = Geometry(task, distance_scale).places(spots[:, 0], spots[:, 1], sizes)
    gap = (ahead**2 + left**2) ** 0.5
    bearing = 2 * np.arctan(left / (gap + ahead))
    sure = possible & (confidence >= SURE) & (abs(bearing - task.formation.angle) < WIDEST_START)
    goal = task.formation.goal
    best = np.where(sure, -((ahead - goal.real) ** 2) - (left - goal.imag) ** 2, NEVER).argmax(0)
    seen = sure[best]
    measures = {"gap": gap, "bearing_deg": bearing * (180 / np.pi), "confidence": confidence}
    return {"seen": seen} | {key: np.where(seen, row[best], 0) for key, row in measures.items()}


def _candidates(frame: Tensor, sight: plain.Sight, task: Task) -> tuple[Tensor, Tensor]:
    """One or more spots, and the confidence in each. What only holds a place has none."""
    layers = GraphLayers(sight.weights)
    view = GraphView(frame, task.camera, sight.shape)

    def check(close_ups: Tensor) -> Tensor:
        size = sight.shape.input.close_up[::-1]
        return sight.shape.check(layers, sight.shape.features(sight.weights, close_ups, size))

    features = sight.shape.features(sight.weights, view.overview, view.overview_shape)
    cells = sight.shape.find(layers, features)[0]
    grid = sight.shape.grid(view.overview_shape)
    spots, odds = _proposals(sight, view, cells, grid)
    spots, real = _only(spots, _distinct(spots, odds > sight.shape.input.least_proposed))

    first = check(view.close_ups(spots))
    odds = np.where(real, first[:, 0], NEVER)
    order = op("TopK", odds, op("Shape", odds)).indices
    spots = corrected(spots, SHIFT_UNIT * first[:, 1:4])[order]
    real = _distinct(spots, odds[order] > sight.shape.input.least_checked)
    spots, real = _only(spots, real & (spots[:, 2] >= view.plain.smallest_spot))

    close_ups = view.close_ups(spots)
    both = check(np.concatenate([close_ups, close_ups[:, :, ::-1]]))
    both = both.reshape(2, -1, CHECKER_OUTPUTS)
    verdicts = (both[0] + plain.MIRRORED * both[1]) / 2
    spots = corrected(spots, SHIFT_UNIT * verdicts[:, 1:4])
    circles = view.plain.to_overview(spots) / sight.shape.stride
    odds = verdicts[:, 0] + plain.FINDER_WEIGHT * _finder_odds(circles, cells, grid)
    return spots, np.where(real, op("Sigmoid", odds + sight.shape.input.prior), 0)


def _proposals(
    sight: plain.Sight, view: GraphView, cells: Tensor, grid: tuple[int, int]
) -> tuple[Tensor, Tensor]:
    odds = cells[..., 0]
    nearby = op("MaxPool", odds[None, None], kernel_shape=[3, 3], pads=[1] * 4)[0, 0]
    peaks = np.where(odds >= nearby, odds, NEVER).reshape(-1)
    odds = op("TopK", peaks, whole([min(plain.PROPOSALS, grid[0] * grid[1])]))
    middles = np.meshgrid(sight.shape.cell_middles(grid[1]), sight.shape.cell_middles(grid[0]))
    columns, rows = (op("Gather", axis.ravel(), odds.indices) for axis in middles)
    found = cells.reshape(-1, FINDER_OUTPUTS)[odds.indices]
    return plain.spots_of(view.plain, found, columns, rows), odds


def _distinct(spots: Tensor, real: Tensor) -> Tensor:
    """Which of the `real` ones repeat no earlier one that is kept."""
    same = ~(abs(corrections(spots)) >= plain.SAME_SPOT).any(-1)
    repeats = op("Trilu", same.float(), whole(1))
    kept = real
    for _ in range(plain.PROPOSALS - 1):  # each turn settles one more
        kept = real & ((kept.float() @ repeats) < 0.5)
    return kept


def _only(spots: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    """The real ones, or else the last: networks cannot be given nothing."""
    kept = np.concatenate([real[:-1], real[-1:] | ~real.any(0)])
    return op("Compress", spots, kept, axis=0), op("Compress", real, kept, axis=0)


def _finder_odds(circles: Tensor, cells: Tensor, grid: tuple[int, int]) -> Tensor:
    def near(middle: Tensor, count: int) -> Tensor:
        first = np.floor(middle - circles[:, 2:] / 2).clip(0, count - 1)
        last = np.maximum(np.floor(middle + circles[:, 2:] / 2), 0)
        return (first <= np.arange(count)) & (np.arange(count) <= last)

    around = near(circles[:, 1:2], grid[0])[:, :, None] & near(circles[:, :1], grid[1])[:, None]
    return np.where(around, cells[..., 0], NEVER).max((1, 2)).clip(*plain.FINDER_RANGE)
