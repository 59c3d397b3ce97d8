"""A pose from AMCL, whose readings are rare and jump, joined with odometry."""

import cmath
import math
from collections import deque

from tandem.missions.poses.source import Pose, PoseSource, turn_between

GAIN = 0.35
"""The least share of each reading's correction that is taken, which evens out AMCL's noise."""
JUMP_METRES = 0.5
JUMP_RADIANS = 0.5
"""A greater correction is taken whole: AMCL has found the robot elsewhere."""
MAX_JUMPS, RECENT_READINGS = 2, 8
"""More jumps than this among the recent readings, and AMCL cannot decide."""
MAX_STD = 0.6
MAX_YAW_STD = 0.5
"""A little over the 0.5 m and 0.26 rad that RViz's 2D Pose Estimate starts AMCL with."""
MAX_TRAVEL = 1.5
"""Metres without a reading. AMCL gives one every 0.25 m or so, and none at rest."""
AT_REST = 0.05
"""Metres of travel between two readings, of which the second is then the user's own estimate."""
ADVICE = "give it a 2D Pose Estimate in RViz"


class AmclPose(PoseSource):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._anchor: Pose | None = None
        """The pose at the last reading."""
        self._anchor_odometry: Pose | None = None
        self._stds = 0.0, 0.0
        self._readings = 0
        """Since the last one that was taken at rest."""
        self._jumps: deque[bool] = deque(maxlen=RECENT_READINGS)

    @property
    def pose(self) -> Pose:
        return self.pose_at(math.inf)

    @property
    def std(self) -> float:
        return self._stds[0]

    @property
    def _travel(self) -> float:
        """Metres from where the last reading was taken."""
        return abs(self.pose.point - self._anchor.point) if self._anchor else 0.0

    def pose_at(self, when: float) -> Pose:
        if not (self._anchor and self._anchor_odometry):
            return self._anchor or Pose(0j, 0.0)
        odometry = self._odometry_at(when)
        before = self._anchor_odometry
        turn = self._anchor.yaw - before.yaw
        shift = (odometry.point - before.point) * cmath.rect(1, turn)
        return Pose(self._anchor.point + shift, odometry.yaw + turn)

    def add_odometry(self, odometry: Pose, now: float) -> None:
        self._anchor_odometry = self._anchor_odometry or odometry
        super().add_odometry(odometry, now)

    def add_uncertainty(self, std: float, yaw_std: float) -> None:
        """AMCL's own, of its latest reading."""
        self._stds = std, yaw_std

    def add_reading(self, reading: Pose, when: float) -> None:
        expected = self.pose_at(when)
        shift = reading.point - expected.point
        turn = turn_between(expected.yaw, reading.yaw)
        jumped = abs(shift) > JUMP_METRES or abs(turn) > JUMP_RADIANS
        if self._travel < AT_REST and not math.isfinite(self._commanded_since):
            self._jumps.clear()
            self._readings = 0
        else:
            self._jumps.append(jumped)
        # A reading from a robot at rest may be long out of date, so the next one replaces it.
        gain = 1.0 if jumped else max(GAIN, 1 / max(self._readings, 1))
        self._readings += 1
        self._anchor = Pose(expected.point + gain * shift, expected.yaw + gain * turn)
        self._anchor_odometry = self._odometry_at(when) if self._odometry else None

    def missing(self, now: float) -> str:
        return self._missing_odometry(now) if self._anchor else f"no amcl_pose of {self.name}"

    def fault(self) -> str:
        lost = f"{self.name} is lost"
        std, yaw_std = self._stds
        if not (std <= MAX_STD and yaw_std <= MAX_YAW_STD):  # so that NaN is a fault too
            return (
                f"{lost}: AMCL is unsure by {std:.2f} m and {yaw_std:.2f} rad, and the limits are "
                f"{MAX_STD:g} and {MAX_YAW_STD:g}; {ADVICE}"
            )
        if sum(self._jumps) > MAX_JUMPS:
            return f"{lost}: AMCL keeps jumping away from its odometry; {ADVICE}"
        if self._travel > MAX_TRAVEL:
            return (
                f"{lost}: AMCL has given no pose for {self._travel:.1f} m; check that it runs and "
                f"gets the scan, and {ADVICE}"
            )
        return ""
