"""The controller: a deep Q-network from the last four readings and commands to an action.

Its Q-values fall away from one best speed and turn rate (`ControlNetwork` in
`training/q_learning/q_networks.py`). So driving needs only that peak, and none of the values.
Training takes the action nearest to it. Driving takes the peak itself, so commands have no steps.
"""

import itertools
import math
from collections.abc import Mapping

import numpy as np

from tandem.follow.networks.graph import Tensor
from tandem.follow.perception.detector import Detection
from tandem.follow.task.definition import Task
from tandem.vision.frames import STACK

READING = 4
GAP_ERROR, BEARING_ERROR, GAP_STD, SEEN = range(READING)
"""The parts of a reading, which is what the network is told of one frame. While the leader is not
seen, the last reading is repeated with SEEN at 0."""
INPUTS = 22
HIDDEN = 64
LAYER_WIDTHS = {
    "reflex": (INPUTS, 2),
    "steer": (INPUTS, HIDDEN, HIDDEN, 2),
    "value": (INPUTS, HIDDEN, HIDDEN, 3),
}
"""The peak is the sum of `reflex`, which is linear, and `steer`. `value` gives its height and its
two slopes."""
SHAPES: dict[str, tuple[int, ...]] = {
    f"{name}.{layer}.{part}": shape
    for name, widths in LAYER_WIDTHS.items()
    for layer, (before, after) in enumerate(itertools.pairwise(widths))
    for part, shape in (("weight", (after, before)), ("bias", (after,)))
}


def reading_of(task: Task, leader: Detection | None, last: np.ndarray) -> np.ndarray:
    if leader is None:
        return last * (np.arange(READING) != SEEN)
    bearing_error = math.remainder(leader.bearing - task.formation.angle, math.tau)
    return np.array([leader.gap - task.formation.gap, bearing_error, leader.gap_std, 1])


def units(task: Task) -> np.ndarray:
    """Of the two errors: a step at full speed, so that the gains to learn are near 1 for any task.
    A slow robot's step would be lost in the detector's errors, so its unit is larger."""
    full_step = task.period * np.array([task.max_speed, task.max_turn_rate])
    return np.maximum(full_step, task.formation.tolerance / 12)


def inputs(task: Task, readings: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """(batch, INPUTS), from `readings` (batch, 4, READING), oldest first, and the last `actions`
    (batch, 4, 2), newest first and as shares of the top speed and turn rate."""
    unit = units(task)
    errors = readings[..., :2] / unit
    newest = readings[:, -1]
    columns = [
        errors[:, -1].clip(-5, 5),
        np.tanh(newest[:, :2] / task.formation.tolerance / 2),
        np.diff(errors, axis=1).clip(-3, 3).reshape(-1, 2 * (STACK - 1)),
        actions.reshape(-1, 2 * STACK),
        np.log(newest[:, GAP_STD, None] / unit[0] + 0.02) + 1.5,
        1 - readings[:, : STACK - 1, SEEN],
    ]
    return np.concatenate(columns, axis=1, dtype=np.float32)


def perceptron(name: str, weights: Mapping[str, Tensor], values: Tensor) -> Tensor:
    """One of `LAYER_WIDTHS`, with ReLUs between its layers, in NumPy or in PyTorch."""
    for layer in range(len(LAYER_WIDTHS[name]) - 1):
        values = values.clip(0) if layer else values
        values = values @ weights[f"{name}.{layer}.weight"].T + weights[f"{name}.{layer}.bias"]
    return values


def peak(weights: Mapping[str, Tensor], features: Tensor) -> Tensor:
    return perceptron("reflex", weights, features) + perceptron("steer", weights, features)


class Dqn:
    """The trained network. It keeps nothing from one call to the next."""

    def __init__(self, task: Task, weights: Mapping[str, np.ndarray]) -> None:
        self._task = task
        self._weights = weights

    def peak(self, readings: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The best speed and turn rate for one robot, as shares of their limits."""
        features = inputs(self._task, readings[None], actions[None])[0]
        return peak(self._weights, features)
