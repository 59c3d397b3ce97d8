"""What a run has come to."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from tandem.follow.task.scorecard import Score, TeamScore


class Tracked(TeamScore):
    frames: int
    scored: int
    """Those of the frames that showed every robot."""


class Result(BaseModel):
    """Each node gives the fields that it knows of. `tandem run --json` prints those."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    success: bool | None = None
    """None where nothing could judge the run."""
    reason: str | None = None
    interrupted: bool = False
    seconds: float | None = None
    paths: dict[str, list[list[float]]] = {}
    contacts: int | None = None

    gap_error_mm: float | None = None
    bearing_error_deg: float | None = None
    lost: int | None = None
    trail_error_mm: float | None = None
    acceleration: float | None = None
    turn_acceleration: float | None = None
    wrong_person_seconds: float | None = None
    followers: dict[str, Score] = {}
    tracked: Tracked | None = None

    steps: int | None = None
    """Of a mission, or of training."""
    actions: dict[str, list[str]] = {}
    wall_contacts: int | None = None
    least_gap_mm: float | None = None
    least_wall_gap_mm: float | None = None

    value: float | None = None
    """Of a mission in a building: the sum of this run's rewards."""
    plan_value: float | None = None
    plan_success: float | None = None
    failed: dict[str, str] = {}
    """Why each robot that could not go on could not."""
    uncovered: list[str] = []

    policy: Path | None = None
    resumed_from_step: int | None = None
    report: Path | None = None
    recording: Path | None = None
    recording_fault: str | None = None
    """Why the recording lacks part of the run."""

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        """Where two speak of one thing, such as a trainer's success, the earlier one counts."""
        told = [(key, getattr(part, key)) for part in parts for key in part.model_fields_set]
        return cls.model_validate({"success": None} | dict(reversed(told)))
