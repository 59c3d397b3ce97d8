"""Folders of images with YOLO labels: a line for each object, with its class and its box."""

import logging
import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from tandem.errors import TandemError
from tandem.follow.fit import Framer
from tandem.follow.perception.detector import Box
from tandem.follow.task.definition import Task
from tandem.util import files
from tandem.vision.calibration import Calibration
from tandem.vision.sources import FrameSource
from tandem.worlds.kinematic.textures import PHOTO_SUFFIXES

MAX_IMAGES = 5000
MAX_LABEL_BYTES = 1_000_000
LEAST_WHOLE = 3
"""Boxes that are clear of the image's sides."""
EDGE = 0.005
"""The share of an image within which a box touches its side."""
CONTACT_SHEET = "contact-sheet.png"
UNBOXED = "needs-a-box"
"""That image, and those in a folder of this name, are not among the labelled frames."""


class BoxedFrame(NamedTuple):
    frame: np.ndarray
    """RGB, as the task's camera would have taken it."""
    boxes: np.ndarray
    """(leaders, 4): left, right, top and bottom, as shares of the focal length."""
    whole: np.ndarray
    """Whether each is clear of the image's left and right sides."""
    cut: np.ndarray
    """Whether each reaches the image's top or bottom."""


def images_in(folder: Path) -> list[Path]:
    """Those in `folder` and below it, but for hidden ones."""
    passed_over = ".", "__MACOSX", UNBOXED, CONTACT_SHEET
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in PHOTO_SUFFIXES and path.is_file()
        if not any(part.startswith(passed_over) for part in path.relative_to(folder).parts)
    )


def read_boxed(
    folder: Path, kind: int | None, task: Task, calibration: Calibration | None = None
) -> tuple[list[BoxedFrame], int]:
    """The frames with their boxes of class `kind`, and that class, which may be the only one."""
    images = images_in(folder)
    if not (1 <= len(images) <= MAX_IMAGES and any(map(label_file, images))):
        lacks = " and no labels" * (0 < len(images) <= MAX_IMAGES)
        raise TandemError(
            f"{folder} holds {len(images)} images{lacks}; "
            f"give a folder of 1 to {MAX_IMAGES} with YOLO .txt files of boxes, such as "
            "`tandem follow label` writes"
        )
    if unlabelled := [image for image in images if not label_file(image)]:
        logging.getLogger(__name__).warning(
            "%d images, such as %s, have no label file, and are taken to show no leader",
            len(unlabelled),
            unlabelled[0],
        )
    labels, kind = read_labels(images, kind, folder)
    framer = Framer(task, calibration, colour=True)
    boxed = []
    for path, boxes in zip(images, labels, strict=True):
        # Labelling tools show an image upright, as its EXIF tag says.
        with FrameSource(str(path), upright=True) as source:
            image = next(iter(source)).image
            lens = source.calibration(calibration)
        framer = framer.through(lens)
        size = (lens or Calibration.of(task.camera)).size
        try:
            boxed.append(boxed_frame(_unstretched(image, size, path), boxes, framer))
        except TandemError as error:
            resized = ". If a labelling tool resized it, export it again without resizing"
            raise TandemError(f"{path}: {error}{resized * ('shape' in str(error))}") from error
    if (whole := sum(int(one.whole.sum()) for one in boxed)) < LEAST_WHOLE:
        raise TandemError(
            f"{folder} has {whole} boxes of class {kind} that are clear of the image's sides; "
            f"give {LEAST_WHOLE} at least, and better 20"
        )
    return boxed, kind


def read_labels(
    images: list[Path], kind: int | None, source: object
) -> tuple[list[np.ndarray], int]:
    """For each image, its boxes (N, 4) of class `kind`: middle, width and height, as shares."""
    labels = [_read_rows(file) if (file := label_file(one)) else np.zeros((0, 5)) for one in images]
    classes = sorted({int(row[0]) for rows in labels for row in rows})
    if kind is None and len(classes) <= 1:
        kind = classes[0] if classes else 0
    if kind is None or (classes and kind not in classes):
        has = f"boxes of {len(classes)} classes" if kind is None else f"no box of class {kind}"
        raise TandemError(f"{source} has {has}; choose --leader-class among {classes}")
    return [rows[rows[:, 0] == kind, 1:] for rows in labels], kind


def boxed_frame(image: np.ndarray, boxes: np.ndarray, framer: Framer) -> BoxedFrame:
    """From an image of the user's camera, and its boxes as `read_labels` gives them."""
    sides = np.array([[-0.5, 0], [0.5, 0], [0, -0.5], [0, 0.5]])
    shares = boxes[:, None, :2] + sides * boxes[:, None, 2:]
    rays = framer.lens(image.shape).rays(shares * image.shape[1::-1] - 0.5)
    edges = rays[:, range(4), [0, 0, 1, 1]]
    whole = (shares[:, 0, 0] > EDGE) & (shares[:, 1, 0] < 1 - EDGE)
    cut = (shares[:, 2, 1] < EDGE) | (shares[:, 3, 1] > 1 - EDGE)
    known = np.isfinite(edges).all(axis=1)
    return BoxedFrame(framer(image), edges[known], whole[known], cut[known])


def label_line(box: Box, shape: tuple[int, ...]) -> str:
    """For class 0, and a box in an image of `shape`."""
    size = np.array(shape[1::-1])
    first = (np.array(box[:2]) / size).clip(0, 1)
    last = (np.add(box[:2], box[2:]) / size).clip(0, 1)
    return (
        "0 " + " ".join(f"{share:.5f}" for share in (*(first + last) / 2, *(last - first))) + "\n"
    )


def label_file(image: Path) -> Path | None:
    """Beside the image, or in a folder `labels` that mirrors `images`."""
    parts = list(image.absolute().parts)
    if "images" in parts:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    names = (one.with_suffix(txt) for one in (image, Path(*parts)) for txt in (".txt", ".TXT"))
    return next((name for name in names if name.exists()), None)


def _read_rows(path: Path) -> np.ndarray:
    text = files.read_bytes(path, MAX_LABEL_BYTES).decode("utf-8-sig", errors="replace")
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := line.partition("#")[0].split()):
            continue
        try:
            kind, *shares = map(float, words)
        except ValueError:
            kind, shares = math.nan, []
        box = _box_of(shares)
        if not (box and min(box[2:]) > 0 and kind >= 0 and kind.is_integer()):
            raise TandemError(
                f"{path}, line {number}: found {line.strip()[:60]!r}; give a class and then the "
                "box's middle, width and height as shares of the image, as in 0 0.5 0.5 0.3 0.2, "
                "or a polygon's corners, in a UTF-8 file"
            )
        rows.append([kind, *box])
    return np.reshape(rows, (-1, 5)).round(5)


def _box_of(shares: list[float]) -> list[float] | None:
    """From a box or from a polygon's corners. A detector's own output has its confidence last."""
    shares = shares[: len(shares) // 2 * 2]
    if len(shares) < 4 or not all(-0.05 <= share <= 1.05 for share in shares):
        return None
    if len(shares) == 4:
        return shares
    corners = np.reshape(shares, (-1, 2))
    return [*(corners.min(axis=0) + corners.max(axis=0)) / 2, *np.ptp(corners, axis=0)]


def _unstretched(image: np.ndarray, size: tuple[int, int], path: Path) -> np.ndarray:
    """Roboflow stretches images to a square by default, and says so in a note at the top."""
    notes = (folder / "README.roboflow.txt" for folder in path.absolute().parents[:3])
    stretched = any(b"(Stretch" in note.read_bytes() for note in notes if note.is_file())
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA) if stretched else image
