"""Showing who is chosen, and who is known to be someone else."""

from collections.abc import Sequence

import cv2
import numpy as np

from tandem.follow.control.states import Decision
from tandem.follow.people.detector import as_rgb
from tandem.follow.perception.detector import Box

GREEN, ORANGE = (40, 220, 60), (255, 150, 40)


def who_is_who(image: np.ndarray, decision: Decision, width: int) -> np.ndarray:
    """A copy of the image that `decision` answered, in RGB and `width` pixels wide."""
    zoom = width / image.shape[1]
    size = width, max(2 * round(zoom * len(image) / 2), 2)
    drawn = cv2.resize(as_rgb(image), size, interpolation=cv2.INTER_AREA)
    mark_strangers(drawn, decision.strangers, zoom)
    if decision.leader and decision.leader.box:
        _mark(drawn, [decision.leader.box], zoom, "chosen", GREEN)
    return drawn


def mark_strangers(image: np.ndarray, boxes: Sequence[Box], zoom: float) -> None:
    _mark(image, boxes, zoom, "other", ORANGE)


def _mark(
    image: np.ndarray, boxes: Sequence[Box], zoom: float, word: str, colour: tuple[int, int, int]
) -> None:
    thickness = max(image.shape[1] // (200 if colour == GREEN else 500), 1)
    for box in boxes:
        x, y, width, height = (round(zoom * part) for part in box)
        cv2.rectangle(image, (x, y, width, height), colour, thickness)
        at = x + 3, y + height - 5
        cv2.putText(image, word, at, cv2.FONT_HERSHEY_SIMPLEX, 0.4, colour, 1, cv2.LINE_AA)
