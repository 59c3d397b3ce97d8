"""The parameters of a mission's nodes."""

from typing import Self

from pydantic import Field, model_validator

from tandem.errors import TandemError
from tandem.missions.building.site import BuildingMission
from tandem.missions.grid.site import GridMission, Site
from tandem.missions.mission import Steps
from tandem.scenarios.schema import ros_name
from tandem.scenarios.spec import HeldStart, SimulationParameters
from tandem.settings import Settings
from tandem.worlds.disturbance import Disturbance


class PlannerParameters(Settings):
    agent: int = Field(ge=0)
    """Which of the policy's agents this robot is, counting from 0."""
    policy: str | None = None
    """A team policy file from any solver. Without one, the mission's problem is solved."""
    graph: str = ""
    """This agent's part of a policy, as JSON, in place of a file."""
    mission: GridMission = GridMission()
    """The problem to solve, with the keys of a scenario."""
    horizon: Steps | None = None
    """The steps to solve it for, or inf; the task's own unless given."""
    in_step: bool = True
    """It waits for /step, as on a grid. In a building, each observation is answered as it comes."""


class NavigatorParameters(HeldStart):
    twist: tuple[str, ...] = ()
    """Robots whose cmd_vel is Twist, not TwistStamped."""
    lockstep: bool = False
    """A simulator waits for the answer to each message on /overhead/poses."""
    out: str | None = None
    """The folder to write a report in."""


class MissionSimulatorParameters(SimulationParameters):
    backend: str = "physics"
    """physics, coppeliasim or kinematic. With no overhead camera, it publishes poses itself."""
    disturbance: Disturbance = Disturbance()
    """Errors to add to those poses."""


class GridParameters(Settings):
    mission: GridMission = GridMission()
    """The task, the kind of robot and the grid, with the keys of a scenario."""
    robots: tuple[str, ...] = ()
    """Their namespaces, in the policy's order. By default they are named for their kind."""
    seed: int = Field(0, ge=0)
    """Draws the task's facts and observations, where no sensor gives them, and the scene."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in self.robots:
            ros_name(name)
        return self

    def names(self, site: Site) -> list[str]:
        if self.robots and len(set(self.robots) - site.props.keys()) != site.robots:
            raise TandemError(f"robots are {list(self.robots)}; the grid needs {site.robots} names")
        return list(self.robots) or site.default_names


class GridNavigatorParameters(GridParameters, NavigatorParameters):
    horizon: Steps = 10
    """The most steps to take, or inf."""


class GridSimulatorParameters(GridParameters, MissionSimulatorParameters):
    pass


class BuildingParameters(Settings):
    mission: BuildingMission
    """The task, the robots and the map, with the keys of a scenario, and `starts` by name."""
    seed: int = Field(0, ge=0)
    """Draws the task's facts and observations, where no sensor gives them, and the scene."""


class BuildingNavigatorParameters(BuildingParameters, NavigatorParameters):
    horizon: Steps = "inf"
    """The most seconds to take, or inf."""
    plan_value: float | None = None
    plan_success: float | None = None
    """Both are what the plan expects, for the result and the report."""


class BuildingSimulatorParameters(BuildingParameters, MissionSimulatorParameters):
    pass
