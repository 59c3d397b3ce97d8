"""Drawing what the tracker saw onto its image."""

import math
import textwrap

import cv2
import numpy as np

from tandem.vision.arena import Arena
from tandem.vision.tracker import Tracking

ROBOT = 60, 230, 60
ANCHOR = 70, 180, 255
FAULT = 255, 70, 70
UNLISTED = 190, 190, 190


def annotate(image: np.ndarray, tracking: Tracking, arena: Arena) -> np.ndarray:
    """An RGB copy of a grey or RGB image, with each marker outlined and its top edge pointed at."""
    canvas = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image.copy()
    scale = max(canvas.shape[1] / 2400, 0.4)
    stroke = math.ceil(2 * scale)
    line_height = round(36 * scale)

    def write(text: str, x: float, y: float, colour: tuple[int, int, int]) -> None:
        font = cv2.FONT_HERSHEY_SIMPLEX
        (width, height), below = cv2.getTextSize(text, font, scale, 1)
        left, base = int(max(min(x, canvas.shape[1] - width), 0)), int(max(y, height))
        canvas[base - height : base + below, left : left + width] //= 3
        cv2.putText(canvas, text, (left, base), font, scale, colour, 1, cv2.LINE_AA)

    names = {robot.id: robot.name for robot in arena.robots}
    for sighting in tracking.sightings:
        label, colour = names.get(sighting.id, f"id {sighting.id}"), UNLISTED
        if sighting.id in tracking.duplicates:
            label, colour = f"{label}: duplicate", FAULT
        elif sighting.id in tracking.anchors:
            label, colour = f"anchor {sighting.id}", ANCHOR
        elif sighting.id in names and (pose := tracking.poses.get(label)):
            label += f" {pose.x:.3f}, {pose.y:.3f}, {math.degrees(pose.yaw):.0f} deg"
            colour = ROBOT
        corners = sighting.corners
        top = corners[:2].mean(axis=0)
        outline = np.vstack([top, corners[1:], corners[0], top, 2 * top - corners.mean(axis=0)])
        cv2.polylines(
            canvas, [outline.round().astype(np.int32)], False, colour, stroke, cv2.LINE_AA
        )
        write(label, corners[:, 0].min(), corners[:, 1].max() + line_height, colour)

    status = f"{len(tracking.anchors)} of {len(arena.anchors)} anchors"
    if tracking.anchor_fit_mm is not None:
        status += f", fit {tracking.anchor_fit_mm:.1f} mm"
    write(status, 4, line_height, ANCHOR)
    columns = max(int(canvas.shape[1] / (18 * scale)), 10)
    lines = [line for problem in tracking.problems for line in textwrap.wrap(problem, columns)]
    for row, line in enumerate(lines, 2):
        write(line, 4, row * line_height, FAULT)
    return canvas
