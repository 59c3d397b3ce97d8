"""The weights of a network in PyTorch, and the `Layers` that use them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from tandem.follow.networks.layers import Shapes

FIRST_GAIN = 0.9
"""Below He's 1.41: SOAP learns sooner from small weights."""


class TorchLayers(nn.Module):
    """Each layer works at the precision of its input. Weights start as PyTorch's own do."""

    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        for name, shape in shapes.items():
            *path, part = name.split(".")
            module: nn.Module = self
            for step in path:
                if not hasattr(module, step):
                    module.add_module(step, nn.Module())
                module = module.get_submodule(step)
            bound = math.prod(shapes.get(f"{'.'.join(path)}.weight", shape)[1:]) ** -0.5
            module.register_parameter(
                part, nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
            )
        self.weights: Mapping[str, torch.Tensor] = dict(self.named_parameters())

    def conv(
        self, key: str, maps: torch.Tensor, stride: int, padding: int, dilation: int
    ) -> torch.Tensor:
        return functional.conv2d(maps, *self._layer(key, maps.dtype), stride, padding, dilation)

    def linear(self, key: str, values: torch.Tensor) -> torch.Tensor:
        return functional.linear(values, *self._layer(key, values.dtype))

    def joined(self, parts: Sequence[torch.Tensor]) -> torch.Tensor:
        return torch.cat(list(parts), dim=1)

    def _layer(self, key: str, precision: torch.dtype) -> tuple[torch.Tensor, torch.Tensor]:
        weight, bias = self.weights[f"{key}.weight"], self.weights[f"{key}.bias"]
        return weight.to(precision), bias.to(precision)

    def start_small(self) -> None:
        """In each stack of layers: small normal weights, no biases, and a last layer of zeros."""
        for weights in self.weights.values():
            nn.init.zeros_(weights)
        for stack in self.children():
            for layer in list(stack.children())[:-1]:
                weight = layer.get_parameter("weight")
                nn.init.normal_(weight, std=FIRST_GAIN / math.sqrt(weight[0].numel()))

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.load_state_dict({name: torch.tensor(arrays[name]) for name in self.weights})

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}
