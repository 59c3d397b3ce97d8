"""Making many pictures of a user's few boxed frames."""

import math
import random
from collections.abc import Sequence

import cv2
import numpy as np

from tandem.follow.perception import views
from tandem.follow.perception.geometry import Geometry
from tandem.follow.perception.sight import Sight
from tandem.follow.pictures.faults import develop
from tandem.follow.pictures.picture import Label, Picture, share_in_frame
from tandem.follow.pictures.sprites import Sprite
from tandem.follow.pictures.studio import Own
from tandem.follow.pictures.yolo import Boxed
from tandem.follow.task.definition import Task

MOST_CUT_OUTS, CUT_OUT_PIXELS, CUT_OUT_MARGIN = 40, 64, 1.3


class BoxedPhotos:
    def __init__(self, photos: Sequence[Boxed], task: Task) -> None:
        camera, self._leader = task.camera, task.leader_robot
        self._focal, geometry = camera.focal_length, Geometry(task)
        self._sizes = np.geomspace(0.005, 1.2, 200)
        self._outlines = np.maximum.accumulate([geometry.outline(size) for size in self._sizes])
        self._middle = (np.array([camera.width, camera.height]) - 1) / 2
        self._with = [photo for photo in photos if photo.whole.any()]
        self._without = [photo for photo in photos if not len(photo.boxes)]

    def picture(self, rng: random.Random) -> Picture:
        """One of them as if the camera had been turned and zoomed, and in other light."""
        photo = rng.choice(self._without if self._without and rng.random() < 0.5 else self._with)
        zoom, mirror = math.exp(rng.gauss(0, 0.3)), rng.choice((1, -1))
        scale = np.array([mirror * zoom, zoom])
        shift = np.array([rng.gauss(0, 0.3), rng.gauss(0, 0.15)]) * self._middle / self._focal
        if len(photo.boxes) and rng.random() < 0.6:  # about the leader, wherever that was
            shift[0] -= scale[0] * rng.choice(photo.boxes)[:2].mean()
        offset = self._middle * (1 - scale) + self._focal * shift
        warp = np.column_stack([np.diag(scale), offset])
        light: np.ndarray = photo.frame.astype(np.float32) / 255
        if zoom < 0.8:
            light = cv2.GaussianBlur(light, (0, 0), 0.4 / zoom)
        light = cv2.warpAffine(light, warp, light.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        labels = []
        for box, whole in zip(photo.boxes, photo.whole, strict=True):
            spot = self._spot_of(box * scale.repeat(2) + shift.repeat(2), self._cut(box))
            if (shown := share_in_frame(spot, light.shape, self._focal)) > 0:
                labels.append(Label(spot, whole and shown > 0.5, exact=False))
        frame = develop(light, rng) if rng.random() < 0.6 else cv2.convertScaleAbs(light, alpha=255)
        return Picture(frame, self._focal, labels)

    def own(self, sight: Sight | None) -> Own:
        """The leader cut out, and the rooms. Unless its model says how it looks, it has another
        look than is drawn if `sight` mostly misses it."""
        whole = [(photo.frame, box) for photo in self._with for box in photo.boxes[photo.whole]]
        whole = whole[:: math.ceil(len(whole) / MOST_CUT_OUTS)]
        found = [sight is None or self._finds(sight, frame, box) for frame, box in whole]
        modelled = self._leader.model and self._leader.look == "model"
        return Own(
            [self._cut_out(frame, box) for frame, box in whole],
            [photo.frame for photo in self._without],
            other_look=not modelled and (not self._leader.model or bool(np.mean(found) < 0.3)),
        )

    def _finds(self, sight: Sight, frame: np.ndarray, box: np.ndarray) -> bool:
        spots = (one.spot for one in sight(frame, self._focal) if one.confidence > 0.5)
        return any(
            np.abs(views.correction(self._spot_of(box, self._cut(box)), spot)).max() < 0.5
            for spot in spots
        )

    def _cut_out(self, frame: np.ndarray, box: np.ndarray) -> Sprite:
        spot, side = _spot_round(box), CUT_OUT_PIXELS
        rim, tallness = side / 2 / CUT_OUT_MARGIN, (box[3] - box[2]) / (box[1] - box[0])
        size = side, 2 * round(side * min(max(tallness, 0.5), 3) / 2)
        warp = views.close_up_warp(spot, rim, size, self._focal, self._middle)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        pixels = cv2.warpPerspective(frame, warp, size, None, flags, cv2.BORDER_REPLICATE)
        # GrabCut, told that all outside the box is background and that its core is not.
        down, across = (np.abs(np.arange(n) - (n - 1) / 2) / rim for n in pixels.shape)
        reach = np.maximum(across, down[:, None] / min(tallness, 3))
        kinds = np.select([reach < 0.7, reach < 1], [cv2.GC_FGD, cv2.GC_PR_FGD]).astype(np.uint8)
        cv2.setRNGSeed(0)
        colour, models = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR), np.zeros((2, 1, 65))
        cv2.grabCut(colour, kinds, (0, 0, 1, 1), models[0], models[1], 2, cv2.GC_INIT_WITH_MASK)
        opacity = cv2.GaussianBlur((kinds % 2).astype(np.float32), (0, 0), 0.5)
        image = cv2.merge([opacity * pixels / np.float32(255), opacity])
        return Sprite.of(
            image, CUT_OUT_MARGIN * spot[2], self._spot_of(box, self._cut(box))[2], 0.0
        )

    def _cut(self, box: np.ndarray) -> bool:
        """Whether it reaches the image's top or bottom."""
        return bool(np.abs(box[2:]).max() * self._focal > self._middle[1] - 1)

    def _spot_of(self, box: np.ndarray, cut: bool) -> np.ndarray:
        """By its height, unless it is round: any other robot's width changes as it turns."""
        spot, (length, width, _) = _spot_round(box), self._leader.size.sides
        by_height = not cut and 2 * self._leader.reach > 1.05 * min(length, width)
        half = (
            math.tan(np.ptp(np.arctan(box[2:] / math.hypot(1, spot[0]))) / 2)
            if by_height
            else spot[2]
        )
        return np.append(spot[:2], np.interp(half, self._outlines[:, int(by_height)], self._sizes))


def _spot_round(box: np.ndarray) -> np.ndarray:
    left, right = np.arctan(box[:2])
    middle, half = (left + right) / 2, abs(right - left) / 2
    return views.limited(np.array([math.tan(middle), box[2:].mean(), math.tan(half)]))
