"""A grid scenario with its plan read or solved, and its list of nodes."""

from dataclasses import dataclass, replace
from typing import Self

from tandem.errors import TandemError
from tandem.missions.grid.planning import GridPlan, check_room, plan_mission
from tandem.missions.grid.scene import grid_arena
from tandem.missions.grid.site import PAPER_CELL, GridMission, Site
from tandem.robots.robot_file import shipped
from tandem.robots.robot_type import RobotType
from tandem.scenarios.mission.keys import LARGEST_ROBOTINO, GridScenario
from tandem.scenarios.mission.parameters import (
    GridNavigatorParameters,
    GridParameters,
    GridSimulatorParameters,
    PlannerParameters,
)
from tandem.scenarios.resolved import Resolved
from tandem.scenarios.schema import Robot
from tandem.scenarios.spec import UNTIMED, NodeSpec
from tandem.vision.arena import Arena

TRACKER_TOLERANCE = 0.1
"""Metres, on the paper's grid."""


@dataclass(frozen=True)
class ResolvedGrid(Resolved):
    scenario: GridScenario
    mission: GridMission
    plan: GridPlan | None = None
    """None until it is solved."""

    @property
    def commanded(self) -> list[tuple[Robot, RobotType]]:
        body = Site(self.mission).body
        return [(robot, robot.fitted(body)) for robot in self.scenario.members]

    @property
    def default_arena(self) -> Arena:
        return grid_arena(Site(self.mission), [robot.name for robot in self.scenario.members])

    @property
    def arena(self) -> Arena | None:
        if self.scenario.backend == "kinematic":
            return None
        return self.scenario.tracker.checked_arena(self.default_arena, self.scenario)

    @property
    def tracker_tolerance(self) -> float:
        return TRACKER_TOLERANCE * Site(self.mission).scale

    def prepared(self, solve: bool = True) -> Self:
        scenario = self.scenario
        if scenario.backend == "hardware" and scenario.unmeasured:
            raise TandemError(
                "diameter is missing; measure your Robotinos across the bumper, in metres: a "
                f"Robotino 3 or 4 is {LARGEST_ROBOTINO}, and a Robotino 2 is "
                f"{shipped('robotino').diameter}"
            )
        site = Site(self.mission)
        scenario.team(site)  # a wrong count is told before any solving
        if not (scenario.has_simulator or scenario.cell or site.floor.cell == PAPER_CELL):
            raise TandemError(
                f"cell is missing; give the side of the cells on your floor, in metres: "
                f"{site.floor.cell:g} suits these robots"
            )
        if not (solve or scenario.policy):
            check_room(self.mission)
            return self
        return replace(
            self,
            plan=plan_mission(self.mission, scenario.policy_file, scenario.horizon, scenario.seed),
        )

    def nodes(self, default_speed: float) -> list[NodeSpec]:
        scenario, plan = self.scenario, self.plan
        names = tuple(robot.name for robot in scenario.members)
        shared = GridParameters(mission=self.mission, robots=names, seed=scenario.seed)
        specs = []
        if scenario.has_simulator:  # first, so that it can deny success by the true state
            simulator = GridSimulatorParameters(**dict(shared) | scenario.simulation(default_speed))
            specs.append(NodeSpec.of("grid_simulator", simulator))
        if arena := self.arena:
            specs += scenario.tracker.nodes(arena, scenario)
        for agent, name in enumerate(names):
            planner = PlannerParameters(
                agent=agent,
                mission=self.mission,
                policy=scenario.policy_file,
                graph=plan.policy.agents[agent].model_dump_json()
                if plan and not scenario.policy
                else "",
            )
            specs.append(NodeSpec.of("planner", planner, name).with_parameters(UNTIMED))
        navigator = GridNavigatorParameters(
            **dict(shared),
            horizon=(plan and plan.horizon) or "inf",
            twist=tuple(robot.name for robot in scenario.members if self.takes_twist(robot)),
            lockstep=scenario.has_simulator,
            out=scenario.report_folder,
            held=scenario.real,
        )
        return [
            *specs,
            NodeSpec.of("navigator", navigator),
            NodeSpec.of("grid_markers", shared).with_parameters(UNTIMED),
            self.transforms_node(),
        ]
