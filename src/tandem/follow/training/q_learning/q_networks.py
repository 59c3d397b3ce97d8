"""The Q-networks as the learner needs them: the paper's on frames, and control's on readings."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from tandem.follow.control import dqn
from tandem.follow.networks.paper import Architecture, PaperNetwork, network_for
from tandem.follow.task.definition import Task
from tandem.follow.training.q_learning.network_input import network_input, network_input_bfloat16
from tandem.follow.training.torch_layers import TorchLayers

if TYPE_CHECKING:
    from tandem.follow.training.q_learning.replay import Batch


class Output(NamedTuple):
    values: torch.Tensor
    """(batch, actions): the Q-value of each action."""
    perceived: torch.Tensor | None = None
    """What a network of formats 1 and 2 estimates besides."""


class QNetwork(TorchLayers):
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

    def auxiliary_loss(self, output: Output, batch: "Batch") -> torch.Tensor | float:
        return 0.0


class FrameNetwork(QNetwork):
    def __init__(self, architecture: Architecture, task: Task, fine_tuning: bool = False) -> None:
        network = network_for(architecture, task)
        super().__init__(network.shapes())
        self._network = network
        self.frame = np.dtype((np.uint8, (task.camera.height, task.camera.width)))
        if not isinstance(network, PaperNetwork):
            network.initialise(self, fine_tuning)

    def stored(self, frames: np.ndarray) -> np.ndarray:
        return self._network.preprocessed(frames)

    def given(
        self, frames: np.ndarray, stacks: np.ndarray, commands: np.ndarray, bfloat16: bool
    ) -> np.ndarray:
        gather = network_input_bfloat16 if bfloat16 else network_input
        return gather(frames, stacks, self._network.scale)

    def forward(self, frames: torch.Tensor, commands: torch.Tensor) -> Output:
        return Output(*self._network.outputs(self, frames, commands))

    def auxiliary_loss(self, output: Output, batch: "Batch") -> torch.Tensor | float:
        if isinstance(self._network, PaperNetwork) or output.perceived is None:
            return 0.0
        return self._network.perception_loss(output.perceived, batch)


class ControlNetwork(QNetwork):
    """A state's value, less each action's distance from the best speed and turn rate.

    As with normalised advantage functions (Gu et al. 2016), an action that is tried teaches the
    values of all the others. The peaks are pointed, as the reward is.
    """

    frame = np.dtype((np.float32, dqn.READING))
    FIRST_SLOPE, ROUNDING = 0.6, 0.05

    def __init__(self, task: Task) -> None:
        super().__init__(dqn.SHAPES)
        self.start_small()
        self._task = task

    def given(
        self, frames: np.ndarray, stacks: np.ndarray, commands: np.ndarray, bfloat16: bool
    ) -> np.ndarray:
        return dqn.inputs(self._task, frames[stacks], commands)

    def forward(self, inputs: torch.Tensor, commands: torch.Tensor) -> Output:
        best = dqn.peak(self.weights, inputs)
        levels = torch.linspace(-1, 1, self._task.action_levels, device=best.device)
        distances = ((best[:, :, None] - levels).square() + self.ROUNDING).sqrt()
        value, slopes = dqn.perceptron("value", self.weights, inputs).split([1, 2], dim=1)
        slopes = self.FIRST_SLOPE * slopes.tanh().exp()[:, :, None]
        speed, turn = (slopes * (distances.mean(dim=2, keepdim=True) - distances)).unbind(1)
        return Output(value + (speed[:, :, None] + turn[:, None, :]).flatten(1))
