"""Sight as a `Detector`: its networks, with the geometry of one robot's camera."""

import numpy as np

from tandem.follow.perception.detector import Detection
from tandem.follow.perception.geometry import Geometry
from tandem.follow.perception.sight import Sight
from tandem.follow.task.definition import Task


class SightDetector:
    def __init__(self, task: Task, sight: Sight, distance_scale: float = 1.0) -> None:
        self.camera = task.camera
        self.colour = sight.shape.input.colour
        self._sight = sight
        self._geometry = Geometry(task, distance_scale)

    def detect(self, image: np.ndarray, expected: complex | None = None) -> list[Detection]:
        geometry = self._geometry
        spot = None if expected is None else geometry.spot(expected)
        detections = []
        for found in self._sight(image, self.camera.focal_length, [] if spot is None else [spot]):
            if (place := geometry.place(found.spot)) is not None:
                gap_std = found.size_std * geometry.sensitivity(abs(place))
                box = geometry.box(found.spot)
                detections.append(Detection(place, found.confidence, gap_std, found.occlusion, box))
        return detections
