"""All that it takes to resume what `quick` and `robust` made in formats 1 and 2.

Those were one network from four frames to values. With `contrast` it is shown local contrast. With
`perception` it also estimates the errors and whether the leader is in view, and is told its last
three commands. With `peaked` its values fall away from a best action.
"""

from typing import TYPE_CHECKING

import numba
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from tandem.follow.control.end_to_end import (
    COMMAND_GAIN,
    COMMANDS,
    CONTRAST_UNIT,
    DECIDING,
    ESTIMATE_GAIN,
    ESTIMATE_UNITS,
    LEVELS,
    NOISE_FLOOR,
    REACH,
    VALUING,
)
from tandem.follow.inference.architecture import Architecture
from tandem.follow.networks.network import Output, PaperNetwork, combined
from tandem.follow.task.definition import Task

if TYPE_CHECKING:
    from tandem.follow.training.replay import Batch


def network_for(architecture: Architecture, task: Task) -> PaperNetwork:
    return (ReleasedNetwork if architecture.released else PaperNetwork)(architecture, task)


class ReleasedNetwork(PaperNetwork):
    def __init__(self, architecture: Architecture, task: Task) -> None:
        super().__init__(architecture, task)
        self._architecture, self._formation = architecture, task.formation
        self.sighted = architecture.perception
        if not architecture.perception:
            return
        del self.values  # checkpoints know the layers by their order
        self.norm = nn.LayerNorm(architecture.hidden)
        self.perceive = nn.Linear(architecture.hidden, len(ESTIMATE_UNITS) + 1)
        inputs = len(ESTIMATE_UNITS) + 2 * COMMANDS
        if architecture.peaked:
            self.peaks = _Peaks(inputs)
        else:
            self.decide = nn.Sequential(
                nn.Linear(architecture.hidden + inputs, DECIDING),
                nn.ReLU(),
                nn.Linear(DECIDING, DECIDING),
                nn.ReLU(),
            )
            self.values = _silent(nn.Linear(DECIDING, 1 + 2 * LEVELS + LEVELS**2))
        for weights in list(self.convolutions.parameters())[::2]:
            nn.init.kaiming_normal_(weights, nonlinearity="relu")

    def stored(self, frames: np.ndarray) -> np.ndarray:
        return _local_contrast(frames) if self._architecture.contrast else frames

    def forward(self, frames: torch.Tensor, commands: torch.Tensor) -> Output:
        if not self.sighted:
            return super().forward(frames, commands)
        hidden, commands = (
            self.norm(self.features(frames)).relu(),
            commands[:, :COMMANDS].flatten(1),
        )
        perceived = self.perceive(hidden)
        estimates = perceived[:, :-1].detach()
        if self._architecture.peaked:
            return Output(self.peaks(estimates, commands), perceived)
        summary = [0.3 * hidden, 2 * estimates.tanh(), commands]
        heads = self.values(self.decide(torch.cat(summary, dim=1)))
        state, speed, turn, both = heads.split([1, LEVELS, LEVELS, LEVELS**2], 1)
        return Output(state + combined(speed, turn) + 0.3 * both, perceived)

    def side_loss(self, output: Output, batch: "Batch") -> torch.Tensor | float:
        if (perceived := output.perceived) is None:
            return 0.0
        earlier, now = (batch.errors[:, :2] / self._formation.tolerance).swapaxes(0, 1)
        truth = np.concatenate([now, now - earlier], axis=1) / ESTIMATE_UNITS
        visible = batch.visible[:, 1]
        known = np.stack([visible, visible & batch.visible[:, 0]], axis=1).repeat(2, axis=1)
        tensor = perceived.new_tensor
        misses = functional.smooth_l1_loss(
            perceived[:, :-1], tensor(truth), reduction="none", beta=0.1
        )
        presence = functional.binary_cross_entropy_with_logits(perceived[:, -1], tensor(visible))
        return (misses * tensor(known * [1, 1, 0.3, 0.3])).sum(dim=1).mean() + presence

    def freeze_for_fine_tuning(self) -> None:
        if self.sighted:
            for part in self.convolutions, self.dense, self.norm, self.perceive:
                part.requires_grad_(False)


