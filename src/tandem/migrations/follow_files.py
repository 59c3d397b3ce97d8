"""The headers of policies and checkpoints, and run settings, from formats 1 to 3 to today's.

Formats 1 and 2 differ from 3 only in lacking keys, whose defaults are what they meant.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tandem import settings
from tandem.robots.robot_file import NAMES, shipped

NEW_ROBOT_KEYS = {
    "max_acceleration",
    "max_turn_acceleration",
    "max_reverse",
    "stops_by_itself",
    "lidar",
}
NETWORK_CHANGES = ("contrast", "perception", "peaked")
QUICK_CHECKER = [[8, 4, 4, 1], [16, 2, 2, 1]]
"""The layers by which the recipe `quick` shows in a policy of format 3."""


def upgraded_header(kind: str, header: Mapping[str, Any], path: Path) -> dict[str, Any]:
    if kind == "follow policy":
        return _policy(header, path)
    if kind == "checkpoint":
        return {**header, "recipe": upgraded_settings(header["recipe"])}
    return dict(header)


def upgraded_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Of a run, or the part of them that a policy holds. What is amiss is left for the parser."""
    upgraded = dict(stored)
    if isinstance(task := stored.get("task"), Mapping):
        robots = {key: _robot(task[key]) for key in ("robot", "leader_robot") if key in task}
        upgraded["task"] = {**task, **robots}
    network = stored.get("network")
    if isinstance(network, Mapping) and any(key in network for key in NETWORK_CHANGES):
        upgraded["network"] = {k: v for k, v in network.items() if k not in NETWORK_CHANGES}
        upgraded["network"]["released"] = [key for key in NETWORK_CHANGES if network.get(key)]
    return upgraded


def _robot(stored: Any) -> Any:
    """With the newer keys of the shipped type that it was made from, if any."""
    if not isinstance(stored, Mapping):
        return stored
    for robot in map(shipped, NAMES):
        if robot.model == stored.get("model") or robot.name == stored.get("name"):
            return robot.model_dump(mode="json", include=NEW_ROBOT_KEYS) | dict(stored)
    return stored


def _policy(stored: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """It did not say where it works or what it was taught from, but its making mostly shows."""
    command = str(stored.get("command", "")).replace("=", " ").replace("-photos", "_photos")
    if isinstance(sight := stored.get("sight"), Mapping):
        plain = sight.get("checker") == QUICK_CHECKER
    else:
        plain = "randomise" not in command and any(
            f"--recipe {name}" in command.lower() for name in ("quick", "paper")
        )
    return upgraded_settings(stored) | {
        "only_world": "kinematic" if plain else None,
        "taught_from_photos": "leader_photos" in command or _run_had_photos(path.parent),
    }


def _run_had_photos(folder: Path) -> bool:
    file = folder / "settings.yaml"
    return file.is_file() and bool(settings.read_yaml(file).get("leader_photos"))


def grey_start(start_from: str | None, nearest: str) -> str:
    """The policy to start from, for a run that teaches sight. Every shipped sight was then grey,
    and had the layers that `epuck2` still has. The run's checkpoint replaces their weights."""
    start = start_from or nearest
    return "epuck2" if start.lower() in ("nao", "robotino", "turtlebot3", "turtlebot4") else start
