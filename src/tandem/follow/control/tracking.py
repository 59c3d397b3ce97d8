"""Which of the robots in view is the leader, and where it went."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass

from tandem.follow.control.steering import seen_after
from tandem.follow.perception.detector import Detection
from tandem.follow.task.definition import Task
from tandem.robots.motion import Velocity

SURE, LIKELY = 0.9, 0.4
"""The confidence needed to take something for a robot, and to go on with one that was just seen."""
JUST_SEEN = 0.35
STRANGERS_KEPT = 1.0
"""Seconds that another robot is remembered after it was last seen."""
FORGET_AFTER = 20.0
"""Seconds without its leader after which a follower takes any robot for it."""
WIDEST_START = math.radians(65)
"""A robot further than this from the leader's place, as a top camera sees, is another follower."""


@dataclass
class Track:
    place: complex
    unseen: float = 0.0
    """Seconds."""


class Tracker:
    """A robot that was in view beside the leader is not the leader, wherever it goes next."""

    def __init__(self, task: Task) -> None:
        self._radius, self._top_speed = task.leader_robot.reach, task.leader_robot.max_speed
        self._looks_ahead = task.camera.view == "front"
        self.leader: Track | None = None
        self._strangers: list[Track] = []

    @property
    def expected(self) -> complex | None:
        return self.leader.place if self.leader and self.leader.unseen < JUST_SEEN else None

    @property
    def stranger_between(self) -> bool:
        if not self.leader:
            return False
        gap = abs(self.leader.place)
        seen = (track.place * gap / self.leader.place for track in self._strangers)
        return any(0 < p.real < gap - self._radius and abs(p.imag) < 2 * self._radius for p in seen)

    def move(self, own: Velocity, seconds: float, passed: float) -> None:
        """Allow for the follower's own motion for `seconds`, and for the time `passed`."""
        for track in filter(None, [self.leader, *self._strangers]):
            track.place = seen_after(track.place, own, seconds)
            track.unseen += passed
        self._strangers = [track for track in self._strangers if track.unseen < STRANGERS_KEPT]
        if self.leader and self.leader.unseen > FORGET_AFTER:
            self.leader, self._strangers = None, []

    def choose(self, sightings: Sequence[Detection], goal: complex) -> Detection | None:
        """The leader among one frame's sightings, if it is there."""
        likely = [s for s in sightings if s.confidence >= LIKELY]
        real = [s for s in likely if not any(self._shows_through(other, s) for other in likely)]
        unknown = [s for s in real if not self._is_stranger(s)]
        aim = self.leader.place if self.leader else goal
        leader = min(
            (s for s in unknown if self._may_lead(s, goal)),
            key=lambda s: abs(s.place - aim),
            default=None,
        )
        if leader:
            self.leader = Track(leader.place)
            # What is nearer to it than two radii is the same robot, seen twice.
            others = [s for s in unknown if abs(s.place - leader.place) > 1.6 * self._radius]
            self._strangers += [Track(s.place) for s in others if s.confidence >= SURE]
        return leader

    def switch(self, sightings: Sequence[Detection], goal: complex) -> Detection | None:
        """After `choose`: make the stranger in view that is nearest `goal` the leader."""
        tracks = {track.place: track for track in self._strangers}
        seen = (one for one in sightings if one.confidence >= SURE and one.place in tracks)
        chosen = min(seen, key=lambda one: abs(one.place - goal), default=None)
        if chosen and self.leader:
            self._strangers.append(self.leader)
            self.leader = tracks[chosen.place]
            self._strangers.remove(self.leader)
        return chosen

    def _shows_through(self, far: Detection, near: Detection) -> bool:
        """Whether one is plainly seen where the other would hide it, which so is not there."""
        seen = near.place * far.gap / far.place
        between = 0 < seen.real < far.gap - self._radius and abs(seen.imag) < 0.7 * self._radius
        plain = far.occlusion < 0.1 and far.confidence > max(SURE, near.confidence)
        return self._looks_ahead and between and plain

    def _is_stranger(self, sighting: Detection) -> bool:
        """If so, its track is brought up to date."""
        tracks = filter(None, [self.leader, *self._strangers])
        nearest = min(tracks, key=lambda track: abs(track.place - sighting.place), default=None)
        if not nearest or nearest is self.leader or not self._reaches(nearest, sighting):
            return False
        nearest.place, nearest.unseen = sighting.place, 0.0
        return True

    def _may_lead(self, sighting: Detection, goal: complex) -> bool:
        if self.leader and not self._reaches(self.leader, sighting):
            return False
        if self.expected is not None:
            return True
        ahead = abs(cmath.phase(sighting.place / goal)) < WIDEST_START
        return ahead and sighting.confidence >= SURE

    def _reaches(self, track: Track, sighting: Detection) -> bool:
        """Whether the one can have become the other, given sight's errors and the top speed."""
        slack = self._radius + 0.15 * sighting.gap + self._top_speed * track.unseen
        return abs(sighting.place - track.place) < slack
