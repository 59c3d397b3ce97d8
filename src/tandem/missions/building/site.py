"""A task in a building: its map, its places and where the robots start."""

import functools
import itertools
from collections.abc import Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from tandem.errors import TandemError
from tandem.missions import answers
from tandem.missions.building.floor import Floor, length_of
from tandem.missions.building.picture import floor_picture, save_picture
from tandem.missions.building.places import MAX_PLACES, fault_of, propose_places
from tandem.missions.building.rules import Rules
from tandem.missions.mission import Mission
from tandem.missions.poses.source import Pose
from tandem.missions.task import PlaceName
from tandem.missions.tasks import load_building_task
from tandem.robots.occupancy import read_map
from tandem.util.user_code import UserCode

MAX_ROBOTS = 32
MAX_SPEED = 0.5
"""m/s. A faster robot is driven no faster indoors."""
MEAN_SPEED_SHARE = 0.97
"""Of the top speed, which a robot loses in bends."""
TRIP_OVERHEAD = 1.2
"""Seconds to speed up and to stop, besides the turn before setting off."""


def _numbers(most: int, what: str) -> BeforeValidator:
    def check(given: object) -> object:
        numbers = isinstance(given, list | tuple) and not any(isinstance(v, bool) for v in given)
        if not (numbers and 2 <= len(given) <= most):  # type: ignore[arg-type]
            raise ValueError(f"found {given!r}; give {what} in metres, with points for decimals")
        return given

    return BeforeValidator(check)


Position = Annotated[tuple[float, float], _numbers(2, "[x, y]")]
Start = Annotated[tuple[float, ...], _numbers(3, "[x, y] or [x, y, yaw]")]


class BuildingKeys(Mission):
    task: str = "search"
    """A shipped task, or FILE.py:NAME."""
    places: dict[PlaceName, Position] = Field(default_factory=dict, max_length=MAX_PLACES)
    """Each one's x and y in `map`. With none, some are proposed."""
    pose: Literal["amcl", "topic", "tracker"] = "amcl"
    """Where real robots' poses come from."""
    drive: Literal["tandem", "nav2"] = "tandem"
    """What takes a real robot to a place."""


class BuildingMission(BuildingKeys):
    map: str
    """Its YAML file, as Nav2's map_server reads it."""
    starts: dict[str, Start] = Field(min_length=1, max_length=MAX_ROBOTS)
    """Each robot's, by its name, in the policy's order."""


class Building:
    """What follows from a mission's settings."""

    def __init__(self, mission: BuildingMission) -> None:
        self.mission = mission
        self.body = mission.body()
        self.speed = min(self.body.max_speed, MAX_SPEED)
        task = load_building_task(mission.task, mission.options)
        mission.check_services(task)
        self.floor = Floor(read_map(Path(mission.map)), self.body.outer_radius)
        self.starts = {name: Pose.of([*start, 0][:3]) for name, start in mission.starts.items()}
        self.places = {name: complex(*position) for name, position in mission.places.items()}
        if not self.places:
            self.places = propose_places(self.floor, next(iter(self.starts.values())).point)
        self.task = task.at_places(list(self.places))

    @staticmethod
    def of(mission: BuildingMission) -> "Building":
        """The nodes of one process share one, and so its routes and tables."""
        code = UserCode.named(mission.task)
        files = [Path(mission.map), Path(mission.robot), *([code.file] if code else [])]
        written = tuple(file.stat().st_mtime_ns for file in files if file.exists())
        return _shared(mission.model_dump_json(), written)

    @cached_property
    def rules(self) -> Rules:
        return Rules.of(self.task, list(self.places))

    @cached_property
    def trip_seconds(self) -> np.ndarray:
        """[from, to]: from each place and then from each robot's start, to each place."""
        origins = [*self.places.values(), *(start.point for start in self.starts.values())]
        lengths = np.array(
            [[length_of(self.floor.route(a, b)) for b in self.places.values()] for a in origins]
        )
        half_turn = np.pi / self.body.max_turn_rate
        overhead = TRIP_OVERHEAD + half_turn + 2 * self.body.delay
        return np.where(
            lengths > self.floor.spacing, lengths / (MEAN_SPEED_SHARE * self.speed) + overhead, 1.0
        )

    def labels(self, facts: Sequence[Hashable]) -> dict[str, str]:
        """The task's words for some places, given the facts of each group."""
        with answers.blamed(self.task):
            pairs = [pair for own in facts for pair in self.task.labels(own).items()]
        return {place: str(label) for place, label in pairs if place in self.places}

    def check(self, picture: Path) -> None:
        """Refuse a start or a place where the robots cannot be, and draw it in `picture`."""
        starts = {name: start.point for name, start in self.starts.items()}
        faults = {}
        for name, point in starts.items():
            if fault := fault_of(self.floor, point, {}):
                faults[point] = f"robots: {name}'s start {_written(point)} {fault}"
        for (one, here), (other, there) in itertools.combinations(starts.items(), 2):
            if abs(here - there) <= self.body.diameter:
                faults[there] = (
                    f"robots: {one} and {other} start {abs(here - there):.2f} m apart, but are "
                    f"{self.body.diameter:g} m across"
                )
        for name, point in () if faults else self.places.items():
            if fault := fault_of(self.floor, point, starts):
                faults[point] = f"places: {name} {_written(point)} {fault}"
        if faults:
            figure = floor_picture(self.floor, self.places, starts, refused=list(faults))
            save_picture(figure, picture)
            raise TandemError(f"{'; '.join(faults.values())}; {picture} shows where there is room")


@functools.lru_cache(maxsize=2)
def _shared(mission: str, written: tuple[int, ...]) -> Building:
    return Building(BuildingMission.model_validate_json(mission))


def _written(point: complex) -> str:
    return f"[{point.real:g}, {point.imag:g}]"
