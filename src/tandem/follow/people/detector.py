"""People as a `Detector`: a pretrained network, with the geometry of one robot's camera."""

import cv2
import numpy as np

from tandem.follow.people.boxes import box_of
from tandem.follow.people.finder import find_people
from tandem.follow.people.gap import PersonGeometry
from tandem.follow.people.networks import Network
from tandem.follow.perception.detector import Detection
from tandem.vision.calibration import Calibration
from tandem.vision.camera import Camera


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


def as_rgb(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
