"""Making many pictures of a user's few boxed frames."""

import math
import random
from collections.abc import Sequence

import cv2
import numpy as np

from tandem.follow.networks.sight import SightShape
from tandem.follow.perception import views
from tandem.follow.perception.boxes import BoxGeometry, circle_across, foreground
from tandem.follow.perception.sight import Sight
from tandem.follow.pictures.faults import with_camera_faults
from tandem.follow.pictures.generator import UserImages
from tandem.follow.pictures.picture import Label, Picture, share_in_frame
from tandem.follow.pictures.sprites import Sprite
from tandem.follow.pictures.yolo import BoxedFrame
from tandem.follow.task.definition import Task

MOST_CUT_OUTS = 40
CUT_OUT_PIXELS = 64
CUT_OUT_MARGIN = 1.3
"""A cut-out's width, over its box's."""
EMPTY_SHARE = 0.3
SIZES = (-1.2, 0.8)
"""The logs of the sizes that leaders are zoomed to, over their size in the formation."""
ZOOMS = (0.35, 2.4)
STRETCHES = 4
"""Of each cut-out."""
DECOYS_PER_CUT_OUT = 4
STRETCH_STD = 0.15
"""A robot that is not round changes in width as it turns."""


class BoxedPhotos:
    def __init__(self, photos: Sequence[BoxedFrame], task: Task, shape: SightShape) -> None:
        self._shape = shape
        self._leader = task.leader_robot
        self._geometry = BoxGeometry(task)
        self._focal_length = task.camera.focal_length
        self._middle = (np.array([task.camera.width, task.camera.height]) - 1) / 2
        self._usual_size = task.look.radius / (task.formation.gap - task.camera.mount_ahead)
        self._smallest = 1.5 * shape.input.smallest_spot(task.camera.focal_length)
        self._with_leader = [photo for photo in photos if self._usable(photo)] or [
            photo for photo in photos if photo.whole.any()
        ]
        self._empty = [photo for photo in photos if not len(photo.boxes)]

    def picture(self, rng: random.Random) -> Picture:
        """One of them as if the camera had been turned and zoomed, and in other light."""
        empty = self._empty and rng.random() < EMPTY_SHARE
        photo = rng.choice(self._empty if empty else self._with_leader)
        zoom = math.exp(rng.gauss(0, 0.35))
        shift = np.array([rng.uniform(-0.8, 0.8), rng.gauss(0, 0.15)]) * self._middle
        shift /= self._focal_length
        middle = np.zeros(2)
        if (boxes := self._usable(photo)) and rng.random() < 0.8:  # bring one to any distance
            box, _ = rng.choice(boxes)
            size = self._spot(box, cut=False)[2]
            zoom = float(np.clip(self._usual_size * math.exp(rng.uniform(*SIZES)) / size, *ZOOMS))
            middle = box.reshape(2, 2).mean(axis=1)
            shift[1] += middle[1]
        scale = zoom * np.array([rng.choice((1, -1)) * self._stretch(rng), 1])
        shift -= scale * middle
        offset = self._middle * (1 - scale) + self._focal_length * shift
        frame = photo.frame if zoom > 0.8 else cv2.GaussianBlur(photo.frame, (0, 0), 0.4 / zoom)
        warp = np.column_stack([np.diag(scale), offset])
        frame = cv2.warpAffine(frame, warp, frame.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
        labels = []
        for box, whole, cut in zip(photo.boxes, photo.whole, photo.cut, strict=True):
            spot = self._spot(box * scale.repeat(2) + shift.repeat(2), cut)
            if (shown := share_in_frame(spot, frame.shape, self._focal_length)) > 0:
                sharp = min(spot[2], spot[2] / zoom) > self._smallest
                distinct = whole and sharp and shown > 0.5 and self._in_frame(box)
                labels.append(Label(spot, distinct, exact=False))
        if rng.random() < 0.6:
            frame = with_camera_faults(frame.astype(np.float32) / 255, rng)
        return Picture(frame, self._focal_length, labels)

    def user_images(self, sight: Sight | None) -> UserImages:
        """The leader cut out, and the rooms. Unless its model says how it looks, it has another
        look than is drawn if `sight` mostly misses it."""
        leaders = [
            (photo.frame, box, self._spot(box, cut))
            for photo in self._with_leader
            for box, cut in self._usable(photo)
        ]
        leaders = [one for one in leaders if one[2][2] > self._smallest] or leaders
        leaders = leaders[:: max(math.ceil(len(leaders) / MOST_CUT_OUTS), 1)]
        other_look = not self._leader.model
        if self._leader.look == "epuck" and sight:
            found = sum(self._finds(sight, frame, spot) for frame, _, spot in leaders)
            other_look = found < 0.3 * len(leaders)
        rng = random.Random(0)
        rooms = [photo.frame for photo in self._empty]
        cut_outs = []
        decoys = []
        for frame, box, spot in leaders:
            image, half_width = self._cut_out(frame, box, spot)
            for _ in range(STRETCHES):
                width = 2 * round(CUT_OUT_PIXELS / 2 * self._stretch(rng))
                stretched = cv2.resize(image, (width, len(image)))
                wide = half_width * width / CUT_OUT_PIXELS
                cut_outs.append(Sprite.of(stretched, wide, spot[2], 0.0))
                for room in rng.sample(rooms, min(len(rooms), DECOYS_PER_CUT_OUT)):
                    decoys.append(Sprite.of(_filled(stretched, room, rng), wide, spot[2], 0.0))
        return UserImages(cut_outs, decoys, rooms, other_look)

    def _usable(self, photo: BoxedFrame) -> list[tuple[np.ndarray, bool]]:
        """The boxes of the leaders that are whole, and whether each is cut at its top or foot."""
        parts = zip(photo.boxes, photo.whole, photo.cut, strict=True)
        return [(box, cut) for box, whole, cut in parts if whole and self._in_frame(box)]

    def _spot(self, box: np.ndarray, cut: bool) -> np.ndarray:
        x, y, size = self._geometry.spot(box, cut)
        return views.limited(np.array([x, y, self._shape.learned_size(size)]))

    def _stretch(self, rng: random.Random) -> float:
        return 1.0 if self._geometry.by_width else math.exp(rng.gauss(0, STRETCH_STD))

    def _in_frame(self, box: np.ndarray) -> bool:
        """A wide lens shows more than the task's frame does."""
        return bool(np.abs(box[:2]).max() * self._focal_length < self._middle[0] + 1)

    def _finds(self, sight: Sight, frame: np.ndarray, truth: np.ndarray) -> bool:
        spots = (one.spot for one in sight(frame, self._focal_length) if one.confidence > 0.5)
        return any(np.abs(views.correction(truth, spot)).max() < 0.5 for spot in spots)

    def _cut_out(
        self, frame: np.ndarray, box: np.ndarray, spot: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """RGB times opacity and opacity, and the tangent of half its width."""
        circle = np.append(spot[:2], circle_across(box)[2])
        rim = CUT_OUT_PIXELS / 2 / CUT_OUT_MARGIN
        tallness = (box[3] - box[2]) / (box[1] - box[0]) * math.hypot(1, spot[0])
        tallness = min(tallness / math.hypot(1, spot[1]), 3)
        size = CUT_OUT_PIXELS, 2 * round(CUT_OUT_PIXELS * max(tallness, 0.5) / 2)
        warp = views.close_up_warp(circle, rim, size, self._focal_length, self._middle)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        pixels = cv2.warpPerspective(frame, warp, size, None, flags, cv2.BORDER_REPLICATE)
        opacity = foreground(pixels, rim * np.array([1, tallness]), core=(0.75, 0.75))
        image = np.dstack([opacity * pixels / np.float32(255), opacity])
        return image, CUT_OUT_MARGIN * circle[2]


def _filled(cut_out: np.ndarray, room: np.ndarray, rng: random.Random) -> np.ndarray:
    """A decoy that has a cut-out's outline, and shows a busy part of an empty `room`."""
    patches = []
    for _ in range(3):
        side = rng.randint(len(room) // 6, len(room) // 2)
        top, left = (rng.randint(0, max(length - side, 0)) for length in room.shape[:2])
        patches.append(room[top : top + side, left : left + side])
    patch = cv2.resize(max(patches, key=np.std), cut_out.shape[1::-1])
    opacity = cut_out[..., 3:]
    return np.dstack([opacity * patch / np.float32(255), opacity])
