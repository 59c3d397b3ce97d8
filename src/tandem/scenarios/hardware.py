"""The nodes that stand between a task and robots that are not in Tandem's own simulators."""

from collections.abc import Mapping, Sequence
from typing import Any

from tandem import settings
from tandem.errors import TandemError
from tandem.robots.robot_type import RobotType
from tandem.scenarios.drivers import (
    DRIVERS,
    DriverParameters,
    SimulatedGuardParameters,
    SupervisorParameters,
)
from tandem.scenarios.schema import Robot, Scenario
from tandem.scenarios.spec import NodeSpec

Drivers = Mapping[str, DriverParameters]
"""By the robot's name."""


def is_guarded(body: RobotType, scenario: Scenario) -> bool:
    """Whether such a robot needs a guard node. Tandem's drivers and simulators hold their own."""
    if scenario.backend == "external":
        limits = body.lidar, body.max_acceleration, body.max_turn_acceleration, body.max_reverse
        return scenario.real or any(limit is not None for limit in limits)
    return scenario.backend == "hardware" and body.driver == "ros"


def driver_for(
    robot: Robot, body: RobotType, camera: Mapping[str, Any], guarded: bool
) -> DriverParameters:
    """`camera` are parameters for a driver that has one. The robot's `driver` section wins."""
    driver = "ros" if guarded else body.driver
    address = robot.address or ""
    usual: Mapping[str, Any] = {}
    if driver == "ros":
        usual = {"odom_topic": robot.odom_topic}
        if ":" not in address:  # a URL is refused below, as the user typed it
            address = robot.topic(address or "cmd_vel")
    elif driver == "epuck":
        usual = camera
    elif driver == "robotino":
        usual = body.model_dump(include={"max_speed", "max_turn_rate"})
    fixed = {"address": address, "twist": robot.twist, "scan_topic": robot.scan_topic, "held": True}
    given = settings.merge(settings.merge({"robot": body, **usual}, robot.driver), fixed)
    return settings.parse(DRIVERS[driver], given, f"robots: {robot.name}")


def check_addresses(drivers: dict[str, DriverParameters]) -> dict[str, DriverParameters]:
    owners: dict[object, str] = {}
    for name, driver in drivers.items():
        if owners.setdefault(driver.place, name) != name:
            raise TandemError(
                f"robots: {owners[driver.place]} and {name} both have the address "
                f"{driver.address}; give each its own"
            )
    return drivers


def driver_nodes(drivers: Drivers) -> list[NodeSpec]:
    return [
        NodeSpec(
            driver.EXECUTABLE,
            name,
            driver.model_dump(),
            own_process=True,
            essential=not driver.fails_alone,
        )
        for name, driver in drivers.items()
    ]


def simulated_guard(robot: Robot, body: RobotType) -> NodeSpec:
    parameters = SimulatedGuardParameters(
        robot=body, twist=robot.twist, scan_topic=robot.scan_topic
    )
    return NodeSpec.of("simulated_guard", parameters, robot.name)


def supervisor(robots: Sequence[str], tolerance: float, judges: bool) -> NodeSpec:
    parameters = SupervisorParameters(robots=tuple(robots), tolerance=tolerance, judges=judges)
    return NodeSpec.of("supervisor", parameters)
