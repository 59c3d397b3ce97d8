"""`tandem track`: robots' poses from an image, a video, a bag or a camera, without ROS."""

import csv
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tandem.cli.output import JsonOption, show
from tandem.errors import TandemError
from tandem.util import files
from tandem.util.pages import inert

if TYPE_CHECKING:
    import numpy as np

    from tandem.vision.tracker import Tracker, Tracking

TopicOption = Annotated[
    str | None, typer.Option(help="A bag's image topic, if it has several cameras.")
]
COLUMNS = ["seconds", "name", "x", "y", "yaw"]
POSE_TABLE = files.Kind.showing("a table of poses", rb"\A%s\r\n" % ",".join(COLUMNS).encode())


def track(
    source: Annotated[str, typer.Argument(help="An image, a video, a bag, or a camera's number.")],
    arena: Annotated[
        Path | None, typer.Option(help="The arena file. A bag from Tandem has its own.")
    ] = None,
    calibration: Annotated[
        Path | None,
        typer.Option(help="The camera's, from ROS, OpenCV and others. A bag may have its own."),
    ] = None,
    topic: TopicOption = None,
    rectified: Annotated[
        bool, typer.Option("--rectified", help="The images have been undistorted already.")
    ] = False,
    annotated: Annotated[
        Path | None, typer.Option(help="Save what was seen: .png, .jpg, .mp4 or .avi.")
    ] = None,
    table: Annotated[Path | None, typer.Option("--csv", help="Save every frame's poses.")] = None,
    seconds: Annotated[
        float | None, typer.Option(min=0, help="Stop a video or a camera after this long.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find each robot's x, y and yaw. Of several frames, the result is the last one's."""
    from tandem.util.meter import meter
    from tandem.view.description import stored_description
    from tandem.vision.annotation import annotate
    from tandem.vision.arena import read_arena
    from tandem.vision.calibration import read_calibration
    from tandem.vision.sources import FrameSource
    from tandem.vision.tracker import Tracker
    from tandem.vision.video.footage import check_topic, open_frames
    from tandem.vision.video.recording import recording

    outputs = [(annotated, files.PICTURE), (table, POSE_TABLE)]
    files.check_outputs(outputs, inputs=[Path(source), arena, calibration])
    check_topic(topic, [source])
    layout = read_arena(arena) if arena else None
    lens = read_calibration(calibration) if calibration else None
    fault = None
    with ExitStack() as stack:
        frames = open_frames(source, topic, overhead=True, size=lens.size if lens else None)
        stack.callback(frames.close)
        if not isinstance(frames, FrameSource):  # a bag may have what was not given
            layout = layout or stored_description(frames.bag.metadata, frames.bag.path).arena
            lens = lens or frames.lens()
            rectified |= frames.rectified
        if not layout:
            raise TandemError(f"{source} needs --arena; `tandem markers --new-arena` starts one")
        if not lens:
            raise TandemError(f"{frames.name} needs --calibration; `tandem calibrate` makes one")
        tracker = Tracker(layout, lens, rectified)
        log = _Log([robot.name for robot in layout.robots])
        if seconds is not None and frames.kind == "image":
            raise TandemError(f"--seconds is for a video or a camera, and {source} is an image")
        write_frame = annotated and stack.enter_context(recording(annotated, frames.fps))
        write_rows = table and stack.enter_context(_pose_table(table))
        try:
            for frame in frames if frames.kind == "camera" else meter(frames, unit="frame"):
                if seconds is not None and frame.seconds > seconds:
                    break
                tracking = _track(tracker, frame.image, source, calibration)
                log.add(tracking, frame.seconds, frames.kind)
                if write_frame:
                    write_frame(annotate(frame.image, tracking, layout))
                if write_rows:
                    write_rows(tracking, frame.seconds)
        except (KeyboardInterrupt, TandemError) as error:
            # Ctrl-C or a pulled cable ends a long recording, and must not lose it.
            if not log.frames:
                raise
            fault = error if isinstance(error, TandemError) else None
    show(log.result(), log.text(), as_json)
    if fault:
        raise fault
    if not log.ever_anchored:
        given = " and ".join(str(file) for file in (arena, calibration) if file)
        inputs = f"{source}, with {given}" if given else source
        raise TandemError(f"{inputs}: {log.last.problems[-1]}")


class _Log:
    """Tells each problem once as the frames go by, and sums them up."""

    last: "Tracking"

    def __init__(self, names: list[str]) -> None:
        self.frames = 0
        self.ever_anchored = False
        self._seen = dict.fromkeys(names, 0)
        self._bumps = 0
        self._reported: set[str] = set()
        self._status_due = 0.0

    def add(self, tracking: "Tracking", seconds: float, kind: str) -> None:
        self.last = tracking
        self.frames += 1
        self.ever_anchored |= tracking.camera is not None
        self._bumps += tracking.bumped
        for name in tracking.poses:
            self._seen[name] += 1
        lines = ["the camera was bumped"] if tracking.bumped else []
        if kind != "image" or tracking.camera:
            problems = tracking.problems_by_kind
            lines += [text for key, text in problems.items() if key not in self._reported]
            self._reported.update(problems)
        if kind == "camera" and seconds >= self._status_due:
            self._status_due = seconds + 1
            lines.append("; ".join(map(self._robot, self._seen)))
        for line in lines:
            typer.echo(line if kind == "image" else f"{seconds:.2f} s: {line}", err=True)

    def result(self) -> dict[str, object]:
        last = self.last
        return {
            "robots": {name: pose._asdict() for name, pose in last.poses.items()},
            "unseen": [name for name in self._seen if name not in last.poses],
            "duplicates": last.duplicates,
            "anchors": last.anchors,
            "anchor_fit_mm": last.anchor_fit_mm,
            "camera_position": last.camera.position.tolist() if last.camera else None,
            "marker_px": last.marker_px,
            "problems": last.problems,
            "frames": self.frames,
            "frames_seen": self._seen,
            "bumps": self._bumps,
        }

    def text(self) -> str:
        lines = []
        for name, count in self._seen.items():
            tally = f" (seen in {count} of {self.frames} frames)" if self.frames > 1 else ""
            lines.append(self._robot(name) + tally)
        anchors = f"anchors in sight: {', '.join(map(str, self.last.anchors)) or 'none'}"
        if self.last.camera and self.last.anchor_fit_mm is not None:
            height = self.last.camera.position[2]
            anchors += f"; fit {self.last.anchor_fit_mm:.1f} mm; camera {height:.2f} m up"
        return "\n".join([*lines, anchors])

    def _robot(self, name: str) -> str:
        if not (pose := self.last.poses.get(name)):
            return f"{name}: no pose"
        return f"{name}: x {pose.x:.4f} m, y {pose.y:.4f} m, yaw {math.degrees(pose.yaw):.1f} deg"


def _track(tracker: "Tracker", image: "np.ndarray", source: str, file: Path | None) -> "Tracking":
    try:
        return tracker.track(image)
    except TandemError as error:
        raise TandemError(f"{source}, with {file or 'its CameraInfo'}: {error}") from error


@contextmanager
def _pose_table(path: Path) -> Iterator[Callable[["Tracking", float], None]]:
    with files.replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(COLUMNS)

        def write(tracking: "Tracking", seconds: float) -> None:
            for name, pose in tracking.poses.items():
                rows.writerow([f"{seconds:.4f}", inert(name), *(f"{value:.5f}" for value in pose)])

        yield write
