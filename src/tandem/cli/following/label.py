"""`tandem follow label` and `tandem follow correct`: boxing the leader in your own footage."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tandem.cli.following.look import CalibrationOption, Inputs, SelectOption, parse_box
from tandem.cli.lab.track import TopicOption
from tandem.cli.output import JsonOption, show


def label(
    policy_or_robot: Annotated[
        str, Argument(help="A policy, which proposes boxes, or the leader's robot file.")
    ],
    inputs: Inputs,
    out: Annotated[Path, Option(help="A new folder, for `follow train --leader-photos`.")],
    select: SelectOption = None,
    empty: Annotated[
        list[Path] | None, Option(help="Footage of the room without the leader. May be repeated.")
    ] = None,
    frames: Annotated[int, Option(min=4, max=400, help="How many to take, at most.")] = 96,
    empty_frames: Annotated[int, Option(min=1, max=400, help="And how many of --empty.")] = 80,
    calibration: CalibrationOption = None,
    topic: TopicOption = None,
    as_json: JsonOption = False,
) -> None:
    """Box the leader in a video or a bag: from one box of yours, or by a policy's sight."""
    from tandem.follow.evaluation.looking import files_of
    from tandem.follow.labelling import proposals
    from tandem.follow.pictures.yolo import CONTACT_SHEET
    from tandem.vision.calibration import read_calibration
    from tandem.vision.video.footage import check_topic

    proposals.check_folder(out)
    policy = proposals.policy_for(policy_or_robot)
    sources = files_of(inputs)
    rooms = files_of(empty or [])
    check_topic(topic, [*sources, *rooms])
    footage = proposals.frames_of(
        sources, topic, read_calibration(calibration) if calibration else None
    )
    taken = proposals.sample(
        proposals.tracked(footage, parse_box(select)) if select else footage, frames
    )
    if policy and not select:
        taken = proposals.detected(taken, policy)
    boxed = sum(bool(frame.boxes) for frame in taken)
    unboxed = len(taken) - boxed
    without = proposals.sample(proposals.frames_of(rooms, topic), empty_frames)
    proposals.write_proposals(out, taken + [frame._replace(boxes=[]) for frame in without])

    sheet = (out / CONTACT_SHEET).resolve()
    lines = [f"{boxed} frames with a leader and {len(without)} without are in {out}."]
    lines += [f"{unboxed} more are left out of training until they have a box."] * bool(unboxed)
    lines += [
        f"The boxes are guesses: check {sheet}, and draw or mend them with "
        f"`tandem follow correct {out}`."
    ]
    result = {"boxed": boxed, "empty": len(without), "unboxed": unboxed, "contact_sheet": sheet}
    show(result, "\n".join(lines), as_json)


def correct(
    folder: Annotated[Path, Argument(help="One that `follow label` wrote.")],
    as_json: JsonOption = False,
) -> None:
    """Draw or mend the boxes of a labelled folder, in your browser."""
    from tandem.follow.labelling.correcting import CorrectionServer, LabelFolder
    from tandem.util.interrupts import interrupts
    from tandem.util.pages import open_in_browser

    labels = LabelFolder(folder)
    with CorrectionServer(labels) as server, interrupts() as interrupted:
        print(f"Open {server.url} and press Finish there, or Ctrl-C here.", file=sys.stderr)
        open_in_browser(server.url)
        while not (server.finished or interrupted.is_set()):
            server.handle_request()
    boxes = [entry.boxes for entry in labels.entries()]
    result = {
        "boxed": sum(map(bool, boxes)),
        "empty": boxes.count([]),
        "unboxed": boxes.count(None),
    }
    text = "{boxed} frames with a leader, {empty} without, and {unboxed} left out.".format(**result)
    show(result, text, as_json)
