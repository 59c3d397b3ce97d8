"""`tandem stop`: hold every robot in this ROS domain, or let them go."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer

from tandem.cli.output import JsonOption, show
from tandem.errors import TandemError


def stop(
    release: Annotated[bool, typer.Option("--release", help="Let the robots move.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Stop every robot in this ROS domain. They stay stopped, even if restarted, until released.

    Exits with 1 if a robot's driver does not confirm the stop.
    """
    from tandem.safety.stop_file import StopFile, keep_stop, stop_path

    file = StopFile()
    if not release:
        # Robots on this computer stop now, without waiting for ROS. A fault here must not keep
        # the word from the others, and comes up again below.
        with suppress(TandemError):
            keep_stop(True)
    from tandem.nodes.executables import import_with_ros

    announce = import_with_ros("stopping.announce")
    answer = announce.release(file) if release else announce.stop()
    lines = ["Released." if release else _verdict(answer.confirmed, answer.unconfirmed)]
    heard_by = ", ".join(answer.heard_by)
    lines.append(f"Heard by {heard_by}." if heard_by else "No running node heard it.")
    show({"held": not release, "file": stop_path(), **answer._asdict()}, " ".join(lines), as_json)
    if answer.unconfirmed:
        raise typer.Exit(1)


def _verdict(confirmed: Sequence[str], unconfirmed: Sequence[str]) -> str:
    lasts = "The stop holds until `tandem stop --release`."
    if unconfirmed:
        return (
            f"NOT CONFIRMED by the driver of {', '.join(unconfirmed)}, which is frozen, ended or "
            f"out of reach. If the robot still moves, stop it by hand. {lasts}"
        )
    if confirmed:
        return f"Stopped: {', '.join(confirmed)}. {lasts}"
    return f"No real robot's driver answered. {lasts}"
