"""The chosen person's distance, by a depth image or a scan.

Both show other things too, such as a passer-by's legs or a door's jamb. So a range counts only if
it agrees with the person's box, and with where they were a moment ago.
"""

import math
from collections.abc import Sequence

import numpy as np

from tandem.follow.people.gap import Estimate, PersonGeometry
from tandem.follow.people.legs import LEG_RADIUS, LONGEST_STRIDE, Clusters
from tandem.robots.person import WALKING_SPEED

RANGE_STD = 0.08
"""Metres, of a distance from a scan or a depth image."""
LEAST_BOX_ERROR = 0.1
"""As a share of the distance. People's heights differ more than one person's box does."""
GATE = 3.0
"""A range must be within so many standard deviations of what is expected."""
TRUSTED_SECONDS = 1.0
"""For so long after a range, the person's last place says more than their box does."""
ACROSS_STD = 0.1
"""Metres to the side of a box's middle at which its person's legs are."""
LEG_SPREAD = 0.2
"""Metres, the standard deviation of one leg's place about its owner's middle."""
ONE_LEG_COST = 1.5
"""A scan shows two legs more often than one. This is in squared standard deviations."""
CHEST_DEPTH = 0.1
"""Metres from what a depth image hits, to the person's middle."""
HEIGHT_LEARNING_RATE = 0.05
HEIGHT_FACTORS = 0.6, 1.25
"""The least and the most that a person's height may be, as shares of the usual one."""


class RangeFinder:
    """For one person. Ranges also teach it their height, for the frames that have none."""

    def __init__(self) -> None:
        self._height_factor = 1.0
        self._ranged_at = self._seen_at = -math.inf
        self._std = math.inf
        """Of the last estimate."""

    def locate(
        self,
        geometry: PersonGeometry,
        box: np.ndarray,
        last_place: complex | None,
        depth: np.ndarray | None,
        scan: np.ndarray | None,
        now: float,
        strangers: Sequence[Estimate] = (),
    ) -> Estimate:
        """`last_place` is the last estimate's, after the robot's own motion since then."""
        by_box = geometry.from_boxes(box[None])[0]
        box_distance = geometry.distance(by_box.place)
        distance = box_distance * (self._height_factor if by_box.whole else 1)
        std = max(by_box.std, LEAST_BOX_ERROR * distance)
        if last_place is not None and 0 < now - self._ranged_at < TRUSTED_SECONDS:
            variance = self._std**2 + (WALKING_SPEED * (now - self._seen_at)) ** 2
            gain = variance / (variance + std**2)  # a Kalman filter's update
            distance = gain * distance + (1 - gain) * geometry.distance(last_place)
            std *= math.sqrt(gain)
        expected = Estimate(geometry.at_distance(by_box.place, distance), std)
        ranged = None if depth is None else range_in_depth(geometry, box, expected, depth)
        if not ranged and scan is not None:
            ranged = range_in_scan(geometry, expected, scan, strangers)
        self._seen_at = now
        self._std = RANGE_STD if ranged else min(std, by_box.std)
        if ranged:
            self._ranged_at = now
        if ranged and by_box.whole:
            factor = float(np.clip(ranged / box_distance, *HEIGHT_FACTORS))
            self._height_factor += HEIGHT_LEARNING_RATE * (factor - self._height_factor)
        return Estimate(geometry.at_distance(by_box.place, ranged or distance), self._std)


def without_legs_of(strangers: Sequence[Estimate], own: Estimate, legs: np.ndarray) -> np.ndarray:
    """Those of `legs` that fit the chosen person's box better than any stranger's."""

    def misfits(person: Estimate) -> np.ndarray:
        offsets = (legs - person.place) * abs(person.place) / person.place
        std = max(person.std, LEAST_BOX_ERROR * abs(person.place))
        return np.hypot(offsets.real / math.hypot(std, LEG_SPREAD), offsets.imag / LEG_SPREAD)

    return legs[np.argmin([misfits(person) for person in (own, *strangers)], axis=0) == 0]


def range_in_scan(
    geometry: PersonGeometry, expected: Estimate, scan: np.ndarray, strangers: Sequence[Estimate]
) -> float | None:
    """From the lens to the leg, or the middle of the two legs, that best fits `expected`."""
    clusters = Clusters(scan)
    legs = without_legs_of(strangers, expected, clusters.middles[clusters.narrow])
    legs = legs[np.abs(legs - expected.place) < GATE * expected.std + LONGEST_STRIDE / 2]
    strides = np.abs(legs[:, None] - legs)
    way = expected.place - geometry.origin
    # The middle of each pair: along the line of sight (real), and across it (imaginary).
    middles = ((legs[:, None] + legs) / 2 - geometry.origin) * abs(way) / way + LEG_RADIUS
    costs = ((middles.real - abs(way)) / expected.std) ** 2 + (middles.imag / ACROSS_STD) ** 2
    costs += ONE_LEG_COST * (strides == 0)
    costs[strides > LONGEST_STRIDE] = np.inf
    if costs.min(initial=np.inf) > GATE**2:
        return None
    return float(middles.real.flat[costs.argmin()])


def range_in_depth(
    geometry: PersonGeometry, box: np.ndarray, expected: Estimate, depth: np.ndarray
) -> float | None:
    """`depth` is in metres along the lens's axis, and aligned with the image at any scale."""
    across = np.linspace(box[0], box[2], 15)[4:-4]
    down = np.linspace(box[1], box[3], 21)[3:-3]
    pixels = np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)
    columns, rows = (pixels / geometry.lens.size * depth.shape[::-1]).astype(int).T
    along_floor = np.hypot(*geometry.rays(pixels)[:, :2].T)
    distances = depth[rows, columns] * along_floor + CHEST_DEPTH
    usable = distances[np.abs(distances - geometry.distance(expected.place)) < GATE * expected.std]
    if len(usable) < len(pixels) / 5:
        return None
    # What is not the person is mostly behind them, as between their legs.
    return float(np.quantile(usable, 0.3))
