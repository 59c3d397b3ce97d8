"""The follower's control loop, with the chosen person as its leader."""

import dataclasses
import math
from collections.abc import Sequence

import cv2
import numpy as np

from tandem.errors import TandemError
from tandem.follow.control.dqn import Dqn
from tandem.follow.control.history import seen_after
from tandem.follow.control.learned import DetectorAndDqn
from tandem.follow.control.loop import ControlLoop
from tandem.follow.control.states import Decision, FollowState
from tandem.follow.control.tracking import JUST_SEEN, LeaderTracker, Track
from tandem.follow.control.trail.adapter import TrailAdapter
from tandem.follow.people.boxes import box_of, clipped, corners_of
from tandem.follow.people.detector import PersonDetector, as_rgb
from tandem.follow.people.gap import Estimate
from tandem.follow.people.identity.choosing import Chooser, most_in_front
from tandem.follow.people.identity.identifier import Identifier
from tandem.follow.people.legs import PassersBy
from tandem.follow.people.ranging import RangeFinder
from tandem.follow.perception.detector import Box, Detection
from tandem.follow.task.definition import Keep, Task
from tandem.robots.motion import STILL, Velocity
from tandem.safety.obstacles import REACTION
from tandem.vision.calibration import Calibration

WATCHED_WIDTH = 160
"""Pixels. The camera's faults are looked for in a copy of this size."""
LEAST_SELECTION = 4
"""Pixels."""
DEPTH_TIMEOUT = 0.25
"""Seconds between the stamps of an image and of a depth image that is used with it."""
SPEEDING_SHARE = 0.7
"""Of the robot's acceleration, that it uses to speed up."""
PERSONAL_SPACE = 1.2
"""Metres, centre to centre."""
SAME_PLACE = 0.5
"""Metres, besides the error of a box's distance."""
UNSURE_SECONDS = 4.0
"""What it has not recognised after so long is someone else, or a poster of a person."""
GOING_ON_SECONDS = 2.0
"""Someone who stood, and has not been seen for so long, has probably walked on."""
LEAST_EXTENSION, EXTENSION_STEP, MOST_EXTENSION = 0.3, 0.7, 2.4
"""Metres past the place where they were last seen. It goes a step further each time that it has
looked round in vain, since a passer-by may have hidden them just before a door or a corner."""
HELD_UP_SECONDS, CREEP = 8.0, 0.1
"""If it is slower than that for so long without them in view, it looks round from where it is."""
LOOKING_SECONDS = 60.0
"""After so long without them it only stands, though it still knows them if they come."""
SIDE = 0.7
"""Someone last seen beyond this share of the way to the image's side has left by it."""


