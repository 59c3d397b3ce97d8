"""People as a `Detector`: one pass of a network over the image, and a close-up of one place."""

import cv2
import numpy as np

from tandem.follow.people.boxes import areas, box_of, clipped, intersections, merge_duplicates
from tandem.follow.people.gap import PersonGeometry
from tandem.follow.people.networks import Network, input_size
from tandem.follow.perception.detector import Detection
from tandem.vision.calibration import Calibration
from tandem.vision.camera import Camera

LEAST_SCORE = 0.38
SAME_PERSON_IOU = 0.45
MOST_CANDIDATES = 300
WHOLE_PIXELS = 70_000
"""Of the network's input. With a close-up as well, twice as many find no more people."""
UNFOCUSED_PIXELS = 2 * WHOLE_PIXELS
"""With nobody to take a close-up of, the time goes into these. Faint people score higher so."""
CLOSE_UP_SIZE = 128, 160
CLOSE_UP_HEIGHT = 100
"""Pixels of a person in the close-up. One who is taller in the whole pass gains nothing by it."""
LEAST_SIDE = 3
LEAST_SHARE_OF_FOCUS = 0.35
"""People who are smaller than this beside the one in focus are too far behind to matter."""
PART_WITHIN = 0.85
"""A box with this share inside a better one shows a part of the same person."""


class PersonDetector:
    """It takes the images of `camera`, or after `calibrate` the raw ones of any lens."""

    colour = True

    def __init__(self, network: Network, camera: Camera) -> None:
        self.camera = camera
        self._network = network
        self.calibrate(Calibration.of(camera))

    def calibrate(self, lens: Calibration) -> None:
        self.geometry = PersonGeometry(self.camera, lens)

    def detect(self, image: np.ndarray, expected: complex | None = None) -> list[Detection]:
        focus = None if expected is None else self.geometry.box_at(expected)
        boxes, scores = self.find(image, focus)
        each = zip(boxes, scores.tolist(), self.geometry.from_boxes(boxes), strict=True)
        return [Detection(at.place, score, at.std, box=box_of(box)) for box, score, at in each]

    def find(self, image: np.ndarray, focus: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Only the boxes and their scores. The box `focus` gets a closer look."""
        return find_people(self._network, as_rgb(image), focus)


def find_people(
    network: Network, image: np.ndarray, focus: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Boxes within an RGB image and their scores, the highest first."""
    size = input_size(image.shape, UNFOCUSED_PIXELS if focus is None else WHOLE_PIXELS)
    boxes, scores = network(image, size)
    if focus is not None and network.any_size:
        zoom = CLOSE_UP_HEIGHT / (focus[3] - focus[1])
        if zoom > size[1] / len(image):
            near_boxes, near_scores = _close_up(network, image, (focus[:2] + focus[2:]) / 2, zoom)
            boxes = np.vstack([boxes, near_boxes])
            scores = np.append(scores, near_scores)
    best = np.argsort(-scores)[:MOST_CANDIDATES]
    boxes = clipped(boxes[best], image.shape)
    usable = (scores[best] > LEAST_SCORE) & (boxes[:, 2:] - boxes[:, :2] > LEAST_SIDE).all(axis=1)
    if focus is not None:
        usable &= boxes[:, 3] - boxes[:, 1] > LEAST_SHARE_OF_FOCUS * (focus[3] - focus[1])
    boxes, scores = merge_duplicates(boxes[usable], scores[best][usable], SAME_PERSON_IOU)
    within = intersections(boxes, boxes) / areas(boxes)[:, None]
    is_part = (np.tril(within, -1) > PART_WITHIN).any(axis=1)
    return boxes[~is_part], scores[~is_part]


def _close_up(
    network: Network, image: np.ndarray, middle: np.ndarray, zoom: float
) -> tuple[np.ndarray, np.ndarray]:
    """Without those whom its edges cut."""
    corner = middle - np.divide(CLOSE_UP_SIZE, 2 * zoom)
    transform = zoom * np.column_stack([np.eye(2), -corner])
    view = cv2.warpAffine(image, transform, CLOSE_UP_SIZE, borderValue=(114, 114, 114))
    boxes, scores = network(view, CLOSE_UP_SIZE)
    whole = (boxes[:, :2] > 2).all(axis=1) & (boxes[:, 2:] < np.add(CLOSE_UP_SIZE, -2)).all(axis=1)
    return boxes[whole] / zoom + np.tile(corner, 2), scores[whole]


def as_rgb(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
