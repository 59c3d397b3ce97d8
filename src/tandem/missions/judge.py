"""What a simulator knows of a mission from the true poses. It can only deny success."""

import itertools
import math
from collections.abc import Iterable, Sequence

from pydantic import BaseModel

from tandem.worlds.simulator import WALL


class Truth(BaseModel):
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
    """Counts contacts, and keeps the least gaps."""

    def __init__(self, radius: float) -> None:
        self._radius = radius
        self._touching: set[tuple[int, int]] = set()
        self._contacts = self._wall_contacts = 0
        self._least_gap = self._least_wall_gap = math.inf

    def add_step(
        self,
        points: Sequence[complex],
        wall_gaps: Iterable[float],
        contacts: Iterable[tuple[int, int]] = (),
    ) -> None:
        """`contacts` are those of a simulator's physics, which can keep bodies a hair apart."""
        pairs = itertools.combinations(enumerate(points), 2)
        between = {(one, other): abs(a - b) - 2 * self._radius for (one, a), (other, b) in pairs}
        to_walls = {(WALL, robot): float(gap) for robot, gap in enumerate(wall_gaps)}
        self._least_gap = min([self._least_gap, *between.values()])
        self._least_wall_gap = min([self._least_wall_gap, *to_walls.values()])
        touching = {pair for pair, gap in (between | to_walls).items() if gap <= 0}.union(contacts)
        self._contacts += len((touching - self._touching) & between.keys())
        self._wall_contacts += len((touching - self._touching) & to_walls.keys())
        self._touching = touching

    def truth(self) -> Truth:
        return Truth(contacts=self._contacts, wall_contacts=self._wall_contacts)

    def result(self) -> dict[str, float]:
        """Keys of the run's result."""
        gaps = {"least_gap_mm": self._least_gap, "least_wall_gap_mm": self._least_wall_gap}
        return {
            **({"success": False} if self.truth().fault else {}),
            "contacts": self._contacts,
            "wall_contacts": self._wall_contacts,
            **{key: round(1000 * gap, 1) for key, gap in gaps.items() if math.isfinite(gap)},
        }
