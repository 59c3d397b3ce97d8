"""A topic as a bag describes it, and a message on it."""

import importlib
import json
import os
import re
from pathlib import Path
from typing import NamedTuple, Self

from tandem.errors import TandemError

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
IMAGES = IMAGE, COMPRESSED_IMAGE
VELOCITIES = "geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"
RECORDED = "/recorded"
"""The prefix under which a bag stores whatever could move or release a robot if it were played."""
_COMMANDS = re.compile(r"/stop(/.*)?|.*/(step|observation|action|pushing|goal_pose)")
"""Besides velocities. A step and an observation make a planner send its next action."""
_FOREVER = {"sec": 9223372036, "nsec": 854775807}


class Topic(NamedTuple):
    name: str
    kind: str
    """Its type, such as sensor_msgs/msg/Image."""
    latched: bool = False
    reliable: bool = True
    encoding: str = "cdr"
    """Of its messages. That of ROS 2 is CDR."""

    @classmethod
    def stored(cls, name: str, kind: str, encoding: str) -> Self:
        """From a bag. ROS 1 and some tools write a type as sensor_msgs/Image."""
        return cls(name, re.sub(r"^(\w+)/(\w+)$", r"\1/msg/\2", kind), encoding=encoding)

    @property
    def name_in_bag(self) -> str:
        """A name that no robot listens to, if this is a command."""
        is_command = self.kind in VELOCITIES or _COMMANDS.fullmatch(self.name)
        return RECORDED + self.name if is_command else self.name

    @property
    def offered_qos(self) -> str:
        """How `ros2 bag play` is to publish it, in the numbers that every version reads."""
        profile = {
            "history": 1,
            "depth": 10,
            "reliability": 1 if self.reliable else 2,
            "durability": 1 if self.latched else 2,
            "deadline": _FOREVER,
            "lifespan": _FOREVER,
            "liveliness": 1,
            "liveliness_lease_duration": _FOREVER,
            "avoid_ros_namespace_conventions": False,
        }
        return json.dumps([profile])


class Message(NamedTuple):
    topic: Topic
    time: int
    """When it arrived, in nanoseconds: by /clock in a simulation, and otherwise Unix time."""
    data: bytes


def definition_of(kind: str) -> str:
    """An installed type's .msg file, and then those of the types in it, as MCAP's `ros2msg`."""
    names = [kind.replace("/msg/", "/")]
    texts: list[str] = []
    for name in names:  # which grows
        package, _, own = name.partition("/")
        text = _message_file(package, own).read_text(encoding="utf-8")
        texts.append(f"{'=' * 80}\nMSG: {name}\n{text}" if texts else text)
        for other, part in re.findall(r"^\s*(?:(\w+)/(?:msg/)?)?([A-Z]\w*)", text, re.MULTILINE):
            if (inner := f"{other or package}/{part}") not in names:
                names.append(inner)
    return "\n".join(texts)


def _message_file(package: str, name: str) -> Path:
    """Wheels set no AMENT_PREFIX_PATH, but they too have `share` beside `lib`."""
    prefixes = [
        *Path(importlib.import_module(package).__path__[0]).parents,
        *map(Path, filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))),
    ]
    for prefix in prefixes:
        if (path := prefix / "share" / package / "msg" / f"{name}.msg").is_file():
            return path
    raise TandemError(f"share/{package}/msg/{name}.msg is missing; install {package} again")
