"""Following a dark line with the e-puck's three floor sensors."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from tandem.robots.motion import Velocity, relative

SENSORS_AHEAD = 0.03
SENSORS_LEFT = np.array([0.01, 0.0, -0.01])
MIN_CONTRAST = 0.25
"""How much darker than the brightest sensor the darkest must be. Ink on paper gives about 0.6."""
MAX_GAP = 0.01
"""Metres to carry on without the line, as over the joint between two printed tiles."""
TRAIL_SPACING = 0.003
TRAIL_POINTS = 400


def line_offset(floor: Sequence[int]) -> float | None:
    """How far to the left of the middle sensor the line lies, if it is under any of them."""
    darkness = max(floor) - np.array(floor, float)
    if darkness.max() <= MIN_CONTRAST * max(floor):
        return None
    return float(darkness @ SENSORS_LEFT / darkness.sum())


class LineFollower:
    """Forwards it steers by the sensors. Backwards, where they trail, it retraces its odometry."""

    def __init__(self) -> None:
        self._trail: deque[np.ndarray] = deque(maxlen=TRAIL_POINTS)
        self._offset = 0.0
        self._seen_at = np.full(3, math.inf)

    def command(self, floor: Sequence[int], pose: np.ndarray, speed: float) -> Velocity | None:
        """None once the line is lost. `pose` is by odometry."""
        if (offset := line_offset(floor)) is not None:
            self._offset = offset
            self._seen_at = pose
        elif math.dist(pose[:2], self._seen_at[:2]) > MAX_GAP:
            self._trail.clear()
            return None
        if speed >= 0:
            if not self._trail or relative(self._trail[-1], pose)[0] > TRAIL_SPACING:
                self._trail.append(pose)
            return _towards(SENSORS_AHEAD, self._offset, speed)
        while self._trail and relative(pose, self._trail[-1])[0] > 0:
            self._trail.pop()
        behind = round(SENSORS_AHEAD / TRAIL_SPACING)
        if len(self._trail) < behind:
            return Velocity()
        ahead, left, _ = relative(pose, self._trail[-behind])
        return _towards(ahead, left, speed)


def _towards(ahead: float, left: float, speed: float) -> Velocity:
    """Along the arc through a point."""
    return Velocity(speed, 0.0, float(speed * 2 * left / (ahead**2 + left**2)))
