"""Proposing boxes for a video's frames, for a person to check and `--leader-photos` to read."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tandem.errors import TandemError
from tandem.follow.control.camera_faults import image_fault
from tandem.follow.evaluation.looking import box_of, drawn_on
from tandem.follow.follower import Follower
from tandem.follow.pictures.yolo import CONTACT_SHEET, label_line
from tandem.util import files
from tandem.vision.video.footage import open_frames
from tandem.vision.video.recording import write_image

PROPOSED, DOUBTED = 0.5, 0.1
"""A frame is boxed above the first confidence and called empty below the second, or left out."""
COLUMNS, TILE_WIDTH = 8, 200


class Proposal(NamedTuple):
    image: np.ndarray
    boxes: list[np.ndarray]


def propose(
    follower: Follower, sources: Sequence[Path], empty: Sequence[Path], most: int
) -> list[Proposal]:
    """Up to `most` frames from all through the files. Those of `empty` have no leader in them."""
    if not (detector := follower.policy.detector()):
        raise TandemError(
            f"{follower.policy.path} has no sight to propose boxes; use epuck2 or front"
        )
    proposals = []
    from_empty = _sample(empty, most // 2)
    for path, image in _sample(sources, most - len(from_empty)) + from_empty:
        try:
            frame = follower.framer(image)
        except TandemError as error:
            raise TandemError(f"{path}: {error}") from error
        sightings = [] if path in empty else detector.detect(frame)
        boxes = [box_of(follower, s, image.shape) for s in sightings if s.confidence > PROPOSED]
        if not image_fault(frame) and (boxes or all(s.confidence < DOUBTED for s in sightings)):
            proposals.append(Proposal(image, boxes))
    if not proposals:
        raise TandemError(f"no frame of {sources[0]} is clear enough to label; film it again")
    return sorted(proposals, key=lambda proposal: not proposal.boxes)


def check_folder(folder: Path) -> None:
    """A folder with anything in it may hold labels that someone has checked."""
    files.check_outputs([folder / CONTACT_SHEET])
    if folder.is_dir() and any(folder.iterdir()):
        raise TandemError(f"{folder} is not empty; give a new folder, such as one inside it")


def write_proposals(folder: Path, proposals: Sequence[Proposal]) -> None:
    """All of them or none, so that the same command can be given again after a full disk."""
    try:
        _write_proposals(folder, proposals)
    except BaseException:
        for path in folder.glob("*"):  # it was empty
            path.unlink()
        raise


def _write_proposals(folder: Path, proposals: Sequence[Proposal]) -> None:
    tiles = []
    for number, (image, boxes) in enumerate(proposals):
        name, lines = f"{number:03}", "".join(label_line(box, image.shape) for box in boxes)
        write_image(folder / f"{name}.png", image)
        files.write_bytes(folder / f"{name}.txt", lines.encode())
        tiles.append(drawn_on(image, boxes, [name if boxes else f"{name}: no leader"], TILE_WIDTH))
    height = max(map(len, tiles))
    sheet = np.zeros((-(-len(tiles) // COLUMNS) * height, COLUMNS * TILE_WIDTH, 3), np.uint8)
    for number, tile in enumerate(tiles):
        top, left = number // COLUMNS * height, number % COLUMNS * TILE_WIDTH
        sheet[top : top + len(tile), left : left + TILE_WIDTH] = tile
    write_image(folder / CONTACT_SHEET, sheet)


def _sample(paths: Sequence[Path], most: int) -> list[tuple[Path, np.ndarray]]:
    """An even chance for every frame, in one pass and bounded memory (reservoir sampling)."""
    rng, kept = random.Random(0), {}
    for index, frame in enumerate(_frames(paths)):
        if (place := index if index < most else rng.randint(0, index)) < most:
            kept[place] = index, frame
    return [frame for _, frame in sorted(kept.values(), key=lambda entry: entry[0])]


def _frames(paths: Sequence[Path]) -> Iterator[tuple[Path, np.ndarray]]:
    for path in paths:
        with open_frames(path, overhead=False) as source:
            yield from ((path, frame.image) for frame in source)
