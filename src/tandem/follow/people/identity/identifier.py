"""Keeping to the chosen person through crossings, cover and absence.

Everyone in view has a track. Whoever is seen beside the chosen person is a stranger, and their
looks are remembered too. Once the chosen person's own track is broken, another track takes its
place only after it has looked like them, and less like any stranger, for several frames.

All of this is in memory only, and ends with the object.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from tandem.follow.people.boxes import areas, intersections, iou
from tandem.follow.people.identity import appearance
from tandem.follow.people.identity.returning import RETURN_DISTANCE, find_returned
from tandem.follow.people.identity.tracks import (
    TRACK_SECONDS,
    CameraMotion,
    Track,
    match_probabilities,
    motion_log_odds,
)

NEW_TRACK_SCORE = 0.55
"""A detection needs this score to begin a track, though a fainter one may continue one."""
SCORE_WEIGHT = 8.0
"""Log odds of a match, for each unit of score above that."""
SAME_LOOK = 0.48
LOOK_WEIGHT = 22.0
"""The distance of appearance that speaks neither for a match nor against, and the log odds that
each unit of distance is worth."""
MISS_PENALTY = 1.5
"""Log odds against a match, for each second that the track has been unseen."""
SURE = 0.8
"""The probability of a match that the chosen person's track needs."""
PERHAPS = 0.3
"""With this much, the detection at least begins no rival track."""
UNBROKEN_SECONDS = 0.35
"""After a longer gap, being in the right place is not enough."""
MAX_UNBROKEN_DISTANCE = 0.55
MAX_RESUMING_DISTANCE = 0.45
"""Of appearance, for a detection to continue the chosen person's track before and after that."""
MAX_FAINT_DISTANCE = 0.4
"""The same for a faint detection, which may be of nobody at all."""
STRANGER_MARGIN = 0.08
"""A detection that is this much more like a stranger than like the chosen person is not them."""
SWAP_MARGIN = 0.08
"""So is a track whose average look has come to be."""
EARLIER_FRAMES = 20
"""A track that passes to someone else learns their looks. So it is checked against the gallery of
so many frames ago."""
SWAP_RADIUS = 0.5
"""In a person's heights. A track can only have passed to someone this near."""
SAME_PERSON_IOU = 0.33
"""Two boxes that overlap by more may be of one person."""
PLAIN_SCORE, PLAIN_DISTANCE = 0.6, 0.42
APART_SECONDS = 0.25
"""A stranger is seen apart from the chosen person for so long, while that person's detection has
at least that score, and is within that distance of their gallery."""
OVERLAP = 0.4
RECENT_SECONDS = 0.55
"""Two people overlap if they share this much of a box, where they were this recently."""
CLEAR = 0.75
CLEAR_SCORE = 0.65
"""The share of a box that must be uncovered, and its score, for its looks to be remembered."""
CHOSEN_LOOKS, STRANGERS_LOOKS = 32, 6
"""How many descriptors are kept of each."""
STRANGERS_KEPT = 40
SELECTION_IOU, LOOSE_SELECTION_IOU = 0.5, 0.25
"""Of a drawn box with its detection, and with one that is alone in it."""
LONGEST_PERIOD = 0.2


class Identities(NamedTuple):
    """Indices into one frame's detections."""

    chosen: int | None
    strangers: list[int]
    """Those who are known to be someone else."""


