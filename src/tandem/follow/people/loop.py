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
from tandem.follow.people.boxes import areas, box_of, clipped, corners_of, intersections
from tandem.follow.people.choosing import Chooser, most_in_front
from tandem.follow.people.detector import PersonDetector, as_rgb
from tandem.follow.people.gap import LONGEST_STRIDE, Estimate
from tandem.follow.people.identity import Identifier
from tandem.follow.people.legs import bodies_above
from tandem.follow.perception.detector import Box, Detection
from tandem.follow.task.definition import Keep, Task
from tandem.robots.motion import STILL, Velocity
from tandem.vision.calibration import Calibration

WATCHED_WIDTH = 160
"""Pixels. The camera's faults are looked for in a copy of this size."""
LEAST_SELECTION = 4
"""Pixels."""
DEPTH_TIMEOUT = 0.25
"""Seconds between the stamps of an image and of a depth image that is used with it."""
HEIGHT_LEARNING_RATE = 0.05
SPEEDING_SHARE = 0.7
"""Of the robot's acceleration, that it uses to speed up."""
PERSONAL_SPACE = 1.2
"""Metres, centre to centre."""
RIM_CLEARANCE = 0.01
LOOKING_SECONDS = 45.0
"""After so long without them it only stands, though it still knows them if they come."""
SIDE = 0.7
"""Someone last seen beyond this share of the way to the image's side has left by it."""


