"""Which of the robots in view is the leader. Other robots count only while they are in view."""

import math
from typing import NamedTuple

import numpy as np

from tandem.follow.control import tracking as plain
from tandem.follow.export.parts import Memory, Place
from tandem.follow.export.sight import Sightings
from tandem.follow.inference.graph import Tensor
from tandem.follow.task.definition import Task


class Leader(NamedTuple):
    """The rest means something only if it is `seen`."""

    seen: Tensor
    place: Place
    confidence: Tensor
    spread: Tensor
    blocked: Tensor
    stranger_between: Tensor


class Tracker:
    def __init__(self, task: Task, acted: Tensor, memory: Memory) -> None:
        self._task, self._radius, self._memory = task, task.leader_robot.reach, memory
        self.last = Place.of(memory.recall("leader", 2)).after(acted, task.period)
        self._unseen = (memory.recall("frames unseen") + 1) * task.period
        self.known = (memory.recall("known") > 0) & (self._unseen <= plain.FORGET_AFTER)
        self.expected = self.known & (self._unseen < plain.JUST_SEEN)

    def choose(self, sightings: Sightings, usable: Tensor) -> Leader:
        """`usable` is whether the frame can be believed."""
        task, (place, confidence, *_) = self._task, sightings
        goal = Place(task.formation.goal.real, task.formation.goal.imag)
        real = usable & (confidence >= plain.LIKELY) & ~self._shown_through(sightings)
        sure, distance = confidence >= plain.SURE, place.minus(self.last).length
        slack = self._radius + 0.15 * place.length + task.leader_robot.max_speed * self._unseen
        ahead = place.seen_along(goal).unit.real > math.cos(plain.WIDEST_START)
        may_lead = real & (~self.known | (distance < slack)) & (self.expected | sure & ahead)
        distance = np.where(self.known, distance, place.minus(goal).length)
        best, seen = np.where(may_lead, -distance, -1e9).argmax(0), may_lead.any(0)
        chosen = Place(place.real[best], place.imag[best])
        strangers = real & sure & (place.minus(chosen).length > 1.6 * self._radius)
        between = (strangers & self._before(place, chosen, 2)).any(0)
        self._memory.keep("leader", np.where(seen, chosen.pairs, self.last.pairs))
        self._memory.keep("frames unseen", np.where(seen, 0, np.rint(self._unseen / task.period)))
        self._memory.keep("known", self.known | seen)
        spread, blocked = sightings.spread[best], sightings.blocked[best]
        return Leader(seen, chosen, confidence[best], spread, blocked, between)

    def _shown_through(self, sightings: Sightings) -> Tensor:
        """Those behind which another is plainly seen."""
        (real, imag), confidence, _, blocked = sightings
        surer = confidence > np.maximum(confidence, plain.SURE)[:, None]
        hides = self._before(Place(real[:, None], imag[:, None]), sightings.place, 0.7)
        found = (hides & surer & (blocked < 0.1)).any(1)
        return found if self._task.camera.view == "front" else found & ~found

    def _before(self, near: Place, far: Place, radii: float) -> Tensor:
        """Whether one is within so many radii of the line of sight to the other."""
        along, aside = near.seen_along(far)
        return (
            (along > 0) & (along < far.length - self._radius) & (abs(aside) < radii * self._radius)
        )
