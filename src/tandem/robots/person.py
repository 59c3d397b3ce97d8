"""A person, described as a robot type is, so that a task can have one as its leader."""

from tandem.robots.robot_type import RobotType, Size

PERSON = RobotType(
    name="person",
    drive="omni",
    size=Size(length=0.3, width=0.44, height=1.7),
    radius=0.22,
    max_speed=2.0,
    max_turn_rate=3.0,
    max_acceleration=1.0,
    look="person",
)
WALKING_SPEED = 1.2
"""m/s, of an adult who is in no hurry."""
