"""`tandem run`: a scenario's nodes in one process, and each hardware driver in another."""

import os
import time
from contextlib import ExitStack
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
        Option(metavar="FILE.mcap", help="Record it. Hardware is, unless this is false."),
    ] = None,
    private: Annotated[bool, Option("--private", help="Take an unused ROS domain.")] = False,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a scenario on ROS 2. Exits with 1 if it does not succeed, or 130 after Ctrl-C."""
    from tandem.nodes.executables import import_with_ros
    from tandem.util.interrupts import ends_at_once, interrupts

    began = time.time()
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
    with ends_at_once(), ExitStack() as stack:
        runner = import_with_ros("process.runner")
        from tandem.nodes.process.children import children
        from tandem.nodes.watching.aside import aside
        from tandem.scenarios import domain, graph
        from tandem.scenarios.loading import load_scenario
        from tandem.scenarios.prepare import cast_of, prepare
        from tandem.scenarios.result import Result
        from tandem.scenarios.watching import Watch

        chosen = load_scenario(scenario, changes_from(assignments, options))
        chosen.limit_discovery()
        watch = Watch((listen or "") if view else None)
        watch.check(chosen)
        if private and not chosen.simulated:
            raise TandemError("--private would hide real robots from `tandem stop`; leave it out")
        if private:
            os.environ["ROS_DOMAIN_ID"] = str(domain.private_domain())
        if chosen.simulated:
            claim, os.environ["ROS_DOMAIN_ID"] = domain.claim_for_simulation(f"the run {scenario}")
            stack.callback(claim.close)
        # Drivers come first, so that a wrong address is told before a problem has been solved.
        # They end with this process, however that ends.
        cast = cast_of(chosen)
        with children(graph.drivers_for(cast, began)) as drivers:
            specs = graph.nodes_for(prepare(cast), 1.0 if view else 0.0, began, watch)
            stack.enter_context(aside(specs))
            interrupted = stack.enter_context(interrupts())
            if not chosen.simulated:
                interrupted.guard_robots()
            outcome = runner.run_graph(specs, interrupted, chosen.time_limit, drivers.check)
        parts = [Result(interrupted=interrupted.is_set()), outcome]
        if cut_short := interrupted.is_set() and not chosen.open_ended:
            parts.insert(0, Result(success=False, reason=outcome.reason or "it was interrupted"))
        result = Result.joined(parts)
        show(result.model_dump(mode="json", exclude_unset=True), _summary(result), as_json)
    if result.success is False:
        raise typer.Exit(interrupted.exit_status if cut_short else 1)
    if chosen.record and result.recording_fault:
        raise typer.Exit(1)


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
