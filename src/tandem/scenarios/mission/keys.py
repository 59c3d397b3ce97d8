"""The keys of every mission's scenario, and those of a grid's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from tandem import settings
from tandem.errors import TandemError
from tandem.missions.grid.site import GridMission, Site
from tandem.missions.mission import Mission, Steps
from tandem.plan.grids import GridSettings, read_map
from tandem.robots import robot_file
from tandem.scenarios.overhead import Overhead
from tandem.scenarios.schema import Ignored, Robot, Scenario
from tandem.util.user_code import UserCode
from tandem.worlds.disturbance import NO_ERRORS

LARGEST_ROBOTINO = 0.45


class MissionScenario(Mission, Scenario):
    task: str = "meet"
    """A shipped task, or FILE.py:NAME."""
    map: str | None = None
    """A file with a drawing of the grid, in place of `grid.map`; or a building's Nav2 map."""
    policy: str | None = None
    """A team policy file from any solver. Without one, the problem is solved first."""
    horizon: Steps | None = None
    """The most steps (in a building, seconds), or inf. By default the policy's or the task's."""
    robots: tuple[Robot, ...] = ()
    """In the policy's order. On a grid they are by default named for their kind: nao1, nao2."""
    tracker: Overhead = Overhead()
    report: bool = True
    out: str = "runs/missions"
    """The folder that gains a report with each run."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        names = [robot.name for robot in self.robots]
        if len(set(names)) < len(names):
            raise ValueError(f"robots are {names}; name each once")
        return self

    @property
    def unmeasured(self) -> bool:
        """Robotinos come in two sizes, and lines planned for the smaller would graze the larger."""
        return self.robot.strip().lower() == "robotino" and self.diameter is None

    @property
    def safe_diameter(self) -> float | None:
        return LARGEST_ROBOTINO if self.unmeasured and not self.has_simulator else self.diameter

    @property
    def policy_file(self) -> str | None:
        return self.policy and str(Path(self.policy).expanduser())

    @property
    def report_folder(self) -> str | None:
        return str(Path(self.out).expanduser().absolute()) if self.report else None

    def simulation(self, default_speed: float) -> dict[str, Any]:
        if self.sensor or self.services:
            default_speed = 1.0  # the user's nodes keep to the wall clock
        disturbance = self.tracker.disturbance if self.tracker else NO_ERRORS
        return super().simulation(default_speed) | {"disturbance": disturbance}

    def ignored(self) -> Iterator[Ignored]:
        yield from super().ignored()
        for robot in self.robots:
            yield from robot.ignored(self)
        if not self.report:
            yield Ignored("out", "without a report")

    def located(self, folder: Path) -> Self:
        files = {"map": self.map, "policy": self.policy}
        found: dict[str, object] = {
            key: str(folder / Path(name).expanduser()) for key, name in files.items() if name
        }
        if code := UserCode.named(self.task):
            found["task"] = f"{(folder / code.file).absolute()}:{code.name}"
        if "robot" in self.model_fields_set:
            found["robot"] = robot_file.located(self.robot, folder)
        if self.tracker:
            found["tracker"] = self.tracker.located(folder)
        return self.model_copy(update=found)


class GridScenario(GridMission, MissionScenario):
    @model_validator(mode="after")
    def _check_map(self) -> Self:
        if self.map and self.grid.map:
            raise ValueError("map and grid.map are both given; keep one")
        return self

    @property
    def view(self) -> str:
        return "grid"

    @property
    def open_ended(self) -> bool:
        task = Site(self.mission).task
        return not (task.goal or self.seconds) and (self.horizon or task.horizon) == "inf"

    @property
    def mission(self) -> GridMission:
        fields = {key: getattr(self, key) for key in GridMission.model_fields}
        if self.backend == "external":
            fields["diameter"] = self.safe_diameter
        if self.map:
            drawn = self.grid.model_dump() | {"map": read_map(Path(self.map).expanduser())}
            fields["grid"] = settings.parse(GridSettings, drawn, self.map)
        return GridMission(**fields)

    def team(self, site: Site) -> tuple[Robot, ...]:
        if self.robots and len(self.robots) != site.robots:
            raise TandemError(f"robots lists {len(self.robots)}, but the grid has {site.robots}")
        for name in site.props.keys() & {robot.name for robot in self.robots}:
            raise TandemError(f"robots: the name '{name}' is a prop's; name none '{name}'")
        return self.robots or tuple(Robot(name=name) for name in site.default_names)

    @property
    def members(self) -> tuple[Robot, ...]:
        return self.team(Site(self.mission))

    def ignored(self) -> Iterator[Ignored]:
        yield from super().ignored()
        disturbed = self.tracker.disturbance != NO_ERRORS
        task = Site(self.mission).task
        drawn = not (self.sensor or task.begin() is None) or not task.known_start
        if not (self.has_simulator or disturbed or drawn):
            yield Ignored("seed", "without a simulator, since the solver has a seed of its own")
        if not task.props:
            yield Ignored("box_depth", f"in {task.name}, which has no box")
        if self.policy:
            yield Ignored("grid.noise", "with a policy, only on solving for one")
