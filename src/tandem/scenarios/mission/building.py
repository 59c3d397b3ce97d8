"""A mission in a building: its keys, its plan and its list of nodes."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

from pydantic import Field, model_validator

from tandem.missions.building.picture import floor_picture, save_picture
from tandem.missions.building.plan.planning import BuildingPlan, plan_mission
from tandem.missions.building.site import MAX_ROBOTS, Building, BuildingKeys, BuildingMission, Start
from tandem.missions.progress import announced
from tandem.missions.tasks import load_building_task
from tandem.robots.robot_type import RobotType
from tandem.scenarios.mission.keys import MissionScenario
from tandem.scenarios.mission.parameters import (
    BuildingNavigatorParameters,
    BuildingParameters,
    BuildingSimulatorParameters,
    PlannerParameters,
)
from tandem.scenarios.overhead import Overhead
from tandem.scenarios.resolved import Resolved
from tandem.scenarios.schema import Ignored, Robot, TopicName
from tandem.scenarios.spec import UNTIMED, NodeSpec
from tandem.vision.arena import Arena, read_arena
from tandem.worlds.scene import markers_on

MAP_SUFFIXES = ".yaml", ".yml", ".pgm", ".png"
"""A `map` with any other is a grid's drawing."""
POSE_TOPICS = {"amcl": "amcl_pose", "topic": "pose", "tracker": "pose"}


class BuildingRobot(Robot):
    start: Start | None = None
    """Its x and y in `map`, and for a simulator its yaw."""
    pose_topic: TopicName | None = None
    """Where its poses come, if not on amcl_pose or pose in its namespace."""


class BuildingScenario(BuildingKeys, MissionScenario):
    robots: tuple[BuildingRobot, ...] = Field((), max_length=MAX_ROBOTS)
    """In the policy's order."""
    tracker: Overhead | None = None  # type: ignore[assignment]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if Path(self.map or "").suffix.lower() not in MAP_SUFFIXES:
            raise ValueError("places, pose and drive need a Nav2 map; give its YAML file as map")
        if not self.robots or not all(robot.start for robot in self.robots):
            raise ValueError(
                "on a Nav2 map, each robot needs its start in metres, as in "
                "robots: [{name: ada, start: [1.5, -2]}]"
            )
        if not self.has_simulator and self.pose == "tracker":
            if not (self.tracker and self.tracker.arena):
                raise ValueError("pose is tracker; give tracker.arena, with anchors in `map`")
        elif self.tracker and not self.has_simulator:
            raise ValueError(f"tracker has no effect with pose: {self.pose}; leave one out")
        return self

    @property
    def view(self) -> str:
        return "building"

    @property
    def members(self) -> tuple[BuildingRobot, ...]:
        return self.robots

    @property
    def open_ended(self) -> bool:
        task = load_building_task(self.task, self.options)
        endless = self.horizon == "inf" if self.horizon else task.endless
        return endless and not (task.goal or self.seconds)

    @property
    def mission(self) -> BuildingMission:
        keys = {key: getattr(self, key) for key in BuildingKeys.model_fields}
        keys["diameter"] = self.safe_diameter
        if self.has_simulator:
            keys |= {"pose": "topic", "drive": "tandem"}
        starts = {robot.name: robot.start for robot in self.robots}
        map_file = Path(str(self.map)).expanduser().absolute()
        return BuildingMission(**keys, map=str(map_file), starts=starts)

    def pose_topic(self, robot: BuildingRobot) -> str:
        return robot.topic(robot.pose_topic or POSE_TOPICS[self.pose])

    def ignored(self) -> Iterator[Ignored]:
        yield from super().ignored()
        if self.has_simulator:
            for key in "pose", "drive", *(f"robots.{one.name}.pose_topic" for one in self.robots):
                yield Ignored(key, "in Tandem's own simulators", True)


