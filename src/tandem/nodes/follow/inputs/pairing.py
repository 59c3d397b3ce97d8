"""Matching each frame with where the two robots were at its stamp. This needs no ROS."""

from collections import deque

import numpy as np

from tandem.robots.motion import wrap

MAX_POSE_GAP = 250_000_000
"""Nanoseconds between two poses, beyond which nothing is known about the time between."""


class Pairing:
    """A simulator stamps frames and poses alike. A tracker's poses are interpolated."""

    def __init__(self) -> None:
        self._frames: deque[tuple[int, np.ndarray]] = deque(maxlen=8)
        self._poses: list[deque[tuple[int, np.ndarray]]] = [deque(maxlen=64) for _ in range(2)]

    @property
    def frame_waiting(self) -> bool:
        return bool(self._frames)

    def add_frame(self, frame: np.ndarray, stamp: int) -> None:
        self._frames.append((stamp, frame))

    def add_pose(self, robot: int, pose: np.ndarray, stamp: int) -> None:
        """`robot` is 0 for the leader and 1 for the follower."""
        self._poses[robot].append((stamp, pose))

    def take(self) -> tuple[np.ndarray, np.ndarray, int] | None:
        """The newest frame whose poses are known, those (2, 3), and its stamp. Older ones go."""
        for index in reversed(range(len(self._frames))):
            stamp, frame = self._frames[index]
            leader, follower = (_pose_at(stamp, history) for history in self._poses)
            if leader is not None and follower is not None:
                for _ in range(index + 1):
                    self._frames.popleft()
                return frame, np.array([leader, follower]), stamp
        return None


def _pose_at(stamp: int, history: deque[tuple[int, np.ndarray]]) -> np.ndarray | None:
    later = None
    for then, pose in reversed(history):
        if then == stamp:
            return pose
        if then < stamp:
            if later is None or later[0] - then > MAX_POSE_GAP:
                return None
            change = later[1] - pose
            change[2] = wrap(change[2])
            return pose + change * (stamp - then) / (later[0] - then)
        later = then, pose
    return None
