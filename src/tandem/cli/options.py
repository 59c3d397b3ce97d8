"""Options that several commands share."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

from tandem.errors import TandemError, suggest

SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change any one setting. May be repeated."),
]


def changes_from(assignments: Sequence[str] | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that `--set` and the named `options` change, as sections."""
    from tandem import settings

    dotted = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals or not value.strip():
            raise TandemError(f"--set {assignment}: expected KEY=VALUE, such as seed=3")
        dotted[key] = settings.parse_yaml(f"value: {value}", f"--set {assignment}")["value"]
    given = {key: value for key, value in options.items() if value is not None}
    return settings.nested(dotted | given)


def world_named(world: str) -> str:
    """The simulator that `--world` names."""
    from tandem.worlds.simulator import SIMULATORS

    if (world := world.lower()) not in SIMULATORS:
        raise TandemError(f"there is no --world '{world}'; {suggest(world, SIMULATORS)}")
    return world
