"""Boxed frames from Duckiebots' own cameras, in `TANDEM_TEST_DATA`/robots, and scores on them."""

import cmath
import math
import random
import shutil

import numpy as np

from tandem.vision.calibration import read_calibration
from tandem.vision.sources import read_image

TAUGHT_FROM, SCORED_ON = ("100", "101", "202"), ("103", "104", "204")
"""Recordings."""
HEIGHT, DEPTH, FURTHEST = 0.12, 0.16, 0.9
CAMERA_AHEAD, CAMERA_UP, PITCH = 0.066, 0.108, math.radians(19)


class Duckiebots:
    def __init__(self, folder):
        self.robot_file = folder / "duckiebot.yaml"
        self.calibration = folder / "duckiebot-camera.yaml"
        self._images = sorted((folder / "duckiebot").glob("*.jpg"))
        self._lens = read_calibration(self.calibration)

    def images(self, recordings):
        return [path for path in self._images if path.name.startswith(recordings)]

    def copy_for_teaching(self, folder, seed=0):
        """Twenty frames with a leader, and all that have no robot."""
        images = self.images(TAUGHT_FROM)
        chosen = random.Random(seed).sample([one for one in images if self.leaders(one)], 20)
        for image in chosen + [one for one in images if not len(_boxes(one))]:
            for file in image, image.with_suffix(".txt"):
                shutil.copy(file, folder)

    def places(self, image):
        """Of each boxed robot: where a body of its size has the box's angular height."""
        return [self._place(*box) for box in _boxes(image)]

    def leaders(self, image):
        """The places of those that are whole, near, and within 45 degrees of the camera's axis."""
        return [
            place
            for (x, _, width, _), place in zip(_boxes(image), self.places(image), strict=True)
            if abs(x - 0.5) + width / 2 < 0.495 and abs(place) < FURTHEST
            if abs(cmath.phase(place - CAMERA_AHEAD)) < math.pi / 4
        ]

    def score(self, follower):
        leaders, errors, false = 0, [], []
        for image in self.images(SCORED_ON):
            seen = follower.look(read_image(image)).leader
            if not len(_boxes(image)):
                false.append(seen is not None)
            elif self.leaders(image):
                leaders += 1
                ratios = [seen.place / place for place in self.places(image) if seen]
                ratios = [ratio for ratio in ratios if abs(cmath.phase(ratio)) < 0.15]
                errors += sorted(abs(abs(ratio) - 1) for ratio in ratios)[:1]
        return {"leaders": leaders, "errors": errors, "false": false}

    def _place(self, x, y, width, height):
        ends = np.array([[x, y - height / 2], [x, y + height / 2]]) * self._lens.size - 0.5
        right, down, _ = self._lens.rays(ends).T
        ahead = math.cos(PITCH) - down * math.sin(PITCH)
        below = math.sin(PITCH) + down * math.cos(PITCH)
        spanned = np.ptp(np.arctan2(below, np.hypot(ahead, right)))
        faces = np.linspace(5, 0.01, 2000)
        spans = np.arctan(CAMERA_UP / faces) + np.arctan((HEIGHT - CAMERA_UP) / faces)
        distance = np.interp(spanned, spans, faces) + DEPTH / 2
        return CAMERA_AHEAD + cmath.rect(distance, math.atan2(-right.mean(), ahead.mean()))


def _boxes(image):
    return np.array(image.with_suffix(".txt").read_text().split(), float).reshape(-1, 5)[:, 1:]
