"""Planar motion. A pose is (x, y, yaw), along the last axis."""

from typing import NamedTuple

import numpy as np


class Velocity(NamedTuple):
    """In the robot's own frame: m/s forward, m/s to the left, and rad/s counter-clockwise."""

    forward: float = 0.0
    left: float = 0.0
    turn: float = 0.0

    def scaled(self, factor: float) -> "Velocity":
        """Along the same path, at another pace."""
        return Velocity(self.forward * factor, self.left * factor, self.turn * factor)


STILL = Velocity()


def wrap(angle: np.ndarray) -> np.ndarray:
    """The same angle within [-pi, pi)."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


def relative(origin: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """`pose` as seen from `origin`: ahead, to the left, and turned by."""
    east, north = pose[..., 0] - origin[..., 0], pose[..., 1] - origin[..., 1]
    cos = np.cos(origin[..., 2])
    sin = np.sin(origin[..., 2])
    turned = wrap(pose[..., 2] - origin[..., 2])
    return np.stack([cos * east + sin * north, cos * north - sin * east, turned], axis=-1)


def advance(
    pose: np.ndarray,
    velocity: np.ndarray,
    command: np.ndarray,
    seconds: np.ndarray | float,
    motor_lag: np.ndarray | float,
) -> tuple[np.ndarray, np.ndarray]:
    """The pose and velocity of a robot whose motors chase `command` with a first-order lag.

    Along their last axis, both are a `Velocity`, or only its speed and its turn rate.
    """
    span = np.asarray(seconds)[..., None]
    remaining = np.exp(-span / motor_lag)
    travel = command * span + (velocity - command) * motor_lag * (1 - remaining)
    ahead, turn = travel[..., 0], travel[..., -1]
    left = travel[..., 1] if travel.shape[-1] == 3 else 0.0
    cos = np.cos(pose[..., 2] + turn / 2)
    sin = np.sin(pose[..., 2] + turn / 2)
    moved = np.stack([ahead * cos - left * sin, ahead * sin + left * cos, turn], axis=-1)
    return pose + moved, command + (velocity - command) * remaining


def compose(origin: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The pose that appears as `seen` from `origin`: the inverse of `relative`."""
    cos = np.cos(origin[..., 2])
    sin = np.sin(origin[..., 2])
    ahead, left, turned = np.moveaxis(seen, -1, 0)
    return origin + np.stack([cos * ahead - sin * left, sin * ahead + cos * left, turned], axis=-1)
