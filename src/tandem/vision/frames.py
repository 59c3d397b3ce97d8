"""From a camera's image to a stack of frames. Training, evaluation and nodes share this."""

import math

import cv2
import numpy as np

from tandem.errors import TandemError
from tandem.vision.calibration import Calibration
from tandem.vision.camera import Camera

STACK = 4
"""Frames in one state (section III-B of the paper)."""
MAX_SHORTFALL = 0.05
"""How much narrower than the policy's view a camera may be."""
MAX_OVERSAMPLING = 4


class NarrowCameraError(TandemError):
    """The camera does not see enough of what the policy was trained on."""


def grey(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


class Rectifier:
    """Undistorts and crops one camera's grey images to what the ideal `camera` would see.

    What a slightly narrow or off-centre lens misses is filled with the nearest pixels.
    """

    def __init__(self, source: Calibration, camera: Camera) -> None:
        found = source.fov_deg()
        needed = camera.fov_deg, camera.vertical_fov_deg
        if min(np.divide(found, needed)) < 1 - MAX_SHORTFALL:
            raise NarrowCameraError(
                f"the camera sees {found[0]:.1f} x {found[1]:.1f} degrees but the policy needs "
                f"{needed[0]:.1f} x {needed[1]:.1f}, and at most {MAX_SHORTFALL:.0%} may be missing"
            )
        ideal = Calibration.of(camera)
        self._size = (camera.width, camera.height)
        # Half a pixel is within any calibration's error, and resampling by it would only blur.
        shift = source.pixel_map(ideal) - ideal.pixel_map(ideal)
        same_size = source.size == self._size
        self.already_ideal = same_size and np.abs(shift).max() < 0.51
        # Sampling finely and then averaging keeps a large image from aliasing.
        fine = min(math.ceil(source.matrix[0, 0] / camera.focal_length - 0.3), MAX_OVERSAMPLING)
        fine = max(fine, 1)
        self.map = source.pixel_map(ideal.resized(camera.width * fine, camera.height * fine))
        self._fixed_point_map = cv2.convertMaps(self.map[..., 0], self.map[..., 1], cv2.CV_16SC2)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        if self.already_ideal:
            return image
        whole, fraction = self._fixed_point_map
        fine = cv2.remap(image, whole, fraction, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return cv2.resize(fine, self._size, interpolation=cv2.INTER_AREA)


class FrameStack:
    """The latest frames of several cameras, oldest first."""

    def __init__(self, cameras: int, camera: Camera) -> None:
        self._stacks = np.zeros((cameras, STACK, camera.height, camera.width), np.uint8)

    def push(self, frames: np.ndarray, first: np.ndarray) -> np.ndarray:
        """Add a frame for each camera. One marked `first` fills its whole stack."""
        self._stacks = np.concatenate([self._stacks[:, 1:], frames[:, None]], axis=1)
        self._stacks[first] = frames[first, None]
        return self._stacks
