"""The networks of `runtime/layers.py` in PyTorch, with the same names for the same weights."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from tandem.follow.inference.layers import Layer, Shapes, padding

FIRST_GAIN = 0.9
"""Below He's 1.41: SOAP learns sooner from small weights."""


class Layers(nn.ModuleList):
    """The weights called `name` in `shapes`. Its last layer starts silent."""

    def __init__(self, name: str, layers: Sequence[Layer], shapes: Shapes) -> None:
        super().__init__()
        made: Any
        while shape := shapes.get(f"{name}.{len(self)}.weight"):
            outputs, inputs, *_ = shape
            if len(self) < len(layers):
                _, kernel, stride, dilation = layer = layers[len(self)]
                made = nn.Conv2d(inputs, outputs, kernel, stride, padding(layer), dilation)
            else:
                made = nn.Linear(inputs, outputs)
            self.append(made)
            nn.init.normal_(made.weight, std=FIRST_GAIN / math.sqrt(math.prod(shape[1:])))
            nn.init.zeros_(made.bias)
        nn.init.zeros_(made.weight)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        """All but the last layer work at the precision of `values`."""
        *hidden, last = self
        with torch.autocast(values.device.type, enabled=values.dtype == torch.bfloat16):
            for layer in hidden:
                if isinstance(layer, nn.Conv2d):
                    values = layer(values.permute(0, 3, 1, 2)).relu_().permute(0, 2, 3, 1)
                else:
                    values = layer(values.flatten(1)).relu_()
        return last(values.float())


def weights_of(network: nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}
