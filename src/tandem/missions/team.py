"""What is known of the team right now, and the reasons to stop it."""

import itertools
from collections.abc import Sequence

import numpy as np

from tandem.missions.estimation import Estimator
from tandem.missions.floor import Place, distance_to_line
from tandem.missions.mission import Site
from tandem.missions.steering import Steering
from tandem.plan.grids import Cell
from tandem.robots.motion import STILL

STALE = 1.0
"""Seconds without a pose, or without odometry."""
MAX_STRAY = 0.15
NEAR_MISS = 0.003
CAUTION = 1.5
"""Odometry is taken to be this much worse than its robot's file says."""
LEAST_BIAS, LEAST_SLIP = 0.01, 0.005
"""However well its wheels count, the floor deceives."""

Gaps = dict[tuple[str, str], float]


class HaltError(Exception):
    """The reason to stop the whole team."""


class Team:
    """Times are seconds on one clock of the caller's, and poses are (x, y, yaw)."""

    def __init__(self, site: Site, names: Sequence[str]) -> None:
        self.site, self.names = site, names
        odometry, sway = site.body.odometry, site.body.gait.sway if site.body.gait else 0.0
        bias, slip = max(odometry.bias, LEAST_BIAS), max(odometry.slip, LEAST_SLIP)
        errors = CAUTION * bias, CAUTION * slip, 0.8 * sway
        self.estimators = {name: Estimator(*errors, site.body.delay) for name in names}
        self.estimators |= {name: Estimator(0, 0, 0) for name in site.props}
        self.steering = [Steering(site.body, site.scale) for _ in names]
        self.still = [STILL] * len(names)
        self.now = 0.0
        self.elapsed = 0.0
        """Seconds of the mission, leaving out those spent held."""
        self.pushing: tuple[str, ...] = ()
        """Robots in a slow, planned push against a tracked prop, until they have backed off."""

    def saw(self, name: str, pose: np.ndarray, when: float) -> None:
        """A tracked pose in `map`, and when its image was taken."""
        if np.isfinite(pose).all():
            self.estimators[name].saw(self.site.on_grid(pose), when)

    def moved(self, name: str, odometry: np.ndarray, now: float) -> None:
        if np.isfinite(odometry).all():
            x, y, yaw = map(float, odometry)
            self.estimators[name].moved(Place(complex(x, y), yaw), now)

    def places(self) -> list[Place]:
        return [self.estimators[name].place for name in self.names]

    def foreseen(self) -> list[Place]:
        """Where the commands already sent will leave the robots."""
        pairs = zip(self.steering, self.places(), strict=True)
        return [steering.foresee(place, self.now) for steering, place in pairs]

    def unheard(self) -> str:
        """What is missing or stale, if anything."""
        for name, estimator in self.estimators.items():
            if not estimator.known or self.now - estimator.seen_at > STALE:
                return f"no fresh pose of {name}"
            if name in self.names and self.now - estimator.moved_at > STALE:
                return f"no odometry from {name}"
        return ""

    def check_tracking(self) -> None:
        if unheard := self.unheard():
            raise HaltError(f"{unheard} for over {STALE:g} s, so the last is stale")
        for name, place in zip(self.names, self.places(), strict=True):
            if self.estimators[name].frozen:
                raise HaltError(
                    f"{name} moves, but its odometry keeps giving one pose; restart its driver"
                )
            if not self.site.layout.is_free(self.site.floor.cell_at(place.point)):
                x, y, _ = self.site.on_map(place.point)
                raise HaltError(f"{name} is outside the arena, at ({x:.2f}, {y:.2f}) in map")

    def check_path(self, robot: int, place: Place, start: complex, end: complex) -> None:
        name, floor = self.names[robot], self.site.floor
        most = min(MAX_STRAY * max(floor.scale, 1), 0.4 * floor.cell)
        if (stray := distance_to_line(place.point, start, end)) > most:
            raise HaltError(f"{name} is {stray:.2f} m off its path, over the limit of {most:.2g}")

    def check_prop(self, name: str, cells: Sequence[Cell]) -> None:
        floor = self.site.floor
        if (off := abs(self.estimators[name].place.point - floor.middle(cells))) > floor.cell / 2:
            where = " and ".join(str(tuple(cell)) for cell in cells)
            raise HaltError(f"the {name} should be in cells {where}, but is {off:.2f} m from there")

    def gaps(self, places: Sequence[Place]) -> Gaps:
        floor, radius = self.site.floor, self.site.body.reach
        robots = [(name, place.point) for name, place in zip(self.names, places, strict=True)]
        gaps = {(name, "a wall"): floor.room(point) - radius for name, point in robots}
        for (one, here), (other, there) in itertools.combinations(robots, 2):
            gaps[one, other] = abs(here - there) - 2 * radius
        return gaps

    def check_gaps(self, places: Sequence[Place], at_first: Gaps) -> None:
        """A robot that was set down against something may still drive away from it."""
        for (name, other), gap in self.gaps(places).items():
            if gap < min(NEAR_MISS, at_first[name, other] - 0.02 * self.site.scale):
                raise HaltError(f"{name} was about to touch {other}")
