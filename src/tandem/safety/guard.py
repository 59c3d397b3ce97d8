"""The last check between a command and the wheels."""

import math

from tandem.robots.motion import STILL, Velocity
from tandem.robots.robot_type import RobotType

COMMAND_TIMEOUT = 0.5


class MotionGuard:
    """Clamps commands, and gives zero after a NaN or an old command, after silence and while held.

    Times are seconds on the caller's clock, which in a simulator is simulated time.
    """

    def __init__(self, body: RobotType) -> None:
        self._body = body
        self._command = STILL
        self._received = -math.inf
        self.holds: frozenset[str] = frozenset()
        """Whatever holds the robot now. Each must let go before it moves."""
        self.refusal = ""
        """Why the last command was refused, if for its age."""

    def command(self, velocity: Velocity, now: float, age: float = 0.0) -> None:
        """`age` is by the command's stamp. However young, it lapses by its arrival."""
        self._received = now
        if age <= COMMAND_TIMEOUT:
            self.refusal = ""
        elif not self.refusal:
            self.refusal = (
                f"a command was stamped {age:.2f} s before it came, and the limit is "
                f"{COMMAND_TIMEOUT:g} s; most likely the clocks disagree, so set each computer's "
                "by NTP and check use_sim_time; else look for a slow link or a replayed bag"
            )
        usable = not (self.holds or self.refusal) and all(map(math.isfinite, velocity))
        self._command = self._body.limit(velocity) if usable else STILL

    def hold(self, held: bool, by: str = "stop") -> None:
        """Stop until released. A command from before the release is never carried out."""
        if held:
            self._command = STILL
        self.holds = self.holds | {by} if held else self.holds - {by}

    def velocity(self, now: float) -> Velocity:
        """What to drive at."""
        return self._command if now - self._received < COMMAND_TIMEOUT else STILL
