"""What turns a robot's action into motion."""

from enum import Enum
from typing import Protocol, TypeVar

from tandem.robots.motion import Velocity

Goal = TypeVar("Goal", contravariant=True)


class Outcome(Enum):
    ARRIVED = "arrived"
    BLOCKED = "blocked"
    """There was no way there."""
    STUCK = "stuck"
    """The robot does not do as it is told."""


class Executor(Protocol[Goal]):
    """Carries out each robot's action, and says when it has ended.

    One serves the whole team, so that it can keep the robots apart. Robots count from 0.
    """

    def start(self, robot: int, goal: Goal) -> None: ...

    def outcome(self, robot: int) -> Outcome | None:
        """None while the robot is on its way."""

    def commands(self) -> list[Velocity]:
        """Each robot's velocity for this tick."""

    def pause(self) -> None:
        """The team has been stopped. The next call of `commands` goes on."""
