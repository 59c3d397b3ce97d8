"""The keys of a grid scenario."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pydantic import model_validator

from tandem import settings
from tandem.errors import TandemError
from tandem.missions.mission import Mission, Site, Steps
from tandem.plan.grids import GridSettings, read_map
from tandem.robots import robot_file
from tandem.scenarios.overhead import Overhead
from tandem.scenarios.schema import Idle, Robot, Scenario
from tandem.util.user_code import UserCode
from tandem.worlds.disturbance import NO_ERRORS

LARGEST_ROBOTINO = 0.45


class GridScenario(Mission, Scenario):
    task: str = "meet"
    """A shipped task, or FILE.py:NAME."""
    map: str | None = None
    """A file with a drawing of the grid, in place of `grid.map`."""
    policy: str | None = None
    """A team policy file from any solver. Without one, the problem is solved first."""
    horizon: Steps | None = None
    """The most steps, or inf: the policy's or the task's own, unless given."""
    robots: tuple[Robot, ...] = ()
    """In the policy's order. By default they are named for their kind: nao1, nao2."""
    tracker: Overhead = Overhead()
    report: bool = True
    out: str = "runs/missions"
    """The folder that gains a report with each run."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [robot.name for robot in self.robots]
        if len(set(names)) < len(names):
            raise ValueError(f"robots are {names}; name each once")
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
    def mission(self) -> Mission:
        fields = {key: getattr(self, key) for key in Mission.model_fields}
        if self.backend == "external" and self.unmeasured:
            fields["diameter"] = LARGEST_ROBOTINO
        if self.map:
            drawn = self.grid.model_dump() | {"map": read_map(Path(self.map).expanduser())}
            fields["grid"] = settings.parse(GridSettings, drawn, self.map)
        return Mission(**fields)

    @property
    def unmeasured(self) -> bool:
        """Robotinos come in two sizes, and lines planned for the smaller would graze the larger."""
        return self.robot.strip().lower() == "robotino" and self.diameter is None

    def team(self, site: Site) -> tuple[Robot, ...]:
        if self.robots and len(self.robots) != site.robots:
            raise TandemError(f"robots lists {len(self.robots)}, but the grid has {site.robots}")
        for name in site.props.keys() & {robot.name for robot in self.robots}:
            raise TandemError(f"robots: the name '{name}' is a prop's; name none '{name}'")
        return self.robots or tuple(Robot(name=name) for name in site.usual_names)

    @property
    def members(self) -> tuple[Robot, ...]:
        return self.team(Site(self.mission))

    def idle(self) -> Iterator[Idle]:
        yield from super().idle()
        for robot in self.robots:
            yield from robot.idle(self)
        disturbed = self.tracker.disturbance != NO_ERRORS
        task = Site(self.mission).task
        drawn = not (self.sensor or task.begin() is None) or not task.known_start
        if not (self.has_simulator or disturbed or drawn):
            yield Idle("seed", "without a simulator, since the solver has a seed of its own")
        if not task.props:
            yield Idle("box_depth", f"in {task.name}, which has no box")
        if self.policy:
            yield Idle("grid.noise", "with a policy, only on solving for one")
        if not self.report:
            yield Idle("out", "without a report")

    def located(self, folder: Path) -> Self:
        files = {"map": self.map, "policy": self.policy}
        found = {key: str(folder / Path(name).expanduser()) for key, name in files.items() if name}
        if code := UserCode.named(self.task):
            found["task"] = f"{(folder / code.file).absolute()}:{code.name}"
        if "robot" in self.model_fields_set:
            found["robot"] = robot_file.located(self.robot, folder)
        return self.model_copy(update={**found, "tracker": self.tracker.located(folder)})
