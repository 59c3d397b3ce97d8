"""Where a robot is, from a tracker that may wander, jump and skip, and odometry that drifts."""

import cmath
import math
import statistics
from collections import deque

import numpy as np

from tandem.missions.floor import Place, turn_between

WANDER_SECONDS = 1.0
"""How long the tracker's error is taken to persist. Its size is measured."""
FIRST_READINGS = 11
JITTER = 0.002
OUTLIER_SIGMAS, OUTLIER_METRES, OUTLIER_RADIANS = 5.0, 0.06, 0.6
BELIEVED_AFTER = 5
"""So many outliers in a row are no outliers: the robot was carried, or its odometry restarted."""
YAW_GAIN = 0.4
AT_REST = 0.01
"""In m/s, plus rad/s."""
SWAY_FADES = 0.5
"""Seconds at rest before the marker is taken to be still too."""
ODOMETRY_LAG = 0.4
"""Seconds that odometry may take to show a commanded motion, besides the robot's own delay."""
UNCOUNTED_METRES, UNCOUNTED_RADIANS = 0.02, 0.25
"""A robot that is seen to move further, while its odometry stands, has frozen odometry."""
_MEDIAN_OF_ABS = 0.6745  # of a normal variable, in standard deviations
_SEEN = np.array([1.0, 1.0, 0.0])


