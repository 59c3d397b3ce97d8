"""Proposing boxes for a video's frames, and the folder that they are kept in."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tandem.errors import TandemError
from tandem.follow.control.camera_faults import image_fault
from tandem.follow.evaluation.looking import box_in_image, drawn_on
from tandem.follow.fit import Framer
from tandem.follow.labelling.box_tracker import LEAST_SIDE, BoxTracker
from tandem.follow.perception.detector import Box
from tandem.follow.pictures.yolo import CONTACT_SHEET, UNBOXED, label_line
from tandem.follow.policy import Policy, knows, nearest_shipped
from tandem.follow.standard import task_for
from tandem.robots.robot_file import read_robot
from tandem.util import files
from tandem.util.meter import meter
from tandem.vision.calibration import Calibration
from tandem.vision.video.footage import open_frames
from tandem.vision.video.recording import write_image

PROPOSED_ABOVE = 0.5
"""The confidence that a policy's box needs."""
BACKBONE_POLICY = "nao"
"""A shipped policy that holds the pretrained features."""
COLUMNS, TILE_WIDTH = 8, 200


class Proposal(NamedTuple):
    image: np.ndarray
    boxes: list[Box] | None
    """Empty if it shows no leader, and None if that is not known."""
    lens: Calibration | None = None
    source: Path | None = None


def policy_for(policy_or_robot: str) -> Policy | None:
    """That policy or, for a robot file, the shipped one that knows its look, if there is one."""
    if Path(policy_or_robot).suffix.lower() not in (".yaml", ".yml"):
        return Policy.load("front" if policy_or_robot.lower() == "epuck" else policy_or_robot)
    task = task_for(robot=read_robot(policy_or_robot))
    shipped = Policy.load(nearest_shipped(task))
    if not knows(shipped.task, task)[0]:
        return None
    return replace(shipped, header=shipped.header.model_copy(update={"task": task}))


def frames_of(
    paths: Sequence[Path], topic: str | None, calibration: Calibration | None = None
) -> Iterator[Proposal]:
    for path in paths:
        with open_frames(path, topic, overhead=False) as source:
            lens = source.calibration(calibration)
            yield from (Proposal(frame.image, None, lens, path) for frame in source)


def sample(frames: Iterable[Proposal], most: int) -> list[Proposal]:
    """The first, and an even chance for the others, in bounded memory (reservoir sampling)."""
    rng = random.Random(0)
    kept = {}
    for index, frame in enumerate(meter(frames, unit="frame")):
        if (place := index if index < most else rng.randint(1, index)) < most:
            kept[place] = index, frame
    return [frame for _, frame in sorted(kept.values(), key=lambda entry: entry[0])]


def tracked(frames: Iterable[Proposal], first_box: Box) -> Iterator[Proposal]:
    """With `first_box` carried from each frame to the next."""
    tracker = None
    for frame in frames:
        if tracker:
            box = tracker.find(frame.image)
        else:
            box = _checked(first_box, frame.image)
            sight = Policy.load(BACKBONE_POLICY).sight
            assert sight
            tracker = BoxTracker(sight, frame.image, box)
        yield frame._replace(boxes=[box] if box else None)


def _checked(box: Box, image: np.ndarray) -> Box:
    height, width = image.shape[:2]
    inside = 0 < box.x + box.width / 2 < width and 0 < box.y + box.height / 2 < height
    if not (
        inside
        and LEAST_SIDE <= box.width <= 1.2 * width
        and LEAST_SIDE <= box.height <= 1.2 * height
    ):
        raise TandemError(
            f"--select {','.join(f'{part:g}' for part in box)} does not fit the first frame, which "
            f"is {width}x{height}; give the left, top, width and height of a box in it, of "
            f"{LEAST_SIDE:g} pixels or more"
        )
    return box


def detected(frames: Iterable[Proposal], policy: Policy) -> list[Proposal]:
    """With the boxes that a policy's sight proposes. Blank frames are left out."""
    if not (detector := policy.detector()):
        raise TandemError(f"{policy.path} has no sight to propose boxes; give one with --select")
    framer = Framer(policy.task, None, detector.colour)
    proposals = []
    for frame in frames:
        framer = framer.through(frame.lens)
        try:
            framed = framer(frame.image)
        except TandemError as error:
            raise TandemError(f"{frame.source}: {error}") from error
        if not image_fault(framed):
            found = (one for one in detector.detect(framed) if one.confidence > PROPOSED_ABOVE)
            boxes = [box_in_image(one.box, framer, frame.image.shape) for one in found if one.box]
            proposals.append(frame._replace(boxes=boxes or None))
    if not proposals:
        raise TandemError("every frame is blank or mostly noise; film the leader again")
    return proposals


def check_folder(folder: Path) -> None:
    """A folder with anything in it may hold labels that someone has checked."""
    files.check_outputs([folder / CONTACT_SHEET])
    if folder.is_dir() and any(folder.iterdir()):
        raise TandemError(f"{folder} is not empty; give a new folder, such as one inside it")


def write_proposals(folder: Path, proposals: Sequence[Proposal]) -> None:
    """All of them or none, so that the same command can be given again after a full disk."""
    written = []
    try:
        tiles = []
        for number, (image, boxes, *_) in enumerate(proposals):
            name = f"{number:03}"
            written.append(folder / (UNBOXED if boxes is None else "") / f"{name}.png")
            write_image(written[-1], image)
            if boxes is not None:
                written.append(folder / f"{name}.txt")
                lines = "".join(label_line(box, image.shape) for box in boxes)
                files.write_bytes(written[-1], lines.encode())
            note = ": needs a box" if boxes is None else "" if boxes else ": no leader"
            tiles.append(drawn_on(image, boxes or [], [name + note], TILE_WIDTH))
        write_image(folder / CONTACT_SHEET, _contact_sheet(tiles))
    except BaseException:
        for path in written:
            path.unlink(missing_ok=True)
        with suppress(OSError):
            (folder / UNBOXED).rmdir()
        raise


def _contact_sheet(tiles: Sequence[np.ndarray]) -> np.ndarray:
    height = max(map(len, tiles))
    sheet = np.zeros((math.ceil(len(tiles) / COLUMNS) * height, COLUMNS * TILE_WIDTH, 3), np.uint8)
    for number, tile in enumerate(tiles):
        row, column = divmod(number, COLUMNS)
        top, left = row * height, column * TILE_WIDTH
        sheet[top : top + len(tile), left : left + TILE_WIDTH] = tile
    return sheet
