"""`tandem doctor`: check a scenario's robots, cameras and topics before anything moves."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tandem.cli.options import LeaderOption, RobotOption, SetOption, changes_from
from tandem.cli.output import JsonOption, show
from tandem.errors import TandemError


def doctor(
    scenario: Annotated[str, typer.Argument(help="A file, or a shipped scenario's name.")],
    backend: Annotated[str | None, Option(help="In place of the scenario's.")] = None,
    policy: Annotated[str | None, Option(help="In place of the scenario's.")] = None,
    robot: RobotOption = None,
    leader: LeaderOption = None,
    seconds: Annotated[float, Option(min=1, max=300, help="How long to watch.")] = 3.0,
    save_frames: Annotated[
        Path | None, Option(help="Save four frames a second from each camera, for calibrating.")
    ] = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check links, sensors, markers and topics, and move nothing. Exits with 1 on any fault."""
    from tandem.nodes.executables import import_with_ros

    examination = import_with_ros("doctor.examination")
    from tandem.scenarios.loading import load_scenario

    options = {"backend": backend, "policy": policy, "robot": robot, "leader_robot": leader}
    chosen = load_scenario(scenario, changes_from(assignments, options))
    if save_frames and chosen.has_simulator:
        raise TandemError(f"--save-frames needs real cameras, and the backend is {chosen.backend}")
    chosen.limit_discovery()
    findings = examination.examine(chosen, seconds, save_frames)
    faults = sum(not finding.ok for finding in findings)
    lines = [f"{'ok   ' if ok else 'FAULT'}  {subject}: {text}" for subject, ok, text in findings]
    lines.append(f"{faults} to mend." if faults else "Nothing to mend.")
    checks = [finding._asdict() for finding in findings]
    show({"ok": not faults, "checks": checks}, "\n".join(lines), as_json)
    if faults:
        raise typer.Exit(1)
