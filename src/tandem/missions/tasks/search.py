"""Search and rescue: find a target with sensors that err, and report it from within its cell."""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import Field

from tandem.errors import TandemError
from tandem.missions.grid_task import GridTask
from tandem.missions.task import Chances, PlaceName
from tandem.plan.grids import MOVES, Cell
from tandem.settings import Settings


class Target(NamedTuple):
    cell: Cell | str
    """In a building, the name of its place."""
    found: bool = False

    def __str__(self) -> str:
        return f"target at {self.cell if isinstance(self.cell, str) else tuple(self.cell)}"


class Search(GridTask):
    map = """
        ? # . . ?
        . # . # #
        . . 1 . .
        # 2 . 3 #
        ? . # . ?
    """
    goal = "the target is found"
    jobs = ("report",)
    observations = ("quiet", "signal")

    class Options(Settings):
        detection: float = Field(0.85, ge=0, le=1)
        """The chance of a signal in the target's cell, or on a grid in one beside it."""
        false_alarm: float = Field(0.1, ge=0, le=1)
        """The chance of one elsewhere."""
        found: float = Field(100.0, gt=0, le=1e6)
        """What the right report pays. Each step costs 1."""
        wrong: float = Field(50.0, ge=0, le=1e6)
        """What any other costs."""
        target: tuple[int, int] | PlaceName | None = None
        """Where it lies in this run, which the robots are not told. Else the seed draws it."""

    def begin(self) -> Chances:
        return {Target(cell): 1 / len(self.places) for cell in self.places}

    def truth(self) -> Target | Chances:
        if (given := self.options.target) is None:
            return self.begin()
        if given not in self.places:
            places = ", ".join(str(list(at) if isinstance(at, tuple) else at) for at in self.places)
            shown = list(given) if isinstance(given, tuple) else given
            raise TandemError(f"options.target is {shown}; give one of the places {places}")
        return Target(given if isinstance(given, str) else Cell(*given))

    def sense(self, facts: Target, cell: Cell | str) -> Chances:
        near = facts.cell in ([cell] if isinstance(cell, str) else map(cell.moved, MOVES))
        signal = self.options.detection if near else self.options.false_alarm
        return {"signal": signal, "quiet": 1 - signal}

    def do(self, facts: Target, cell: Cell, action: str) -> tuple[Target, float]:
        if action != "report":
            return facts, 0.0
        if cell == facts.cell:
            return Target(cell, found=True), self.options.found
        return facts, -self.options.wrong

    def reward(self, facts: Target) -> float:
        return -1.0

    def achieved(self, facts: Target) -> bool:
        return facts.found

    def labels(self, facts: Target) -> Mapping[Cell | str, str]:
        return {facts.cell: "target"}
