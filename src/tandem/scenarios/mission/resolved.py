"""A mission scenario with its plan read or solved, and its list of nodes."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from tandem.errors import TandemError
from tandem.missions.briefing import Briefing, brief, check_room
from tandem.missions.mission import PAPER_CELL, Mission, Site
from tandem.missions.staging import grid_arena
from tandem.robots.robot_file import shipped
from tandem.robots.robot_type import RobotType
from tandem.scenarios.mission.keys import LARGEST_ROBOTINO, GridScenario
from tandem.scenarios.resolved import Resolved
from tandem.scenarios.schema import Robot
from tandem.scenarios.spec import UNTIMED, NodeSpec, simulation_parameters
from tandem.vision.arena import Arena

TRACKER_TOLERANCE = 0.1
"""Metres, on the paper's grid."""


@dataclass(frozen=True)
class ResolvedMission(Resolved):
    scenario: GridScenario
    mission: Mission
    briefing: Briefing | None = None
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
                f"{2 * shipped('robotino').reach}"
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
        file = scenario.policy and str(Path(scenario.policy).expanduser())
        return replace(self, briefing=brief(self.mission, file, scenario.horizon, scenario.seed))

    def nodes(self, default_speed: float) -> list[NodeSpec]:
        scenario, mission, briefing = self.scenario, self.mission, self.briefing
        names = [robot.name for robot in scenario.members]
        shared = {"mission": mission, "robots": names}
        if mission.sensor or mission.services:
            default_speed = 1.0  # the user's nodes keep to the wall clock
        specs = []
        if scenario.has_simulator:  # first, so that its verdict on the true state is the run's
            own = shared | simulation_parameters(scenario, default_speed)
            own["disturbance"] = scenario.tracker.disturbance
            specs.append(NodeSpec("grid_simulator", "", own))
        if arena := self.arena:
            specs += scenario.tracker.nodes(arena, scenario)
        for agent, name in enumerate(names):
            part: dict[str, Any] = {"mission": mission, "agent": agent}
            if scenario.policy:
                part["policy"] = str(Path(scenario.policy).expanduser())
            elif briefing:
                part["graph"] = briefing.policy.agents[agent].model_dump_json()
            specs.append(NodeSpec("planner", name, part | UNTIMED))
        steering = {
            "twist": [robot.name for robot in scenario.members if self.takes_twist(robot)],
            "horizon": briefing and (briefing.horizon or "inf"),
            "seed": scenario.seed,
            "lockstep": scenario.has_simulator,
            "out": str(Path(scenario.out).expanduser().absolute()) if scenario.report else None,
            "held": scenario.real,
        }
        return [
            *specs,
            NodeSpec("navigator", "", shared | steering),
            NodeSpec("grid_markers", "", shared | UNTIMED),
            NodeSpec("transforms", "", {"robots": names}, launch_only=True),
        ]
