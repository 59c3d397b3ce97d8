"""The layers that networks are written in.

A network is a function that takes `Layers` and its input. Given `GraphLayers` it builds an ONNX
graph, and given `training.torch_layers.TorchLayers` it computes with gradients.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Annotated, Protocol

import numpy as np
from pydantic import Field

from tandem.follow.networks.graph import Tensor, op

_Small = Annotated[int, Field(ge=1, le=16)]
Convolution = tuple[Annotated[int, Field(ge=1, le=512)], _Small, _Small, _Small]
"""Channels, kernel, stride and dilation."""
Weights = Mapping[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]


class Layers(Protocol):
    """The layer called `key` has the weights `key.weight` and `key.bias`."""

    weights: Mapping[str, Tensor]

    def conv(self, key: str, maps: Tensor, stride: int, padding: int, dilation: int) -> Tensor:
        """Maps are (batch, channels, rows, columns)."""

    def linear(self, key: str, values: Tensor) -> Tensor: ...

    def joined(self, parts: Sequence[Tensor]) -> Tensor:
        """Side by side, along axis 1."""


class GraphLayers:
    def __init__(self, weights: Weights) -> None:
        self.weights: Mapping[str, Tensor] = weights

    def conv(self, key: str, maps: Tensor, stride: int, padding: int, dilation: int) -> Tensor:
        kernels, bias = self.weights[f"{key}.weight"], self.weights[f"{key}.bias"]
        sampling = {"strides": [stride] * 2, "pads": [padding] * 4, "dilations": [dilation] * 2}
        return op("Conv", maps, kernels, bias, **sampling)

    def linear(self, key: str, values: Tensor) -> Tensor:
        return values @ self.weights[f"{key}.weight"].T + self.weights[f"{key}.bias"]

    def joined(self, parts: Sequence[Tensor]) -> Tensor:
        return np.concatenate(parts, axis=1)


def with_biases(weights: Shapes) -> Shapes:
    """From the shape of each layer's weight, by the layer's key."""
    return {
        f"{key}.{part}": shape
        for key, weight in weights.items()
        for part, shape in (("weight", weight), ("bias", weight[:1]))
    }


def stack_shapes(
    name: str, channels: int, convolutions: Sequence[Convolution], widths: Sequence[int]
) -> Shapes:
    """Of `convolutions` on so many channels, and then of dense layers between the `widths`."""
    weights: list[tuple[int, ...]] = []
    for outputs, kernel, *_ in convolutions:
        weights.append((outputs, channels, kernel, kernel))
        channels = outputs
    weights += [(outputs, inputs) for inputs, outputs in itertools.pairwise(widths)]
    return with_biases({f"{name}.{index}": shape for index, shape in enumerate(weights)})


def convolved(
    layers: Layers, name: str, convolutions: Sequence[Convolution], images: Tensor
) -> Tensor:
    """Padded convolutions, each with a ReLU, on images that have their channels last."""
    maps = images.permute(0, 3, 1, 2)
    for index, convolution in enumerate(convolutions):
        _, _, stride, dilation = convolution
        maps = layers.conv(f"{name}.{index}", maps, stride, _padding(convolution), dilation).relu_()
    return maps.permute(0, 2, 3, 1)


def side_after(convolutions: Sequence[Convolution], side: int) -> int:
    """What is left of an image's width or height."""
    for convolution in convolutions:
        _, kernel, stride, dilation = convolution
        side = (side + 2 * _padding(convolution) - (kernel - 1) * dilation - 1) // stride + 1
    return side


def _padding(convolution: Convolution) -> int:
    _, kernel, stride, dilation = convolution
    return ((kernel - 1) * dilation + 2 - stride) // 2
