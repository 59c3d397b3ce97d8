"""`tandem follow look` and `tandem follow label`: a policy's sight on your own footage."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tandem.cli.lab.track import TopicOption
from tandem.cli.output import JsonOption, show, table
from tandem.errors import TandemError

PolicyArgument = Annotated[str, Argument(help="A file, a run folder, front, top or epuck2.")]
Inputs = Annotated[list[Path], Argument(help="Images, folders of them, videos or bags.")]
CalibrationOption = Annotated[
    Path | None, Option(help="Their camera's calibration, unless that is the policy's camera.")
]
MOST_ROWS = 40


def look(
    policy: PolicyArgument,
    inputs: Inputs,
    calibration: CalibrationOption = None,
    topic: TopicOption = None,
    annotated: Annotated[
        Path | None,
        Option(help="Write a copy with that drawn in: a file, or for several a folder."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a policy sees in images, a video or a bag, and what it would command."""
    from tandem.follow.evaluation import looking
    from tandem.follow.fit import Framer
    from tandem.follow.follower import Follower
    from tandem.util import files
    from tandem.util.meter import meter
    from tandem.vision.sources import FrameSource
    from tandem.vision.video.footage import check_topic, open_frames
    from tandem.vision.video.recording import recording

    follower, sources = Follower(policy, calibration), looking.files_of(inputs)
    copies, framer = _copies(sources, annotated), follower.framer
    check_topic(topic, sources)
    files.check_outputs(copies, [*sources, calibration, follower.policy.path])
    frames: list[dict[str, Any]] = []
    with meter(unit="frame") as progress:
        for path, copy in zip(sources, copies, strict=True):
            with open_frames(path, topic, overhead=False) as source, ExitStack() as stack:
                follower.framer = framer
                if not (calibration or isinstance(source, FrameSource)) and (lens := source.lens()):
                    own = lens.rectified() if source.rectified else lens
                    follower.framer = Framer(follower.policy.task, own)
                record = copy and stack.enter_context(recording(copy, source.fps))
                for looked in looking.look_through(follower, source):
                    frames.append({"file": path, **looked.summary()})
                    if record:
                        record(looking.annotated(follower, looked))
                    progress.update()

    seen = sum(frame["seen"] for frame in frames)
    headings = "Frame", "Gap (m)", "Bearing (degrees)", "Speed (m/s)", "Turn (rad/s)", "State"
    lines = [table(headings, [_row(frame) for frame in frames[:MOST_ROWS]])]
    lines += ["... and more, which --json lists."] * (len(frames) > MOST_ROWS)
    lines += [f"The leader is seen in {seen} of {len(frames)} frames."]
    show({"frames": frames, "annotated": annotated}, "\n".join(lines), as_json)


def label(
    policy: PolicyArgument,
    inputs: Inputs,
    out: Annotated[Path, Option(help="A new folder, for `follow train --leader-photos`.")],
    empty: Annotated[
        list[Path] | None, Option(help="Footage of the room without the leader. May be repeated.")
    ] = None,
    frames: Annotated[int, Option(min=4, max=400, help="How many to take, at most.")] = 96,
    calibration: CalibrationOption = None,
    as_json: JsonOption = False,
) -> None:
    """Propose boxes round the leader in a video, on a contact sheet to check."""
    from tandem.follow.evaluation import labelling
    from tandem.follow.evaluation.looking import files_of
    from tandem.follow.follower import Follower
    from tandem.follow.pictures.yolo import CONTACT_SHEET

    labelling.check_folder(out)
    follower = Follower(policy, calibration)
    proposals = labelling.propose(follower, files_of(inputs), files_of(empty or []), frames)
    labelling.write_proposals(out, proposals)
    boxed, sheet = sum(bool(one.boxes) for one in proposals), (out / CONTACT_SHEET).resolve()
    text = (
        f"{boxed} frames with a leader and {len(proposals) - boxed} without are in {out}.\n"
        f"The boxes are the policy's guesses: check {sheet}, and delete each image that is wrong."
    )
    show({"boxed": boxed, "empty": len(proposals) - boxed, "contact_sheet": sheet}, text, as_json)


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


def _row(frame: dict[str, Any]) -> list[str]:
    name = frame["file"].name + (f" at {frame['seconds']:.2f} s" if "seconds" in frame else "")
    place = [f"{frame['gap']:.3f}", f"{frame['bearing_deg']:+.1f}"] if frame["seen"] else ["", ""]
    return [name, *place, f"{frame['speed']:+.2f}", f"{frame['turn_rate']:+.2f}", frame["state"]]
