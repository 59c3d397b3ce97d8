"""Legs in a scan. Its points are complex, in the order of its beams: metres ahead, and left."""

from collections import deque
from typing import NamedTuple

import numpy as np

from tandem.follow.control.sensors import Pose

CLUSTER_GAP = 0.15
"""Metres between neighbouring points, beyond which they are of two things."""
WIDEST_LEGS = 0.45
"""Metres across two legs that are side by side. Walls are longer."""
LONGEST_STRIDE = 0.8
LEG_RADIUS = 0.05
BODY_RADIUS = 0.24
"""From the middle of a leg's points, to the furthest that its owner's body and arms reach."""
NEAREST_AHEAD = 0.1
"""What is abeam gets no body, since a door's jamb looks like a leg from there."""
FURTHEST = 4.0
STANDING_SECONDS = 2.0
STANDING_RADIUS = 0.08
"""Whoever has stayed within so many metres for so long is not about to get out of the way."""
VELOCITY_SECONDS = 0.4
"""The time over which a passer-by's velocity is measured."""
SLOWEST_WALK, FASTEST_WALK = 0.3, 2.0
"""m/s. Less is the scan's noise, and more is a mix-up of two people."""
VEERING_SPEED = 0.45
"""m/s, at which a walker may stray from a straight line."""
_CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 16, endpoint=False))


class Obstacles(NamedTuple):
    to_brake_for: np.ndarray
    """Everything, and where each walker will be until the robot could have stopped."""
    to_steer_round: np.ndarray
    """Only what stands, since a walker will be elsewhere before the robot is past."""


class Clusters:
    """A scan, split wherever two neighbouring points are far apart. Each array has one value for
    each cluster."""

    def __init__(self, scan: np.ndarray) -> None:
        firsts = np.flatnonzero(np.abs(np.diff(scan, prepend=np.inf)) > CLUSTER_GAP)
        self.firsts = firsts
        self.sizes = np.diff(firsts, append=len(scan))
        self.middles = np.add.reduceat(scan, firsts) / self.sizes
        self.widths = np.abs(scan[firsts + self.sizes - 1] - scan[firsts])
        self.narrow = self.widths < WIDEST_LEGS
        # A leg's points lie closer together than those of a wall that is seen at a slant.
        dense = self.widths < (self.sizes - 1) * CLUSTER_GAP / 2
        self.leg_like = self.narrow & dense & (self.sizes > 1)


class PassersBy:
    """What a robot must keep clear of, given that its scan shows only people's shins.

    Each leg gets a ring of points for the body above it. Call `update` for each frame.
    """

    def __init__(self, robot_radius: float, period: float) -> None:
        self._robot_radius = robot_radius
        self._period = period
        self._scans = deque[np.ndarray](maxlen=1 + round(STANDING_SECONDS / period))
        self._people = deque[np.ndarray](maxlen=1 + max(round(VELOCITY_SECONDS / period), 1))
        """The last scans, and the middles of the people in them, in the odometry's frame."""

    def update(
        self, scan: np.ndarray, pose: Pose | None, leader: complex | None, braking_seconds: float
    ) -> Obstacles:
        """Without a `pose` by odometry, everyone is taken to stand."""
        clusters = Clusters(scan)
        others = clusters.leg_like.copy()
        if leader is not None:
            others &= np.abs(clusters.middles - leader) > LONGEST_STRIDE
        legs = clusters.middles[others]
        if pose is None:
            everything = np.append(scan, self._bodies(legs))
            return Obstacles(everything, everything)
        standing = self._are_standing(scan, clusters, pose)
        velocities = self._velocities(legs, pose)
        walking = (velocities != 0) & ~standing[others]
        coming = [
            self._bodies(legs[walking] + seconds * velocities[walking], seconds * VEERING_SPEED)
            for seconds in (braking_seconds / 2, braking_seconds)
        ]
        return Obstacles(
            to_brake_for=np.concatenate([scan, self._bodies(legs), *coming]),
            to_steer_round=np.append(
                scan[np.repeat(standing, clusters.sizes)], self._bodies(legs[standing[others]])
            ),
        )

    def _are_standing(self, scan: np.ndarray, clusters: Clusters, pose: Pose) -> np.ndarray:
        """Which clusters are walls, or were in the same place a moment ago."""
        self._scans.append(pose.to_odom(scan))
        narrow = np.repeat(clusters.narrow, clusters.sizes)
        offsets = self._scans[-1][narrow, None] - self._scans[0]
        unmoved = np.ones(len(scan))
        unmoved[narrow] = np.abs(offsets).min(axis=1, initial=np.inf) < STANDING_RADIUS
        # Going past a pillar brings a new side of it into view.
        return np.asarray(np.add.reduceat(unmoved, clusters.firsts) > clusters.sizes / 3)

    def _velocities(self, legs: np.ndarray, pose: Pose) -> np.ndarray:
        """Of each leg's owner, who is in the middle of the legs within a stride of it."""
        together = np.abs(legs[:, None] - legs) < LONGEST_STRIDE
        people = together @ legs / together.sum(axis=1)
        self._people.append(pose.to_odom(people))
        earlier = pose.to_robot(self._people[0])
        if not (len(people) and len(earlier)):
            return np.zeros(len(legs))
        moves = people - earlier[np.abs(people[:, None] - earlier).argmin(axis=1)]
        velocities = moves / (max(len(self._people) - 1, 1) * self._period)
        speeds = np.abs(velocities)
        return np.where((speeds > SLOWEST_WALK) & (speeds < FASTEST_WALK), velocities, 0)

    def _bodies(self, legs: np.ndarray, margin: float = 0.0) -> np.ndarray:
        ahead = legs[(legs.real > NEAREST_AHEAD) & (np.abs(legs) < FURTHEST)]
        rings = (ahead[:, None] + (BODY_RADIUS + margin) * _CIRCLE).ravel()
        # The guard takes points within the robot for its own parts, so those move out past its rim.
        return np.asarray(rings * np.maximum((self._robot_radius + 0.01) / np.abs(rings), 1))