@dataclass(frozen=True)
class ResolvedBuilding(Resolved):
    robots_fail_alone: ClassVar[bool] = True

    scenario: BuildingScenario
    building: Building
    plan: BuildingPlan | None = None
    """None until it is solved."""

    @classmethod
    def of(cls, scenario: BuildingScenario) -> Self:
        return cls(scenario, Building.of(scenario.mission))

    @property
    def commanded(self) -> list[tuple[Robot, RobotType]]:
        if self.building.mission.drive == "nav2":
            return []
        return [(robot, robot.fitted(self.building.body)) for robot in self.scenario.robots]

    @property
    def default_arena(self) -> Arena:
        """No simulator has a camera over a building, so its anchors are those of the file."""
        assert self.scenario.tracker and self.scenario.tracker.arena
        names = list(self.building.starts)
        markers = tuple(markers_on(names, [self.building.body] * len(names)))
        return read_arena(Path(self.scenario.tracker.arena)).model_copy(update={"robots": markers})

    @property
    def arena(self) -> Arena | None:
        tracker = None if self.scenario.has_simulator else self.scenario.tracker
        return tracker.checked_arena(self.default_arena, self.scenario) if tracker else None

    @property
    def tracker_tolerance(self) -> float:
        return self.building.body.outer_radius

    @property
    def picture(self) -> Path:
        """Where the map is drawn, with the places that were proposed or refused."""
        name = Path(str(self.scenario.map)).stem
        return Path(self.scenario.out).expanduser() / f"{name}-places.png"

    def prepared(self, solve: bool = True) -> Self:
        scenario, building = self.scenario, self.building
        building.check(self.picture)
        if not scenario.places:
            starts = {name: start.point for name, start in building.starts.items()}
            save_picture(floor_picture(building.floor, building.places, starts), self.picture)
            count = len(building.places)
            print(f"No places are given. {self.picture} shows the {count} taken.", file=sys.stderr)
        if not (solve or scenario.policy):
            _ = building.rules  # so that a fault in the task is told
            return self
        with announced(f"Planning {building.task.name} for {len(building.places)} places"):
            plan = plan_mission(building, scenario.policy_file, scenario.horizon)
        return replace(self, plan=plan)

    def nodes(self, default_speed: float) -> list[NodeSpec]:
        scenario, plan = self.scenario, self.plan
        shared = BuildingParameters(mission=self.building.mission, seed=scenario.seed)
        specs = []
        if scenario.has_simulator:  # first, so that it can deny success by the true state
            own = dict(shared) | scenario.simulation(default_speed)
            specs.append(NodeSpec.of("building_simulator", BuildingSimulatorParameters(**own)))
        if scenario.tracker and (arena := self.arena):
            specs += scenario.tracker.nodes(arena, scenario)
        for agent, robot in enumerate(scenario.robots):
            graph = plan.policy.agents[agent].model_dump_json() if plan else ""
            planner = PlannerParameters(agent=agent, graph=graph, in_step=False)
            specs.append(NodeSpec.of("planner", planner, robot.name).with_parameters(UNTIMED))
        navigator = BuildingNavigatorParameters(
            **dict(shared),
            horizon=(plan and plan.horizon) or "inf",
            plan_value=plan.value if plan else None,
            plan_success=plan.success if plan else None,
            twist=tuple(robot.name for robot in scenario.robots if self.takes_twist(robot)),
            lockstep=scenario.has_simulator,
            out=scenario.report_folder,
            held=scenario.real,
        )
        specs.append(NodeSpec.of("building_navigator", navigator))
        specs.append(NodeSpec.of("building_markers", shared).with_parameters(UNTIMED))
        if self.building.mission.pose != "amcl":  # which publishes map -> odom itself
            specs.append(self.transforms_node())
        remaps = {
            robot.topic(POSE_TOPICS[scenario.pose]): scenario.pose_topic(robot)
            for robot in scenario.robots
            if robot.pose_topic and not scenario.has_simulator
        }
        return [replace(spec, remaps=remaps) for spec in specs]
