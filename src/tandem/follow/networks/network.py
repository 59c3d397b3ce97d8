"""The Q-networks: the paper's (section III-B) on frames, and control's on sightings."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import nn

from tandem.follow.control import dqn
from tandem.follow.inference.architecture import Architecture
from tandem.follow.networks.layers import Layers
from tandem.follow.networks.network_input import network_input, network_input_bfloat16
from tandem.follow.task.definition import Task
from tandem.vision.frames import STACK

if TYPE_CHECKING:
    from tandem.follow.training.replay import Batch


class Output(NamedTuple):
    values: torch.Tensor
    """(batch, actions): the Q-value of each action."""
    perceived: torch.Tensor | None = None
    """Whatever else the network estimates."""


class QNetwork(nn.Module):
    """Called with what `given` makes, and the last commands (batch, 4, 2), newest first and as
    shares of the top speed and turn rate."""

    frame: np.dtype
    """Of what the replay keeps for one step of one world."""

    def stored(self, frames: np.ndarray) -> np.ndarray:
        return frames

    def given(
        self, frames: np.ndarray, stacks: np.ndarray, commands: np.ndarray, bfloat16: bool
    ) -> np.ndarray:
        """Its input for the stacks of `stored` frames that the indices (batch, 4) choose."""
        raise NotImplementedError

    def side_loss(self, output: Output, batch: "Batch") -> torch.Tensor | float:
        """What it learns besides values."""
        return 0.0

    def freeze_for_fine_tuning(self) -> None:
        """Fix whatever one room's frames would spoil."""


class PaperNetwork(QNetwork):
    def __init__(self, architecture: Architecture, task: Task) -> None:
        super().__init__()
        self.frame = np.dtype((np.uint8, (task.camera.height, task.camera.width)))
        self.scale = architecture.scale
        layers: list[nn.Module] = []
        channels = STACK
        for width, kernel, stride, padding in architecture.convolutions:
            layers += [nn.Conv2d(channels, width, kernel, stride, padding), nn.ReLU(inplace=True)]
            channels = width
        self.convolutions = nn.Sequential(*layers)
        rows, columns = architecture.feature_map(task.camera)
        self.dense = nn.Linear(channels * rows * columns, architecture.hidden)
        self.values = nn.Linear(architecture.hidden, len(task.actions))

    def given(
        self, frames: np.ndarray, stacks: np.ndarray, commands: np.ndarray, bfloat16: bool
    ) -> np.ndarray:
        return (network_input_bfloat16 if bfloat16 else network_input)(frames, stacks, self.scale)

    def features(self, frames: torch.Tensor) -> torch.Tensor:
        # The wide layers work at the precision of `frames`; the narrow ones after them in float32.
        with torch.autocast(frames.device.type, enabled=frames.dtype == torch.bfloat16):
            maps = self.convolutions(frames.permute(0, 3, 1, 2))
            return self.dense(maps.permute(0, 2, 3, 1).flatten(1)).float()

    def forward(self, frames: torch.Tensor, commands: torch.Tensor) -> Output:
        return Output(self.values(self.features(frames).relu()))


class ControlNetwork(QNetwork):
    """A state's value, less each action's distance from the best speed and turn rate.

    As with normalised advantage functions (Gu et al. 2016), an action that is tried teaches the
    values of all the others. The peaks are pointed, as the reward is.
    """

    frame = np.dtype((np.float32, dqn.READING))
    FIRST_SLOPE, ROUNDING = 0.6, 0.05

    def __init__(self, task: Task) -> None:
        super().__init__()
        self._task = task
        self.reflex, self.steer, self.value = (
            Layers(name, (), dqn.SHAPES) for name in ("reflex", "steer", "value")
        )

    def given(
        self, frames: np.ndarray, stacks: np.ndarray, commands: np.ndarray, bfloat16: bool
    ) -> np.ndarray:
        return dqn.inputs(self._task, frames[stacks], commands)

    def forward(self, inputs: torch.Tensor, commands: torch.Tensor) -> Output:
        best = self.reflex(inputs) + self.steer(inputs)
        levels = torch.linspace(-1, 1, self._task.action_levels, device=best.device)
        distances = ((best[:, :, None] - levels).square() + self.ROUNDING).sqrt()
        value, slopes = self.value(inputs).split([1, 2], dim=1)
        slopes = self.FIRST_SLOPE * slopes.tanh().exp()[:, :, None]
        speed, turn = (slopes * (distances.mean(dim=2, keepdim=True) - distances)).unbind(1)
        return Output(value + combined(speed, turn))


def combined(speed: torch.Tensor, turn: torch.Tensor) -> torch.Tensor:
    """Each action's sum of the advantages (batch, levels) of its speed and of its turn rate."""
    return (speed[:, :, None] + turn[:, None, :]).flatten(1)