class Estimator:
    """A Kalman filter over three complex numbers.

    They are the position, the tracker's present error, and the share by which odometry is wrong
    in length and direction. Variances are for each axis. Times are seconds on the caller's clock.
    """

    def __init__(self, bias: float, slip: float, sway: float, delay: float = 0.0) -> None:
        """All are standard deviations: of odometry's steady share of error, of its random error
        after one metre, and of the marker about the centre while the robot moves.
        """
        self._bias, self._slip, self._sway = bias, slip, sway
        self._lag = delay + ODOMETRY_LAG
        self._driven_since = math.inf
        self._last_counted = Place(0j, 0.0)
        self.frozen = False
        """The robot was told to move and was seen to, but its odometry stood still."""
        self._odometry: deque[tuple[float, Place]] = deque(maxlen=100)
        self._unexplained: deque[float] = deque(maxlen=300)
        self._doubted: deque[Place] = deque(maxlen=FIRST_READINGS)
        self._state, self._covariance = np.zeros(3, complex), np.zeros((3, 3), complex)
        self._yaw, self._then, self._odometry_then = 0.0, -math.inf, Place(0j, 0.0)
        self._reading: complex | None = None
        self._still_since, self.known = -math.inf, False
        self.seen_at = self.moved_at = -math.inf
        """When the last reading, and the last odometry, came."""

    @property
    def place(self) -> Place:
        shift, turn = self._motion(self._odometry_at(math.inf))
        position, _, bias = self._state.tolist()
        return Place(position + (1 + bias) * shift, self._yaw + turn)

    @property
    def doubt(self) -> float:
        """The standard deviation of each coordinate."""
        return math.sqrt(self._covariance[0, 0].real)

    @property
    def wander(self) -> float:
        """The standard deviation of the tracker's error, judged by how its readings change."""
        if not self._unexplained:
            return 0.0
        caution = 1 + 1 / math.sqrt(len(self._unexplained))  # a median of few is itself unsure
        return caution * statistics.median(self._unexplained) / _MEDIAN_OF_ABS

    def moved(self, odometry: Place, now: float) -> None:
        self._odometry.append((now, odometry))
        self.moved_at = now

    def commanded(self, moving: bool, now: float) -> None:
        self._driven_since = min(self._driven_since, now) if moving else math.inf

    def loosen(self, metres: float) -> None:
        """Allow for being moved so far with no odometry to show for it."""
        self._covariance[0, 0] += metres**2

    def saw(self, reading: Place, when: float) -> None:
        if when <= self._then:
            return
        odometry = self._odometry_at(when)
        if self._reading is None:
            self._odometry_then = odometry
        shift, turn = self._motion(odometry)
        kept = math.exp((self._then - when) / WANDER_SECONDS)
        moving = abs(shift) + abs(turn) > AT_REST * min(when - self._then, WANDER_SECONDS)
        self._still_since = when if moving else self._still_since
        driven = when > self._driven_since
        if moving or not driven:
            self._last_counted = reading
        elif when - max(self._driven_since, self._still_since) > self._lag:
            self.frozen |= self._left(self._last_counted, reading)
        if self._reading is not None and not driven and when - self._still_since > SWAY_FADES:
            # Only at rest, where neither a swaying head nor slipping wheels can pass for noise.
            change = (reading.point - self._reading) / math.sqrt(2 * (1 - kept))
            self._unexplained += abs(change.real), abs(change.imag)
        self._reading, self._odometry_then = reading.point, odometry
        self._then = self.seen_at = when
        self._yaw += turn
        if self.known and self._update(reading, shift, kept, moving):
            self._doubted.clear()
            return
        self._doubted.append(reading)
        if len(self._doubted) >= (BELIEVED_AFTER if self.known else FIRST_READINGS):
            self._restart()

    def _left(self, start: Place, reading: Place) -> bool:
        """Whether this reading and the one before it are both well away from `start`."""
        assert self._reading is not None
        moved = min(abs(point - start.point) for point in (reading.point, self._reading))
        turned = abs(turn_between(start.yaw, reading.yaw))
        return moved > UNCOUNTED_METRES + 3 * self.wander + self._sway or turned > UNCOUNTED_RADIANS

    def _update(self, reading: Place, shift: complex, kept: float, moving: bool) -> bool:
        """Move on to the reading's time, and take it in unless it is an outlier."""
        step = np.array([[1, 0, shift], [0, kept, 0], [0, 0, 1]])
        noise = [self._slip**2 * abs(shift) + 1e-8, self.wander**2 * (1 - kept**2), 0]
        self._state = step @ self._state + [shift, 0, 0]
        self._covariance = step @ self._covariance @ step.conj().T + np.diag(noise)

        surprise, turn = reading.point - _SEEN @ self._state, turn_between(self._yaw, reading.yaw)
        shared = self._covariance @ _SEEN
        variance = (_SEEN @ shared).real + JITTER**2 + moving * self._sway**2
        limit = max(min(OUTLIER_SIGMAS * math.sqrt(variance), 3 * self.wander), OUTLIER_METRES)
        if abs(surprise) > limit or abs(turn) > OUTLIER_RADIANS:
            return False
        self._state += shared * surprise / variance
        self._covariance -= np.outer(shared, shared.conj()) / variance
        self._yaw += YAW_GAIN * turn
        return True

    def _restart(self) -> None:
        points = np.array([reading.point for reading in self._doubted])
        self._state = np.array([complex(np.median(points.real), np.median(points.imag)), 0, 0])
        spreads = np.array([JITTER + 1.5 * self.wander, self.wander, self._bias], complex)
        self._covariance = np.diag(spreads**2)
        self._yaw, self.known = self._doubted[-1].yaw, True
        self._doubted.clear()

    def _motion(self, odometry: Place) -> tuple[complex, float]:
        """The shift on the grid, and the turn, from the last reading until `odometry`."""
        before = self._odometry_then
        shift = (odometry.point - before.point) * cmath.rect(1, self._yaw - before.yaw)
        return shift, turn_between(before.yaw, odometry.yaw)

    def _odometry_at(self, when: float) -> Place:
        later: tuple[float, Place] | None = None
        for then, place in reversed(self._odometry):
            if then <= when:
                if later is None:
                    return place
                share, after = (when - then) / (later[0] - then), later[1]
                point = place.point + share * (after.point - place.point)
                return Place(point, place.yaw + share * turn_between(place.yaw, after.yaw))
            later = then, place
        return later[1] if later else self._odometry_then
