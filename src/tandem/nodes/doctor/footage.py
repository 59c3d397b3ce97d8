"""A few seconds from a camera, and what they show about it."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from tandem.errors import TandemError
from tandem.follow import fit
from tandem.follow.control.camera_faults import image_fault
from tandem.follow.control.timing import fast_enough
from tandem.follow.control.tracking import SURE
from tandem.follow.people import task as person
from tandem.follow.policy import Policy, shipped_sight
from tandem.follow.task.definition import Task
from tandem.nodes.doctor.finding import Finding
from tandem.util import files
from tandem.vision.arena import Arena
from tandem.vision.calibration import Calibration
from tandem.vision.sources import FrameSource
from tandem.vision.tracker import Tracker

MIN_MARKER_PX = 12
MIN_OVERHEAD_RATE = 5.0
KEPT_EVERY = 0.25
"""Seconds between the frames that are kept. Every frame counts towards the rate."""


@dataclass
class Footage:
    lens: Calibration | None = None
    fault: str = ""
    times: list[float] = field(default_factory=list)
    frames: list[np.ndarray] = field(default_factory=list)
    _kept_at: float = -np.inf

    def add(self, image: np.ndarray, seconds: float) -> None:
        self.times.append(seconds)
        if seconds - self._kept_at >= KEPT_EVERY:
            self._kept_at = seconds
            self.frames.append(
                image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
            )

    @property
    def period(self) -> float | None:
        usual = float(np.median(np.diff(self.times))) if len(self.times) > 2 else 0.0
        return usual if usual > 0 else None

    def save(self, folder: Path) -> None:
        moment = time.strftime("%Y%m%d-%H%M%S")
        for index, frame in enumerate(self.frames):
            png = cv2.imencode(".png", frame)[1].tobytes()
            files.write_bytes(folder / f"{moment}-{index:04}.png", png)


def film(source: str, lens: Calibration | None, seconds: float) -> Footage:
    """From a USB camera, a video or an image."""
    footage = Footage(lens)
    try:
        with FrameSource(source, (lens.image_width, lens.image_height) if lens else None) as frames:
            for frame in frames:
                footage.add(frame.image, frame.seconds)
                if frame.seconds > seconds:
                    break
    except TandemError as error:
        footage.fault = str(error)
    return footage


def check_camera(
    name: str, footage: Footage, task: Task, policy: str | None = None
) -> Iterator[Finding]:
    """A follower's, against the task of its policy."""
    if not footage.frames or not (period := footage.period):
        fault = f"{len(footage.times)} frames with rising stamps are too few; check its driver"
        yield Finding(f"{name}: camera", False, footage.fault or fault)
        return
    fits = fast_enough(period, task.period)
    text = f"{1 / period:.1f} frames/s, and the policy takes {1 / task.period:.1f}"
    if not fits and task.leader_robot.is_person:
        text += "; give the camera's true `rate` in the robot file"
    elif not fits:
        command = fit.training_command(task, "--frame-rate", f"{1 / period:.3g}")
        text += f"; train one with `{command}`"
    yield Finding(f"{name}: frame rate", fits, text)
    try:
        lens = _lens(footage, "the robot's `calibration`")
    except TandemError as error:
        yield Finding(f"{name}: calibration", False, str(error))
        return
    yield Finding(f"{name}: calibration", True, f"{lens.image_width}x{lens.image_height}")
    if task.leader_robot.is_person:
        yield _check_person_view(name, task, lens)
        return
    try:
        fit.rectifier_for(task, lens)
    except TandemError as error:
        yield Finding(f"{name}: field of view", False, str(error))
    else:
        across, down = lens.fov_deg()
        camera = task.camera
        needed = f"{camera.fov_deg:.1f} x {camera.vertical_fov_deg:.1f}"
        text = f"{across:.1f} x {down:.1f} degrees, and the policy takes {needed}"
        yield Finding(f"{name}: field of view", True, text)
        frames = list(map(fit.Framer(task, lens, colour=True), footage.frames[:8]))
        yield from _check_view(name, frames, task, policy)