class PeopleInView(LeaderTracker):
    """Stands in for the tracker of robots, which all look alike and are told apart by place."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._passing_room = task.robot.outer_radius + task.leader_robot.outer_radius
        self._scanning = False

    def see(self, leader: Detection | None, strangers: Sequence[complex], scanning: bool) -> None:
        self._scanning = scanning
        if leader:
            self.leader = Track(leader.place)
        self._strangers = [Track(place) for place in strangers]

    def predict(self, own: Velocity, seconds: float, elapsed: float) -> None:
        """A person's last place is kept for longer than a robot's."""
        if leader := self.leader:
            leader.place = seen_after(leader.place, own, seconds)
            leader.unseen += elapsed
            self.leader = leader if leader.unseen < LOOKING_SECONDS else None

    @property
    def obstructed(self) -> bool:
        """While a scan guards it, someone further off who does not hide the leader is no cause."""
        if not (leader := self.leader):
            return False
        furthest = PERSONAL_SPACE if self._scanning and leader.unseen < JUST_SEEN else math.inf
        return any(
            abs(one.place) < furthest
            and self._is_before(one.place, leader.place, self._passing_room)
            for one in self._strangers
        )


class PersonLoop(ControlLoop):
    """Its frames are the camera's own images, of the lens that `calibrate` was given."""

    def __init__(self, task: Task, detector: PersonDetector, dqn: Dqn, keep: Keep) -> None:
        self._people = PeopleInView(task)
        learned = DetectorAndDqn(task, detector, dqn)
        super().__init__(task, learned, task.practice.formation.goal, keep, self._people)
        self.choosing = True
        """Whether it may take whoever stands in front of it, while nobody is chosen."""
        self._detector = detector
        self._identifier = Identifier()
        self._chooser = Chooser()
        self._image = np.zeros((0, 0, 3), np.uint8)
        self._seconds = self._looked_at = -math.inf
        self._depth: tuple[np.ndarray, float] | None = None
        self._height_factor = 1.0
        """The chosen person's height over the usual one, as far as ranges have shown it."""
        self._strangers: tuple[Box, ...] = ()
        self._place_taken = False
        """Whether someone is where the chosen person is expected, who may or may not be them."""
        self._at_once = False

    @property
    def has_chosen(self) -> bool:
        return self._identifier.has_chosen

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

    def choose_at_once(self) -> None:
        """In an image that stands alone, nobody can be seen to stand for two seconds."""
        self._at_once = True

    def forget(self) -> None:
        """Follow nobody, and forget how everyone looked."""
        self._identifier.forget()
        self._chooser = Chooser()
        self._people.leader = None
        self._height_factor = 1.0
        self._may_go_on = False
        self._reset = True

    def add_depth(self, depth: np.ndarray, seconds: float) -> None:
        """Metres along the lens's axis, aligned with the colour image. 0 or NaN is no reading."""
        if not (isinstance(depth, np.ndarray) and depth.ndim == 2 and depth.dtype.kind == "f"):
            raise TandemError("the depth image is no (H, W) array of floats; give it in metres")
        self._depth = depth, seconds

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
        leader = None
        if chosen is not None:
            # The track's filter steadies the top and the bottom, on which the distance depends.
            steady = clipped(identifier.in_view[chosen].expected_box, self._image.shape)
            place, std, _ = self._measure(np.where([0, 1, 0, 1], steady, boxes[chosen]))
            leader = Detection(place, float(scores[chosen]), std, box=box_of(boxes[chosen]))
        expected = identifier.expected
        self._place_taken = expected is not None and bool(
            (intersections(expected[None], boxes) > areas(expected) / 3).any()
        )
        self._strangers = tuple(box_of(boxes[index]) for index in strangers)
        self._people.see(leader, [seen[index].place for index in strangers], self._scan is not None)
        self._add_bodies_to_scan()
        return leader

    def _add_bodies_to_scan(self) -> None:
        """So that detours and braking allow for more of a passer-by than their shins."""
        if self._scan is None:
            return
        bodies = bodies_above(self._scan)
        if leader := self._people.leader:
            bodies = bodies[np.abs(bodies.mean(axis=1) - leader.place) > LONGEST_STRIDE]
        points = bodies.ravel()
        # The guard takes points within the robot for its own parts, so those move out to its rim.
        rim = self._task.robot.outer_radius + RIM_CLEARANCE
        self._scan = np.append(self._scan, points * np.maximum(rim / np.abs(points), 1))

    def _choose(self, seen: Sequence[Estimate], seconds: float) -> int | None:
        indices = {track: index for index, track in self._identifier.in_view.items()}
        places = {track: seen[index].place for track, index in indices.items()}
        if self._at_once:
            track = most_in_front(places, self.goal)
        else:
            track = self._chooser.update(places, self.goal, seconds)
        if track is None:
            return None
        self._identifier.choose(track)
        return indices[track]

    def _measure(self, box: np.ndarray) -> Estimate:
        """By a range if there is one. That also shows their height, for when there is none."""
        geometry = self._detector.geometry
        seen = geometry.from_boxes(box[None])[0]
        expected = geometry.scaled(seen, self._height_factor) if seen.whole else seen
        ranged = None
        if self._depth and abs(self._depth[1] - self._seconds) < DEPTH_TIMEOUT:
            ranged = geometry.from_depth(box, expected, self._depth[0])
        if not ranged and self._scan is not None:
            ranged = geometry.from_scan(box, expected, self._scan)
        if ranged and seen.whole:
            factor = geometry.distance(ranged) / geometry.distance(seen)
            self._height_factor += HEIGHT_LEARNING_RATE * (factor - self._height_factor)
            self._height_factor = min(max(self._height_factor, 0.6), 1.25)
        return ranged or expected

    def _guarded(self, decision: Decision) -> Decision:
        """Two wheels share one limit of acceleration. At walking pace, a wish for more speed than
        the guard allows would use it all up, and leave none for steering."""
        wanted = decision.velocity
        step = SPEEDING_SHARE * (self._task.robot.max_acceleration or math.inf) * self._task.period
        forward = min(wanted.forward, max(self._guard.velocity.forward, 0) + step)
        guarded = super()._guarded(
            dataclasses.replace(decision, velocity=wanted._replace(forward=forward))
        )
        if self._guard.obstruction and wanted.forward > 0:
            return dataclasses.replace(guarded, state=FollowState.OBSTACLE)
        return guarded

    def _without_leader(self, acting: Velocity, seconds: float) -> Decision:
        """It looks round only for someone who left by a side of the image, or round a corner."""
        if not self.has_chosen:
            return Decision(STILL, FollowState.CHOOSING if self.choosing else FollowState.NO_CHOICE)
        last = self._people.leader
        blocked = self._people.obstructed
        if last and (blocked or (self._place_taken and last.unseen > JUST_SEEN)):
            self._reset = True
            return Decision(STILL, FollowState.BLOCKED if blocked else FollowState.UNSURE)
        decision = super()._without_leader(acting, seconds)
        if decision.state is FollowState.WAITING and self._may_go_on:
            self._search = None  # look round again, since passers-by may have hidden them
        half_view = math.radians(self._task.camera.fov_deg / 2)
        by_side = abs(self._last_bearing - self._task.camera_yaw) > SIDE * half_view
        if decision.state is FollowState.SEARCHING and not (by_side or self._may_go_on):
            return Decision(STILL, FollowState.WAITING)
        return decision
