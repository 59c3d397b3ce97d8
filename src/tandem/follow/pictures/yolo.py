"""Folders of images with YOLO boxes: a line for each, of its class, middle, width and height."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tandem.errors import TandemError
from tandem.follow.fit import Framer
from tandem.util import files
from tandem.vision.sources import read_image
from tandem.worlds.kinematic.textures import PHOTO_SUFFIXES

MAX_IMAGES, MAX_LABEL_BYTES, LEAST_WHOLE = 5000, 100_000, 3
CONTACT_SHEET = "contact-sheet.png"
"""An image of this name is not one of the frames."""


class Boxed(NamedTuple):
    frame: np.ndarray
    """As the task's camera would have taken it."""
    boxes: np.ndarray
    """(leaders, 4): left, right, top and bottom, as shares of the focal length."""
    whole: np.ndarray
    """Whether each is clear of the image's left and right sides."""


def images_in(folder: Path) -> list[Path]:
    """Those in `folder` and below it, but for hidden ones."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in PHOTO_SUFFIXES and path.is_file() and path.name != CONTACT_SHEET
        if not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    )


def read_boxed(folder: Path, kind: int | None, framer: Framer) -> tuple[list[Boxed], int]:
    """The frames with their boxes of class `kind`, and that class, which may be the only one."""
    images = images_in(folder)
    if not 1 <= len(images) <= MAX_IMAGES:
        raise TandemError(
            f"{folder} holds {len(images)} images; give a folder of 1 to {MAX_IMAGES}, each with a "
            "YOLO .txt of boxes, such as `tandem follow label` writes"
        )
    labels = [_read_labels(_label_file(image)) for image in images]
    classes = sorted({int(row[0]) for rows in labels for row in rows})
    if kind is None and len(classes) == 1:
        [kind] = classes
    if kind is None or kind not in classes:
        mend = f"choose --leader-class among {classes}" if classes else "box the leader in some"
        has = f"boxes of {len(classes)} classes" if kind is None else f"no box of class {kind}"
        raise TandemError(f"{folder} has {has}; {mend}")
    boxed = [
        _framed(image, rows[rows[:, 0] == kind, 1:], framer)
        for image, rows in zip(images, labels, strict=True)
    ]
    if (whole := sum(int(one.whole.sum()) for one in boxed)) < LEAST_WHOLE:
        raise TandemError(
            f"{folder} has {whole} boxes of class {kind} that are clear of the image's sides; "
            f"give {LEAST_WHOLE} at least, and better 20"
        )
    return boxed, kind


def label_line(box: np.ndarray, shape: tuple[int, ...]) -> str:
    """For class 0, and a box of left, right, top and bottom in pixels."""
    left, right, top, bottom = ((box + 0.5) / np.repeat(shape[1::-1], 2)).clip(0, 1)
    numbers = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
    return "0 " + " ".join(f"{number:.5f}" for number in numbers) + "\n"


def _label_file(image: Path) -> Path:
    """Beside the image, or in a folder `labels` that mirrors `images`."""
    beside, parts = image.with_suffix(".txt"), list(image.with_suffix(".txt").parts)
    if "images" in parts and not beside.exists():
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    if not Path(*parts).exists():
        raise TandemError(
            f"{image} has no {beside.name}; give it one, which is empty if it shows no leader"
        )
    return Path(*parts)


def _read_labels(path: Path) -> np.ndarray:
    text = files.read_bytes(path, MAX_LABEL_BYTES).decode("utf-8-sig", errors="replace")
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := line.partition("#")[0].split()):
            continue
        try:  # a detector's own output has its confidence last
            kind, *box = row = [float(word) for word in words[: 5 if len(words) == 6 else None]]
        except ValueError:
            kind, box = math.nan, []
        shares = len(box) == 4 and all(0 <= share <= 1.01 for share in box) and min(box[2:]) > 0
        if not (shares and kind >= 0 and kind.is_integer()):
            raise TandemError(
                f"{path}, line {number}: found {line.strip()[:60]!r}; give a class and then the "
                "box's middle, width and height as shares of the image, as in 0 0.5 0.5 0.3 0.2, "
                "in a UTF-8 file"
            )
        rows.append(row)
    return np.reshape(rows, (-1, 5))


def _framed(path: Path, boxes: np.ndarray, framer: Framer) -> Boxed:
    image = read_image(path)
    try:
        frame, lens = framer(image), framer.lens(image.shape)
    except TandemError as error:
        raise TandemError(f"{path}: {error}") from error
    sides = np.array([[-0.5, 0], [0.5, 0], [0, -0.5], [0, 0.5]])
    shares = boxes[:, None, :2] + sides * boxes[:, None, 2:]
    edges = lens.rays(shares * image.shape[1::-1] - 0.5)[:, range(4), [0, 0, 1, 1]]
    whole = (shares[:, 0, 0] > 0.005) & (shares[:, 1, 0] < 0.995)
    known = np.isfinite(edges).all(axis=1)
    return Boxed(frame, edges[known], whole[known])
