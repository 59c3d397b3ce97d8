"""What the controller, the tracking and the safety rules know of how a leader is found."""

import cmath
from typing import NamedTuple, Protocol

import numpy as np

from tandem.vision.camera import Camera


class Box(NamedTuple):
    """In pixels, from the top left corner of the image."""

    x: float
    y: float
    width: float
    height: float


class Detection(NamedTuple):
    """Something that looks like the leader."""

    place: complex
    """Of its centre: metres ahead of the follower's centre (real), and to the left (imaginary)."""
    confidence: float
    """From 0 to 1."""
    gap_std: float = 0.0
    """The standard deviation of its gap, in metres."""
    occlusion: float = 0.0
    """The probability that something stands in front of it."""
    box: Box | None = None
    """In the detector's image. None from a policy that does not look for boxes, as the paper's."""

    @property
    def gap(self) -> float:
        """Metres, centre to centre."""
        return abs(self.place)

    @property
    def bearing(self) -> float:
        """Radians, positive to the left."""
        return cmath.phase(self.place)


class Detector(Protocol):
    """Finds possible leaders in one image. It keeps nothing from one image to the next."""

    @property
    def camera(self) -> Camera:
        """The ideal camera whose images it needs, and so their size."""

    @property
    def colour(self) -> bool:
        """Whether it needs RGB images (H, W, 3). If not, it needs grey ones (H, W)."""

    def detect(self, image: np.ndarray, expected: complex | None = None) -> list[Detection]:
        """All candidates in a uint8 image, the most confident first.

        `expected` is the place where the leader was just seen, which deserves a closer look.
        """
