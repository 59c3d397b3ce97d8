"""A worse tracker than the real one, to try a mission against."""

import math
from collections.abc import Mapping

import numpy as np
from pydantic import Field

from tandem.settings import Settings


class Disturbance(Settings):
    wander: float = Field(0.0, ge=0, le=1)
    """The standard deviation, in metres, of an error in each coordinate that changes slowly."""
    wander_seconds: float = Field(1.0, gt=0)
    """Its correlation time."""
    outliers: float = Field(0.0, ge=0, le=1)
    """The share of readings that are `outlier_size` out, in any direction."""
    outlier_size: float = Field(0.2, ge=0, le=10)
    dropped: float = Field(0.0, ge=0, le=1)
    """The share of frames that give no reading at all."""


NO_ERRORS = Disturbance()


class Disturber:
    def __init__(self, disturbance: Disturbance, seed: int) -> None:
        self._disturbance = disturbance
        self._rng = np.random.default_rng([seed, 7])
        self._errors: dict[str, tuple[float, np.ndarray]] = {}

    def drops_frame(self) -> bool:
        return self._rng.random() < self._disturbance.dropped

    def disturb(self, poses: Mapping[str, np.ndarray], now: float) -> dict[str, np.ndarray]:
        given = self._disturbance
        disturbed = {}
        for name, pose in poses.items():
            then, error = self._errors.get(name, (-math.inf, np.zeros(2)))
            kept = math.exp(-abs(now - then) / given.wander_seconds)
            # An Ornstein-Uhlenbeck process.
            error = kept * error + self._rng.normal(0, given.wander * math.sqrt(1 - kept**2), 2)
            self._errors[name] = now, error
            if self._rng.random() < given.outliers:
                angle = self._rng.uniform(0, math.tau)
                error = error + given.outlier_size * np.array([math.cos(angle), math.sin(angle)])
            disturbed[name] = pose + np.append(error, 0)
        return disturbed
