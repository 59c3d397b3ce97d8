"""Where the team is on the grid right now, and the reasons to stop it."""

import itertools
from collections.abc import Sequence

from tandem.missions.grid.floor import distance_to_line
from tandem.missions.grid.site import Site
from tandem.missions.navigator import Clock, HaltError
from tandem.missions.poses.source import MAX_AGE, Pose
from tandem.missions.poses.tracked import TrackedPose
from tandem.plan.grids import Cell

MAX_PATH_ERROR = 0.15
MIN_GAP = 0.003
GAP_NOISE = 0.02
"""Metres by which a gap that was small from the start may seem to shrink."""

Gaps = dict[tuple[str, str], float]


class Team:
    def __init__(self, site: Site, names: Sequence[str], clock: Clock) -> None:
        self.site = site
        self.names = names
        self.clock = clock
        self.sources = {name: TrackedPose(name, site.body) for name in names}
        self.sources |= {name: TrackedPose(name) for name in site.props}

    def pose(self, name: str) -> Pose:
        """A robot's or a prop's."""
        return self.site.on_grid(self.sources[name].pose)

    def poses(self) -> list[Pose]:
        """The robots'."""
        return list(map(self.pose, self.names))

    def missing(self) -> str:
        """Which input has never come or is stale, if any."""
        missing = (source.missing(self.clock.now) for source in self.sources.values())
        return next(filter(None, missing), "")

    def check_poses(self) -> None:
        if missing := self.missing():
            raise HaltError(f"{missing} for over {MAX_AGE:g} s, so the last is stale")
        for name in self.names:
            if fault := self.sources[name].fault():
                raise HaltError(fault)
            if not self.site.layout.is_free(self.site.floor.cell_at(self.pose(name).point)):
                x, y, _ = self.sources[name].pose.array
                raise HaltError(f"{name} is outside the arena, at ({x:.2f}, {y:.2f}) in map")

    def check_path(self, robot: int, pose: Pose, start: complex, end: complex) -> None:
        floor = self.site.floor
        limit = min(MAX_PATH_ERROR * max(floor.scale, 1), 0.4 * floor.cell)
        if (error := distance_to_line(pose.point, start, end)) > limit:
            raise HaltError(
                f"{self.names[robot]} is {error:.2f} m off its path, over the limit of {limit:.2g}"
            )

    def check_prop(self, name: str, cells: Sequence[Cell]) -> None:
        floor = self.site.floor
        if (off := abs(self.pose(name).point - floor.middle(cells))) > floor.cell / 2:
            where = " and ".join(str(tuple(cell)) for cell in cells)
            raise HaltError(f"the {name} should be in cells {where}, but is {off:.2f} m from there")

    def gaps(self, poses: Sequence[Pose]) -> Gaps:
        radius = self.site.body.outer_radius
        robots = [(name, pose.point) for name, pose in zip(self.names, poses, strict=True)]
        gaps = {(name, "a wall"): self.site.floor.clearance(at) - radius for name, at in robots}
        for (one, here), (other, there) in itertools.combinations(robots, 2):
            gaps[one, other] = abs(here - there) - 2 * radius
        return gaps

    def check_gaps(self, poses: Sequence[Pose], at_first: Gaps) -> None:
        """A robot that was set down against something may still drive away from it."""
        for (name, other), gap in self.gaps(poses).items():
            if gap < min(MIN_GAP, at_first[name, other] - GAP_NOISE * self.site.scale):
                raise HaltError(f"{name} was about to touch {other}")
