"""Finding and reading robot files, the shipped ones among them."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from tandem import settings
from tandem.errors import TandemError, suggest
from tandem.robots.appearance.model_files import SUFFIXES
from tandem.robots.appearance.models import SHIPPED, measured
from tandem.robots.person import PERSON
from tandem.robots.robot_type import RobotType

NAMES = tuple(sorted(path.stem for path in SHIPPED.glob("*.yaml")))


def read_robot(robot: str | Path) -> RobotType:
    """The type that a shipped name or a robot file means."""
    if (name := str(robot).strip().lower()) in NAMES:
        return shipped(name)
    if name == PERSON.name:
        return PERSON
    path = Path(robot).expanduser()
    if not path.is_file():
        raise TandemError(f"robot '{robot}' is no file; for a shipped one, {suggest(name, NAMES)}")
    if path.suffix.lower() in SUFFIXES:
        raise TandemError(
            f"{path} is a model, not a robot file; write a YAML file with name, drive, size, "
            f"max_speed, max_turn_rate and `model: {path.name}`, and give that"
        )
    given = settings.read_yaml(path)
    if isinstance(model := given.get("model"), str):
        given["model"] = str((path.parent / Path(model.strip()).expanduser()).absolute())
    found = _parse({"name": path.stem} | given | {"model_digest": None}, path)
    try:
        return measured(found) if model else found
    except TandemError as error:
        raise TandemError(f"{path}: {error}") from error


@functools.cache
def shipped(name: str) -> RobotType:
    path = SHIPPED / f"{name}.yaml"
    return _parse(settings.read_yaml(path), path)


def located(robot: str, folder: Path) -> str:
    """With a relative path taken from `folder`."""
    return (
        robot
        if robot.strip().lower() in (*NAMES, PERSON.name)
        else str(folder / Path(robot).expanduser())
    )


def _parse(given: Mapping[str, Any], source: Path) -> RobotType:
    """`like` names a shipped type, which gives whatever the file does not."""
    changes = {key: value for key, value in given.items() if key != "like"}
    if "like" not in given:
        return settings.parse(RobotType, changes, source)
    if (name := str(given["like"]).strip().lower()) not in NAMES:
        raise TandemError(f"{source}: like is '{given['like']}'; {suggest(name, NAMES)}")
    base = shipped(name)
    if "model" in changes:
        base = base.model_copy(update={"radius": None, "look": "model"})
    elif "size" in changes:
        sized = settings.merge(base.model_dump(), {"size": changes["size"]})
        base = base.resized(settings.parse(RobotType, sized | {"radius": None}, source).size)
    return settings.parse(RobotType, settings.merge(base.model_dump(), changes), source)


Named = Annotated[
    RobotType, BeforeValidator(lambda given: read_robot(given) if isinstance(given, str) else given)
]
"""A setting that holds a type, and may be given as a name or a file."""
