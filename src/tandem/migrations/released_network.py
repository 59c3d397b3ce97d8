"""The network that `quick` and `robust` made in formats 1 and 2, to be run or trained on.

It is the paper's, with up to three changes. With `contrast` it is shown local contrast. With
`perception` it also estimates the errors and whether the leader is in view, and is told its last
three commands. With `peaked` its values fall away from a best action.
"""

import cmath
import math
from typing import TYPE_CHECKING

import cv2
import numpy as np

if TYPE_CHECKING:
    from tandem.follow.networks.graph import Tensor
    from tandem.follow.networks.layers import Layers, Shapes
    from tandem.follow.networks.paper import PaperNetwork
    from tandem.follow.training.q_learning.replay import Batch

LEVELS, COMMANDS, DECIDING, VALUING = 5, 3, 128, 32
ESTIMATE_UNITS = (1 / 6, 1 / 6, 1 / 24, 1 / 24)
"""Of the gap and bearing errors and of their changes, as shares of the formation's tolerance."""
ESTIMATES = len(ESTIMATE_UNITS)
ESTIMATE_GAIN, COMMAND_GAIN, SLOPE_GAIN, VALUE_GAIN = 12.0, 3.5, 4.0, 2.0
FIRST_SLOPE, ROUNDING = 0.25, 0.2
NOISE_FLOOR, CONTRAST_UNIT = 3.0, 45.0
"""Grey levels."""
LOG_ODDS_SHIFT = math.log(9) - 1.5
"""These networks moved off at log odds of 1.5, where today's confidence has to be 0.9."""


class ReleasedNetwork:
    def __init__(self, paper: "PaperNetwork") -> None:
        self._paper = paper
        self._changes = paper.architecture.released
        self.has_detector = "perception" in self._changes
        self.scale = (1 / 32, -4.0) if "contrast" in self._changes else paper.scale

    def shapes(self) -> "Shapes":
        """In the order by which checkpoints know them."""
        shapes = self._paper.shapes()
        if not self.has_detector:
            return shapes
        del shapes["values.weight"], shapes["values.bias"]
        hidden = self._paper.architecture.hidden
        inputs = ESTIMATES + 2 * COMMANDS
        weights: Shapes = {"norm": (hidden,), "perceive": (ESTIMATES + 1, hidden)}
        if "peaked" in self._changes:
            weights |= {"peaks.best": (2, inputs), "peaks.value.0": (VALUING, inputs)}
            weights |= {"peaks.value.2": (1, VALUING)}
        else:
            weights |= {"decide.0": (DECIDING, hidden + inputs), "decide.2": (DECIDING, DECIDING)}
            weights |= {"values": (1 + 2 * LEVELS + LEVELS**2, DECIDING)}
        for key, shape in weights.items():
            shapes[f"{key}.weight"] = shape
            if key not in ("peaks.best", "peaks.value.2"):
                shapes[f"{key}.bias"] = shape[:1]
        return shapes | ({"peaks.log_slopes": (2, 1)} if "peaked" in self._changes else {})

    def initialise(self, layers: "Layers", fine_tuning: bool) -> None:
        """What differs from PyTorch's usual start. One room's frames would spoil perception."""
        for name, weights in layers.weights.items() if self.has_detector else ():
            perceives = name.startswith(("convolutions", "dense", "norm", "perceive"))
            weights.requires_grad_(not (fine_tuning and perceives))
            if name.startswith("convolutions") and weights.ndim > 1:
                weights.data.normal_(std=math.sqrt(2 / weights[0].numel()))
            elif name.startswith(("norm", "values", "peaks.best", "peaks.log", "peaks.value.2")):
                weights.data.fill_(name == "norm.weight")

    def preprocessed(self, frames: np.ndarray) -> np.ndarray:
        if "contrast" not in self._changes:
            return frames
        return np.array([local_contrast(frame) for frame in frames])

    def outputs(self, layers: "Layers", frames: "Tensor", commands: "Tensor") -> list["Tensor"]:
        """The Q-values and, with perception, its estimates and the log odds of a leader."""
        if not self.has_detector:
            return self._paper.outputs(layers, frames, commands)
        weights = layers.weights
        hidden = self._paper.features(layers, frames)
        hidden = hidden - _mean(hidden, weights["norm.bias"].shape[0])
        hidden = hidden / (_mean(hidden**2, weights["norm.bias"].shape[0]) + 1e-5) ** 0.5
        hidden = (hidden * weights["norm.weight"] + weights["norm.bias"]).relu_()
        perceived = layers.linear("perceive", hidden)
        estimates = perceived[:, :-1].detach()
        commands = commands[:, :COMMANDS].flatten(1)
        if "peaked" in self._changes:
            return [_peaked_values(layers, estimates, commands), perceived]
        summary = layers.joined([0.3 * hidden, 2 * estimates.tanh(), commands])
        summary = layers.linear("decide.2", layers.linear("decide.0", summary).relu_()).relu_()
        heads = layers.linear("values", summary)
        speed, turn = heads[:, 1 : 1 + LEVELS], heads[:, 1 + LEVELS : 1 + 2 * LEVELS]
        return [heads[:, :1] + _sums(speed, turn) + 0.3 * heads[:, 1 + 2 * LEVELS :], perceived]

    def leader(self, outputs: list[np.ndarray]) -> tuple[complex, float]:
        if not self.has_detector:
            return self._paper.leader(outputs)
        formation = self._paper.task.formation
        [perceived] = outputs[1]
        gap_error, bearing_error = perceived[:2] * ESTIMATE_UNITS[:2] * formation.tolerance
        place = cmath.rect(max(formation.gap + gap_error, 0.01), formation.angle + bearing_error)
        return place, 0.5 + 0.5 * math.tanh((perceived[-1] + LOG_ODDS_SHIFT) / 2)

    def perception_loss(self, perceived: "Tensor", batch: "Batch") -> "Tensor":
        from torch.nn import functional

        earlier, now = (batch.errors[:, :2] / self._paper.task.formation.tolerance).swapaxes(0, 1)
        truth = np.concatenate([now, now - earlier], axis=1) / ESTIMATE_UNITS
        visible = batch.visible[:, 1]
        known = np.stack([visible, visible & batch.visible[:, 0]], axis=1).repeat(2, axis=1)
        tensor = perceived.new_tensor
        errors = functional.smooth_l1_loss(
            perceived[:, :-1], tensor(truth), reduction="none", beta=0.1
        )
        presence = functional.binary_cross_entropy_with_logits(perceived[:, -1], tensor(visible))
        return (errors * tensor(known * [1, 1, 0.3, 0.3])).sum(dim=1).mean() + presence


