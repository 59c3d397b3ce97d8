"""The paper's Q-network (section III-B), from four frames to the value of each action."""

import math
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from tandem.follow.networks.graph import Tensor
from tandem.follow.networks.layers import Layers, Shapes, with_biases
from tandem.follow.task.definition import Task
from tandem.settings import Settings
from tandem.vision.camera import Camera
from tandem.vision.frames import STACK

if TYPE_CHECKING:
    from tandem.migrations.released_network import ReleasedNetwork

_Channels = Annotated[int, Field(ge=1, le=512)]
_Pixels = Annotated[int, Field(ge=1, le=32)]
_Padding = Annotated[int, Field(ge=0, le=16)]


class Architecture(Settings):
    convolutions: tuple[tuple[_Channels, _Pixels, _Pixels, _Padding], ...] = Field(
        ((32, 8, 4, 0), (64, 4, 2, 0), (64, 3, 1, 0)), min_length=1, max_length=12
    )
    """Channels, kernel, stride and padding of each layer."""
    hidden: int = Field(512, ge=8, le=4096)
    released: tuple[Literal["contrast", "perception", "peaked"], ...] = ()
    """Only from files of formats 1 and 2: see `migrations/released_network.py`."""

    def feature_map(self, camera: Camera) -> tuple[int, int]:
        """Rows and columns that are left after the convolutions."""
        rows, columns = camera.height, camera.width
        for _, kernel, stride, padding in self.convolutions:
            rows, columns = ((n + 2 * padding - kernel) // stride + 1 for n in (rows, columns))
            if min(rows, columns) < 1:
                raise ValueError(
                    f"the convolutions leave nothing of a {camera.width}x{camera.height} image; "
                    "use fewer layers or smaller strides"
                )
        return rows, columns


class PaperNetwork:
    scale = (1 / 255, 0.0)
    """The gain and the offset from grey levels to its input."""
    has_detector = False

    def __init__(self, architecture: Architecture, task: Task) -> None:
        self.architecture = architecture
        self.task = task

    def shapes(self) -> Shapes:
        weights: Shapes = {}
        channels = STACK
        for index, (outputs, kernel, *_) in enumerate(self.architecture.convolutions):
            weights[f"convolutions.{2 * index}"] = outputs, channels, kernel, kernel
            channels = outputs
        hidden = self.architecture.hidden
        places = math.prod(self.architecture.feature_map(self.task.camera))
        weights["dense"] = hidden, channels * places
        weights["values"] = len(self.task.actions), hidden
        return with_biases(weights)

    def preprocessed(self, frames: np.ndarray) -> np.ndarray:
        return frames

    def features(self, layers: Layers, frames: Tensor) -> Tensor:
        """Of scaled frames (batch, H, W, 4)."""
        maps = frames.permute(0, 3, 1, 2)
        for index, (_, _, stride, padding) in enumerate(self.architecture.convolutions):
            maps = layers.conv(f"convolutions.{2 * index}", maps, stride, padding, 1).relu_()
        return layers.linear("dense", maps.permute(0, 2, 3, 1).flatten(1)).float()

    def outputs(self, layers: Layers, frames: Tensor, commands: Tensor) -> list[Tensor]:
        """The Q-values (batch, actions), and nothing else."""
        return [layers.linear("values", self.features(layers, frames).relu_())]

    def leader(self, outputs: list[np.ndarray]) -> tuple[complex, float]:
        """Its place and the confidence in that. This network takes it to be where it should."""
        return self.task.formation.goal, 1.0


def network_for(architecture: Architecture, task: Task) -> "PaperNetwork | ReleasedNetwork":
    if not architecture.released:
        return PaperNetwork(architecture, task)
    from tandem.migrations.released_network import ReleasedNetwork

    return ReleasedNetwork(PaperNetwork(architecture, task))
