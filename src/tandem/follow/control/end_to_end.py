"""Driving with one network from frames to values: the paper's, or one of formats 1 and 2.

These are the graphs of their greedy actions. `networks/` has their values, which training needs.
"""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tandem.follow.control.dqn import nearest_action
from tandem.follow.control.tracking import SURE
from tandem.follow.inference.architecture import Architecture
from tandem.follow.inference.graph import Tensor, compiled, given, op, whole
from tandem.follow.inference.layers import Shapes, Weights, convolved, dense
from tandem.follow.perception.detector import Detection
from tandem.follow.task.definition import Task
from tandem.vision.frames import STACK

LEVELS, COMMANDS, DECIDING, VALUING = 5, 3, 128, 32
ESTIMATE_UNITS = (1 / 6, 1 / 6, 1 / 24, 1 / 24)
"""Of the gap and bearing errors and of their changes, as shares of the formation's tolerance."""
ESTIMATE_GAIN, COMMAND_GAIN = 12.0, 3.5
REACH = 2
"""Pixels each way that make up a neighbourhood."""
NOISE_FLOOR = 3.0
"""Grey levels. Contrast well below this is noise, and is not amplified."""
CONTRAST_UNIT = 45.0
"""Grey levels that stand for one unit of contrast, either side of 128."""


def shapes(architecture: Architecture, task: Task) -> Shapes:
    """Of its weights."""
    layers: Shapes = {}
    channels, hidden = STACK, architecture.hidden
    for index, (width, kernel, *_) in enumerate(architecture.convolutions):
        layers[f"convolutions.{2 * index}"], channels = (width, channels, kernel, kernel), width
    layers["dense"] = hidden, channels * math.prod(architecture.feature_map(task.camera))
    told, others = len(ESTIMATE_UNITS) + 2 * COMMANDS, Shapes()
    if architecture.perception:
        layers |= {"norm": (hidden,), "perceive": (len(ESTIMATE_UNITS) + 1, hidden)}
    if not architecture.perception:
        layers["values"] = len(task.actions), hidden
    elif architecture.peaked:
        layers["peaks.value.0"] = VALUING, told
        others = {"peaks.best.weight": (2, told), "peaks.log_slopes": (2, 1)}
        others["peaks.value.2.weight"] = 1, VALUING
    else:
        layers |= {"decide.0": (DECIDING, hidden + told), "decide.2": (DECIDING, DECIDING)}
        layers["values"] = 1 + 2 * LEVELS + LEVELS**2, DECIDING
    biases = {f"{key}.bias": shape[:1] for key, shape in layers.items()}
    return {f"{key}.weight": shape for key, shape in layers.items()} | biases | others


class Answer(NamedTuple):
    action: Tensor
    """By its index."""
    errors: Tensor
    """Of the gap and the bearing, as it estimates them."""
    confidence: Tensor
    """That the leader is there, which a network without perception takes for granted."""


def answer(
    architecture: Architecture, task: Task, weights: Weights, stack: Tensor, sent: Tensor
) -> Answer:
    """The graph for one stack of float frames (4, H, W), and the last commands (4, 2)."""
    gain, offset = architecture.scale
    maps = (_local_contrast(stack[None]) if architecture.contrast else stack[None]) * gain + offset
    for index, (_, _, stride, edge) in enumerate(architecture.convolutions):
        maps = convolved(maps, weights, f"convolutions.{2 * index}", stride, edge)
    hidden = dense(maps.transpose(0, 2, 3, 1).reshape(-1), weights, "dense")
    if not architecture.perception:
        action = dense(op("Relu", hidden), weights, "values").argmax(0)
        return Answer(action, op("Identity", [0, 0]), op("Identity", 1))

    norm = weights["norm.weight"], weights["norm.bias"]
    hidden, commands = op("Relu", op("LayerNormalization", hidden, *norm)), sent[:COMMANDS]
    perceived, commands = dense(hidden, weights, "perceive"), commands.reshape(-1)
    if architecture.peaked:
        told = np.concatenate([ESTIMATE_GAIN * perceived[:-1], COMMAND_GAIN * commands])
        action = nearest_action(task, told @ weights["peaks.best.weight"].T)
    else:
        values = np.concatenate([0.3 * hidden, 2 * np.tanh(perceived[:-1]), commands])
        for key in "decide.0", "decide.2":
            values = op("Relu", dense(values, weights, key))
        heads = dense(values, weights, "values")[1:]
        each = heads[:LEVELS, None] + heads[None, LEVELS : 2 * LEVELS]
        action = (each.reshape(-1) + 0.3 * heads[2 * LEVELS :]).argmax(0)
    errors = perceived[:2] * (ESTIMATE_UNITS[:2] * task.formation.tolerance)
    # These networks were sure enough to move off at log odds of 1.5.
    return Answer(action, errors, op("Sigmoid", perceived[-1] - 1.5 + math.log(SURE / (1 - SURE))))


def _local_contrast(frames: Tensor) -> Tensor:
    def mean(images: Tensor) -> Tensor:
        padded = op("Pad", images, whole([0, 0, REACH, REACH] * 2), mode="edge")
        return op("AveragePool", padded, kernel_shape=[2 * REACH + 1] * 2)

    detail = frames - mean(frames)
    contrast = detail / (mean(abs(detail)) + NOISE_FLOOR)
    return np.floor((128.5 + CONTRAST_UNIT * contrast).clip(0, 255))


class Network:
    def __init__(self, architecture: Architecture, task: Task, weights: Weights) -> None:
        self.sighted = architecture.perception
        stack = given("stack", (STACK, task.camera.height, task.camera.width))
        self._run = compiled(*answer(architecture, task, weights, stack, given("sent", (STACK, 2))))

    def __call__(self, stack: np.ndarray, sent: np.ndarray) -> Answer:
        """Only a sighted one is told its commands."""
        return Answer(*self._run(stack.astype(np.float32), *[sent] * self.sighted))


class EndToEnd:
    def __init__(self, task: Task, network: Network) -> None:
        self._formation, self._actions = task.formation, task.actions
        self._network, self.has_detector, self._greedy = network, network.sighted, 0

    def detect(
        self, frames: Sequence[np.ndarray], actions: np.ndarray, expected: complex | None
    ) -> list[Detection]:
        formation, found = self._formation, self._network(np.array(frames), actions)
        self._greedy, (gap, aside) = int(found.action), found.errors.tolist()
        place = cmath.rect(max(formation.gap + gap, 0.01), formation.angle + aside)
        return [Detection(place, float(found.confidence))]

    def act(self, leader: Detection | None, actions: np.ndarray, reset: bool) -> np.ndarray:
        return self._actions[self._greedy]
