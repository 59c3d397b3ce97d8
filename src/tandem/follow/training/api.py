"""`tandem.train`, which is also what `tandem follow train` calls."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tandem.errors import TandemError
from tandem.follow.evaluation.box_score import BoxScore, score_boxes
from tandem.follow.follower import Follower
from tandem.follow.training.request import camera_settings, recipe_from
from tandem.follow.training.run_folder import RunFolder
from tandem.robots.robot_file import located
from tandem.settings import merge, nested, read_yaml
from tandem.vision.calibration import read_calibration


@dataclass(frozen=True)
class TrainingResult:
    policy: Path | None
    """None if the run was interrupted, in which case the same call resumes it."""
    report: Path | None
    steps: int
    resumed_from_step: int
    held_back: BoxScore | None = None
    """Its score on those of `leader_photos` that it was not taught from."""


def train(
    out: str | Path,
    *,
    recipe: str | None = None,
    robot: str | Path | None = None,
    leader: str | Path | None = None,
    camera: str | None = None,
    seed: int | None = None,
    steps: int | None = None,
    gap: float | None = None,
    angle: float | None = None,
    calibration: str | Path | None = None,
    frame_rate: float | None = None,
    photos: str | Path | None = None,
    leader_photos: str | Path | None = None,
    leader_class: int | None = None,
    settings: str | Path | None = None,
    changes: Mapping[str, Any] | None = None,
    command: str = "",
    interrupted: threading.Event | None = None,
) -> TrainingResult:
    """Train a follower in the folder `out`, or resume the run that is there.

    The arguments are the options of `tandem follow train`. `changes` stands for `--set`, as in
    `{"task.max_speed": 0.09}`. `command` is recorded in the policy. Setting `interrupted` saves
    the run and returns.
    """
    lens = read_calibration(Path(calibration).expanduser()) if calibration else None
    options = {
        "recipe": recipe,
        "robot": robot and str(robot),
        "leader": leader and str(leader),
        "camera": camera,
        "seed": seed,
        "steps": steps,
        "photos": photos and str(photos),
        "leader_photos": leader_photos and str(leader_photos),
        "leader_class": leader_class,
        "task.formation.gap": gap,
        "task.formation.angle_deg": angle,
        "task.camera": lens and camera_settings(lens, teaching=bool(leader_photos)),
        "task.period": frame_rate and 1 / frame_rate,
    }
    asked = nested({key: value for key, value in options.items() if value is not None})
    for key, value in (changes or {}).items():
        change = nested({key: value})
        if merge(asked, change) != merge(change, asked):
            raise TandemError(f"--set {key}: another option sets that too; keep one")
        asked = merge(asked, change)
    asked = merge(_read_settings(Path(settings).expanduser()) if settings else {}, asked)
    if calibration and asked.get("leader_photos"):
        asked.setdefault("leader_calibration", str(calibration))
    chosen, pictures = recipe_from(asked, settings or "options", RunFolder(Path(out)).stored())

    from tandem.follow.training import training  # PyTorch is slow to load, and may be missing

    outcome = training.train(Path(out), chosen, pictures, command, interrupted)
    if outcome["policy"] and pictures.held_back:
        follower = Follower(outcome["policy"])
        answers = ((one, follower.look(one.frame).leader) for one in pictures.held_back)
        outcome["held_back"] = score_boxes(chosen.task, answers)
    return TrainingResult(**outcome)


def _read_settings(file: Path) -> dict[str, Any]:
    """Robot files that it names are looked for beside it."""
    stored = read_yaml(file)
    robots = (key for key in ("robot", "leader") if isinstance(stored.get(key), str))
    return stored | {key: located(stored[key], file.parent) for key in robots}
