"""Small networks as data: a list of layers, the weights that it takes, and its graph."""

from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from tandem.follow.inference.graph import Tensor, op

_Small = Annotated[int, Field(ge=1, le=16)]
Layer = tuple[Annotated[int, Field(ge=1, le=512)], _Small, _Small, _Small]
"""Channels, kernel, stride and dilation of a padded convolution, which a ReLU follows."""
Weights = Mapping[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]


def padding(layer: Layer) -> int:
    _, kernel, stride, dilation = layer
    return ((kernel - 1) * dilation + 2 - stride) // 2


def shrunk(size: int, layer: Layer) -> int:
    """What is left of an image's side after `layer`."""
    _, kernel, stride, dilation = layer
    return (size + 2 * padding(layer) - (kernel - 1) * dilation - 1) // stride + 1


def weight_shapes(name: str, inputs: int, layers: Sequence[Layer], dense: Sequence[int]) -> Shapes:
    """The weights of `layers` on `inputs` channels, and then of dense layers between the widths
    `dense`. The last dense layer has no ReLU."""
    matrices: list[tuple[int, ...]] = []
    for channels, kernel, *_ in layers:
        matrices.append((channels, inputs, kernel, kernel))
        inputs = channels
    matrices += zip(dense[1:], dense, strict=False)
    return {
        f"{name}.{index}.{part}": shape
        for index, matrix in enumerate(matrices)
        for part, shape in (("weight", matrix), ("bias", matrix[:1]))
    }


def forward(name: str, layers: Sequence[Layer], weights: Weights, values: Tensor) -> Tensor:
    """The layers called `name` in `weights`, as a graph. Images have their channels last.

    A dense layer takes each place of a feature map alone if that fits it, or else the whole map.
    """
    count = sum(key.startswith(f"{name}.") for key in weights) // 2
    if layers:
        values = values.transpose(0, 3, 1, 2)
        for index, layer in enumerate(layers):
            _, _, stride, dilation = layer
            values = convolved(values, weights, f"{name}.{index}", stride, padding(layer), dilation)
        values = values.transpose(0, 2, 3, 1)
        if (width := weights[f"{name}.{len(layers)}.weight"].shape[1]) != layers[-1][0]:
            values = values.reshape(-1, width)
    for index in range(len(layers), count):
        values = dense(values, weights, f"{name}.{index}")
        values = op("Relu", values) if index < count - 1 else values
    return values


def convolved(
    maps: Tensor, weights: Weights, key: str, stride: int, edge: int, dilation: int = 1
) -> Tensor:
    """A convolution and its ReLU, on maps with their channels first."""
    shape = {"strides": [stride] * 2, "pads": [edge] * 4, "dilations": [dilation] * 2}
    return op("Relu", op("Conv", maps, weights[f"{key}.weight"], weights[f"{key}.bias"], **shape))


def dense(values: Tensor, weights: Weights, key: str) -> Tensor:
    return values @ weights[f"{key}.weight"].T + weights[f"{key}.bias"]
