"""Whether the tracker sees a robot move as its own odometry says that it does."""

import math
from collections import deque

import numpy as np

from tandem.robots.motion import relative, wrap

WINDOW = 4.0
"""Seconds over which the two are compared. Odometry drifts little in that time."""
SLIP = 0.35
"""The share of any motion by which they may differ."""
TURN_TOLERANCE = 0.4
"""Radians."""
LEAST_TURN = 0.03
"""Radians that count as motion."""
PERSISTENCE = 0.5
"""Seconds that a disagreement must last, so that a stray pose is none."""
MAX_ODOMETRY_AGE = 0.5
AT_REST = 1.0
"""Seconds without motion after which a robot may have been carried."""


class Agreement:
    """Judges only while the robot drives: one at rest may be picked up and set down elsewhere.

    `tolerance` is in metres, and covers the tracker's noise and delay.
    """

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._odometry = np.zeros(3)
        self._moved_from = np.zeros(3)
        self._heard = self._moved = -math.inf
        self._pairs: deque[tuple[float, np.ndarray]] = deque()
        self._agreed = 0.0

    def reset(self) -> None:
        self._pairs.clear()

    def add_odometry(self, pose: np.ndarray, now: float) -> None:
        # What the robot did during a silence may not have been counted.
        if now - self._heard > MAX_ODOMETRY_AGE:
            self.reset()
        self._odometry = pose
        self._heard = now
        ahead, left, turned = relative(self._moved_from, pose)
        if math.hypot(ahead, left) > self._tolerance / 20 or abs(turned) > LEAST_TURN:
            self._moved_from = pose
            self._moved = now

    def add_tracked(self, pose: np.ndarray, now: float) -> str | None:
        """Returns how the two disagree, if they do."""
        pair = np.array([self._odometry, pose])
        if now - self._moved > AT_REST or now - self._heard > MAX_ODOMETRY_AGE:
            self.reset()
        while self._pairs and now - self._pairs[0][0] > WINDOW:
            self._pairs.popleft()
        if self._pairs:  # yaw is kept unwrapped, since a robot can turn right round in a window
            last = self._pairs[-1][1][:, 2]
            pair[:, 2] = last + wrap(pair[:, 2] - last)
        else:
            self._agreed = now
        self._pairs.append((now, pair))
        # One stray pose at the window's start would spoil every comparison with it.
        early = [self._pairs[index][1] for index in range(min(5, len(self._pairs)))]
        faults = [self._compare(start, pair) for start in early]
        if not all(faults):
            self._agreed = now
        driving = now - self._moved < PERSISTENCE / 2
        return faults[0] if driving and now - self._agreed > PERSISTENCE else None

    def _compare(self, start: np.ndarray, end: np.ndarray) -> str | None:
        counted, seen = relative(start, end) @ [1, 1j, 0]
        counted_turn, seen_turn = end[:, 2] - start[:, 2]
        apart = abs(counted - seen) - SLIP * max(abs(counted), abs(seen))
        turned = abs(counted_turn - seen_turn) - SLIP * max(abs(counted_turn), abs(seen_turn))
        if apart < self._tolerance and turned < TURN_TOLERANCE:
            return None
        counts, sees = (
            f"{way.real:.2f} m ahead, {way.imag:.2f} m left and {math.degrees(turn):.0f} degrees"
            for way, turn in ((counted, counted_turn), (seen, seen_turn))
        )
        if abs(seen) > abs(counted) / 2 and turned < TURN_TOLERANCE:
            turn = float(np.angle(counted / seen))
            mend = f"if its marker is turned, add {turn:.2f} to its `turn` in the arena file"
        else:
            mend = "check that it is not stuck, and that its address and its marker belong together"
        return f"its odometry counts {counts}, but the tracker sees {sees}; {mend}"
