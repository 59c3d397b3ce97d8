"""`tandem run`: run a scenario, and print its result."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from tandem.cli.options import LeaderOption, RobotOption, SetOption, changes_from
from tandem.cli.output import JsonOption, show, table
from tandem.cli.view import ListenOption
from tandem.errors import TandemError

if TYPE_CHECKING:
    from tandem.scenarios.result import Result


def run(
    scenario: Annotated[
        str,
        typer.Argument(help="A file, or a shipped one such as follow, convoy, vee, meet or push."),
    ],
    backend: Annotated[
        str | None, Option(help="physics, kinematic, coppeliasim, hardware or external.")
    ] = None,
    policy: Annotated[str | None, Option(help="A file, a run folder or a shipped one.")] = None,
    robot: RobotOption = None,
    leader: LeaderOption = None,
    followers: Annotated[int | None, Option(help="How many follow in line.")] = None,
    drawing: Annotated[str | None, Option("--map", help="A text file that draws a grid.")] = None,
    seconds: Annotated[float | None, Option(help="Simulated, where there is a simulator.")] = None,
    seed: int | None = None,
    speed: Annotated[
        float | None, Option(help="1 is real time [as fast as possible; with --view, 1].")
    ] = None,
    view: Annotated[bool, Option("--view", help="Watch it in the browser.")] = False,
    listen: ListenOption = None,
    record: Annotated[
        str | None,
        Option(metavar="FILE.mcap", help="Record it. Real robots are, unless this is false."),
    ] = None,
    private: Annotated[bool, Option("--private", help="Take an unused ROS domain.")] = False,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a scenario on ROS 2. Exits with 1 if it does not succeed, or 130 after Ctrl-C."""
    from tandem.nodes.executables import import_with_ros

    options = {
        "backend": backend,
        "policy": policy,
        "robot": robot,
        "leader_robot": leader,
        "followers": followers,
        "map": drawing,
        "seconds": seconds,
        "seed": seed,
        "speed": speed,
        "record": record,
    }
    if listen is not None and not view:
        raise TandemError(f"--listen {listen} has no effect without --view; add that")
    changes = changes_from(assignments, options)
    run_scenario = import_with_ros("process.scenario").run_scenario
    result, status = run_scenario(scenario, changes, (listen or "") if view else None, private)
    show(result.model_dump(mode="json", exclude_unset=True), _summary(result), as_json)
    raise typer.Exit(status)


def _summary(result: "Result") -> str:
    from tandem.follow.task.scorecard import score_table

    lines = []
    if result.followers and result.resumed_from_step is None:
        lines.append(table(*score_table(result.followers)))
    lines += [f"{name}: {', '.join(taken)}" for name, taken in result.actions.items()]
    for key in (
        "seconds",
        "contacts",
        "wall_contacts",
        "wrong_person_seconds",
        "reason",
        "policy",
        "report",
        "recording",
        "recording_fault",
    ):
        if (value := getattr(result, key)) is not None:
            lines.append(f"{key.capitalize().replace('_', ' ')}: {value}")
    verdicts = {True: "Success.", False: "No success.", None: "Ended. Nothing judged the run."}
    return "\n".join([*lines, verdicts[result.success]])
