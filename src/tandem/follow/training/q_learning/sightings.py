"""The world that the DQN trains in: no rendering, only detections with noise and misses."""

import dataclasses

import numpy as np

from tandem.follow.control.dqn import READING, SEEN
from tandem.follow.perception.geometry import Geometry
from tandem.follow.simulation.world import KinematicWorld, Practice
from tandem.follow.task.definition import Observation, Task

SIZE_STDS = (0.003, 0.04)
"""Of a detection's apparent size, as a share: from a clean simulator's to a poor real frame's."""
FLICKER = (0.15, 1.3)
"""How much of that changes from one frame to the next. The rest is a bias, which nothing mends."""
MOST_MISSED = 0.08


class SightingWorld:
    def __init__(
        self, task: Task, count: int, rng: np.random.Generator, practice: Practice
    ) -> None:
        self._world = KinematicWorld(task, count, rng, practice, render=False)
        self._gap = task.formation.gap
        self._radius = task.look.radius
        self._geometry = Geometry(task)
        self._rng = rng
        self._randomise = practice.randomise
        self._faults = np.zeros((count, 3))
        self._readings = np.zeros((count, READING), np.float32)

    def reset(self) -> Observation:
        return self._detected(self._world.reset())

    def step(self, commands: np.ndarray) -> Observation:
        return self._detected(self._world.step(commands))

    def state(self) -> dict[str, np.ndarray]:
        """Views of all that changes, apart from the random generator. Write to them to restore."""
        worlds = self._world.state()["worlds"]
        return {"worlds": worlds, "faults": self._faults, "readings": self._readings}

    def _detected(self, seen: Observation) -> Observation:
        rng = self._rng
        count = len(seen.first)
        low, high = np.log([SIZE_STDS, FLICKER]).T
        drawn = np.exp(rng.uniform(low, high if self._randomise else (low + high) / 2, (count, 2)))
        missed = MOST_MISSED * (4 * rng.random(count) - 3).clip(0) * self._randomise
        self._faults[seen.first] = np.column_stack([drawn, missed])[seen.first]
        size_std, flicker, missed = self._faults.T

        gaps = self._gap + seen.errors[:, 0]
        stds = size_std * self._geometry.sensitivity(gaps), size_std * self._radius / gaps
        noise = (flicker * stds).T * rng.laplace(0, 1, (count, 2))
        reported_std = stds[0] * np.exp(rng.normal(0, 0.1, count))
        readings = np.column_stack([seen.errors + noise, reported_std, np.ones(count)])
        visible = seen.visible & (rng.random(count) >= missed)
        self._readings[visible | seen.first] = readings[visible | seen.first]
        self._readings[:, SEEN] = visible
        return dataclasses.replace(seen, frames=self._readings.copy(), visible=visible)
