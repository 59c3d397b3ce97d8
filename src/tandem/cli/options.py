"""Options that several commands share."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

from tandem.errors import TandemError, suggest

SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change any one setting. May be repeated."),
]
RobotOption = Annotated[
    str | None,
    typer.Option(
        metavar="TYPE",
        help="A robot file, or epuck, epuck2, turtlebot3, turtlebot4, robotino, nao or companion.",
    ),
]
LeaderOption = Annotated[
    str | None,
    typer.Option(metavar="TYPE", help="The leader, if not the follower's twin, or person."),
]


def changes_from(assignments: Sequence[str] | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that `--set` and the named `options` change, as sections."""
    from tandem import settings

    changes = settings.nested({key: value for key, value in options.items() if value is not None})
    for assignment in assignments or ():
        key, equals, text = assignment.partition("=")
        if not equals or not text.strip():
            raise TandemError(f"--set {assignment}: expected KEY=VALUE, such as seed=3")
        value = settings.parse_yaml(f"value: {text}", f"--set {assignment}")["value"]
        change = settings.nested({key: value})
        if settings.merge(changes, change) != settings.merge(change, changes):
            raise TandemError(f"--set {assignment}: another option sets that too; keep one")
        changes = settings.merge(changes, change)
    return changes


def world_named(world: str) -> str:
    """The simulator that `--world` names."""
    from tandem.worlds.engines import SIMULATORS

    if (world := world.lower()) not in SIMULATORS:
        raise TandemError(f"there is no --world '{world}'; {suggest(world, SIMULATORS)}")
    return world
