"""`tandem follow look` and `tandem follow scale`: a policy's sight on your own footage."""

import math
import sys
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from tandem.cli.lab.track import TopicOption
from tandem.cli.options import RobotOption
from tandem.cli.output import JsonOption, show, table
from tandem.errors import TandemError

if TYPE_CHECKING:
    import numpy as np

    from tandem.follow.perception.detector import Box

PolicyArgument = Annotated[str, Argument(help="A file, a run folder, or a shipped policy's name.")]
Inputs = Annotated[list[Path], Argument(help="Images, folders of them, videos or bags.")]
CalibrationOption = Annotated[
    Path | None, Option(help="Their camera's calibration, unless that is the policy's camera.")
]
SelectOption = Annotated[
    str | None,
    Option(metavar="X,Y,W,H", help="A box round the leader in the first frame, in its pixels."),
]
MOST_ROWS = 40
LIVE_FRAMES = 15
"""A webcam gets a line of text for so many frames."""


def look(
    policy: PolicyArgument,
    inputs: Annotated[
        list[Path], Argument(help="Images, folders of them, videos, bags, or a webcam's number.")
    ],
    calibration: CalibrationOption = None,
    topic: TopicOption = None,
    select: SelectOption = None,
    robot: RobotOption = None,
    detector: Annotated[
        Path | None, Option(help="For the policy person: an ONNX detector in the YOLO layout.")
    ] = None,
    annotated: Annotated[
        Path | None,
        Option(help="Write a copy with that drawn in: a file, or for several a folder."),
    ] = None,
    leader_class: Annotated[
        int | None, Option(help="The leader's class, where images have YOLO boxes of several.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a policy sees in images, a video or a bag, and what it would command."""
    from tandem.follow.evaluation import looking
    from tandem.follow.evaluation.box_score import score_boxes
    from tandem.follow.follower import Follower
    from tandem.follow.pictures import yolo
    from tandem.util import files
    from tandem.util.meter import meter
    from tandem.vision.calibration import read_calibration
    from tandem.vision.video.footage import check_topic, open_frames
    from tandem.vision.video.recording import recording

    lens = read_calibration(calibration) if calibration else None
    selection = None if select is None else parse_box(select)
    sources = looking.files_of(inputs, cameras=True)
    if selection and len(sources) > 1:
        raise TandemError(f"--select is for one video, bag or image, and there are {len(sources)}")
    follower = Follower(policy, lens, robot=robot, detector=detector)
    copies = _copies(sources, annotated)
    check_topic(topic, sources)
    files.check_outputs(copies, [*sources, calibration, follower.policy.path])
    labels = _labels(sources, leader_class)
    frames: list[dict[str, Any]] = []
    answers = []
    with meter(unit="frame") as progress:
        for path, copy in zip(sources, copies, strict=True):
            with open_frames(path, topic, overhead=False) as source, ExitStack() as stack:
                record = copy and stack.enter_context(recording(copy, source.fps))
                if live := source.kind == "camera":
                    stack.enter_context(suppress(KeyboardInterrupt))
                    print("Looking through the camera, until Ctrl-C.", file=sys.stderr)
                for looked in looking.look_through(follower, source, lens, selection):
                    frames.append({"file": path, **looked.summary()})
                    if live and len(frames) % LIVE_FRAMES == 0:
                        print(_live_line(frames[-1]), file=sys.stderr)
                    if record:
                        record(looking.annotated(looked))
                    if path in labels:
                        boxed = yolo.boxed_frame(looked.image, labels[path], follower.framer)
                        answers.append((boxed, looked.decision.leader))
                    progress.update()

    seen = sum(frame["seen"] for frame in frames)
    score = score_boxes(follower.policy.task, answers) if answers else None
    headings = "Frame", "Gap (m)", "Bearing (degrees)", "Speed (m/s)", "Turn (rad/s)", "State"
    lines = [table(headings, [_row(frame) for frame in frames[:MOST_ROWS]])]
    lines += ["... and more, which --json lists."] * (len(frames) > MOST_ROWS)
    lines += [f"The leader is seen in {seen} of {len(frames)} frames."]
    lines += [f"Against the boxes: {score}."] * bool(score)
    result = {"frames": frames, "annotated": annotated, "score": score and asdict(score)}
    show(result, "\n".join(lines), as_json)


def scale(
    policy: PolicyArgument,
    inputs: Annotated[
        list[Path], Argument(help="Images or a video of the leader, standing still.")
    ],
    gap: Annotated[float, Option(min=0.01, help="Its measured gap: metres, centre to centre.")],
    out: Annotated[Path, Option(help="The corrected policy to write, a .safetensors file.")],
    calibration: CalibrationOption = None,
    topic: TopicOption = None,
    as_json: JsonOption = False,
) -> None:
    """Correct a policy's distances by one that you have measured."""
    from tandem.follow.evaluation.looking import files_of
    from tandem.follow.evaluation.scaling import scaled
    from tandem.follow.policy import Policy
    from tandem.vision.calibration import read_calibration

    if out.suffix != ".safetensors" or out.exists():
        raise TandemError(f"--out is {out}; name a new file that ends in .safetensors")
    lens = read_calibration(calibration) if calibration else None
    corrected, seen_gap = scaled(Policy.load(policy), files_of(inputs), gap, lens, topic)
    corrected.save(out)
    factor = corrected.header.distance_scale
    text = f"It saw {seen_gap:.3f} m. Wrote {out}, whose distances are {factor:.3f} times sight's."
    show({"policy": out.resolve(), "seen_gap": seen_gap, "distance_scale": factor}, text, as_json)


def parse_box(text: str) -> "Box":
    """The value of `--select`."""
    from tandem.follow.perception.detector import Box

    try:
        box = Box(*map(float, text.strip("[]() ").replace(",", " ").split()))
    except (TypeError, ValueError):
        box = None
    if not (box and all(map(math.isfinite, box)) and min(box.width, box.height) > 0):
        raise TandemError(
            f"--select is '{text}'; give a box's left, top, width and height in the first frame's "
            "pixels, as in 120,80,60,90"
        )
    return box


def _labels(sources: list[Path], leader_class: int | None) -> "dict[Path, np.ndarray]":
    """The boxes of those images that have any. Labels that cannot be used only cost the score."""
    from tandem.follow.pictures import yolo

    images = [path for path in sources if path.suffix.lower() in yolo.PHOTO_SUFFIXES]
    images = [path for path in images if yolo.label_file(path)]
    try:
        labels, _ = yolo.read_labels(images, leader_class, "the input")
    except TandemError as error:
        if leader_class is not None:
            raise
        print(f"Not scored against boxes: {error}", file=sys.stderr)
        return {}
    return dict(zip(images, labels, strict=True))


def _copies(sources: list[Path], annotated: Path | None) -> list[Path | None]:
    """Where each source's annotated copy goes."""
    import cv2

    from tandem.vision.video.recording import CODECS, IMAGE_SUFFIXES

    if annotated is None:
        return [None] * len(sources)
    if annotated.suffix.lower() in (*CODECS, *IMAGE_SUFFIXES):
        if len(sources) > 1:
            raise TandemError(
                f"--annotated {annotated} is one file, for {len(sources)}; name a folder"
            )
        return [annotated]
    stems = [source.stem for source in sources]
    if len(set(stems)) < len(stems):
        stems = [f"{index:04}-{stem}" for index, stem in enumerate(stems)]
    suffixes = [".png" if cv2.haveImageReader(str(source)) else ".mp4" for source in sources]
    return [annotated / f"{stem}{suffix}" for stem, suffix in zip(stems, suffixes, strict=True)]


def _live_line(frame: dict[str, Any]) -> str:
    line = f"{frame['seconds']:.1f} s: {frame['state']}"
    if frame["seen"]:
        line += f", {frame['gap']:.2f} m away at {frame['bearing_deg']:+.0f} degrees"
    return line + f", others in view: {len(frame.get('strangers', ()))}" * ("strangers" in frame)


def _row(frame: dict[str, Any]) -> list[str]:
    name = frame["file"].name + (f" at {frame['seconds']:.2f} s" if "seconds" in frame else "")
    place = [f"{frame['gap']:.3f}", f"{frame['bearing_deg']:+.1f}"] if frame["seen"] else ["", ""]
    return [name, *place, f"{frame['speed']:+.2f}", f"{frame['turn_rate']:+.2f}", frame["state"]]
