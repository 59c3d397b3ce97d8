"""Finding a follow policy and reading what it was trained for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from tandem import settings
from tandem.errors import TandemError, suggest
from tandem.follow import tensorfile
from tandem.follow.networks.paper import Architecture
from tandem.follow.networks.sight import SightShape
from tandem.follow.task.definition import Task

KIND = "follow policy"
FILE_NAME = "policy.safetensors"
SHIPPED = Path(__file__).parent / "policies"
MAX_BYTES = 500_000_000


class Header(settings.Settings):
    task: Task
    sight: SightShape | None = None
    network: Architecture | None = None
    """In place of sight and control, one network from frames to values."""
    command: str = ""
    """The command line that trained it."""
    only_world: Literal["kinematic"] | None = None
    """Set if it has seen nothing but that world's one plain scene."""
    taught_from_photos: bool = False
    """Whether its sight has learned from real frames of its leader."""
    distance_scale: float = Field(1.0, ge=0.5, le=2)
    """What sight's distances from the lens are multiplied by, as `follow scale` measured."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.sight is None) == (self.network is None):
            raise ValueError("a policy has either sight or a network; copy or train it again")
        return self

    def holding_models(self, file: str) -> Self:
        """With `file` named as where its robots' own models are."""
        robots = {key: getattr(self.task, key) for key in ("robot", "leader_robot")}
        held = {
            k: r.model_copy(update={"model": file}) for k, r in robots.items() if r.model_digest
        }
        return self.model_copy(update={"task": self.task.model_copy(update=held)})


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.safetensors"))}


def is_person(policy: object) -> bool:
    """Whether it names the policy `person`, which has no file."""
    return str(policy).strip().lower() == "person" and not Path(str(policy), FILE_NAME).exists()


def locate(policy: str | Path) -> Path:
    """The file meant by a shipped policy's name, a run folder or a path."""
    if is_person(policy):
        raise TandemError(
            "the policy person has no file to train, score or export; use it with `tandem run "
            "person`, `tandem follow look person` or `policy: person` in a scenario"
        )
    path = Path(policy).expanduser()
    if str(policy).lower() in shipped() and not (path / FILE_NAME).exists():
        return shipped()[str(policy).lower()]
    if path.is_dir():
        path /= FILE_NAME
        if not path.exists():
            raise TandemError(
                f"{policy} holds no {FILE_NAME}; if its training was cut short, "
                "run the same command again to finish it"
            )
    if not path.is_file():
        hint = suggest(str(policy), [*shipped(), "person"])
        raise TandemError(f"policy '{policy}' is no file or run folder; for a shipped one, {hint}")
    if path.stat().st_size > MAX_BYTES:
        raise TandemError(f"{path} is over the limit of {MAX_BYTES / 1e6:g} MB for a policy")
    return path


def located(policy: str, folder: Path) -> str:
    """With a relative path taken from `folder`."""
    named = policy.lower() in shipped() or is_person(policy)
    return policy if named else str(folder / Path(policy).expanduser())


def read_header(policy: str | Path) -> Header:
    path = locate(policy)
    return header_of(tensorfile.read_header(path, KIND), path)


def header_of(stored: Mapping[str, Any], path: Path) -> Header:
    return settings.parse(Header, stored, path).holding_models(str(path.resolve()))
