"""Scoring sight against boxes that were drawn round the leader."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tandem.follow.perception.boxes import BoxGeometry
from tandem.follow.perception.detector import Detection
from tandem.follow.perception.geometry import Geometry
from tandem.follow.pictures.yolo import BoxedFrame
from tandem.follow.task.definition import Task

FURTHEST = 3
"""A leader counts within so many times the formation's gap."""


@dataclass(frozen=True)
class BoxScore:
    leaders: int
    """Frames with a leader that can be measured:
    whole, in the policy's view, and near enough to count."""
    seen: int
    gap_error: float | None
    """The mean, as a share of the gap that the box gives. None if no leader was seen."""
    empty: int
    false_leaders: int

    def __str__(self) -> str:
        gap = "" if self.gap_error is None else f", with a gap error of {self.gap_error:.1%}"
        return (
            f"{self.seen} of {self.leaders} leaders seen{gap}; "
            f"a false leader in {self.false_leaders} of {self.empty} frames without one"
        )


def score_boxes(task: Task, answers: Iterable[tuple[BoxedFrame, Detection | None]]) -> BoxScore:
    """`answers` are frames, each with what was taken for the leader in it."""
    geometry, boxes = Geometry(task), BoxGeometry(task)
    half_view = math.tan(math.radians(task.camera.fov_deg / 2))
    leaders = empty = false_leaders = 0
    errors = []
    for frame, answer in answers:
        if not len(frame.boxes):
            empty += 1
            false_leaders += answer is not None
            continue
        counted = frame.whole & (boxes.by_width | ~frame.cut)
        counted &= np.abs(frame.boxes[:, :2]).max(axis=1) < half_view
        spots = map(boxes.spot, frame.boxes[counted], frame.cut[counted])
        places = [place for place in map(geometry.place, spots) if place]
        if not any(abs(place) < FURTHEST * task.formation.gap for place in places):
            continue
        leaders += 1
        if answer:
            ratio = min((answer.place / place for place in places), key=lambda r: abs(r - 1))
            if abs(np.angle(ratio)) * answer.gap < task.leader_robot.diameter:  # the same robot
                errors.append(abs(abs(ratio) - 1))
    gap_error = float(np.mean(errors)) if errors else None
    return BoxScore(leaders, len(errors), gap_error, empty, false_leaders)
