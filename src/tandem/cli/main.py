"""Entry point of the `tandem` command."""

import sys

import typer

from tandem.cli import doctor, drive, run, stop, sweep, view
from tandem.cli.following import commands as follow
from tandem.cli.lab import calibrate, markers, track
from tandem.cli.planning import building
from tandem.cli.planning import commands as plan
from tandem.errors import TandemError
from tandem.util import extras

app = typer.Typer(
    help="Learned teamwork for small robots.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(follow.app, name="follow")
plan.app.command()(building.building)
app.add_typer(plan.app, name="plan")
app.add_typer(sweep.app, name="sweep")
app.command()(run.run)
app.command()(view.view)
app.command()(stop.stop)
app.command()(drive.drive)
app.command()(doctor.doctor)
app.command()(track.track)
app.command()(markers.markers)
app.command()(calibrate.calibrate)


def main() -> None:
    try:
        with extras.explaining_missing_libraries():
            app()
    except TandemError as error:
        sys.exit(f"error: {error}")
