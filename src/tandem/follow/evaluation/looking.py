"""Running a policy over images, videos and bags, and drawing what it saw."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np

from tandem.bags.locating import is_bag
from tandem.errors import TandemError
from tandem.follow.control.states import Decision
from tandem.follow.fit import Framer
from tandem.follow.follower import Follower
from tandem.follow.people.drawing import mark_strangers
from tandem.follow.people.policy import RawFramer
from tandem.follow.perception.detector import Box
from tandem.follow.pictures.yolo import images_in
from tandem.vision.calibration import Calibration
from tandem.vision.sources import FrameSource, is_camera

if TYPE_CHECKING:
    from tandem.vision.video.bag_frames import BagFrames

LEAST_WIDTH = 480
"""Pixels. Smaller images are enlarged to be written on."""
GREEN, RED = (40, 220, 60), (255, 90, 70)


class Looked(NamedTuple):
    image: np.ndarray
    seconds: float | None
    """Into its video."""
    decision: Decision
    box: Box | None
    """The leader's, in the image."""

    def summary(self) -> dict[str, Any]:
        speed, turn, state, leader = self.decision
        found: dict[str, Any] = {} if self.seconds is None else {"seconds": self.seconds}
        found["seen"] = leader is not None
        if leader:
            bearing = math.degrees(leader.bearing)
            found |= {"gap": leader.gap, "bearing_deg": bearing, "confidence": leader.confidence}
            found["box"] = self.box and [round(part, 1) for part in self.box]
        if strangers := self.decision.strangers:
            found["strangers"] = [[round(part, 1) for part in box] for box in strangers]
        command = {"speed": speed, "side_speed": self.decision.velocity.left, "turn_rate": turn}
        return found | command | {"state": state.name.lower()}


def files_of(inputs: Sequence[Path], cameras: bool = False) -> list[Path]:
    """With each folder but a bag's replaced by its images, in the order of their names."""
    found = []
    for path in inputs:
        if not (path.is_file() or path.is_dir() or (cameras and is_camera(str(path)))):
            raise TandemError(
                f"{path} is no file or folder; give images, a folder, a video or a bag"
            )
        if not (own := images_in(path) if path.is_dir() and not is_bag(path) else [path]):
            raise TandemError(f"{path} holds no images; give a folder of PNG or JPEG files")
        found += own
    return found


def look_through(
    follower: Follower,
    source: "FrameSource | BagFrames",
    calibration: Calibration | None,
    selection: Box | None = None,
) -> Iterator[Looked]:
    """An image is judged alone, and a video as a stream that nothing is driven by."""
    follower.reset()
    if selection:
        follower.select(selection)
    follower.framer = framer = follower.framer.through(source.calibration(calibration))
    for frame in source:
        seconds = None if source.kind == "image" else frame.seconds
        try:
            if seconds is None:
                decision = follower.look(frame.image)
            else:
                decision = follower.step(frame.image, seconds, moving=False)
        except TandemError as error:
            raise TandemError(f"{source.name}: {error}") from error
        box = decision.leader.box if decision.leader else None
        yield Looked(
            frame.image, seconds, decision, box and box_in_image(box, framer, frame.image.shape)
        )


def box_in_image(box: Box, framer: Framer, shape: tuple[int, ...]) -> Box:
    """From a box in the task's frame, to that in the image of `shape` which it was made from."""
    if isinstance(framer, RawFramer):
        return box
    camera = framer.camera
    shares = np.array([[0, 0.5], [1, 0.5], [0.5, 0], [0.5, 1]])  # the middles of its four sides
    pixels = box[:2] + shares * box[2:]
    rays = (pixels - (camera.width / 2, camera.height / 2)) / camera.focal_length
    sides = framer.lens(shape).project(np.column_stack([rays, np.ones(4)]))[range(4), [0, 0, 1, 1]]
    left, right, top, bottom = (sides + 0.5).clip(0, np.repeat(shape[1::-1], 2)).tolist()
    return Box(left, top, right - left, bottom - top)


def drawn_on(
    image: np.ndarray, boxes: Sequence[Box], lines: Sequence[str], width: int
) -> np.ndarray:
    """A copy of an RGB image, `width` pixels wide, with boxes and lines of text."""
    zoom = width / image.shape[1]
    drawn: np.ndarray = cv2.resize(
        image, (width, 2 * round(zoom * len(image) / 2)), interpolation=cv2.INTER_AREA
    )
    for box in boxes:
        cv2.rectangle(drawn, [round(zoom * part) for part in box], GREEN, max(width // 240, 2))
    size = max(width / 1000, 0.45)
    drawn[: round(size * (36 * len(lines) + 10))] //= 3
    for index, line in enumerate(lines, 1):
        at = 4, round(36 * size * index)
        colour = GREEN if boxes else RED
        cv2.putText(drawn, line, at, cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)
    return drawn


def annotated(looked: Looked) -> np.ndarray:
    speed, turn, state, leader = looked.decision
    lines = [f"{speed:+.2f} m/s, {turn:+.2f} rad/s", state.value.partition(";")[0]]
    if leader:
        lines[0] = f"{leader.gap:.3f} m, {math.degrees(leader.bearing):+.1f} deg: {lines[0]}"
    width = max(looked.image.shape[1] // 2 * 2, LEAST_WIDTH)
    drawn = drawn_on(looked.image, [looked.box] if looked.box else [], lines, width)
    mark_strangers(drawn, looked.decision.strangers, width / looked.image.shape[1])
    return drawn
