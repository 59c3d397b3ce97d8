"""A patrol with no end: faults arise at posts, and each costs until a robot mends it."""

import itertools
import math
from collections.abc import Mapping

from tandem.missions.grid_task import GridTask
from tandem.missions.task import Chances
from tandem.plan.grids import Cell

FAULT_CHANCE = 0.05
"""The chance for each post in each step, or in a building in `drift_seconds`."""
MENDING_COST = 0.5
"""What a try costs. A fault costs 1 a step, or a second."""
Faults = frozenset[Cell]


class Patrol(GridTask):
    map = """
        ? 1 ?
        . # .
        2 ? .
    """
    goal = None
    horizon = "inf"
    discount = 0.95
    drift_seconds = 30.0
    independent_places = True
    jobs = ("mend",)
    observations = ("sound", "fault")

    def begin(self) -> Faults:
        return frozenset()

    def sense(self, facts: Faults, cell: Cell) -> str:
        return "fault" if cell in facts else "sound"

    def do(self, facts: Faults, cell: Cell, action: str) -> tuple[Faults, float]:
        return (facts - {cell}, -MENDING_COST) if action == "mend" else (facts, 0.0)

    def drift(self, facts: Faults) -> Chances:
        sound = [post for post in self.places if post not in facts]
        return {
            facts.union(itertools.compress(sound, fails)): math.prod(
                FAULT_CHANCE if failed else 1 - FAULT_CHANCE for failed in fails
            )
            for fails in itertools.product((False, True), repeat=len(sound))
        }

    def reward(self, facts: Faults) -> float:
        return -len(facts)

    def labels(self, facts: Faults) -> Mapping[Cell, str]:
        return dict.fromkeys(facts, "fault")