class Identifier:
    def __init__(self) -> None:
        self.chosen: Track | None = None
        self.in_view: dict[int, Track] = {}
        """The tracks of the last frame's detections, by their index."""
        self._others: list[Track] = []
        self._strangers = deque[Track](maxlen=STRANGERS_KEPT)
        self._earlier_looks = deque[np.ndarray]()
        """The chosen person's gallery, as it was in each of the last frames that showed them."""
        self._motion = CameraMotion()
        self._selection: np.ndarray | None = None
        self._likeliest: np.ndarray | None = None
        """The last frame's box that was most like the chosen person, however faint it was."""
        self._period = 0.1

    @property
    def has_chosen(self) -> bool:
        return self.chosen is not None or self._selection is not None

    @property
    def focus(self) -> np.ndarray | None:
        """The box that deserves a closer look."""
        return self._likeliest if self.expected is None else self.expected

    @property
    def expected(self) -> np.ndarray | None:
        """The box in which the chosen person should be, unless their track has ended."""
        if self._selection is not None:
            return self._selection
        if self.chosen and self.chosen.unseen < TRACK_SECONDS:
            return self.chosen.expected_box
        return None

    def select(self, box: np.ndarray) -> None:
        """Choose whoever is in this box of the next frame."""
        self.forget()
        self._selection = box

    def choose(self, track: Track) -> None:
        self.forget()
        self._others.remove(track)
        self.chosen = track
        track.gallery.add(track.descriptor, CHOSEN_LOOKS)
        self._earlier_looks = deque([track.gallery.descriptors] * EARLIER_FRAMES, EARLIER_FRAMES)

    def forget(self) -> None:
        """Nobody is chosen, and nobody's looks are remembered."""
        self._others += [self.chosen] if self.chosen else []
        self.chosen = self._selection = self._likeliest = None
        self._strangers.clear()
        for track in self._others:
            track.evidence = 0.0
            track.gallery = appearance.Gallery()

    def predict(self, image: np.ndarray, seconds: float) -> None:
        """Call it for each frame, `seconds` after the last, before `focus` and `update`."""
        self._period = min(max(seconds, 1e-3), LONGEST_PERIOD)
        shift = self._motion.shift(image)
        for track in [*self._others, *filter(None, [self.chosen])]:
            track.predict(max(seconds, 1e-3), shift)
        self._others = [track for track in self._others if track.unseen < TRACK_SECONDS]

    def update(self, image: np.ndarray, boxes: np.ndarray, scores: np.ndarray) -> Identities:
        descriptors = appearance.describe(image, boxes)
        if self._selection is not None:
            self._take_selection(image, self._selection, boxes, descriptors)
        self.in_view, perhaps_chosen = self._match(boxes, scores, descriptors)
        clear = _uncovered(boxes, scores)
        for index, box in enumerate(boxes):
            if track := self.in_view.get(index):
                track.update(box, descriptors[index], self._period, clear[index])
            elif scores[index] >= NEW_TRACK_SCORE and index != perhaps_chosen:
                self.in_view[index] = Track(box, descriptors[index])
                self._others.append(self.in_view[index])
        self._likeliest = None
        if self.chosen and self.chosen.unseen and len(boxes):
            self._likeliest = boxes[self.chosen.look_distances(descriptors).argmin()]
        # In grey, too many people look alike to know one again after an absence.
        longest = math.inf if appearance.has_colour(image) else TRACK_SECONDS
        if self.chosen and 0 < self.chosen.unseen < longest:
            self._look_for_return(self.chosen, image.shape[1])
        chosen = next((i for i, track in self.in_view.items() if track is self.chosen), None)
        if self.chosen and chosen is not None:
            if self._has_passed_to_stranger(self.chosen):
                self._break_track(self.chosen, chosen)
                chosen = None
            elif self._has_rival(chosen, boxes, descriptors):
                chosen = None
            else:
                distance = self.chosen.gallery.distance(descriptors[chosen])
                is_plain = bool(scores[chosen] >= PLAIN_SCORE and distance <= PLAIN_DISTANCE)
                self._remember(self.chosen, is_plain, (clear > CLEAR) & (scores > CLEAR_SCORE))
        strangers = [index for index, track in self.in_view.items() if track in self._strangers]
        return Identities(chosen, strangers)

    def _take_selection(
        self, image: np.ndarray, box: np.ndarray, boxes: np.ndarray, descriptors: np.ndarray
    ) -> None:
        """A detection's box is better than a drawn one. With none, one may come in a moment."""
        drawn = appearance.describe(image, box[None])[0]
        overlaps = iou(box[None], boxes)[0]
        inside = intersections(box[None], boxes)[0] / areas(boxes)
        is_loose = np.count_nonzero(inside > OVERLAP) == 1 and inside.max() > CLEAR
        if overlaps.max(initial=0) > (LOOSE_SELECTION_IOU if is_loose else SELECTION_IOU):
            track = Track(boxes[overlaps.argmax()], descriptors[overlaps.argmax()])
        else:
            track = Track(box, drawn)
        self._others = [track]
        self.choose(track)
        track.gallery.add(drawn, CHOSEN_LOOKS)

    def _match(
        self, boxes: np.ndarray, scores: np.ndarray, descriptors: np.ndarray
    ) -> tuple[dict[int, Track], int | None]:
        """Each matched detection's track, and the detection that may be the chosen person's."""
        chosen = self.chosen if self.chosen and self.chosen.unseen < TRACK_SECONDS else None
        tracks = [*filter(None, [chosen]), *self._others]
        if not (tracks and len(boxes)):
            return {}, None
        looks = appearance.distances(np.array([track.descriptor for track in tracks]), descriptors)
        if chosen:
            looks[0] = self._distances_from_chosen(chosen, descriptors, scores)
        log_odds = (
            motion_log_odds(tracks, boxes)
            + LOOK_WEIGHT * (SAME_LOOK - looks)
            + SCORE_WEIGHT * (scores - NEW_TRACK_SCORE)
            - MISS_PENALTY * np.array([[track.unseen] for track in tracks])
        )
        probabilities = match_probabilities(log_odds)
        matches = {}
        for track, own in zip(tracks, probabilities, strict=True):
            if track is not chosen and own.max() > 0.5:
                matches[int(own.argmax())] = track
        best = int(probabilities[0].argmax())
        same_person = iou(boxes[[best]], boxes)[0] > SAME_PERSON_IOU
        if chosen and probabilities[0, same_person].sum() > SURE:
            matches[best] = chosen
        return matches, best if chosen and probabilities[0, best] > PERHAPS else None

    def _distances_from_chosen(
        self, chosen: Track, descriptors: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        """Infinite for those who are too unlike them, or more like a stranger."""
        distances = chosen.look_distances(descriptors)
        unbroken = chosen.unseen < UNBROKEN_SECONDS
        limit = MAX_UNBROKEN_DISTANCE if unbroken else MAX_RESUMING_DISTANCE
        margin = STRANGER_MARGIN if unbroken else 0.0
        alike = distances < np.where(scores < NEW_TRACK_SCORE, MAX_FAINT_DISTANCE, limit)
        alike[alike] = distances[alike] < self._stranger_distances(descriptors[alike]) + margin
        return np.where(alike, distances, np.inf)

    def _stranger_distances(self, descriptors: np.ndarray) -> np.ndarray:
        known = [stranger.gallery.descriptors for stranger in self._strangers]
        between = appearance.distances(descriptors, np.vstack([descriptors[:0], *known]))
        return np.asarray(between.min(axis=1, initial=1.0))

    def _look_for_return(self, chosen: Track, width: int) -> None:
        if not (tracks := list(self.in_view.values())):
            return
        distances = self._stranger_distances(np.array([track.descriptor for track in tracks]))
        if best := find_returned(chosen, tracks, self._strangers, distances, width, self._period):
            self._others.remove(best)
            if best in self._strangers:  # a stranger's track had passed to them
                self._strangers.remove(best)
                chosen.gallery, best.gallery = best.gallery, chosen.gallery
                self._strangers.append(chosen)
            else:
                best.gallery = chosen.gallery
            self.chosen = best
            self._earlier_looks = deque([best.gallery.descriptors], EARLIER_FRAMES)

    def _has_passed_to_stranger(self, chosen: Track) -> bool:
        """Where two people cross or part, a track may leave with the wrong one, and adapt to their
        looks. Then it is more like a stranger than like its own gallery, or another track is more
        like that gallery as it was a moment ago."""
        earlier = self._earlier_looks[0]
        tracks = [track for track in self.in_view.values() if track.seen or track is chosen]
        descriptors = np.array([track.descriptor for track in tracks])
        distances = dict(
            zip(tracks, appearance.distances(descriptors, earlier).min(1), strict=True)
        )
        best = min(distances, key=distances.__getitem__)
        if distances[best] < min(distances[chosen] - SWAP_MARGIN, RETURN_DISTANCE):
            chosen.gallery.descriptors = earlier
            best.gallery = appearance.Gallery()
            return True
        own = chosen.gallery.distance(chosen.descriptor)
        return bool(self._stranger_distances(chosen.descriptor[None])[0] + SWAP_MARGIN < own)

    def _has_rival(self, index: int, boxes: np.ndarray, descriptors: np.ndarray) -> bool:
        """Whether someone else in this frame looks more as the chosen person did a moment ago.

        Just after a return that may be anyone in view. Later it is only someone close by.
        """
        distances = appearance.distances(descriptors, self._earlier_looks[0]).min(axis=1)
        others = iou(boxes[[index]], boxes)[0] < SAME_PERSON_IOU
        if len(self._earlier_looks) == EARLIER_FRAMES:
            middles = (boxes[:, 0] + boxes[:, 2]) / 2
            _, top, _, bottom = boxes[index]
            others &= np.abs(middles - middles[index]) < SWAP_RADIUS * (bottom - top)
        return bool((others & (distances < distances[index])).any())

    def _break_track(self, chosen: Track, index: int) -> None:
        track = self.in_view[index] = Track(chosen.box, chosen.descriptor)
        self._others.append(track)
        chosen.descriptor = chosen.gallery.descriptors[-1]
        chosen.unseen = TRACK_SECONDS
        self._earlier_looks = deque([chosen.gallery.descriptors], EARLIER_FRAMES)

    def _remember(self, chosen: Track, is_plain: bool, clear: np.ndarray) -> None:
        """Only while the chosen person is in plain view is it certain who everyone else is not."""
        for track in [chosen, *self._others]:
            track.evidence = 0.0
        self._earlier_looks.append(chosen.gallery.descriptors)
        others = [track for track in self._others if track.seen and track.unseen < RECENT_SECONDS]
        boxes = np.reshape([track.expected_box for track in others], (-1, 4))
        shared = intersections(chosen.box[None], boxes)[0]
        apart = {
            track
            for track, area, size in zip(others, shared, areas(boxes), strict=True)
            if is_plain and area < OVERLAP * min(size, areas(chosen.box))
        }
        is_alone = (shared < OVERLAP * areas(chosen.box)).all()
        for index, track in self.in_view.items():
            track.apart_seconds = track.apart_seconds + self._period if track in apart else 0.0
            if track.apart_seconds > APART_SECONDS and track not in self._strangers:
                self._strangers.append(track)
            if clear[index] and track in apart:
                track.gallery.add(track.descriptor, STRANGERS_LOOKS)
            elif clear[index] and track is chosen and is_alone:
                track.gallery.add(track.descriptor, CHOSEN_LOOKS)


def _uncovered(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The share of each box that nobody nearer covers. Whoever's feet are lower is nearer."""
    nearer = (boxes[:, 3] >= boxes[:, 3, None]) & (scores >= NEW_TRACK_SCORE)
    np.fill_diagonal(nearer, False)
    return 1 - (intersections(boxes, boxes) * nearer).max(axis=1, initial=0) / areas(boxes)