class PeopleInView(LeaderTracker):
    """Where everyone is. Unlike robots, people are told apart by their looks and not by place."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._passing_room = task.robot.outer_radius + task.leader_robot.outer_radius
        self._gap = task.formation.gap
        self._unknown: Sequence[Estimate] = ()
        self._scanning = False

    def see(
        self,
        leader: Detection | None,
        strangers: Sequence[Estimate],
        unknown: Sequence[Estimate],
        scanning: bool,
    ) -> None:
        if leader:
            self.leader = Track(leader.place)
        self._strangers = [Track(one.place) for one in strangers]
        self._unknown = unknown
        self._scanning = scanning

    def predict(self, own: Velocity, seconds: float, elapsed: float) -> None:
        """A person's last place is kept for longer than a robot's."""
        if leader := self.leader:
            leader.place = seen_after(leader.place, own, seconds)
            leader.unseen += elapsed
            self.leader = leader if leader.unseen < LOOKING_SECONDS else None

    @property
    def obstructed(self) -> bool:
        """While the leader is in view, only a stranger who is near the robot obstructs it."""
        if not (leader := self.leader):
            return False
        near = PERSONAL_SPACE if self._scanning else self._gap
        furthest = near if leader.unseen < JUST_SEEN else math.inf
        return any(
            abs(one.place) < furthest
            and self._is_before(one.place, leader.place, self._passing_room)
            for one in self._strangers
        )

    @property
    def unsure(self) -> bool:
        """Whether someone is where the leader was last seen, who may or may not be them."""
        if not (leader := self.leader) or leader.unseen < JUST_SEEN:
            return False
        return any(abs(one.place - leader.place) < SAME_PLACE + one.std for one in self._unknown)


class PersonLoop(ControlLoop):
    """Its frames are the camera's own images, of the lens that `calibrate` was given."""

    SEARCH_RATE = 1.0

    def __init__(self, task: Task, detector: PersonDetector, dqn: Dqn, keep: Keep) -> None:
        self._people = PeopleInView(task)
        learned = DetectorAndDqn(task, detector, dqn)
        super().__init__(task, learned, task.practice.formation.goal, keep, self._people)
        self.choosing = True
        """Whether it may take whoever stands in front of it, while nobody is chosen."""
        self.choose_at_once = False
        """For an image that stands alone, in which nobody can be seen to stand for two seconds."""
        self._detector = detector
        self._identifier = Identifier()
        self._chooser = Chooser()
        self._range_finder = RangeFinder()
        self._passers_by = PassersBy(task.robot.outer_radius, task.period)
        self._image = np.zeros((0, 0, 3), np.uint8)
        self._seconds = self._looked_at = -math.inf
        self._depth: np.ndarray | None = None
        self._depth_seconds = -math.inf
        self._strangers: tuple[Box, ...] = ()
        self._standing_obstacles: np.ndarray | None = None
        self._braking_seconds = 0.0
        self._unsure_seconds = 0.0
        self._held_up_seconds = 0.0

    def calibrate(self, lens: Calibration) -> None:
        self._detector.calibrate(lens)

    def select(self, box: Box) -> None:
        """Follow whoever is in this box of the next image."""
        width, height = self._detector.geometry.lens.size
        inside = clipped(corners_of(box), (height, width))
        if not (inside[2:] - inside[:2] >= LEAST_SELECTION).all():
            raise TandemError(
                f"the box {','.join(f'{value:g}' for value in box)} is not within the image of "
                f"{width}x{height}; give X,Y,W,H in its pixels, from the top left"
            )
        self.forget()
        self._identifier.select(inside)

    def forget(self) -> None:
        """Follow nobody, and forget how everyone looked."""
        self._identifier.forget()
        self._chooser = Chooser()
        self._range_finder = RangeFinder()
        self._people.leader = None
        self._may_go_on = False
        self._reset = True

    def add_depth(self, depth: np.ndarray, seconds: float) -> None:
        """Metres along the lens's axis, aligned with the colour image. 0 or NaN is no reading."""
        if not (isinstance(depth, np.ndarray) and depth.ndim == 2 and depth.dtype.kind == "f"):
            raise TandemError("the depth image is no (H, W) array of floats; give it in metres")
        self._depth = depth
        self._depth_seconds = seconds

    def step(self, frames: Sequence[np.ndarray], stamp: int, held: bool = False) -> Decision:
        self._image = image = as_rgb(frames[-1])
        self._seconds = stamp / 1e9
        self._strangers = ()
        size = WATCHED_WIDTH, max(round(WATCHED_WIDTH * len(image) / image.shape[1]), 48)
        small = cv2.resize(cv2.resize(image, (2 * size[0], 2 * size[1])), size)
        decision = super().step([small], stamp, held)
        return dataclasses.replace(decision, strangers=self._strangers)

    def _find_leader(self, frames: Sequence[np.ndarray]) -> Detection | None:
        identifier = self._identifier
        elapsed = min(abs(self._seconds - self._looked_at), 3600.0)
        self._looked_at = self._seconds
        identifier.predict(self._image, elapsed)
        boxes, scores = self._detector.find(self._image, identifier.focus)
        chosen, strangers = identifier.update(self._image, boxes, scores)
        seen = self._detector.geometry.from_boxes(boxes)
        if not identifier.has_chosen and self.choosing:
            chosen = self._choose(seen, min(elapsed, self._task.frame_timeout))
        others = [seen[index] for index in strangers]
        leader = None
        if chosen is not None:
            filtered = identifier.in_view[chosen].expected_box
            place, std, _ = self._locate(boxes[chosen], filtered, others)
            self._held_up_seconds = self._unsure_seconds = 0.0
            leader = Detection(place, float(scores[chosen]), std, box=box_of(boxes[chosen]))
        self._strangers = tuple(box_of(boxes[index]) for index in strangers)
        unknown = [seen[index] for index in identifier.in_view if index not in strangers]
        self._people.see(leader, others, unknown, self._scan is not None)
        self._allow_for_bodies()
        return leader

    def _choose(self, seen: Sequence[Estimate], seconds: float) -> int | None:
        indices = {track: index for index, track in self._identifier.in_view.items()}
        places = {track: seen[index].place for track, index in indices.items()}
        if self.choose_at_once:
            track = most_in_front(places, self.goal)
        else:
            track = self._chooser.update(places, self.goal, seconds)
        if track is None:
            return None
        self._identifier.choose(track)
        return indices[track]

    def _locate(
        self, detected: np.ndarray, filtered: np.ndarray, strangers: Sequence[Estimate]
    ) -> Estimate:
        """The filtered box has the steadier top and bottom, on which the distance depends."""
        box = np.where([0, 1, 0, 1], clipped(filtered, self._image.shape), detected)
        last = self._people.leader.place if self._people.leader else None
        depth = self._depth if abs(self._depth_seconds - self._seconds) < DEPTH_TIMEOUT else None
        return self._range_finder.locate(
            self._detector.geometry, box, last, depth, self._scan, self._seconds, strangers
        )

    def _allow_for_bodies(self) -> None:
        """Braking and detours must allow for more of a passer-by than their shins."""
        self._standing_obstacles = None
        if self._scan is None:
            return
        robot = self._task.robot
        # The guard's commands drop at once, but the robot rolls on.
        needed = self._history.last.forward / (robot.max_acceleration or math.inf)
        self._braking_seconds = max(needed, self._braking_seconds - self._task.period, 0.0)
        self._scan, self._standing_obstacles = self._passers_by.update(
            self._scan,
            self.sensors.pose_at(self._seconds),
            self._people.expected,
            self._braking_seconds + REACTION,
        )

    def _to_steer_round(self) -> np.ndarray | None:
        return self._standing_obstacles

    def _guarded(self, decision: Decision) -> Decision:
        """Two wheels share one limit of acceleration. At walking pace, a wish for more speed than
        the guard allows would use it all up, and leave none for steering."""
        wanted = decision.velocity
        step = SPEEDING_SHARE * (self._task.robot.max_acceleration or math.inf) * self._task.period
        forward = min(wanted.forward, max(self._guard.velocity.forward, 0) + step)
        guarded = super()._guarded(
            dataclasses.replace(decision, velocity=wanted._replace(forward=forward))
        )
        if self._trail:
            self._trail.held_up = bool(self._guard.obstruction)
        if self._guard.obstruction and wanted.forward > 0:
            return dataclasses.replace(guarded, state=FollowState.OBSTACLE)
        return guarded

    def _without_leader(self, acting: Velocity, seconds: float) -> Decision:
        """It looks round only for someone who left by a side of the image, or round a corner."""
        if not self._identifier.has_chosen:
            return Decision(STILL, FollowState.CHOOSING if self.choosing else FollowState.NO_CHOICE)
        people = self._people
        if self._trail and self._scan is not None and people.leader and not people.obstructed:
            self._may_go_on |= people.leader.unseen > GOING_ON_SECONDS
        blocked = people.obstructed and not self._may_go_on
        self._unsure_seconds += seconds * people.unsure
        gives_up = self._may_go_on and self._unsure_seconds > UNSURE_SECONDS
        if blocked or (people.unsure and not gives_up):
            self._reset = True
            return Decision(STILL, FollowState.BLOCKED if blocked else FollowState.UNSURE)
        if self._trail and self._may_go_on and people.leader:
            return self._go_on(self._trail, people.leader.unseen, acting, seconds)
        if people.expected is not None and any(self._history.last):
            # A detector misses a frame now and then, and a stop from walking pace costs seconds.
            return Decision(self._history.last, FollowState.FOLLOWING)
        decision = super()._without_leader(acting, seconds)
        half_view = math.radians(self._task.camera.fov_deg / 2)
        by_side = abs(self._last_bearing - self._task.camera_yaw) > SIDE * half_view
        if decision.state is FollowState.SEARCHING and not by_side:
            return Decision(STILL, FollowState.WAITING)
        return decision

    def _go_on(
        self, trail: TrailAdapter, unseen: float, acting: Velocity, seconds: float
    ) -> Decision:
        """To the trail's end, where it looks round, and then by steps a little further."""
        if unseen > JUST_SEEN:
            trail.extension = max(trail.extension, LEAST_EXTENSION)
        self._held_up_seconds = 0.0 if acting.forward > CREEP else self._held_up_seconds + seconds
        trail.arrived |= self._held_up_seconds > HELD_UP_SECONDS
        decision = super()._without_leader(acting, seconds)
        if decision.state is FollowState.WAITING:
            trail.extension = min(trail.extension + EXTENSION_STEP, MOST_EXTENSION)
            trail.arrived = False
            self._search = None
            self._held_up_seconds = 0.0
        return decision
