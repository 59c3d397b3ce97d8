"""Where robots have been, in bounded memory."""

from collections.abc import Sequence

import numpy as np

MAX_POINTS = 20_000


class Trails:
    """Every robot's [x, y] at the same, evenly spaced steps. A long run keeps every n-th step."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._points = np.zeros((MAX_POINTS, len(names), 2))
        self._steps = 0
        self._kept = 0
        self._stride = 1

    def add(self, poses: np.ndarray) -> None:
        if self._steps % self._stride == 0:
            if self._kept == MAX_POINTS:
                self._kept, self._stride = MAX_POINTS // 2, 2 * self._stride
                self._points[: self._kept] = self._points[::2]
            self._points[self._kept] = poses[:, :2]
            self._kept += 1
        self._steps += 1

    def paths(self) -> dict[str, list[list[float]]]:
        by_robot = self._points[: self._kept].round(5).swapaxes(0, 1)
        return dict(zip(self._names, by_robot.tolist(), strict=True))
