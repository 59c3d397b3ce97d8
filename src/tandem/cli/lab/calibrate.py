"""`tandem calibrate`: a ROS calibration file from views of a board."""

import re
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tandem.cli.lab.track import TopicOption
from tandem.cli.output import JsonOption, show
from tandem.errors import TandemError
from tandem.util import files

if TYPE_CHECKING:
    from tandem.vision.calibrator.calibrating import Calibrator

CAMERA_SECONDS = 60
SEARCHES_PER_SECOND = 4
"""Once there are enough views. Until then every frame counts, since a clip may be short."""


class Model(StrEnum):
    PLUMB_BOB = "plumb_bob"
    RATIONAL = "rational_polynomial"
    EQUIDISTANT = "equidistant"


def calibrate(
    sources: Annotated[
        list[str],
        typer.Argument(help="Images, folders of them, videos, bags, or a camera's number."),
    ],
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("calibration.yaml"),
    model: Annotated[
        Model | None, typer.Option(help="The lens model, if not to be chosen by how well it fits.")
    ] = None,
    name: Annotated[str, typer.Option(help="The camera_name that its driver expects.")] = "camera",
    size: Annotated[
        str | None, typer.Option(help="The image size to ask a camera for [1280x960].")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(min=0, help="How long to watch a camera [60].")
    ] = None,
    topic: TopicOption = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier calibration.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Calibrate a camera from views of a chessboard, or of the board from `tandem markers`."""
    from tandem.util.meter import meter
    from tandem.vision.calibration import CALIBRATION_FILE, write_calibration
    from tandem.vision.calibrator.calibrating import Calibrator
    from tandem.vision.sources import is_camera
    from tandem.vision.video.footage import check_topic

    check_topic(topic, sources)
    files.check_outputs([(out, CALIBRATION_FILE)], map(Path, sources))
    if out.exists() and not overwrite:
        raise TandemError(f"{out} exists; choose another --out, or add --overwrite")
    if not (asked := re.fullmatch(r"(\d{2,5})[xX](\d{2,5})", size or "1280x960")):
        raise TandemError(f"--size is '{size}'; give a width and a height, such as 1280x960")
    if (size or seconds is not None) and not any(map(is_camera, sources)):
        raise TandemError("--size and --seconds are for a camera; with files, leave them out")
    calibrator = Calibrator()
    mode = int(asked[1]), int(asked[2])
    seconds = CAMERA_SECONDS if seconds is None else seconds
    with meter(desc="looking for the board", unit="frame") as progress:
        for source in _expand(sources):
            _collect(calibrator, source, topic, mode, seconds, progress.update)
    with meter(bar_format="fitting the lens", delay=0):
        result = calibrator.solve(model.value if model else None)
    lens = result.calibration
    write_calibration(out, lens, name)
    across, down = lens.fov_deg()
    summary = {
        "calibration": out,
        "model": lens.distortion_model,
        "views": result.views,
        "rms_px": result.rms_px,
        "coverage": result.coverage,
    }
    text = (
        f"wrote {out}: {lens.image_width}x{lens.image_height}, {lens.distortion_model}, "
        f"{across:.1f} x {down:.1f} degrees\n{result.views} views cover {result.coverage:.0%} of "
        f"the image and fit to {result.rms_px:.2f} px"
    )
    show(summary, text, as_json)


def _expand(sources: list[str]) -> Iterator[str]:
    import cv2

    from tandem.bags.locating import is_bag

    for source in sources:
        if not Path(source).is_dir() or is_bag(Path(source)):
            yield source
        elif images := sorted(filter(cv2.haveImageReader, map(str, Path(source).iterdir()))):
            yield from images
        else:
            raise TandemError(f"the folder {source} holds no images; name a video itself")


def _collect(
    calibrator: "Calibrator",
    source: str,
    topic: str | None,
    size: tuple[int, int],
    seconds: float,
    count: Callable[[], object],
) -> None:
    from tandem.vision.calibrator.calibrating import MAX_VIEWS
    from tandem.vision.video.footage import open_frames

    with open_frames(source, topic, size=size) as frames:
        live = frames.kind == "camera"
        due = 0.0
        if live:
            typer.echo(f"Move and tilt the board for {seconds:g} s, or until Ctrl-C.", err=True)
        with suppress(KeyboardInterrupt) if live else nullcontext():
            for frame in frames:
                if live and frame.seconds > seconds:
                    break
                if not live:
                    count()
                if frame.seconds < due and calibrator.views >= MAX_VIEWS:
                    continue
                due = frame.seconds + 1 / SEARCHES_PER_SECOND
                if calibrator.add(frame.image, source) and live:
                    typer.echo(f"{calibrator.views} views", err=True)
