"""A pose from a steady stream of readings, as from the overhead tracker.

The readings may wander, jump and skip, and odometry drifts. A Kalman filter joins the two.
"""

import cmath
import math
import statistics
from collections import deque

import numpy as np

from tandem.missions.poses.source import MAX_AGE, Pose, PoseSource, turn_between
from tandem.robots.robot_type import RobotType
from tandem.safety.agreement import Agreement

ERROR_CORRELATION_TIME = 1.0
"""Seconds for which the readings' error is taken to persist. Its size is measured."""
WHITE_NOISE = 0.002
"""Metres of error that are new in each reading."""
FIRST_READINGS = 11
OUTLIER_SIGMAS = 5.0
OUTLIER_METRES = 0.06
OUTLIER_RADIANS = 0.6
MAX_OUTLIERS = 5
"""So many in a row are no outliers: the robot was carried, or its odometry restarted."""
YAW_GAIN = 0.4
AT_REST = 0.01
"""In m/s, plus rad/s."""
SWAY_FADES = 0.5
"""Seconds at rest before a walker's marker is taken to be still too."""
ODOMETRY_SAFETY_FACTOR = 1.5
"""Odometry is taken to be this much worse than its robot's file says."""
MIN_BIAS, MIN_SLIP = 0.01, 0.005
"""Even perfect wheel encoders are wrong by this much, since wheels slip."""
ODOMETRY_LAG = 0.4
"""Seconds that odometry may take to show a commanded motion, besides the robot's own delay."""
FROZEN_METRES, FROZEN_RADIANS = 0.02, 0.25
"""A robot that is seen to move further, while its odometry stands, has frozen odometry."""
NOISE_SIGMAS = 4.0
"""Of the readings' error, by which they may differ from odometry, besides a robot's radius."""
_MEDIAN_OF_ABS = 0.6745  # of a normal variable, in standard deviations
_MEASUREMENT = np.array([1.0, 1.0, 0.0])  # a reading is the position plus the readings' error