def _check_person_view(name: str, task: Task, lens: Calibration) -> Finding:
    try:
        person.check_view(task, lens)
    except TandemError as error:
        return Finding(f"{name}: field of view", False, str(error))
    text = f"it shows enough of a person {task.formation.gap:g} m away"
    return Finding(f"{name}: field of view", True, text)


def _check_view(
    name: str, frames: Sequence[np.ndarray], task: Task, policy: str | None
) -> Iterator[Finding]:
    """Whether the picture is sound and, if the leader is in it, the right way up."""
    if all(faults := list(map(image_fault, frames))) and faults[0]:
        yield Finding(f"{name}: image", False, faults[0].value.removeprefix("stopped: "))
        return
    if task.camera.view != "front":
        return
    sight = (Policy.load(policy).sight if policy else None) or shipped_sight(task)
    focal = task.camera.focal_length

    def confidence(quarters: int) -> float:
        candidates = (sight(np.rot90(frame, quarters).copy(), focal) for frame in frames)
        return float(np.mean([found[0].confidence if found else 0 for found in candidates]))

    upright, *turned = map(confidence, range(4))
    if max(turned) >= SURE > upright:
        how = "upside down" if turned[1] == max(turned) else "on its side"
        text = f"the camera is {how}: the leader shows once the image is turned; turn it back"
        yield Finding(f"{name}: image", False, text)
    elif upright >= SURE:
        yield Finding(f"{name}: image", True, "upright, with the leader in view")
    else:
        yield Finding(f"{name}: image", True, "put the leader in view to check which way is up")


def check_overhead(
    footage: Footage, arena: Arena, names: Sequence[str], rectified: bool
) -> Iterator[Finding]:
    """`names` are those whose markers must be in view."""
    if not footage.frames:
        fault = "no images; start the camera's node, or give tracker.source"
        yield Finding("overhead: camera", False, footage.fault or fault)
        return
    if period := footage.period:
        fast = 1 / period >= MIN_OVERHEAD_RATE
        mend = "" if fast else f"; for {MIN_OVERHEAD_RATE:g} or more, add light or use fewer pixels"
        yield Finding("overhead: frame rate", fast, f"{1 / period:.1f} frames/s{mend}")
    try:
        tracker = Tracker(arena, _lens(footage, "tracker.calibration"), rectified)
    except TandemError as error:
        yield Finding("overhead: calibration", False, str(error))
        return
    seen = [tracker.track(frame) for frame in footage.frames[:20]]
    last = seen[-1]
    anchors = f"anchors {', '.join(map(str, last.anchors))} fit to {last.anchor_fit_mm or 0:.1f} mm"
    yield Finding("overhead: calibration", not last.problems, "; ".join(last.problems) or anchors)
    for marker in (marker for marker in arena.robots if marker.name in names):
        sizes = [one.marker_px[marker.id] for one in seen if marker.id in one.marker_px]
        text = f"id {marker.id} is in {len(sizes)} of {len(seen)} frames"
        side = float(np.median(sizes or [0]))
        text += f", {side:.0f} px wide" * bool(sizes)
        mend = ""
        if sizes and side < MIN_MARKER_PX:
            larger = 1000 * marker.size * 1.5 * MIN_MARKER_PX / side
            mend = f"; print it {larger:.0f} mm wide, or lower the camera"
        elif len(sizes) < 0.8 * len(seen):
            mend = f"; bring it into view, out of glare, and {MIN_MARKER_PX} px wide or more"
        yield Finding(f"{marker.name}: marker", not mend, text + mend)


def _lens(footage: Footage, key: str) -> Calibration:
    if footage.lens is None:
        raise TandemError(
            footage.fault
            or "there is none; record the board with `tandem doctor --save-frames DIR`, run "
            f"`tandem calibrate` on the frames, and give its file as {key}"
        )
    return footage.lens.resized(*footage.frames[0].shape[::-1])
