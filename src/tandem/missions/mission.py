"""The settings that every mission has, whatever its floor."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from tandem.errors import TandemError, suggest
from tandem.missions.task import TeamTask
from tandem.missions.tasks import checked_name
from tandem.plan import limits
from tandem.robots.robot_file import read_robot
from tandem.robots.robot_type import RobotType, Size
from tandem.settings import Settings

PERIOD = 0.1
"""Seconds in a simulator's step."""


def _relative_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*(/[A-Za-z](_?[A-Za-z0-9])*)*", name):
        raise ValueError(
            f"found '{name}'; give a name within each robot's namespace, as in gas/level"
        )
    return name


RelativeName = Annotated[str, Field(max_length=200), AfterValidator(_relative_name)]
Steps = Annotated[
    Annotated[int, Field(ge=1, le=limits.MAX_HORIZON)] | Literal["inf"],
    BeforeValidator(lambda given: "inf" if str(given).strip().lower() == "inf" else given),
]


class Mission(Settings):
    task: str = "meet"
    """A shipped task, or FILE.py:NAME."""
    options: dict[str, Any] = Field(default_factory=dict)
    """The task's own settings."""
    robot: str = "robotino"
    """A shipped type or a robot file."""
    diameter: float | None = Field(None, ge=0.02, le=3)
    """Of each robot, in metres, if it is not its type's."""
    sensor: RelativeName | None = None
    """The topic on which each robot's own node gives its observations."""
    services: dict[str, RelativeName] = Field(default_factory=dict)
    """For some of the task's jobs, the service of each robot that does it."""

    @field_validator("task")
    @classmethod
    def _check_task(cls, task: str) -> str:
        try:
            return checked_name(task)
        except TandemError as error:
            raise ValueError(str(error)) from error

    def check_services(self, task: TeamTask) -> None:
        for job in self.services.keys() - task.jobs:
            hint = suggest(job, task.jobs) if task.jobs else "it has only moves"
            raise TandemError(f"services: '{job}' is no job of {task.name}; {hint}")

    def body(self) -> RobotType:
        body = read_robot(self.robot)
        if not self.diameter:
            return body
        factor = self.diameter / 2 / body.outer_radius
        if not 0.5 < factor < 3:
            raise TandemError(
                f"diameter is {self.diameter:g} m, but a {body.name} is {body.diameter:g} m "
                "across; give metres, or another robot"
            )
        length, width, height = body.size.sides
        return body.resized(Size(length=factor * length, width=factor * width, height=height))
