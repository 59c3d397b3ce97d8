"""What a learner of your own works with: its task, its actions, and a controller made of it."""

import reprlib
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from tandem import settings
from tandem.errors import TandemError
from tandem.follow.standard import check_view, task_for
from tandem.follow.task.definition import Formation, Observation, Task
from tandem.robots.robot_file import read_robot
from tandem.util.user_code import UserCode
from tandem.vision.frames import FrameStack

Agent = Callable[[np.ndarray], Any]
"""From four grey frames (4, H, W), oldest first, to an action. It may have a `reset()`."""


def task_from(
    camera: str = "front",
    robot: str | Path | None = None,
    leader: str | Path | None = None,
    gap: float | None = None,
    angle: float | None = None,
    changes: Mapping[str, Any] | None = None,
) -> Task:
    """The standard task for these robots, with the leader `gap` m away at `angle` degrees."""
    place = {key: value for key, value in (("gap", gap), ("angle_deg", angle)) if value is not None}
    formation = settings.parse(Formation, place, "the formation")
    own, ahead = (read_robot(str(name)) if name else None for name in (robot, leader))
    usual = task_for(camera, own, ahead, None if gap is None else formation.gap).model_dump()
    asked = settings.merge(settings.merge(usual, {"formation": place}), changes or {})
    task = settings.parse(Task, asked, "task")
    if robot or leader or place:
        check_view(task)
    return task


def limits(task: Task) -> np.ndarray:
    """What a continuous action's parts are shares of: forwards, left if it can, and turning."""
    side = min(task.max_speed, task.robot.side_speed)
    return np.array([task.max_speed, *[side] * task.robot.sideways, task.max_turn_rate])


class Actions:
    """Turns the actions of several worlds into their velocities (worlds, 3)."""

    def __init__(self, task: Task) -> None:
        self._table = np.insert(task.actions, 1, 0, axis=1)
        self._limits = limits(task)
        self.count = len(self._table)
        self.parts = len(self._limits)

    def discrete(self, actions: Any, worlds: int) -> np.ndarray | None:
        """None unless each is the index of one."""
        given = _numbers(actions)
        sound = given.shape == (worlds,) and given.dtype.kind in "iu"
        return (
            self._table[given] if sound and 0 <= given.min() <= given.max() < self.count else None
        )

    def continuous(self, actions: Any, worlds: int) -> np.ndarray | None:
        """None unless each is its shares of the limits. Those beyond 1 count as 1."""
        given = _numbers(actions)
        if given.shape != (worlds, self.parts) or not np.isfinite(given).all():
            return None
        velocities = np.zeros((worlds, 3))
        velocities[:, :: 1 if self.parts == 3 else 2] = given.clip(-1, 1) * self._limits
        return velocities

    def wanted(self, continuous: bool) -> str:
        """For a message."""
        if continuous:
            return f"{self.parts} finite numbers from -1 to 1"
        return f"a whole number from 0 to {self.count - 1}"


def _numbers(actions: Any) -> np.ndarray:
    """Empty if they are anything else."""
    try:
        given = np.asarray(actions)
    except (ValueError, TypeError, RuntimeError):
        return np.zeros(0)
    return given if given.dtype.kind in "iuf" else np.zeros(0)


class UsersAgent:
    """The function or object at FILE.py:NAME, or an instance of that class."""

    def __init__(self, code: UserCode) -> None:
        self._code = code
        with _running(code):
            found = code.load()
        try:
            with _running(code):
                self._agent = found() if isinstance(found, type) else found
        except TypeError as error:
            raise TandemError(f"{code} must be made with no arguments: {error}") from error
        if not callable(self._agent):
            raise TandemError(
                f"{code} is {reprlib.repr(found)}, which cannot be called; name a function from "
                "four frames to an action"
            )

    def __call__(self, frames: np.ndarray) -> Any:
        try:
            with _running(self._code):
                return self._agent(frames)
        except TandemError:
            raise
        except Exception as error:  # raised in a library, or by the call itself
            raise TandemError(
                f"{self._code} failed on uint8 frames {frames.shape}: {error!r}"
            ) from error

    def reset(self) -> None:
        with _running(self._code):
            getattr(self._agent, "reset", lambda: None)()


@contextmanager
def _running(code: UserCode) -> Iterator[None]:
    """Standard output is kept for the command's result."""
    with code.blamed(), redirect_stdout(sys.stderr):
        yield


def from_agent(name: str, agent: Agent, task: Task) -> Callable[[Observation], np.ndarray]:
    """A controller for one run, which shows `agent` what the environment would."""
    actions = Actions(task)
    stack = FrameStack(1, task.camera)

    def drive(seen: Observation) -> np.ndarray:
        if seen.first[0] and hasattr(agent, "reset"):
            agent.reset()
        action = agent(stack.push(seen.frames, seen.first)[0].copy())
        for read in actions.discrete, actions.continuous:
            if (velocity := read([action], 1)) is not None:
                return velocity
        raise TandemError(
            f"{name} returned {reprlib.repr(action)}; return {actions.wanted(False)}, "
            f"or {actions.wanted(True)}"
        )

    return drive
