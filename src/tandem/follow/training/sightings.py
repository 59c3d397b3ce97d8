"""The world that control practises in: no rendering, only sightings with their errors and gaps."""

import dataclasses

import numpy as np

from tandem.follow.control.control import READING, SEEN
from tandem.follow.perception.geometry import Geometry
from tandem.follow.simulation.world import KinematicWorld, Practice
from tandem.follow.task.definition import Observation, Task

SPREADS = (0.003, 0.04)
"""Of a spot's size, from a clean simulator's to a poor real frame's."""
FLICKER = (0.15, 1.3)
"""How much of that changes from one frame to the next. The rest is a bias, which nothing mends."""
MOST_MISSED = 0.08


class SightingWorld:
    def __init__(
        self, task: Task, count: int, rng: np.random.Generator, practice: Practice
    ) -> None:
        self._world = KinematicWorld(task, count, rng, practice, render=False)
        self._gap, self._radius, self._geometry = (
            task.formation.gap,
            task.look.radius,
            Geometry(task),
        )
        self._rng, self._spoilt = rng, practice.randomise
        self._faults = np.zeros((count, 3))
        self._readings = np.zeros((count, READING), np.float32)

    def reset(self) -> Observation:
        return self._sighted(self._world.reset())

    def step(self, commands: np.ndarray) -> Observation:
        return self._sighted(self._world.step(commands))

    def state(self) -> dict[str, np.ndarray]:
        """Views of all that changes, apart from the random generator. Write to them to restore."""
        worlds = self._world.state()["worlds"]
        return {"worlds": worlds, "faults": self._faults, "readings": self._readings}

    def _sighted(self, seen: Observation) -> Observation:
        rng, count = self._rng, len(seen.first)
        low, high = np.log([SPREADS, FLICKER]).T
        drawn = np.exp(rng.uniform(low, high if self._spoilt else (low + high) / 2, (count, 2)))
        missed = MOST_MISSED * (4 * rng.random(count) - 3).clip(0) * self._spoilt
        self._faults[seen.first] = np.column_stack([drawn, missed])[seen.first]
        spread, flicker, missed = self._faults.T

        gaps = self._gap + seen.errors[:, 0]
        spreads = spread * self._geometry.sensitivity(gaps), spread * self._radius / gaps
        noise = (flicker * spreads).T * rng.laplace(0, 1, (count, 2))
        told = spreads[0] * np.exp(rng.normal(0, 0.1, count))
        readings = np.column_stack([seen.errors + noise, told, np.ones(count)])
        visible = seen.visible & (rng.random(count) >= missed)
        self._readings[visible | seen.first] = readings[visible | seen.first]
        self._readings[:, SEEN] = visible
        return dataclasses.replace(seen, frames=self._readings.copy(), visible=visible)
