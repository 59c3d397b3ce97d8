"""`tandem drive`: move one robot by hand."""

import math
import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from tandem.cli.options import changes_from
from tandem.cli.output import JsonOption, show
from tandem.errors import TandemError

if TYPE_CHECKING:
    from tandem.robots.hands import Hand
    from tandem.robots.motion import Velocity
    from tandem.scenarios.drivers import DriverParameters

MOST_SECONDS = 30
ROBOT_KEYS = ("twist", "lidar", "odom_topic", "scan_topic")
"""What --set takes besides the driver's parameters, as a scenario does for a robot."""
KEY_SPEED = 0.05
KEY_TURN_RATE = 0.4
"""m/s and rad/s, before any + or -."""


def drive(
    name: Annotated[str, typer.Argument(help="The robot's namespace, such as leader.")],
    forward: Annotated[float | None, Option(help="m/s, for one short move.")] = None,
    left: Annotated[float | None, Option(help="m/s, of a robot that moves sideways.")] = None,
    turn: Annotated[float | None, Option(help="rad/s, to the left.")] = None,
    seconds: Annotated[float | None, Option(help="How long that move lasts [1].")] = None,
    robot: Annotated[
        str | None, Option(metavar="TYPE", help="Start its driver, or a guard for its own one.")
    ] = None,
    address: Annotated[str | None, Option(help="Its URL, or its own driver's topic.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A parameter of that driver.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Nudge a robot, or with no speeds drive it from the keyboard. `tandem stop` holds it."""
    from tandem.nodes.executables import import_with_ros

    runner = import_with_ros("process.runner")
    from tandem import settings
    from tandem.nodes.drivers.by_hand import HandNode
    from tandem.nodes.process.children import children
    from tandem.robots import hands
    from tandem.robots.motion import Velocity
    from tandem.scenarios.drivers import driver_nodes
    from tandem.scenarios.schema import Robot
    from tandem.util.interrupts import ends_at_once, interrupts

    name = settings.parse(Robot, {"name": name.strip("/")}, "the robot").name
    nudged = (forward, left, turn) != (None, None, None)
    velocity = Velocity(forward or 0.0, left or 0.0, turn or 0.0)
    driver = _driver(name, robot, address, changes_from(assignments, {}))
    hand: Hand
    if nudged:
        _check_nudge(velocity, seconds := 1.0 if seconds is None else seconds, driver)
        hand = hands.Nudge(velocity, seconds)
    elif seconds is not None:
        raise TandemError("--seconds has no effect alone; add --forward, --left or --turn")
    elif not (sys.stdin and sys.stdin.isatty()):
        raise TandemError("there is no terminal for keys; give --forward, --left or --turn")
    else:
        hand = hands.Keys(sys.stdin.fileno(), KEY_SPEED, KEY_TURN_RATE)

    made: list[HandNode] = []
    with ends_at_once(), ExitStack() as stack:
        drivers = stack.enter_context(children(driver_nodes({name: driver} if driver else {})))
        interrupted = stack.enter_context(interrupts())
        interrupted.guard_robots()
        if not nudged:
            stack.enter_context(hands.key_by_key(sys.stdin.fileno()))
            _say(hands.HELP)

        def make(**options: Any) -> HandNode:
            made.append(HandNode(name, hand, _say, drivers.check if driver else None, **options))
            return made[0]

        odom = getattr(driver, "odom_topic", "odom")
        runner.run_alone(make, ["--ros-args", "-r", f"odom:={odom}"], interrupted)
    moved = made[0].moved if made else None
    topic = (made[0].topic or None) if made else None
    text = f"Ended. Nothing came on /{name}/odom." if topic else "Ended."
    if moved:
        text = "By its odometry it went {forward:.3f} m forwards and {left:.3f} m to the left, and "
        text = (text + "turned {turn_deg:.1f} degrees to the left.").format(**moved)
    show({"topic": topic, "moved": moved, "interrupted": interrupted.is_set()}, text, as_json)
    if nudged and interrupted.is_set():
        raise typer.Exit(interrupted.exit_status)


def _driver(
    name: str, robot: str | None, address: str | None, changes: dict[str, Any]
) -> "DriverParameters | None":
    from tandem import settings
    from tandem.robots.robot_file import read_robot
    from tandem.scenarios.drivers import driver_for
    from tandem.scenarios.schema import Robot

    if not robot:
        if address or changes:
            raise TandemError("--address and --set are for a driver; add --robot TYPE to start one")
        return None
    if fixed := changes.keys() & {"address", "held", "began", "fails_alone"}:
        raise TandemError(f"--set {min(fixed)} has no effect here; leave it out")
    own = {"name": name, "address": address}
    own |= {key: changes.pop(key) for key in ROBOT_KEYS if key in changes}
    member = settings.parse(Robot, own | {"driver": changes}, "--set")
    body = member.fitted(read_robot(robot))
    driver = driver_for(member, body, {"camera": False}, body.driver)
    # Asking for the move is its release. A stop that anyone has given still holds.
    return driver.model_copy(update={"held": False})


def _check_nudge(velocity: "Velocity", seconds: float, driver: "DriverParameters | None") -> None:
    if not 0 < seconds <= MOST_SECONDS:
        raise TandemError(f"--seconds is {seconds:g}; give more than 0, and {MOST_SECONDS} at most")
    body = driver.body if driver else None
    limits = (body.max_speed, body.side_speed, body.max_turn_rate) if body else (1, 1, math.pi)
    for option, value, most in zip(velocity._fields, velocity, limits, strict=True):
        if not abs(value) <= most:
            whose = f"{body.name}'s" if body else "the"
            raise TandemError(
                f"--{option} is {value:g}, and {whose} limit is {most:.3g} either way"
            )


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
