"""`tandem follow`: train a camera-only follower, score one, and see what it sees."""

import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tandem.cli.following import label, look
from tandem.cli.options import LeaderOption, RobotOption, SetOption, changes_from, world_named
from tandem.cli.output import JsonOption, show, table
from tandem.errors import TandemError

app = typer.Typer(help="Follow a leader from camera pixels alone.", no_args_is_help=True)

INTERRUPTED = 130


@app.command()
def train(
    out: Annotated[Path, Option(help="The run's folder. The same command again resumes it.")],
    recipe: Annotated[
        str | None, Option(help="robust (the default), quick, thorough or paper.")
    ] = None,
    robot: RobotOption = None,
    leader: LeaderOption = None,
    camera: Annotated[str | None, Option(help="front (the robot's own), top or epuck2.")] = None,
    seed: int | None = None,
    steps: Annotated[int | None, Option(help="Steps for the DQN to learn from.")] = None,
    gap: Annotated[float | None, Option(help="Metres, centre to centre [by the robots].")] = None,
    angle: Annotated[float | None, Option(help="The leader's bearing, degrees left [0].")] = None,
    calibration: Annotated[Path | None, Option(help="Your own camera's calibration.")] = None,
    frame_rate: Annotated[float | None, Option(min=2, max=100, help="Its frames/s.")] = None,
    photos: Annotated[Path | None, Option(help="A folder of photographs of your lab.")] = None,
    leader_photos: Annotated[
        Path | None, Option(help="A folder of the follower's frames, with YOLO boxes.")
    ] = None,
    leader_class: Annotated[int | None, Option(help="The leader's class in those.")] = None,
    settings_file: Annotated[Path | None, Option("--settings", help="A YAML file.")] = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a policy, and write it with its settings, TensorBoard scalars and a report."""
    from tandem.follow.training import api
    from tandem.util.interrupts import interrupts

    with interrupts() as interrupted:
        result = api.train(
            out,
            recipe=recipe,
            robot=robot,
            leader=leader,
            camera=camera,
            seed=seed,
            steps=steps,
            gap=gap,
            angle=angle,
            calibration=calibration,
            frame_rate=frame_rate,
            photos=photos,
            leader_photos=leader_photos,
            leader_class=leader_class,
            settings=settings_file,
            changes=changes_from(assignments, {}),
            command=shlex.join(["tandem", *(word for word in sys.argv[1:] if word != "--json")]),
            interrupted=interrupted,
        )
    if not result.policy:
        show(asdict(result), "Saved. The same command resumes.", as_json)
        raise typer.Exit(INTERRUPTED)
    lines = [f"Policy: {result.policy}", f"Report: {result.report}"]
    if result.held_back:
        lines.append(f"On your frames that it was not taught from: {result.held_back}.")
    elif leader_photos:
        lines.append("With under 10 boxed frames none is held back, so its errors are unknown.")
    show(asdict(result), "\n".join(lines), as_json)


@app.command("eval")
def evaluate(
    policies: Annotated[
        list[str] | None,
        typer.Argument(
            help="Files, run folders, shipped names, or a Python callable as FILE.py:NAME "
            "[the shipped one for --robot]."
        ),
    ] = None,
    world: Annotated[
        str, Option(help="kinematic, coppeliasim, or physics: a new room each run.")
    ] = "kinematic",
    coppeliasim: Annotated[str | None, Option(help="Its address [tcp://127.0.0.1:23000].")] = None,
    robot: RobotOption = None,
    leader: LeaderOption = None,
    camera: Annotated[str | None, Option(help="For a callable: front, top or epuck2.")] = None,
    gap: Annotated[float | None, Option(help="For a callable: metres, centre to centre.")] = None,
    angle: Annotated[float | None, Option(help="For a callable: degrees left.")] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="For a callable: change its task."),
    ] = None,
    course: Annotated[Path | None, Option(help="A YAML file of waypoints and a pace.")] = None,
    runs: Annotated[int, Option(min=1, max=64)] = 16,
    steps: Annotated[
        int | None, Option(min=1, max=100_000, help="In each run [1,000 or more, by the gap].")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Never gives the runs of a training seed.")] = 0,
    photos: Annotated[Path | None, Option(help="Pictures for the physics rooms' walls.")] = None,
    report: Annotated[
        Path | None, Option(help="Where to write the report [runs/reports/POLICY-WORLD.html].")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Score policies beside two baselines, and write a report."""
    from tandem import settings
    from tandem.follow import agents, evaluation, fit, policy_file
    from tandem.follow.evaluation.report import HEADINGS, score_rows, write_report
    from tandem.follow.policy import Policy
    from tandem.follow.task.course import Route
    from tandem.follow.task.definition import Task
    from tandem.robots.robot_file import read_robot
    from tandem.util import files
    from tandem.util.address import USUAL_COPPELIASIM
    from tandem.util.meter import meter
    from tandem.util.user_code import UserCode
    from tandem.worlds.kinematic.textures import read_photos

    world = world_named(world)
    own, ahead = (read_robot(name) if name else None for name in (robot, leader))
    if own and not policies:
        policies = [fit.shipped_for(own, ahead)]
    if not policies:
        raise TandemError("give a policy to score, or --robot for the one that is shipped with it")
    names = list(dict.fromkeys(policies))
    route = settings.parse(Route, settings.read_yaml(course), course) if course else None
    codes = {name: code for name in names if (code := UserCode.named(name))}
    for option, value in {"camera": camera, "gap": gap, "angle": angle, "set": assignments}.items():
        if value is not None and not codes:
            raise TandemError(f"--{option} has no effect on a policy, which has its own task")
    inputs = [(codes[n].file if n in codes else policy_file.locate(n)).resolve() for n in names]
    entrants: dict[str, tuple[Policy | agents.Agent, Task]] = {}
    for name in names:
        policy: Policy | agents.Agent
        if name in codes:
            changes = changes_from(assignments, {})
            task = agents.task_from(camera or "front", robot, leader, gap, angle, changes)
            policy = agents.UsersAgent(codes[name])
        else:
            policy = Policy.load(name)
            if fault := fit.world_fault(name, world):
                print(f"Note: {fault}.", file=sys.stderr)
            task = fit.on_robots(policy.task, name, own, ahead)
        entrants[name if len(names) > 1 else "policy"] = (
            policy,
            task.on(route, course) if route else task,
        )
    stem = inputs[0].parent.name if inputs[0].name == policy_file.FILE_NAME else inputs[0].stem
    report = (report or Path("runs", "reports", f"{stem}-{world}.html")).resolve()
    files.check_outputs([(report, files.REPORT)], [*inputs, course])
    if photos and world != "physics":
        raise TandemError(f"--photos has no effect in the {world} world; add --world physics")
    if coppeliasim and world != "coppeliasim":
        raise TandemError("--coppeliasim has no effect here; add --world coppeliasim")
    traces = evaluation.evaluate(
        entrants,
        world,
        runs,
        steps,
        seed,
        read_photos(photos) if photos else [],
        lambda name, count: meter(range(count), desc=name, unit="step"),
        coppeliasim or USUAL_COPPELIASIM,
    )

    print(table(HEADINGS, score_rows(traces)), file=sys.stderr if as_json else sys.stdout)
    first = next(iter(entrants.values()))[0]
    write_report(report, first if isinstance(first, Policy) else None, world, traces)
    scores = [
        {
            **traces[key].score(),
            "gap": task.formation.gap,
            "steps": len(traces[key].errors),
            "runs": [traces[key].score(run) for run in range(runs)],
        }
        for key, (_, task) in entrants.items()
    ]
    result = {
        **scores[0],
        "policies": dict(zip(names, scores, strict=True)),
        "baselines": {
            name: trace.score() for name, trace in traces.items() if name not in entrants
        },
        "report": report,
    }
    show(result, f"Report: {report}", as_json)


@app.command()
def export(
    policy: look.PolicyArgument,
    out: Annotated[Path, Option(help="The ONNX file to write.")],
    calibration: Annotated[
        Path | None, Option(help="Take this camera's raw images, in place of the policy's frames.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a policy's sight as one ONNX file, from a frame to the leader's gap and bearing."""
    from tandem.follow.export import onnx_file
    from tandem.follow.policy import Policy
    from tandem.util import files
    from tandem.vision.calibration import read_calibration

    if out.suffix.lower() != ".onnx":
        raise TandemError(f"--out {out} is not an ONNX file's name; end it in .onnx")
    loaded = Policy.load(policy)
    lens = read_calibration(calibration) if calibration else None
    files.check_outputs([(out, onnx_file.KIND)], [loaded.path, calibration])
    model = onnx_file.exported(loaded, lens)
    files.write_bytes(out, model.SerializeToString())
    height, width, *colour = (
        side.dim_value for side in model.graph.input[0].type.tensor_type.shape.dim
    )
    result = {"file": out.resolve(), "width": width, "height": height, "period": loaded.task.period}
    result["colour"] = bool(colour)
    kind = "an RGB" if colour else "a grey"
    text = f"Wrote {out}. It finds the leader in {kind} {width}x{height} frame."
    show(result, text, as_json)


app.command()(look.look)
app.command()(label.label)
app.command()(label.correct)
app.command()(look.scale)
