"""Whether a follower's sightings are of its leader, by where everyone truly was."""

import cmath

import numpy as np

from tandem.worlds.walkers.world import WalkerWorld

FRAMES_KEPT = 50
RANGE_WEIGHT = 0.3
"""A camera errs more along its line of sight than across it, so that counts for less."""


class Judge:
    def __init__(self, world: WalkerWorld) -> None:
        self._world = world
        self._places: dict[int, np.ndarray] = {}
        """Everyone's, from robot 1, by the frame's stamp."""
        self.right = 0
        self.wrong = 0
        """Sightings that were nearest to the leader, and to someone else."""

    def add_frame(self, stamp: int) -> None:
        x, y, yaw = self._world.poses()[1].tolist()
        people = np.array([person.position for person in self._world.people])
        self._places[stamp] = (people - complex(x, y)) / cmath.rect(1, yaw)
        if len(self._places) > FRAMES_KEPT:
            del self._places[min(self._places)]

    def add_sighting(self, stamp: int, place: complex) -> None:
        if (places := self._places.pop(stamp, None)) is None:
            return
        errors = (places - place) * abs(place) / place
        nearest = int(np.hypot(RANGE_WEIGHT * errors.real, errors.imag).argmin())
        self.right += nearest == 0
        self.wrong += nearest != 0
