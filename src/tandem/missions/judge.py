"""Whether a mission succeeded, by the true state."""

import itertools
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from operator import contains
from typing import Any

import numpy as np
from pydantic import BaseModel

from tandem.errors import TandemError
from tandem.missions.episode import Episode
from tandem.missions.mission import Site
from tandem.missions.task import Situation
from tandem.worlds.simulator import WALL


class Truth(BaseModel):
    """What only a simulator knows of a mission so far."""

    contacts: int = 0
    wall_contacts: int = 0
    reached: bool | None = None
    """None where the task has no goal, or a real sensor leaves its facts open."""

    @property
    def fault(self) -> str:
        """Why the mission is no success, whatever the robots believe."""
        if self.contacts:
            return "two robots touched"
        if self.wall_contacts:
            return "a robot touched a wall"
        return "the goal was not truly reached" if self.reached is False else ""


class Judge:
    def __init__(self, site: Site, seed: int = 0) -> None:
        self._site, self._poses = site, np.zeros((0, 3))
        self._episode = Episode(site.task, seed, sensed=bool(site.mission.sensor))
        self._touching: set[tuple[int, ...]] = set()
        self._contacts = self._wall_contacts = 0
        self._least_gap = self._least_wall_gap = math.inf

    def add(self, poses: np.ndarray, contacts: Iterable[tuple[int, int]] = ()) -> None:
        """Count one step, with the robots' poses in `map` and then the props'.

        `contacts` are those of a simulator's physics, which can keep bodies a hair apart.
        """
        site, floor, radius = self._site, self._site.floor, self._site.body.reach
        points = [site.on_grid(pose).point for pose in poses]
        robots = list(enumerate(points[: site.robots]))
        pairs = itertools.combinations(robots, 2)
        gaps = {(one, other): abs(a - b) - 2 * radius for (one, a), (other, b) in pairs}
        wall_gaps = {(robot,): floor.room(point) - radius for robot, point in robots}
        self._least_gap = min(self._least_gap, *gaps.values())
        self._least_wall_gap = min(self._least_wall_gap, *wall_gaps.values())
        touching: set[tuple[int, ...]] = {
            who for who, gap in (*gaps.items(), *wall_gaps.items()) if gap <= 0
        }
        touching |= {pair[1:] if pair[0] == WALL else pair for pair in contacts}
        self._contacts += len((touching - self._touching) & gaps.keys())
        self._wall_contacts += len((touching - self._touching) & wall_gaps.keys())
        self._touching = touching
        self._poses = poses

    def act(self, actions: Sequence[str]) -> None:
        """The team's actions of one step, which count in the cells where the robots truly are."""
        now, known = self._now(), self._site.task.problem.actions
        if all(map(self._site.layout.is_free, now.cells)) and all(map(contains, known, actions)):
            with suppress(TandemError):  # the navigator meets it too, and stops the team
                self._episode.act(now, actions)

    def _now(self) -> Situation:
        return self._site.situation(list(map(self._site.on_grid, self._poses)))

    def truth(self) -> Truth:
        chance = math.nan
        with suppress(TandemError):
            chance = self._episode.chance(self._now()) if self._site.task.goal else chance
        reached = bool(chance) if chance in (0, 1) else None
        return Truth(contacts=self._contacts, wall_contacts=self._wall_contacts, reached=reached)

    def result(self) -> dict[str, Any]:
        """The judge can only deny success. To claim it is for the navigator."""
        return ({"success": False} if self.truth().fault else {}) | {
            "contacts": self._contacts,
            "wall_contacts": self._wall_contacts,
            "least_gap_mm": round(1000 * self._least_gap, 1),
            "least_wall_gap_mm": round(1000 * self._least_wall_gap, 1),
        }
