"""A frame, with the truth about it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Label(NamedTuple):
    """One leader in a picture."""

    spot: np.ndarray
    distinct: bool = True
    """Enough of it shows that it must be seen. If not, either answer is right."""
    occluded: bool | None = None
    """Whether something stands in front of it; None if that is unknown."""
    exact: bool = True
    """False if its spot comes from a box that was drawn round it."""


@dataclass(frozen=True)
class Picture:
    frame: np.ndarray
    """uint8, grey (H, W) or RGB (H, W, 3)."""
    focal_length: float
    robots: list[Label]
    decoys: list[np.ndarray] = field(default_factory=list)
    """The spots of things that are known to be no robot."""


def share_in_frame(spot: np.ndarray, shape: tuple[int, ...], focal_length: float) -> float:
    """How much of a robot's width or height is in the frame, or of the frame's is on the robot."""
    half_view = np.arctan(np.array(shape[1::-1]) / 2 / focal_length)
    middle = np.arctan(spot[:2])
    radius = np.arctan(spot[2])
    overlap = np.minimum(middle + radius, half_view) - np.maximum(middle - radius, -half_view)
    return float((overlap / 2 / np.minimum(radius, half_view)).min())
