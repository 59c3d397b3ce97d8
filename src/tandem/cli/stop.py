"""`tandem stop`: hold every robot in this ROS domain, or let them go."""

from contextlib import suppress
from typing import Annotated

import typer

from tandem.cli.output import JsonOption, show
from tandem.errors import TandemError


def stop(
    release: Annotated[bool, typer.Option("--release", help="Let the robots move.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Stop every robot in this ROS domain. They stay stopped, even if restarted, until released."""
    from tandem.safety.stop_file import StopFile, keep_stop, stop_path

    file = StopFile()
    if not release:
        # Robots on this computer stop now, without waiting for ROS. A fault here must not keep
        # the word from the others, and comes up again below.
        with suppress(TandemError):
            keep_stop(True)
    from tandem.nodes.executables import import_with_ros

    announce = import_with_ros("announce")
    heard = announce.release(file) if release else announce.stop()
    listeners = f"Heard by {', '.join(heard)}." if heard else "No running node heard it."
    verdict = "Released." if release else "Stopped, until `tandem stop --release`."
    result = {"held": not release, "heard_by": heard, "file": stop_path()}
    show(result, f"{verdict} {listeners}", as_json)
