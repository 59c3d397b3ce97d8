"""Control: from the last four sightings and commands to an action.

It is a deep Q-network whose values fall away from a best speed and turn rate (`ControlNetwork` in
`networks/network.py`). So its greedy action is the one nearest that peak, and needs no values.
"""

import numpy as np

from tandem.follow.inference.graph import Tensor, compiled, given
from tandem.follow.inference.layers import Weights, forward, weight_shapes
from tandem.follow.task.definition import Task
from tandem.vision.frames import STACK

GAP_ERROR, BEARING_ERROR, SPREAD, SEEN = range(READING := 4)
"""A reading: a sighting's errors, and the likely error of its gap in metres. While the leader is
not seen, the last reading is repeated with SEEN at 0."""
INPUTS, HIDDEN = 22, 64
SHAPES = (
    weight_shapes("reflex", 0, (), (INPUTS, 2))
    | weight_shapes("steer", 0, (), (INPUTS, HIDDEN, HIDDEN, 2))
    | weight_shapes("value", 0, (), (INPUTS, HIDDEN, HIDDEN, 3))
)
"""The peak is the sum of `reflex` and `steer`. `value` gives its height and its two slopes."""


def units(task: Task) -> np.ndarray:
    """Of the two errors: a step at full speed, so that the gains to learn are near 1 for any task.
    A slow robot's step would be lost in sight's errors, so its unit is larger."""
    stride = task.period * np.array([task.max_speed, task.max_turn_rate])
    return np.maximum(stride, task.formation.tolerance / 12)


def inputs(task: Task, readings: Tensor, commands: Tensor) -> Tensor:
    """(batch, INPUTS), from `readings` (batch, 4, READING), oldest first, and `commands`
    (batch, 4, 2), newest first and as shares of the top speed and turn rate."""
    stride = units(task)
    errors, now = readings[..., :2] / stride, readings[:, -1]
    columns = [
        errors[:, -1].clip(-5, 5),
        np.tanh(now[:, :2] / task.formation.tolerance / 2),
        (errors[:, 1:] - errors[:, :-1]).clip(-3, 3).reshape(-1, 2 * (STACK - 1)),
        commands.reshape(-1, 2 * STACK),
        np.log(now[:, SPREAD, None] / stride[0] + 0.02) + 1.5,
        1 - readings[:, : STACK - 1, SEEN],
    ]
    return np.concatenate(columns, axis=1, dtype=np.float32)


def greedy(task: Task, weights: Weights, readings: Tensor, commands: Tensor) -> Tensor:
    """The graph of one robot's action, by its index."""
    told = inputs(task, readings[None], commands[None])
    peak = forward("reflex", (), weights, told) + forward("steer", (), weights, told)
    return nearest_action(task, peak[0])


def nearest_action(task: Task, shares: Tensor) -> Tensor:
    """The index of the action that is nearest to these shares of the top speed and turn rate."""
    levels = np.rint((shares.clip(-1, 1) + 1) / 2 * (task.action_levels - 1))
    return (levels @ np.array([task.action_levels, 1])).astype(np.int64)


class Control:
    def __init__(self, task: Task, weights: Weights) -> None:
        readings, commands = given("readings", (STACK, READING)), given("commands", (STACK, 2))
        self._actions, self._greedy = (
            task.actions,
            compiled(greedy(task, weights, readings, commands)),
        )

    def __call__(self, readings: np.ndarray, commands: np.ndarray) -> np.ndarray:
        """The greedy speed and turn rate for one robot."""
        [action] = self._greedy(readings.astype(np.float32), commands.astype(np.float32))
        return self._actions[action]
