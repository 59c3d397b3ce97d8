"""What a team task is, at the level of cells. The rest of a mission knows no task but this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator

from tandem import settings
from tandem.errors import TandemError, suggest
from tandem.missions import answers
from tandem.plan.grids import MOVES, Cell, GridSettings, Layout, parse_map
from tandem.plan.policy import TeamPolicy
from tandem.plan.problem import Names, Problem

BOX = "box"
"""The name of the prop that a map draws as B."""
MAX_NAME = 60
Horizon = int | Literal["inf"]
Facts = Any
"""What is true besides where things stand, such as where a target lies. Any hashable value."""
Chances = Mapping[Any, float]
"""Where one is asked for, a value that is certain will do."""


def _place_name(given: object) -> str:
    name = str(given).strip() if isinstance(given, str | int) else ""
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        raise ValueError(f"{given!r} cannot name a place; use 1 to {MAX_NAME} printable characters")
    return name


PlaceName = Annotated[str, BeforeValidator(_place_name)]


@dataclass(frozen=True)
class Situation:
    cells: tuple[Cell, ...]
    """Each robot's."""
    headings: tuple[str, ...] = ()
    """Each robot's, of up, right, down and left; or none, if they do not matter."""
    props: tuple[tuple[Cell, ...], ...] = ()
    """The cells under each prop."""
    facts: Hashable = None


class TeamTask(ABC):
    """A Dec-POMDP, and what its observations and actions mean on the floor."""

    map: ClassVar[str] = ""
    """The drawing, unless a scenario has its own."""
    goal: ClassVar[str | None] = "the goal is reached"
    """Said on success. A task with None has no goal, and succeeds by running its course."""
    jobs: ClassVar[Names] = ()
    """The actions that are not moves. A robot stays in its cell for them."""
    Options: ClassVar[type[settings.Settings]] = settings.Settings
    """The keys of a scenario's `options`."""

    def __init__(self, grid: GridSettings | None = None, **options: Any) -> None:
        self.grid = grid or GridSettings()
        self.options: Any = settings.parse(self.Options, options, "options")

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    @abstractmethod
    def problem(self) -> Problem:
        """What is planned on."""

    @abstractmethod
    def observe(self, now: Situation, robot: int) -> str | Chances:
        """A robot's observation, or the chance of each."""

    def reached(self, now: Situation) -> bool:
        return False

    def move(self, now: Situation, actions: Sequence[str]) -> Situation:
        """Where the actions take robots and props if there is room: at most one cell each."""
        for action in actions:
            if action not in (known := (*MOVES, *self.jobs)):
                hint = suggest(action, known)
                raise answers.class_fault(
                    self, f"the action '{action}' is neither a move nor a job; {hint}"
                )
        ways = [action if action in MOVES else "stay" for action in actions]
        ends = zip(now.cells, map(Cell.moved, now.cells, ways), strict=True)
        return replace(now, cells=tuple(to if self.layout.is_free(to) else at for at, to in ends))

    def begin(self) -> Facts | Chances:
        """The facts at the start."""
        return None

    def change(self, now: Situation, actions: Sequence[str]) -> Facts | Chances:
        """The facts after the actions."""
        return now.facts

    def truth(self) -> Facts | Chances:
        """The facts at the start of this run, where more is known of them than the team knows."""
        return self.begin()

    def labels(self, facts: Facts) -> Mapping[Any, str]:
        """Words for pictures, by the cell or the place."""
        return {}

    @cached_property
    def layout(self) -> Layout:
        grid = self.grid
        if grid.noise is not None or grid.start != "known":
            raise TandemError(f"grid.noise and grid.start do not vary {self.name}; leave them out")
        if grid.size and grid.map is None:
            layout = Layout(*grid.size, frozenset(), (Cell(0, 0), Cell(1, 0)))
        else:
            layout = parse_map(self.map if grid.map is None else grid.map, f"{self.name}'s map")
        blocked = layout.blocked | {Cell(*cell) for cell in grid.blocked}
        return replace(layout, blocked=blocked).for_team(grid.robots or len(layout.starts))

    @property
    def places(self) -> tuple[Cell, ...]:
        """The cells that a map marks with ?."""
        return self.layout.places

    @property
    def props(self) -> Mapping[str, tuple[Cell, ...]]:
        """Boxes that robots push, each by its marker's name, and the row of cells under it."""
        return {BOX: self.layout.box} if self.layout.box else {}

    @property
    def known_start(self) -> bool:
        return self.grid.start == "known"

    def start(self, rng: np.random.Generator) -> Situation:
        """Where things stand at first."""
        return Situation(self.layout.starts, (), tuple(self.props.values()))

    @property
    def crowd(self) -> int:
        """How many robots the goal needs in one cell."""
        return 1

    @property
    def horizon(self) -> Horizon:
        """Steps enough for the longest way across the map and back, with some waiting."""
        return max(10, 2 * self.layout.longest_way + len(self.layout.starts))

    def problems(self, roomy: Callable[[Cell], bool]) -> Iterator[Problem]:
        """To solve in turn, until a policy works on the floor. `roomy` cells hold the `crowd`."""
        yield self.problem

    def chance(self, policy: TeamPolicy, horizon: int) -> float | None:
        """How likely it is to reach the goal, if the problem can tell."""
        return None
