"""A track for everyone in view, and the probability that each detection continues each track."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from tandem.follow.people.identity import appearance

# The state is a box's middle across, its top, and its height. Noise is in the person's heights.
DETECTION_STD = np.array([0.05, 0.05, 0.08])
ACCELERATION_STD = np.array([0.6, 0.15, 0.15])
"""By which the velocity may change in a second."""
FIRST_VELOCITY_STD = np.array([0.6, 0.15, 0.15])
TAIL = 5.0
"""Degrees of freedom of the errors' t distribution. A box jumps when its person is half hidden."""
NEWCOMER_DENSITY = 0.1
"""Of detections that continue no track, for each unit of the state."""
LOOK_SECONDS = 0.35
"""The time over which a track's appearance is averaged."""
TRACK_SECONDS = 2.0
"""How long a track outlasts its last detection."""
LEAST_HEIGHT = 8.0
FLOW_WIDTH = 128
LEAST_CORRELATION = 0.15


class Track:
    """One person, for as long as they stay in view: a Kalman filter, and how they look."""

    def __init__(self, box: np.ndarray, descriptor: np.ndarray) -> None:
        self.box = box
        """As it was last detected."""
        self.descriptor = descriptor
        """The mean of the last few."""
        self.gallery = appearance.Gallery()
        self.seen = 0.0
        self.unseen = 0.0
        """Seconds in view in all, and since it last was."""
        self.apart_seconds = 0.0
        """For which it has now been seen beside the chosen person."""
        self.evidence = 0.0
        """That it is the chosen person, who has come back."""
        self.state = _state_of(box)
        self._velocity = np.zeros(3)
        self.variance = (DETECTION_STD * self._height) ** 2
        self._covariance = np.zeros(3)
        self._velocity_variance = (FIRST_VELOCITY_STD * self._height) ** 2

    @property
    def expected_box(self) -> np.ndarray:
        middle, top, _ = self.state
        half_width = (self.box[2] - self.box[0]) / 2
        return np.array([middle - half_width, top, middle + half_width, top + self._height])

    @property
    def _height(self) -> float:
        return max(float(self.state[2]), LEAST_HEIGHT)

    def predict(self, seconds: float, shift: np.ndarray) -> None:
        """`shift` is how far the whole image has moved."""
        self.unseen += seconds
        self.state = self.state + self._velocity * seconds + np.append(shift, 0)
        noise = (ACCELERATION_STD * self._height) ** 2 * seconds
        self.variance += seconds * (
            2 * self._covariance + seconds * (self._velocity_variance + noise / 3)
        )
        self._covariance += seconds * (self._velocity_variance + noise / 2)
        self._velocity_variance += noise

    def look_distances(self, descriptors: np.ndarray) -> np.ndarray:
        recent = appearance.distances(self.descriptor, descriptors)
        return np.minimum(recent, self.gallery.distance(descriptors))

    def update(self, box: np.ndarray, descriptor: np.ndarray, seconds: float, clear: float) -> None:
        """`clear` is the share of the box that nobody covers, and `seconds` the frame's period."""
        variance = self.variance + (DETECTION_STD * self._height) ** 2
        error = _state_of(box) - self.state
        gain = self.variance / variance
        velocity_gain = self._covariance / variance
        self.state = self.state + gain * error
        self._velocity += velocity_gain * error
        self._velocity_variance -= velocity_gain * self._covariance
        self.variance *= 1 - gain
        self._covariance *= 1 - gain
        share = clear**2 * (1 - math.exp(-seconds / LOOK_SECONDS))
        first_frames = seconds / (self.seen + 2 * seconds)
        self.descriptor = appearance.blend(self.descriptor, descriptor, max(share, first_frames))
        self.box = box
        self.seen += seconds
        self.unseen = 0.0


def motion_log_odds(tracks: Sequence[Track], boxes: np.ndarray) -> np.ndarray:
    """(tracks, boxes): that a box is that track's rather than a newcomer's, by where it is."""
    states = np.array([track.state for track in tracks])
    heights = states[:, 2:].clip(LEAST_HEIGHT)
    variances = np.array([track.variance for track in tracks]) + (DETECTION_STD * heights) ** 2
    errors = (_state_of(boxes) - states[:, None]) ** 2 / variances[:, None]
    volumes = np.sqrt((math.tau * variances / heights**2).prod(axis=1, keepdims=True))
    fits = -(TAIL + 1) / 2 * np.log1p(errors / TAIL).sum(axis=2)
    return fits - np.log(volumes * NEWCOMER_DENSITY)


def match_probabilities(log_odds: np.ndarray) -> np.ndarray:
    """(tracks, detections), given that each has one partner at most.

    It is loopy belief propagation (Williams and Lau 2014). Two people who fit one detection
    equally well so get a half each, where the best assignment would hide the doubt.
    """
    odds = np.exp(log_odds.clip(-30, 25))
    messages = np.ones_like(odds)
    for _ in range(12):
        weighted = odds * messages
        claims = odds / (1 + weighted.sum(axis=1, keepdims=True) - weighted)
        messages = 1 / (1 + claims.sum(axis=0) - claims)
    weighted = odds * messages
    return weighted / (1 + weighted.sum(axis=1, keepdims=True))


class CameraMotion:
    """How far the whole image moves from frame to frame, by phase correlation."""

    def __init__(self) -> None:
        self._last: np.ndarray | None = None

    def shift(self, image: np.ndarray) -> np.ndarray:
        size = FLOW_WIDTH, 3 * FLOW_WIDTH // 4
        coarse = cv2.pyrDown(cv2.resize(image, (2 * size[0], 2 * size[1])))
        small = cv2.cvtColor(coarse, cv2.COLOR_RGB2GRAY).astype(np.float32)
        small = (small - small.mean()) * cv2.createHanningWindow(size, cv2.CV_32F)
        last = self._last
        self._last = small
        if last is None:
            return np.zeros(2)
        shift, correlation = cv2.phaseCorrelate(last, small)
        return np.multiply(shift, image.shape[1::-1]) / size * (correlation > LEAST_CORRELATION)


def _state_of(boxes: np.ndarray) -> np.ndarray:
    return boxes @ _TO_STATE


_TO_STATE = np.array([[0.5, 0, 0], [0, 1, -1], [0.5, 0, 0], [0, 0, 1]])