def _peaked_values(layers: "Layers", estimates: "Tensor", commands: "Tensor") -> "Tensor":
    """A state's value, less each action's distance from the best speed and turn rate."""
    weights = layers.weights
    scaled = layers.joined([ESTIMATE_GAIN * estimates, COMMAND_GAIN * commands])
    best = scaled @ weights["peaks.best.weight"].T
    advantages = []
    for axis in range(2):
        offsets = layers.joined([best[:, axis, None] - level for level in (-1, -0.5, 0, 0.5, 1)])
        distances = (offsets**2 + ROUNDING) ** 0.5
        slope = FIRST_SLOPE * math.e ** (SLOPE_GAIN * weights["peaks.log_slopes"][axis])
        advantages.append((_mean(distances, LEVELS) - distances) * slope)
    hidden = layers.linear("peaks.value.0", layers.joined([estimates.tanh(), commands])).relu_()
    return VALUE_GAIN * hidden @ weights["peaks.value.2.weight"].T + _sums(*advantages)


def _sums(speed: "Tensor", turn: "Tensor") -> "Tensor":
    return (speed[:, :, None] + turn[:, None, :]).flatten(1)


def _mean(rows: "Tensor", length: int) -> "Tensor":
    return rows.sum(1, True) / length


def local_contrast(frame: np.ndarray) -> np.ndarray:
    """Each pixel's difference from its neighbours, over the usual difference there, as uint8."""

    def nearby(image: np.ndarray) -> np.ndarray:
        return cv2.blur(image, (5, 5), borderType=cv2.BORDER_REPLICATE)

    detail = frame - nearby(frame.astype(np.float32))
    contrast = detail / (nearby(np.abs(detail)) + NOISE_FLOOR)
    return (128.5 + CONTRAST_UNIT * contrast).clip(0, 255).astype(np.uint8)
