"""What both protocols share: stepper motors and RGB565 pixels."""

import math

import cv2
import numpy as np

from tandem.robots.motion import Velocity, compose
from tandem.robots.robot_type import RobotType

STEPS_PER_TURN = 1000
MAX_STEP_RATE = 1000
STOPPED = (0, 0)


class Wheels:
    def __init__(self, body: RobotType) -> None:
        self._step = 2 * math.pi * body.axle.radius / STEPS_PER_TURN
        self._axle = body.axle.axle
        self._counters: tuple[int, ...] | None = None
        self._pose = np.zeros(3)

    def rates(self, velocity: Velocity) -> tuple[int, int]:
        """Steps per second, left and right."""
        swing = velocity.turn * self._axle / 2
        speeds = (velocity.forward - swing) / self._step, (velocity.forward + swing) / self._step
        load = max(1.0, max(map(abs, speeds)) / MAX_STEP_RATE)
        return round(speeds[0] / load), round(speeds[1] / load)

    def pose(self, counters: tuple[int, ...]) -> np.ndarray:
        """Where these 16-bit step counters, which wrap, say that the robot has got to."""
        before = self._counters or counters
        self._counters = counters
        left, right = ((np.subtract(counters, before) + 2**15) % 2**16 - 2**15) * self._step
        distance, turn = (left + right) / 2, (right - left) / self._axle
        chord = distance * np.sinc(turn / 2 / math.pi)
        moved = np.array([chord * math.cos(turn / 2), chord * math.sin(turn / 2), turn])
        self._pose = compose(self._pose, moved)
        return self._pose


def from_rgb565(data: bytes, width: int, height: int) -> np.ndarray:
    pixels = np.frombuffer(data, ">u2").astype("<u2").view(np.uint8).reshape(height, width, 2)
    return cv2.cvtColor(pixels, cv2.COLOR_BGR5652RGB)
