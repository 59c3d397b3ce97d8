"""What the wire to any real robot provides."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from tandem.robots.motion import Velocity

LINK_TIMEOUT = 2.0
"""Seconds of silence that end a connection. An e-puck2 in good health can pause for one."""


class LinkError(OSError):
    """The connection is of no more use. A new one may work."""


class Window(NamedTuple):
    """An image's size, taken from the middle of the sensor at every `zoom`th pixel."""

    width: int
    height: int
    zoom: int


@dataclass(frozen=True)
class Reading:
    """One cycle of a robot's sensors."""

    taken: float
    """When, by `time.monotonic`."""
    pose: np.ndarray
    """(x, y, yaw) by the robot's odometry."""
    velocity: Velocity | None = None
    image: np.ndarray | None = None
    """RGB or grey, uint8."""
    window: Window | None = None
    """The part of an e-puck's sensor that the image shows."""
    floor: tuple[int, ...] | None = None
    """Light reflected under the left, middle and right floor sensors."""
    bumper: bool = False
    unfit: str = ""
    """Why the robot must not be driven now, if so."""
    details: Mapping[str, object] = field(default_factory=dict)
    """For diagnostics."""


class Link(Protocol):
    """One connection, whose first words to the robot were a stop. Any OSError ends it.

    `drive` and `read` are called on two threads, and none of the three waits without a deadline.
    """

    def drive(self, velocity: Velocity) -> None:
        """Called at every change and many times a second. The link sends what its robot needs."""

    def read(self) -> Reading:
        """Wait for the next reading."""

    def close(self) -> None:
        """Stop the robot if the wire still allows it, and hang up."""