class TrackedPose(PoseSource):
    """The filter's state is three complex numbers, and its variances are for each axis.

    They are the position, the readings' present error, and the share by which odometry is wrong
    in length and direction.
    """

    def __init__(self, name: str, body: RobotType | None = None) -> None:
        """Without a `body` it is a prop, which has no odometry."""
        super().__init__(name)
        self._body = body
        self._bias = ODOMETRY_SAFETY_FACTOR * max(body.odometry.bias, MIN_BIAS) if body else 0.0
        self._slip = ODOMETRY_SAFETY_FACTOR * max(body.odometry.slip, MIN_SLIP) if body else 0.0
        self._sway = 0.8 * body.gait.sway if body and body.gait else 0.0
        self._state = np.zeros(3, complex)
        self._covariance = np.zeros((3, 3), complex)
        self._yaw = 0.0
        self._initialised = self._frozen = False
        self._changes_at_rest: deque[float] = deque(maxlen=300)
        self._outliers: deque[Pose] = deque(maxlen=FIRST_READINGS)
        self._last_reading: Pose | None = None
        self._last_time = self._still_since = -math.inf
        self._last_odometry = Pose(0j, 0.0)
        self._last_explained = Pose(0j, 0.0)
        """The latest reading from a time when the odometry agreed with the commands."""

    @property
    def pose(self) -> Pose:
        shift, turn = self._motion(self._odometry_at(math.inf))
        position, _, bias = self._state.tolist()
        return Pose(position + (1 + bias) * shift, self._yaw + turn)

    @property
    def std(self) -> float:
        return math.sqrt(self._covariance[0, 0].real)

    @property
    def reading_std(self) -> float:
        """The standard deviation of the readings' error, judged by how they change at rest."""
        if not (changes := self._changes_at_rest):
            return 0.0
        few = 1 + 1 / math.sqrt(len(changes))  # a median of few is itself unsure
        return few * statistics.median(changes) / _MEDIAN_OF_ABS

    def missing(self, now: float) -> str:
        if not self._initialised or now - self._last_time > MAX_AGE:
            return f"no fresh pose of {self.name}"
        return self._missing_odometry(now) if self._body else ""

    def fault(self) -> str:
        if self._frozen:
            return f"{self.name} moves, but its odometry keeps giving one pose; restart its driver"
        return ""

    def add_process_noise(self, metres: float) -> None:
        """Allow for being pushed so far."""
        self._covariance[0, 0] += metres**2

    def add_reading(self, reading: Pose, when: float) -> None:
        if when <= self._last_time:
            return
        odometry = self._odometry_at(when)
        if self._last_reading is None:
            self._last_odometry = odometry
        shift, turn = self._motion(odometry)
        interval = when - self._last_time
        correlation = math.exp(-interval / ERROR_CORRELATION_TIME)
        moving = abs(shift) + abs(turn) > AT_REST * min(interval, ERROR_CORRELATION_TIME)
        commanded = when > self._commanded_since
        if moving:
            self._still_since = when
        if moving or not commanded:
            self._last_explained = reading
        else:
            self._frozen |= self._moves_uncounted(reading, when)
        if self._last_reading and not commanded and when - self._still_since > SWAY_FADES:
            # Only at rest, where neither a swaying head nor slipping wheels can pass for noise.
            change = (reading.point - self._last_reading.point) / math.sqrt(2 * (1 - correlation))
            self._changes_at_rest += abs(change.real), abs(change.imag)
        self._last_reading = reading
        self._last_odometry = odometry
        self._last_time = when
        self._yaw += turn
        if self._initialised:
            self._predict(shift, correlation)
            if self._correct(reading, moving):
                self._outliers.clear()
                return
        self._outliers.append(reading)
        if len(self._outliers) >= (MAX_OUTLIERS if self._initialised else FIRST_READINGS):
            self._reset()

    def _moves_uncounted(self, reading: Pose, when: float) -> bool:
        """Whether the last two readings show a motion that the odometry has had time to count."""
        if not (self._body and self._last_reading):
            return False
        start = self._last_explained
        waited = when - max(self._commanded_since, self._still_since)
        moved = min(abs(one.point - start.point) for one in (reading, self._last_reading))
        return waited > self._body.delay + ODOMETRY_LAG and (
            moved > FROZEN_METRES + 3 * self.reading_std + self._sway
            or abs(turn_between(start.yaw, reading.yaw)) > FROZEN_RADIANS
        )

    def _predict(self, shift: complex, correlation: float) -> None:
        step = np.array([[1, 0, shift], [0, correlation, 0], [0, 0, 1]])
        noise = [self._slip**2 * abs(shift) + 1e-8, self.reading_std**2 * (1 - correlation**2), 0]
        self._state = step @ self._state + [shift, 0, 0]
        self._covariance = step @ self._covariance @ step.conj().T + np.diag(noise)

    def _correct(self, reading: Pose, moving: bool) -> bool:
        """Take in the reading, or return False for an outlier."""
        innovation = reading.point - _MEASUREMENT @ self._state
        turn = turn_between(self._yaw, reading.yaw)
        cross_covariance = self._covariance @ _MEASUREMENT
        variance = (_MEASUREMENT @ cross_covariance).real + WHITE_NOISE**2 + moving * self._sway**2
        gate = min(OUTLIER_SIGMAS * math.sqrt(variance), 3 * self.reading_std)
        if abs(innovation) > max(gate, OUTLIER_METRES) or abs(turn) > OUTLIER_RADIANS:
            return False
        self._state += cross_covariance * innovation / variance
        self._covariance -= np.outer(cross_covariance, cross_covariance.conj()) / variance
        self._yaw += YAW_GAIN * turn
        return True

    def _reset(self) -> None:
        """Start again from the median of the readings that were not taken in."""
        points = np.array([reading.point for reading in self._outliers])
        self._state = np.array([complex(np.median(points.real), np.median(points.imag)), 0, 0])
        stds = [WHITE_NOISE + 1.5 * self.reading_std, self.reading_std, self._bias]
        self._covariance = np.diag(np.square(stds, dtype=complex))
        self._yaw = self._outliers[-1].yaw
        self._initialised = True
        self._outliers.clear()

    def _motion(self, odometry: Pose) -> tuple[complex, float]:
        """The shift in `map`, and the turn, from the last reading until `odometry`."""
        before = self._last_odometry
        shift = (odometry.point - before.point) * cmath.rect(1, self._yaw - before.yaw)
        return shift, turn_between(before.yaw, odometry.yaw)


class CheckedPose(TrackedPose):
    """It is also at fault once the robot is not seen to move as its odometry says."""

    def __init__(self, name: str, body: RobotType, advice: str = "") -> None:
        """Without `advice`, that for an overhead marker is given."""
        super().__init__(name, body)
        self._radius = body.outer_radius
        self._advice = advice
        self._agreement: Agreement | None = None
        self._disagreement = ""

    def fault(self) -> str:
        if self._disagreement:
            return f"{self.name} is lost: {self._advice or self._disagreement}"
        return super().fault()

    def add_odometry(self, odometry: Pose, now: float) -> None:
        super().add_odometry(odometry, now)
        if self._agreement:
            self._agreement.add_odometry(odometry.array, now)

    def add_reading(self, reading: Pose, when: float) -> None:
        super().add_reading(reading, when)
        if self._agreement:
            self._disagreement = (
                self._disagreement or self._agreement.add_tracked(reading.array, when) or ""
            )
        elif self._initialised:  # by now the readings' noise has been measured
            self._agreement = Agreement(self._radius + NOISE_SIGMAS * self.reading_std)
