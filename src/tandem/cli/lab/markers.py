"""`tandem markers`: what a lab has to print."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tandem.cli.output import JsonOption, show
from tandem.errors import TandemError
from tandem.util import files

if TYPE_CHECKING:
    from tandem.vision.arena import Arena

USUAL_SIZE = 0.12
NEVER_REPLACED = files.Kind("empty", lambda _: False)
"""An arena file holds measurements, so none is ever replaced."""


class Paper(StrEnum):
    A4 = "a4"
    LETTER = "letter"


def markers(
    out: Annotated[Path, typer.Option(help="The folder for the PDFs.")] = Path("printouts"),
    arena: Annotated[Path | None, typer.Option(help="Print this arena file's markers.")] = None,
    new_arena: Annotated[
        Path | None, typer.Option(help="Or write an arena file to start from, and print that.")
    ] = None,
    scenario: Annotated[
        str | None, typer.Option(help="Take the robots and anchors of this scenario.")
    ] = None,
    ids: Annotated[
        list[int] | None, typer.Option("--id", min=0, help="Or print this id; repeat for more.")
    ] = None,
    size: Annotated[
        float | None, typer.Option(help="The black square's side in metres, if not from an arena.")
    ] = None,
    dictionary: Annotated[
        str | None, typer.Option(help="DICT_4X4_50 unless this or an arena names another.")
    ] = None,
    paper: Annotated[Paper, typer.Option(case_sensitive=False)] = Paper.A4,
    as_json: JsonOption = False,
) -> None:
    """Write PDFs to print at true size: markers, a calibration board and the leader's line."""
    from tandem.follow.task.course import LINE_WIDTH, Course
    from tandem.vision import printing
    from tandem.vision.arena import read_arena
    from tandem.vision.arena_template import arena_text, usual_arena
    from tandem.vision.markers import dictionaries

    by_hand = ids or size is not None
    if arena and (by_hand or dictionary or new_arena or scenario):
        raise TandemError("--arena sets the ids, sizes and dictionary; leave those options out")
    if by_hand and (new_arena or scenario):
        raise TandemError("--new-arena and --scenario set the ids and sizes; leave those out")
    if size is not None and not 0.01 <= size <= 2:
        raise TandemError(f"--size is {size:g}; give metres, from 0.01 to 2")
    layout = read_arena(arena) if arena else _arena_of(scenario) if scenario else usual_arena()
    if arena or new_arena or scenario:
        cards = [printing.Card(anchor.id, anchor.size, "anchor") for anchor in layout.anchors]
        cards += [printing.Card(robot.id, robot.size, robot.name) for robot in layout.robots]
    else:
        sizes = (
            dict.fromkeys(ids, USUAL_SIZE) if ids else {one.id: one.size for one in layout.markers}
        )
        cards = [printing.Card(id_, size or usual) for id_, usual in sizes.items()]
    try:
        dictionary = dictionaries.proper_name(dictionary or layout.dictionary)
        dictionaries.check_id(dictionary, max(card.id for card in cards))
    except ValueError as error:
        raise TandemError(str(error)) from error

    written = {name: out / f"{name}.pdf" for name in ("markers", "board", "line")}
    printouts = [(path, files.PRINTOUT) for path in written.values()]
    files.check_outputs([*printouts, (new_arena, NEVER_REPLACED)], [arena])
    if new_arena:
        text = arena_text(layout.model_copy(update={"dictionary": dictionary}))
        files.write_bytes(written.setdefault("arena", new_arena), text.encode())
    printing.write_markers(written["markers"], paper, dictionary, cards)
    printing.write_board(written["board"], paper)
    printing.write_line(written["line"], paper, Course().path.poses[::4], LINE_WIDTH)
    listed = "\n".join(f"wrote {path}" for path in written.values())
    show(written, f"{listed}\nPrint at 100%, and check the 100 mm bar with a ruler.", as_json)


def _arena_of(scenario: str) -> "Arena":
    from tandem.scenarios.loading import load_scenario, resolve

    return resolve(load_scenario(scenario, {})).default_arena
