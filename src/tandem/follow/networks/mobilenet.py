"""MobileNetV3-Small (Howard et al. 2019) up to a stride of 16, as a fixed feature extractor.

Its weights were trained on ImageNet by the timm project, and are under the Apache licence 2.0.
Deeper layers know drawn robots from real ones, and so carry over worse from one to the other.
"""

import math
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from tandem.follow.networks.graph import Tensor, op, whole
from tandem.follow.networks.layers import Shapes, Weights, with_biases
from tandem.util.pretrained import PretrainedModel

HUB_NAME = "timm/mobilenetv3_small_100.lamb_in1k"
STRIDE = 16
CHANNELS = 4 * 24 + 48
"""Of its features: four cells of those at a stride of 8, and one at 16."""
FEATURE_STD = 2.4
BATCH_NORM_EPSILON = 1e-5


class Block(NamedTuple):
    """An inverted residual block: expand, filter each channel, weigh the channels, and project."""

    name: str
    inputs: int
    expanded: int
    outputs: int
    kernel: int
    stride: int
    squeezed: int
    activation: str


BLOCKS = (
    Block("0.0", 16, 16, 16, 3, 2, 8, "Relu"),
    Block("1.0", 16, 72, 24, 3, 2, 0, "Relu"),
    Block("1.1", 24, 88, 24, 3, 1, 0, "Relu"),
    Block("2.0", 24, 96, 40, 5, 2, 24, "HardSwish"),
    Block("2.1", 40, 240, 40, 5, 1, 64, "HardSwish"),
    Block("2.2", 40, 240, 40, 5, 1, 64, "HardSwish"),
    Block("3.0", 40, 120, 48, 5, 1, 32, "HardSwish"),
    Block("3.1", 48, 144, 48, 5, 1, 40, "HardSwish"),
)
BLOCKS_TO_STRIDE_8 = 3


def shapes() -> Shapes:
    weights: Shapes = {"stem": (16, 3, 3, 3)}
    for block in BLOCKS:
        if block.expanded != block.inputs:
            weights[f"{block.name}.expand"] = block.expanded, block.inputs, 1, 1
        weights[f"{block.name}.filter"] = block.expanded, 1, block.kernel, block.kernel
        if block.squeezed:
            weights[f"{block.name}.squeeze"] = block.squeezed, block.expanded, 1, 1
            weights[f"{block.name}.excite"] = block.expanded, block.squeezed, 1, 1
        weights[f"{block.name}.project"] = block.outputs, block.expanded, 1, 1
    return with_biases({f"backbone.{key}": shape for key, shape in weights.items()})


def features(weights: Weights, images: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The graph from images (batch, H, W, 3) of `shape`, to (batch, H / 16, W / 16, CHANNELS)."""
    maps = op("HardSwish", _conv(weights, "stem", images.permute(0, 3, 1, 2), stride=2))
    for block in BLOCKS[:BLOCKS_TO_STRIDE_8]:
        maps = _block(weights, block, maps)
    to_even = [math.ceil(side / 8) % 2 for side in shape[:2]]
    fine = op("SpaceToDepth", op("Pad", maps, whole([0] * 6 + to_even)), blocksize=2)
    for block in BLOCKS[BLOCKS_TO_STRIDE_8:]:
        maps = _block(weights, block, maps)
    return op("Concat", fine, maps, axis=1).permute(0, 2, 3, 1) / FEATURE_STD


def _block(weights: Weights, block: Block, inputs: Tensor) -> Tensor:
    maps = inputs
    if block.expanded != block.inputs:
        maps = op(block.activation, _conv(weights, f"{block.name}.expand", maps))
    maps = _conv(weights, f"{block.name}.filter", maps, block.stride, groups=block.expanded)
    maps = op(block.activation, maps)
    if block.squeezed:
        summary = _conv(weights, f"{block.name}.squeeze", op("GlobalAveragePool", maps)).relu_()
        maps = maps * op(
            "HardSigmoid", _conv(weights, f"{block.name}.excite", summary), alpha=1 / 6
        )
    maps = _conv(weights, f"{block.name}.project", maps)
    return maps + inputs if block.stride == 1 and block.inputs == block.outputs else maps


def _conv(weights: Weights, key: str, maps: Tensor, stride: int = 1, groups: int = 1) -> Tensor:
    kernels, bias = weights[f"backbone.{key}.weight"], weights[f"backbone.{key}.bias"]
    padding = kernels.shape[-1] // 2
    return op("Conv", maps, kernels, bias, strides=[stride] * 2, pads=[padding] * 4, group=groups)


def _download() -> str:
    from huggingface_hub import hf_hub_download

    return hf_hub_download(HUB_NAME, "model.safetensors")


MODEL = PretrainedModel(
    HUB_NAME,
    "model.safetensors",
    "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
    _download,
)


def pretrained_weights() -> dict[str, np.ndarray]:
    """By the names of `shapes`, with each batch normalisation folded into its convolution."""
    stored = safetensors.numpy.load_file(MODEL.locate())
    weights = {}

    def take(key: str, conv: str, norm: str | None = None) -> None:
        kernels, bias = stored[f"{conv}.weight"], stored.get(f"{conv}.bias")
        if norm:
            variance = stored[f"{norm}.running_var"] + BATCH_NORM_EPSILON
            gain = stored[f"{norm}.weight"] / np.sqrt(variance)
            kernels = kernels * gain[:, None, None, None]
            bias = stored[f"{norm}.bias"] - gain * stored[f"{norm}.running_mean"]
        weights[f"backbone.{key}.weight"] = kernels
        weights[f"backbone.{key}.bias"] = np.asarray(bias)

    take("stem", "conv_stem", "bn1")
    for block in BLOCKS:
        theirs = f"blocks.{block.name}"
        layers = {"expand": "conv_pw", "filter": "conv_dw", "project": "conv_pwl"}
        if block.expanded == block.inputs:
            layers = {"filter": "conv_dw", "project": "conv_pw"}
        for number, (key, conv) in enumerate(layers.items(), 1):
            take(f"{block.name}.{key}", f"{theirs}.{conv}", f"{theirs}.bn{number}")
        if block.squeezed:
            take(f"{block.name}.squeeze", f"{theirs}.se.conv_reduce")
            take(f"{block.name}.excite", f"{theirs}.se.conv_expand")
    return weights
