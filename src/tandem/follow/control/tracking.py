"""Which of the robots in view is the leader, and where it went."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass

from tandem.follow.control.history import seen_after
from tandem.follow.perception.detector import Detection
from tandem.follow.task.definition import Task
from tandem.robots.motion import Velocity

SURE = 0.9
"""The confidence needed to take something for a robot."""
LIKELY = 0.4
"""The confidence needed to go on with one that was seen within JUST_SEEN seconds."""
JUST_SEEN = 0.35
STRANGERS_KEPT = 1.0
"""Seconds that another robot is remembered after it was last seen."""
FORGET_AFTER = 20.0
"""Seconds without its leader after which a follower takes any robot for it."""
DOUBT_SECONDS = 4.0
"""Coming round a corner, a follower in a line may see the robots further ahead first. So for this
long after it finds its leader again, the nearest robot is taken for it."""
WIDEST_START = math.radians(65)
"""A robot further than this from the leader's place, as a top camera sees, is another follower."""
OCCLUDED_ABOVE = 0.7
UNOCCLUDED_BELOW = 0.1
"""Of the probability that something stands in front of a robot."""
SAME_ROBOT = 1.6
"""Radii within which two detections are of one robot."""
GAP_ERROR = 0.15
"""The most that a detection's gap is taken to be out by, as a share."""


@dataclass
class Track:
    place: complex
    unseen: float = 0.0
    """Seconds."""
    occlusion: float = 0.0
    """Averaged over a few frames."""


class LeaderTracker:
    """A robot that was in view beside the leader is a stranger, wherever it goes next."""

    def __init__(self, task: Task, on_trail: bool = False) -> None:
        self._on_trail = on_trail
        self._in_doubt = 0.0
        """Seconds for which any nearer robot still takes the leader's place."""
        self._radius = task.leader_robot.outer_radius
        self._top_speed = task.leader_robot.max_speed
        self._looks_ahead = task.camera.view == "front"
        self.leader: Track | None = None
        self._strangers: list[Track] = []

    @property
    def expected(self) -> complex | None:
        return self.leader.place if self.leader and self.leader.unseen < JUST_SEEN else None

    @property
    def obstructed(self) -> bool:
        """Whether something hides part of the leader, or a stranger is in the way to it."""
        if not (leader := self.leader):
            return False
        return leader.occlusion > OCCLUDED_ABOVE or any(
            self._is_before(stranger.place, leader.place, 2 * self._radius)
            for stranger in self._strangers
        )

    def predict(self, own: Velocity, seconds: float, elapsed: float) -> None:
        """Allow for the follower's own motion, which took `seconds` of those `elapsed`."""
        for track in self._tracks:
            track.place = seen_after(track.place, own, seconds)
            track.unseen += elapsed
        self._strangers = [track for track in self._strangers if track.unseen < STRANGERS_KEPT]
        self._in_doubt -= elapsed
        if self._on_trail and self.leader and self.leader.unseen > STRANGERS_KEPT:
            self._in_doubt = DOUBT_SECONDS
        if self.leader and self.leader.unseen > FORGET_AFTER:
            self.leader = None
            self._strangers = []

    def choose(self, detections: Sequence[Detection], goal: complex) -> Detection | None:
        """The leader among one frame's detections, if it is there."""
        likely = [one for one in detections if one.confidence >= LIKELY]
        real = [one for one in likely if not any(self._shows_through(far, one) for far in likely)]
        unknown = [one for one in real if not self._updates_stranger(one)]
        expected = self.leader.place if self.leader else goal
        candidates = (one for one in unknown if self._may_lead(one, goal))
        leader = min(candidates, key=lambda one: abs(one.place - expected), default=None)
        if self._in_doubt > 0 and self.leader:
            gap = abs(leader.place if leader else self.leader.place)
            nearer = [one for one in unknown if one.confidence >= SURE and one.gap < gap]
            unknown = []  # none is known for a stranger yet
            leader = min(nearer, key=lambda one: one.gap, default=leader)
        if leader:
            before = self.leader.occlusion if self.leader else leader.occlusion
            self.leader = Track(leader.place, occlusion=(before + leader.occlusion) / 2)
            self._strangers += [
                Track(one.place)
                for one in unknown
                if one.confidence >= SURE
                and abs(one.place - leader.place) > SAME_ROBOT * self._radius
            ]
        return leader

    def switch(self, detections: Sequence[Detection], goal: complex) -> Detection | None:
        """After `choose`: make the stranger in view that is nearest `goal` the leader."""
        tracks = {track.place: track for track in self._strangers}
        seen = (one for one in detections if one.confidence >= SURE and one.place in tracks)
        chosen = min(seen, key=lambda one: abs(one.place - goal), default=None)
        if chosen and self.leader:
            self._strangers.append(self.leader)
            self.leader = tracks[chosen.place]
            self.leader.occlusion = chosen.occlusion
            self._strangers.remove(self.leader)
        return chosen

    @property
    def _tracks(self) -> list[Track]:
        return [self.leader, *self._strangers] if self.leader else self._strangers

    def _is_before(self, near: complex, far: complex, half_width: float) -> bool:
        """Whether `near` is within `half_width` of the line of sight to the robot at `far`."""
        offset = near * abs(far) / far
        return 0 < offset.real < abs(far) - self._radius and abs(offset.imag) < half_width

    def _shows_through(self, far: Detection, near: Detection) -> bool:
        """Whether `far` is plainly seen where `near` would hide it, so that `near` is false."""
        plain = far.occlusion < UNOCCLUDED_BELOW and far.confidence > max(SURE, near.confidence)
        hidden = self._is_before(near.place, far.place, 0.7 * self._radius)
        return self._looks_ahead and plain and hidden

    def _updates_stranger(self, detection: Detection) -> bool:
        """If it is of a known stranger, bring that one's track up to date."""
        nearest = min(self._tracks, key=lambda one: abs(one.place - detection.place), default=None)
        if not nearest or nearest is self.leader or not self._could_be(nearest, detection):
            return False
        nearest.place = detection.place
        nearest.unseen = 0.0
        return True

    def _may_lead(self, detection: Detection, goal: complex) -> bool:
        if self.leader and not self._could_be(self.leader, detection):
            return False
        if self.expected is not None:
            return True
        ahead = abs(cmath.phase(detection.place / goal)) < WIDEST_START
        return ahead and detection.confidence >= SURE

    def _could_be(self, track: Track, detection: Detection) -> bool:
        """Whether both can be one robot, given the detector's errors and the top speed."""
        gate = self._radius + GAP_ERROR * detection.gap + self._top_speed * track.unseen
        return abs(detection.place - track.place) < gate
