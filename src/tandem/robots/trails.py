"""Where robots have been, in bounded memory."""

from collections.abc import Sequence

import numpy as np

MAX_POINTS = 20_000


class Trails:
    """Every robot's [x, y] at the same, evenly spaced steps. A long run keeps every n-th step."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._points: list[np.ndarray] = []
        self._steps = 0
        self._stride = 1

    def add(self, poses: np.ndarray) -> None:
        if self._steps % self._stride == 0:
            if len(self._points) == MAX_POINTS:
                del self._points[1::2]
                self._stride *= 2
            self._points.append(poses[:, :2].astype(float))
        self._steps += 1

    def paths(self) -> dict[str, list[list[float]]]:
        by_robot = np.reshape(self._points, (-1, len(self._names), 2)).round(5).swapaxes(0, 1)
        return dict(zip(self._names, by_robot.tolist(), strict=True))
