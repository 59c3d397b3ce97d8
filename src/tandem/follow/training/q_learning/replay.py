"""Uniform replay from a ring buffer (section II of the paper) that stores each frame once."""

from typing import NamedTuple

import numpy as np

from tandem.follow.task.definition import Observation
from tandem.follow.training.q_learning.q_networks import QNetwork
from tandem.follow.training.recipes import Recipe
from tandem.vision.frames import STACK


class ReplayState(NamedTuple):
    """What the network is given."""

    frames: np.ndarray
    commands: np.ndarray


class Batch(NamedTuple):
    state: ReplayState
    action: np.ndarray
    next_state: ReplayState
    errors: np.ndarray
    """(batch, 3, 2): a step before the state, in it, and after it."""
    visible: np.ndarray
    """(batch, 3), at the same moments."""
    linked: np.ndarray
    """Whether the next state followed from the action, rather than starting a new episode."""


class Replay:
    """Row t of each array holds step t of every world; states are stacked when they are drawn."""

    def __init__(self, recipe: Recipe, network: QNetwork, bfloat16: bool = False) -> None:
        task = recipe.task
        self._worlds = recipe.worlds
        self.capacity = recipe.replay_steps // recipe.worlds
        self._network = network
        self._bfloat16 = bfloat16
        self.rows = 0
        """Rows ever added. Row t is kept at t % capacity."""
        shape = (self.capacity, recipe.worlds)
        self.arrays: dict[str, np.ndarray] = {
            "frames": np.zeros(shape, network.frame),
            "errors": np.zeros((*shape, 2), np.float32),
            "visible": np.zeros(shape, bool),
            "age": np.zeros(shape, np.int8),  # steps into its episode, counted up to STACK
            "led_by": np.zeros(shape, np.uint8),  # the action that came before the frame
        }
        self._commands = (task.actions / task.actions.max(axis=0)).astype(np.float32)

    def add(self, led_by: np.ndarray, seen: Observation) -> None:
        """Store what the worlds showed after the actions `led_by`."""
        older = np.minimum(self.arrays["age"][(self.rows - 1) % self.capacity] + 1, STACK)
        row = {
            "frames": self._network.stored(np.ascontiguousarray(seen.frames)),
            "errors": seen.errors,
            "visible": seen.visible,
            "age": np.where(seen.first, 0, older),
            "led_by": led_by,
        }
        for name, values in row.items():
            self.arrays[name][self.rows % self.capacity] = values
        self.rows += 1

    @property
    def sees_leader(self) -> np.ndarray:
        return self.arrays["visible"][(self.rows - 1) % self.capacity]

    def latest(self) -> ReplayState:
        return self._state(np.full(self._worlds, self.rows - 1), np.arange(self._worlds))

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        # The oldest rows are left out once the frames before them have been overwritten.
        oldest = 0 if self.rows <= self.capacity else self.rows - self.capacity + STACK - 1
        row = rng.integers(oldest, self.rows - 1, size)
        world = rng.integers(self._worlds, size=size)
        age = self.arrays["age"]
        now = row % self.capacity
        after = (row + 1) % self.capacity
        before = (row - np.minimum(age[now, world], 1)) % self.capacity
        moments = np.stack([before, now, after], axis=1), world[:, None]
        return Batch(
            state=self._state(row, world),
            action=self.arrays["led_by"][after, world].astype(np.int64),
            next_state=self._state(row + 1, world),
            errors=self.arrays["errors"][moments],
            visible=self.arrays["visible"][moments],
            linked=age[after, world] > 0,
        )

    def _state(self, row: np.ndarray, world: np.ndarray) -> ReplayState:
        age = self.arrays["age"][row % self.capacity, world][:, None]
        row = row[:, None]
        world = world[:, None]
        frames = self.arrays["frames"]
        # An episode's first frame is repeated to fill the stack, as FrameStack does.
        rows = (row - np.minimum(np.arange(STACK)[::-1], age)) % self.capacity
        flat = frames.reshape(-1, *frames.shape[2:])
        back = np.arange(STACK)
        actions = self.arrays["led_by"][(row - back) % self.capacity, world]
        commands = self._commands[actions] * (back < age)[..., None]
        stacks = rows * self._worlds + world
        return ReplayState(self._network.given(flat, stacks, commands, self._bfloat16), commands)