class _Peaks(nn.Module):
    """A state's value, less each action's distance from the best speed and turn rate."""

    # The optimiser moves all weights about equally far, so these set how fast each part learns.
    # Stored policies depend on them.
    SLOPE_GAIN, VALUE_GAIN = 4.0, 2.0
    FIRST_SLOPE, ROUNDING = 0.25, 0.2

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.best = _silent(nn.Linear(inputs, 2, bias=False))
        self.log_slopes = nn.Parameter(torch.zeros(2, 1))
        self.value = nn.Sequential(
            nn.Linear(inputs, VALUING), nn.ReLU(), _silent(nn.Linear(VALUING, 1, bias=False))
        )

    def forward(self, estimates: torch.Tensor, commands: torch.Tensor) -> torch.Tensor:
        scaled = [ESTIMATE_GAIN * estimates, COMMAND_GAIN * commands]
        best = self.best(torch.cat(scaled, dim=1))
        levels = torch.linspace(-1, 1, LEVELS, device=best.device)
        distances = ((best[:, :, None] - levels).square() + self.ROUNDING).sqrt()
        slopes = self.FIRST_SLOPE * (self.SLOPE_GAIN * self.log_slopes).exp()
        speed, turn = (slopes * (distances.mean(dim=2, keepdim=True) - distances)).unbind(1)
        value = self.VALUE_GAIN * self.value(torch.cat([estimates.tanh(), commands], dim=1))
        return value + combined(speed, turn)


def _silent(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    return layer


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _local_contrast(frames: np.ndarray) -> np.ndarray:
    """Each pixel's difference from its neighbours, over the usual difference there, as uint8.

    A faint edge comes out nearly as strong as a bold one. So exposure drops out, and a leader
    whose colour is close to the wall's keeps its outline.
    """
    count, height, width = frames.shape
    out = np.empty((count, height, width), np.uint8)
    image, mean = np.empty((height, width), np.float32), np.empty((height, width), np.float32)
    size, spread = np.empty((height, width), np.float32), np.empty((height, width), np.float32)
    pixels, means, sizes, spreads = image.ravel(), mean.ravel(), size.ravel(), spread.ravel()
    for index in range(count):
        source, target = frames[index].ravel(), out[index].ravel()
        for pixel in range(len(pixels)):
            pixels[pixel] = source[pixel]
        _box_mean(image, mean)
        for pixel in range(len(pixels)):
            pixels[pixel] -= means[pixel]
            sizes[pixel] = abs(pixels[pixel])
        _box_mean(size, spread)
        for pixel in range(len(pixels)):
            contrast = pixels[pixel] / (spreads[pixel] + np.float32(NOISE_FLOOR))
            level = np.float32(128.5) + np.float32(CONTRAST_UNIT) * contrast
            target[pixel] = np.uint8(min(max(level, np.float32(0)), np.float32(255)))
    return out


@numba.njit(cache=True, fastmath=True, nogil=True)
def _box_mean(image: np.ndarray, out: np.ndarray) -> None:
    """The mean of each neighbourhood, with the border's pixels repeated outwards."""
    height, width = image.shape
    padded = np.empty(width + 2 * REACH, np.float32)
    sums = padded[REACH:-REACH]
    for row in range(height):
        sums[:] = 0
        for other in range(row - REACH, row + REACH + 1):
            pixels = image[min(max(other, 0), height - 1)]
            for column in range(width):
                sums[column] += pixels[column]
        padded[:REACH], padded[-REACH:] = sums[0], sums[-1]
        means = out[row]
        for column in range(width):
            total = np.float32(0)
            for step in range(2 * REACH + 1):
                total += padded[column + step]
            means[column] = total * np.float32(1 / (2 * REACH + 1) ** 2)
