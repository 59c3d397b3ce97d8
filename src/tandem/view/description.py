"""What the page must know of a run besides its topics. A bag stores it."""

import json
from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from tandem import settings
from tandem.errors import TandemError
from tandem.settings import Settings
from tandem.vision.arena import Arena
from tandem.vision.camera import Camera

METADATA = "tandem"
"""The name of the MCAP record whose key `run` holds it."""


class Post(Settings):
    """A follower at the start."""

    name: str
    follows: str
    goal: tuple[float, float]
    """The leader's place: metres ahead, and to the left."""
    images: str
    """A topic with the frames of `camera`, alone or in a stack."""
    camera: Camera
    leader_size: tuple[float, float]
    """Its radius and its height."""

    @property
    def follows_person(self) -> bool:
        """Its images then have their boxes drawn in already."""
        return self.images.endswith("/person/image")


class Description(Settings):
    version: Literal[1] = 1
    title: str = ""
    simulated: bool = False
    robots: tuple[str, ...] = ()
    posts: tuple[Post, ...] = ()
    arena: Arena | None = None
    options: dict[str, str] = Field(default_factory=dict)
    """A mission's, such as its target."""


def stored_description(metadata: Mapping[str, Mapping[str, str]], bag: object) -> Description:
    """Of anyone else's bag, nothing is known."""
    try:
        stored = json.loads(metadata.get(METADATA, {}).get("run", "{}"))
    except ValueError as error:
        raise TandemError(f"{bag}: its description of the run is damaged: {error}") from error
    return settings.parse(Description, stored, bag)
