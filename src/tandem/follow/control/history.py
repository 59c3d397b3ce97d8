"""The last commands of a follower, which act late."""

import cmath
import itertools
from collections import deque

import numpy as np

from tandem.follow.task.definition import Task
from tandem.robots.motion import STILL, Velocity
from tandem.vision.frames import STACK


class CommandHistory:
    """Two delays lie between a frame and its effect: the camera's, which the DQN was trained with,
    and the robot's own, as when a walker's next steps are already planned."""

    def __init__(self, task: Task) -> None:
        self._camera_delay = task.delay_steps
        self._robot_delay = round(task.robot.delay / task.period)
        self._limits = np.array([task.max_speed, task.max_turn_rate])
        length = self._robot_delay + self._camera_delay + 1
        self._commands = deque([STILL] * length, maxlen=length)
        self._actions = deque([(0.0, 0.0)] * STACK, maxlen=STACK)

    def add(self, command: Velocity, action: tuple[float, float]) -> None:
        self._commands.appendleft(command)
        self._actions.appendleft(action)

    def clear(self) -> None:
        self._commands.extend([STILL] * len(self._commands))
        self._actions.extend([(0.0, 0.0)] * STACK)

    def actions(self, relative_to: np.ndarray | float = 0.0) -> np.ndarray:
        """The last commands as the DQN's actions: newest first, and as shares of their limits."""
        return (
            ((np.array(self._actions) - relative_to) / self._limits).clip(-1, 1).astype(np.float32)
        )

    @property
    def action_in_frame(self) -> tuple[float, float]:
        """The action whose effect a robot without a delay of its own shows in the new frame."""
        return self._actions[self._camera_delay]

    @property
    def last(self) -> Velocity:
        return self._commands[0]

    @property
    def acting(self) -> Velocity:
        """The command that the robot has been carrying out."""
        return self._commands[self._robot_delay]

    @property
    def in_frame(self) -> Velocity:
        """The command whose effect lies between the last frame and the new one."""
        return self._commands[-1]

    @property
    def queued(self) -> list[Velocity]:
        """Those that the robot's own delay still holds back, oldest first."""
        first = self._camera_delay
        return list(itertools.islice(self._commands, first, first + self._robot_delay))[::-1]


def seen_after(place: complex, own: Velocity, seconds: float) -> complex:
    """Where a point on the floor is, once the follower has moved at `own` for so long."""
    half_turn = cmath.rect(1, -own.turn * seconds / 2)
    return (place * half_turn - complex(own.forward, own.left) * seconds) * half_turn
