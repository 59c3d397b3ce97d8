"""`tandem view`: a bag in the browser."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tandem.cli.output import JsonOption, show

ListenOption = Annotated[
    str | None,
    Option(metavar="HOST:PORT", help="Where the page listens [127.0.0.1, from port 8080]."),
]


def view(
    bag: Annotated[Path, Argument(help="An .mcap or .db3 file, or a folder from `ros2 bag`.")],
    listen: ListenOption = None,
    as_json: JsonOption = False,
) -> None:
    """Play a bag back in the browser, until Ctrl-C. It needs no ROS, and sends nothing to it."""
    from tandem.bags.reader import Bag
    from tandem.util.interrupts import interrupts
    from tandem.util.pages import open_in_browser
    from tandem.view.address import free_address
    from tandem.view.replay import Replay, timeline_of
    from tandem.view.server import Server

    free_address(listen or "")
    with ExitStack() as stack:
        opened = stack.enter_context(Bag(bag))
        timeline = timeline_of(opened)
        ended = stack.enter_context(interrupts())
        server = Server(listen or "")
        stack.callback(server.stop)
        replay = Replay(server, opened, timeline)
        found = {"url": server.url, "seconds": replay.seconds, "topics": opened.counts}
        show(found, f"{replay.seconds:.1f} s of {bag} are at {server.url} until Ctrl-C.", as_json)
        sys.stdout.flush()
        open_in_browser(server.url)
        replay.play(ended)
