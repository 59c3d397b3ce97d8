"""Arrays of boxes. Each row is left, top, right and bottom, in pixels from the image's corner."""

import numpy as np

from tandem.follow.perception.detector import Box


def corners_of(box: Box) -> np.ndarray:
    return np.array([box.x, box.y, box.x + box.width, box.y + box.height], float)


def box_of(corners: np.ndarray) -> Box:
    left, top, right, bottom = corners.tolist()
    return Box(left, top, right - left, bottom - top)


def clipped(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Their parts that lie within an image of `shape`."""
    return boxes.clip(0, [shape[1], shape[0]] * 2)


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(1e-3).prod(axis=-1)


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The area that each of `first` shares with each of `second`."""
    lows = np.maximum(first[:, None, :2], second[:, :2])
    highs = np.minimum(first[:, None, 2:], second[:, 2:])
    return (highs - lows).clip(0).prod(axis=-1)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union, of each of `first` with each of `second`."""
    shared = intersections(first, second)
    return shared / (areas(first)[:, None] + areas(second) - shared)


def merge_duplicates(
    boxes: np.ndarray, scores: np.ndarray, same_above: float
) -> tuple[np.ndarray, np.ndarray]:
    """Non-maximum suppression, in which a kept box becomes the mean of those that agree with it."""
    order = np.argsort(-scores)
    boxes = boxes[order]
    scores = scores[order]
    overlaps = iou(boxes, boxes)
    free = np.ones(len(boxes), bool)
    kept = []
    for index in range(len(boxes)):
        if free[index]:
            kept.append(index)
            free &= overlaps[index] < same_above
    weights = (overlaps[kept] > (1 + same_above) / 2.4) * scores**3
    return weights @ boxes / weights.sum(axis=1, keepdims=True), scores[kept]
