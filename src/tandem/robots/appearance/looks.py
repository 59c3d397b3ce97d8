"""The measures by which sight knows a robot."""

from dataclasses import dataclass

from tandem.robots.robot_type import RobotType


@dataclass(frozen=True)
class Look:
    radius: float
    """Half the side of the square that sight looks at it in. Gaps are measured by that."""
    robot: RobotType

    @property
    def height(self) -> float:
        return self.robot.size.height


def look_of(robot: RobotType) -> Look:
    length, width, height = robot.size.sides
    return Look(max(length / 2, width / 2, 0.55 * height), robot)
