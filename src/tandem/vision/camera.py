"""The ideal camera that a policy sees through, and where it sits on its robot."""

import cmath
import math
from typing import Literal

import numpy as np
from pydantic import Field

from tandem.settings import Settings


class Camera(Settings):
    """A centred pinhole with square pixels, whose centres lie at whole numbers."""

    view: Literal["front", "top"] = "front"
    """`front` looks out across the floor. `top` looks straight down, with the robot's heading up
    in the image."""
    width: int = Field(84, ge=48, le=320)
    height: int = Field(84, ge=48, le=320)
    fov_deg: float = Field(45.0, ge=10, le=120)
    """Field of view across the width."""
    mount_ahead: float = Field(0.030, ge=-3, le=3)
    """Metres from the robot's centre."""
    mount_left: float = Field(0.0, ge=-3, le=3)
    mount_height: float = Field(0.028, ge=0.005, le=3)
    """Metres above the floor."""
    pitch_deg: float = Field(0.0, ge=-45, le=60)
    """Of a front camera; positive is downwards."""
    yaw_deg: float | None = Field(None, ge=-180, le=180)
    """How far its mount is turned to the left, about the robot's centre. In a task, a front
    camera's faces the leader's place unless this is given."""

    @property
    def yaw(self) -> float:
        return math.radians(self.yaw_deg or 0)

    @property
    def position(self) -> np.ndarray:
        """Metres ahead of the robot's centre, to its left and up."""
        place = complex(self.mount_ahead, self.mount_left) * cmath.rect(1, self.yaw)
        return np.array([place.real, place.imag, self.mount_height])

    @property
    def axes(self) -> np.ndarray:
        """The image's right and down, and the way it looks, as columns in the robot's frame."""
        return looking(self.yaw, math.radians(90 if self.view == "top" else self.pitch_deg))

    @property
    def focal_length(self) -> float:
        """In pixels."""
        return self.width / 2 / math.tan(math.radians(self.fov_deg) / 2)

    @property
    def vertical_fov_deg(self) -> float:
        return math.degrees(2 * math.atan(self.height / 2 / self.focal_length))

    def __str__(self) -> str:
        return (
            f"{self.view} view, {self.width}x{self.height}, {self.fov_deg:.1f} degrees across, "
            f"{self.mount_ahead:g} m ahead and {self.mount_height:g} m up"
            + (f", pitched {self.pitch_deg:g} degrees" if self.pitch_deg else "")
        )


def looking(yaw: float, dip: float) -> np.ndarray:
    """The axes of a camera that has turned left from x by `yaw`, and then down by `dip`."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    level, down = math.cos(dip), math.sin(dip)
    return np.array(
        [[sin, -cos * down, cos * level], [-cos, -sin * down, sin * level], [0, -level, -down]]
    )
