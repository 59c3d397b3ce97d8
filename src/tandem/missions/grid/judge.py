"""Whether a grid mission has truly reached its goal."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from operator import contains

import numpy as np

from tandem.errors import TandemError
from tandem.missions.grid.episode import Episode
from tandem.missions.grid.site import Site
from tandem.missions.judge import Judge, Truth
from tandem.missions.poses.source import Pose


class GridJudge(Judge):
    def __init__(self, site: Site, seed: int = 0) -> None:
        super().__init__(site.body.outer_radius)
        self._site = site
        self._episode = Episode(site.task, seed, sensed=bool(site.mission.sensor))
        self._poses: list[Pose] = []

    def add_poses(self, poses: np.ndarray, contacts: Iterable[tuple[int, int]] = ()) -> None:
        """Count one step, with the robots' poses in `map` and then the props'."""
        site = self._site
        self._poses = [site.on_grid(Pose.of(pose)) for pose in poses]
        points = [pose.point for pose in self._poses[: site.robots]]
        self.add_step(points, [site.floor.clearance(at) - self._radius for at in points], contacts)

    def add_actions(self, actions: Sequence[str]) -> None:
        """The team's actions of one step, which count in the cells where the robots truly are."""
        now = self._site.situation(self._poses)
        known = all(map(contains, self._site.task.problem.actions, actions))
        if known and all(map(self._site.layout.is_free, now.cells)):
            with suppress(TandemError):  # the navigator meets it too, and stops the team
                self._episode.act(now, actions)

    def truth(self) -> Truth:
        chance = math.nan
        if self._site.task.goal:
            with suppress(TandemError):
                chance = self._episode.goal_chance(self._site.situation(self._poses))
        reached = bool(chance) if chance in (0, 1) else None
        return super().truth().model_copy(update={"reached": reached})
