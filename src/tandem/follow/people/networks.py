"""Pretrained object detectors in ONNX: FastestDet, or a user's own in the YOLO layout."""

import math
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
import onnx
from onnx import helper, numpy_helper

from tandem.errors import TandemError
from tandem.follow.networks.graph import session_for
from tandem.util import files

STRIDE = 32
"""The sides of a network's input are multiples of this."""
MAX_MODEL_BYTES = 500_000_000


class Network(Protocol):
    any_size: bool
    """Whether it takes images of any size, and takes less time for a small one."""

    def __call__(self, image: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """Boxes in the pixels of an RGB `image`, and each one's score for being a person.

        With `any_size`, the network sees the image at the width and height of `size`.
        """


class FastestDet:
    """github.com/dog-qiuqiu/FastestDet, trained on COCO."""

    any_size = True
    TRAINED_SIDE = 352
    """Its boxes' sides are shares of this many pixels."""
    CELL = 16

    def __init__(self, model: bytes) -> None:
        self._session = session_for(_for_any_size(onnx.load_from_string(model)))
        self._input = self._session.get_inputs()[0].name

    def __call__(self, image: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        planes = cv2.dnn.blobFromImage(_resized(image, size), 1 / 255, swapRB=True)
        cells = self._session.run(None, {self._input: planes})[0][0]
        rows, columns = np.indices(cells.shape[1:])
        centres = self.CELL * (np.tanh(cells[1:3]) + np.array([columns, rows]))
        halves = self.TRAINED_SIDE / 2 / (1 + np.exp(-cells[3:5]))
        boxes = np.concatenate([centres - halves, centres + halves]).reshape(4, -1).T
        scores = cells[0] ** 0.6 * cells[5] ** 0.4  # objectness and class, as its maker joins them
        return boxes * np.tile(np.divide(image.shape[1::-1], size), 2), scores.ravel()


def _for_any_size(model: onnx.ModelProto) -> onnx.ModelProto:
    """FastestDet is convolutional, but its file spells each channel shuffle as reshapes to fixed
    sizes. Picking the even and the odd channels does the same at any size, and sooner."""
    graph = model.graph
    constants = {one.name: one for one in graph.initializer}
    nodes = []
    remaining = iter(list(graph.node))
    for node in remaining:
        if node.op_type != "Reshape":
            nodes.append(node)
            continue
        pairs = numpy_helper.to_array(constants[node.input[1]])[0]
        _transpose, _reshape, *halves = (next(remaining) for _ in range(4))
        for first, half in enumerate(halves):
            name = f"{half.output[0]} channels"
            graph.initializer.append(numpy_helper.from_array(np.arange(first, 2 * pairs, 2), name))
            nodes.append(helper.make_node("Gather", [node.input[0], name], half.output, axis=1))
    graph.ClearField("node")
    graph.ClearField("value_info")
    graph.node.extend(nodes)
    for end in graph.input[0], graph.output[0]:
        for side in end.type.tensor_type.shape.dim[2:]:
            side.Clear()
    return model


class Yolo:
    """It takes letterboxed RGB in [0, 1], (1, 3, H, W). Class 0 is "person", as in COCO.

    Its output is (1, 4 + classes, boxes) as from YOLOv8 on, (1, boxes, 5 + classes) with an
    objectness as in YOLOv5 and 7, or (1, boxes, 6) with corners, a score and a class.
    """

    any_size = False
    USUAL_SIDE = 640
    PADDING = 114

    def __init__(self, path: Path) -> None:
        model = files.read_bytes(path, MAX_MODEL_BYTES)
        try:
            self._session = session_for(onnx.load_from_string(model))
            (given,) = self._session.get_inputs()
            self._input = given.name
            self._dtype = np.float16 if "float16" in given.type else np.float32
            height, width = (n if isinstance(n, int) else self.USUAL_SIDE for n in given.shape[2:])
            self._size = width, height
            shape = self._run(np.zeros((height, width, 3), np.uint8)).shape
        except Exception as error:  # ONNX Runtime's and protobuf's errors share no base class
            raise TandemError(
                f"{path} is no ONNX detector that takes one image of shape (1, 3, H, W): "
                f"{' '.join(str(error).split())[:200]}"
            ) from error
        if len(shape) != 3 or min(shape[1:]) < 5:
            raise TandemError(
                f"{path} gives an output of shape {shape}; export it in the YOLO layout, which is "
                "(1, 4 + classes, boxes) or (1, boxes, 5 + classes)"
            )

    def __call__(self, image: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        width, height = self._size
        scale = min(width / image.shape[1], height / image.shape[0])
        fitted = _resized(image, (round(scale * image.shape[1]), round(scale * image.shape[0])))
        left = (width - fitted.shape[1]) // 2
        top = (height - fitted.shape[0]) // 2
        padded = np.full((height, width, 3), self.PADDING, np.uint8)
        padded[top : top + fitted.shape[0], left : left + fitted.shape[1]] = fitted
        boxes, scores = _decode_yolo(np.nan_to_num(self._run(padded)[0].astype(float)))
        return (boxes - (left, top, left, top)) / scale, scores

    def _run(self, image: np.ndarray) -> np.ndarray:
        planes = cv2.dnn.blobFromImage(image, 1 / 255).astype(self._dtype)
        return np.asarray(self._session.run(None, {self._input: planes})[0])


def _decode_yolo(output: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if output.shape[0] < output.shape[1]:
        rows = output.T
        scores = rows[:, 4]
    elif output.shape[1] == 6 and not (output[:, 5] % 1).any() and _are_corners(output):
        return output[:, :4], output[:, 4] * (output[:, 5] == 0)
    else:
        rows = output
        scores = rows[:, 4] * (rows[:, 5] if rows.shape[1] > 5 else 1)
    halves = rows[:, 2:4] / 2
    return np.hstack([rows[:, :2] - halves, rows[:, :2] + halves]), scores


def _are_corners(rows: np.ndarray) -> bool:
    """A YOLOv5 of one class has six columns too, but they begin with a centre and a size."""
    return bool((rows[:, 2:4] >= rows[:, :2]).all())


def input_size(shape: tuple[int, ...], pixels: int) -> tuple[int, int]:
    """The width and height with about so many `pixels`, for an image of `shape`."""
    scale = math.sqrt(pixels / (shape[0] * shape[1]))
    height, width = (STRIDE * max(round(scale * side / STRIDE), 1) for side in shape[:2])
    return width, height


def _resized(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:  # or it would alias
        image = cv2.pyrDown(image)
    return cv2.resize(image, size)
