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
from tandem.follow.follower import Follower
from tandem.follow.perception.detector import Detection
from tandem.follow.pictures.yolo import images_in
from tandem.vision.sources import FrameSource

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

    def summary(self) -> dict[str, Any]:
        speed, turn, state, leader = self.decision
        found: dict[str, Any] = {} if self.seconds is None else {"seconds": self.seconds}
        found["seen"] = leader is not None
        if leader:
            bearing = math.degrees(leader.bearing)
            found |= {"gap": leader.gap, "bearing_deg": bearing, "confidence": leader.confidence}
        command = {"speed": speed, "side_speed": self.decision.velocity.left, "turn_rate": turn}
        return found | command | {"state": state.name.lower()}


def files_of(inputs: Sequence[Path]) -> list[Path]:
    """With each folder but a bag's replaced by its images, in the order of their names."""
    found = []
    for path in inputs:
        if not (path.is_file() or path.is_dir()):
            raise TandemError(
                f"{path} is no file or folder; give images, a folder, a video or a bag"
            )
        if not (own := images_in(path) if path.is_dir() and not is_bag(path) else [path]):
            raise TandemError(f"{path} holds no images; give a folder of PNG or JPEG files")
        found += own
    return found


def look_through(follower: Follower, source: "FrameSource | BagFrames") -> Iterator[Looked]:
    """An image is judged alone, and a video as a stream that nothing is driven by."""
    follower.reset()
    for frame in source:
        try:
            if source.kind == "image":
                looked = Looked(frame.image, None, follower.look(frame.image))
            else:
                decision = follower.step(frame.image, frame.seconds, moving=False)
                looked = Looked(frame.image, frame.seconds, decision)
        except TandemError as error:
            raise TandemError(f"{source.name}: {error}") from error
        yield looked


def box_of(follower: Follower, robot: Detection, shape: tuple[int, ...]) -> np.ndarray:
    """Its left, right, top and bottom pixels in an image of `shape`."""
    camera = follower.policy.task.camera
    if not robot.box:
        return np.zeros(4)
    x, y, width, height = robot.box
    shares = np.array([[0, 0.5], [1, 0.5], [0.5, 0], [0.5, 1]])  # the middles of its four sides
    offsets = (x - camera.width / 2, y - camera.height / 2) + shares * (width, height)
    rays = np.column_stack([offsets / camera.focal_length, np.ones(4)])
    return follower.framer.lens(shape).project(rays)[range(4), [0, 0, 1, 1]]


def drawn_on(
    image: np.ndarray, boxes: Sequence[np.ndarray], lines: Sequence[str], width: int
) -> np.ndarray:
    """A copy of an RGB image, `width` pixels wide, with boxes and lines of text."""
    zoom = width / image.shape[1]
    drawn: np.ndarray = cv2.resize(
        image, (width, 2 * round(zoom * len(image) / 2)), interpolation=cv2.INTER_AREA
    )
    for box in boxes:
        left, right, top, bottom = (zoom * (box + 0.5)).clip(-9999, 9999).astype(int).tolist()
        cv2.rectangle(drawn, (left, top), (right, bottom), GREEN, max(width // 240, 2))
    size = max(width / 1000, 0.45)
    drawn[: round(size * (36 * len(lines) + 10))] //= 3
    for index, line in enumerate(lines, 1):
        at, colour = (4, round(36 * size * index)), GREEN if boxes else RED
        cv2.putText(drawn, line, at, cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)
    return drawn


def annotated(follower: Follower, looked: Looked) -> np.ndarray:
    (speed, turn, state, leader), image = looked.decision, looked.image
    lines, boxes = [f"{speed:+.2f} m/s, {turn:+.2f} rad/s", state.value.partition(";")[0]], []
    if leader:
        boxes = [box_of(follower, leader, image.shape)]
        lines[0] = f"{leader.gap:.3f} m, {math.degrees(leader.bearing):+.1f} deg: {lines[0]}"
    return drawn_on(image, boxes, lines, max(image.shape[1] // 2 * 2, LEAST_WIDTH))
