"""From what a user asks for, in a file and in options, to the recipe of a training run."""

import importlib.util
import logging
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tandem import settings
from tandem.errors import TandemError, suggest
from tandem.follow import policy_file
from tandem.follow.networks.sight import PRETRAINED
from tandem.follow.pictures.yolo import BoxedFrame, images_in, read_boxed
from tandem.follow.policy import knows, nearest_shipped
from tandem.follow.standard import USUAL_WIDTH, check_view, ideal_lens, task_for
from tandem.follow.task.definition import Formation, Task
from tandem.follow.training.recipes import (
    DEFAULT_RECIPE,
    OVER_TOPICS,
    RECIPES,
    VERSION,
    Recipe,
    SightTraining,
    parse_recipe,
)
from tandem.robots.robot_file import read_robot
from tandem.util import extras
from tandem.vision.calibration import Calibration, read_calibration
from tandem.vision.sources import read_image
from tandem.worlds.kinematic.textures import fingerprint, read_photos

NEW_VIEW: dict[str, Any] = {"updates": 300}
"""What a trained sight is given to learn new photographs or a new mount."""
NEW_MODEL: dict[str, Any] = {"updates": 400, "learning_rate": 2e-3}
"""To learn from its model a leader that it has never seen."""
NEW_PHOTOS: dict[str, Any] = {"updates": 260, "batch": 24, "learning_rate": 2e-3}
"""To learn such a leader from boxed frames alone."""
HELD_BACK_EVERY = 5
LEAST_TO_HOLD_BACK = 10
"""With so many frames of the leader, every fifth is kept out of training, to score it by."""
TEACHING_WIDTH, WIDE_FOV_DEG = 256, 60
TRAINING_LIBRARIES = "torch", "pytorch_optimizer", "tensorboard"
ROOM_PIXELS = 384
"""The longest side of a photograph that backs generated pictures."""


@dataclass(frozen=True)
class Photos:
    rooms: Sequence[np.ndarray] = ()
    """RGB for sight, and grey for the paper's network."""
    leader: Sequence[BoxedFrame] = ()
    held_back: Sequence[BoxedFrame] = ()


def recipe_from(
    changes: Mapping[str, Any],
    source: object,
    begun: Recipe | None = None,
    with_sight: Mapping[str, Any] | None = None,
) -> tuple[Recipe, Photos]:
    """The recipe that `changes` describe, and the photographs that it names.

    Besides a recipe's own keys, `robot`, `leader` and `camera` name the standard task to start
    from. `begun` is the run that is already in the folder. `with_sight` changes a named recipe, if
    that has sight.
    """
    _check_installed()
    changes = dict(changes)
    named: dict[str, Any] = {}
    for key, where in ("camera", "task.camera"), ("robot", "a file"), ("leader", "a file"):
        if not isinstance(name := changes.pop(key, None), str | None):
            raise TandemError(
                f"{source}: {key} is {name!r}; give a name here, and its measurements in {where}"
            )
        if name:
            named[key] = name if key == "camera" else read_robot(name)
    if "leader" in named and named["leader"].is_person:
        raise TandemError(
            "following a person needs no training; give a scenario `policy: person`, or try "
            "`tandem run person --robot TYPE`"
        )
    if isinstance(changes.get("recipe"), str):
        changes["recipe"] = changes["recipe"].strip().lower()
    if begun and begun.version < VERSION:  # its recipe means what it did when it began
        usual = begun.model_dump()
        if named and _who(task_for(**named)) != _who(begun.task):
            usual["task"] = task_for(**named).model_dump()
    elif "source" in changes and changes.get("version") in range(1, VERSION):
        usual = {}  # a run's own settings.yaml, which leaves nothing open
    else:
        usual = _named(changes, named, with_sight or {}, source)
    recipe = parse_recipe(settings.merge(usual, changes), source)
    if not begun:
        check_view(recipe.task)
    if recipe.version == VERSION:
        recipe = _with_time_to_learn(recipe, "warm_up_steps" in changes, source)
    _check_memory(recipe, source)
    return _filled_in(recipe)


def recipe_for_topics(
    changes: Mapping[str, Any], mode: str, source: object, begun: Recipe | None = None
) -> Recipe:
    """The recipe for a trainer node, which has one world and no say in how episodes begin."""
    changes = settings.merge({}, changes)
    if mode == "asynchronous" and str(changes.get("recipe")).lower() == "paper":
        changes.setdefault("batch", 256)  # section III-B
    fixed = {"worlds": 1, "source": mode, "overlap": mode == "asynchronous"}
    practice = {"episode_steps": None, "randomise": False}
    return recipe_from(changes | fixed | {"practice": practice}, source, begun, OVER_TOPICS)[0]


def _who(task: Task) -> tuple[str, str, str, float]:
    """What the options `robot`, `leader` and `camera` choose."""
    return task.robot.name, task.leader_robot.name, task.camera.view, task.camera.mount_height


def _with_time_to_learn(recipe: Recipe, given: bool, source: object) -> Recipe:
    """A short run gets a short warm-up."""
    most = recipe.steps // 4
    if given and recipe.warm_up_steps >= recipe.steps:
        raise TandemError(
            f"{source}: warm_up_steps is {recipe.warm_up_steps:,}, so nothing would be learned in "
            f"{recipe.steps:,} steps; use {most:,} or fewer"
        )
    shorter = {"warm_up_steps": min(recipe.warm_up_steps, most)}
    return recipe if given else recipe.model_copy(update=shorter)


def _check_installed() -> None:
    if missing := [name for name in TRAINING_LIBRARIES if not importlib.util.find_spec(name)]:
        raise TandemError(
            f"training needs PyTorch and a few other libraries, and '{missing[0]}' is missing; "
            f"install them with `{extras.install_command('train')}`"
        )


def _named(
    changes: dict[str, Any], named: Mapping[str, Any], with_sight: Mapping[str, Any], source: object
) -> dict[str, Any]:
    """The settings that `changes` are laid over. This tidies those that choose them."""
    if changes.get("version") == 1:
        raise TandemError(f"{source}: version: 1 no longer chooses other values; leave it out")
    if changes.get("version") in range(2, VERSION):
        del changes["version"]
    start = policy_file.read_header(str(origin)) if (origin := changes.get("start_from")) else None
    if start and start.network and start.network.released:
        raise TandemError(
            f"{source}: start_from {origin} has no separate sight, and can be run but not "
            "fine-tuned; start from a shipped one or a newly trained policy"
        )
    name = changes.setdefault("recipe", "paper" if start and start.network else DEFAULT_RECIPE)
    if not isinstance(name, str):
        return {}  # for Recipe to refuse
    if name not in RECIPES:
        raise TandemError(f"there is no recipe '{name}'; {suggest(name, RECIPES)}")
    task = _standard(
        named, start.task if start else None, changes, "sight" in RECIPES[name], source
    )
    usual = settings.merge({"task": task.model_dump()}, RECIPES[name])
    if "sight" in usual:
        usual = settings.merge(usual, with_sight)
    if not start:
        return usual
    if ("sight" in usual) != bool(start.sight):
        other = "robust" if start.sight else "paper"
        raise TandemError(f"{source}: start_from {origin} needs recipe '{other}', not '{name}'")
    own = settings.parse(Task, settings.merge(usual, changes)["task"], f"{source}: task").camera
    if own != start.task.camera:
        raise TandemError(
            f"{source}: start_from {origin} has the camera '{start.task.camera}' "
            f"and this run '{own}'; fine-tune with the same one"
        )
    if start.network:
        return usual | {"network": start.network.model_dump()}
    return settings.merge(usual, {"sight": {"start": "trained"}})


def _standard(
    named: Mapping[str, Any],
    start: Task | None,
    changes: Mapping[str, Any],
    brisk: bool,
    source: object,
) -> Task:
    """The task for the named robots, or else the one to `start` from, at the gap that is asked."""
    asked: Any = settings.merge({}, changes)
    for key in "task", "formation":
        asked = settings.merge({}, asked[key]) if isinstance(asked.get(key), Mapping) else {}
    gap = (
        settings.parse(Formation, asked, f"{source}: task.formation").gap
        if "gap" in asked
        else None
    )
    if not start:
        return task_for(**named, gap=gap, brisk=brisk)
    gap = gap or start.formation.gap
    if "camera" not in named and named.get("robot", start.robot).name == start.robot.name:
        leader = named.get("leader", start.leader_robot)
        return start.model_copy(update={"leader_robot": leader}).at_gap(gap)
    return task_for(
        **{"robot": start.robot, "leader": start.leader_robot, **named}, gap=gap, brisk=brisk
    )


def starting_policy(recipe: Recipe) -> str | Path:
    """The one whose sight a run takes, unless it starts from nothing."""
    assert recipe.sight
    if recipe.version < 4 and recipe.sight.updates:
        from tandem.migrations.follow_files import grey_start

        return grey_start(recipe.start_from, nearest_shipped(recipe.task).stem)
    return recipe.start_from or nearest_shipped(recipe.task)


def _filled_in(recipe: Recipe) -> tuple[Recipe, Photos]:
    rooms: list[np.ndarray] = []
    boxed: list[BoxedFrame] = []
    update: dict[str, Any] = {}
    if recipe.photos:
        folder = Path(recipe.photos).expanduser()
        rooms = read_photos(folder)  # which also checks them
        if recipe.sight:
            rooms = [_room(path) for path in images_in(folder)]
    if recipe.leader_photos:
        file = recipe.leader_calibration
        lens = read_calibration(Path(file).expanduser()) if file else None
        folder = Path(recipe.leader_photos).expanduser()
        boxed, update["leader_class"] = read_boxed(folder, recipe.leader_class, recipe.task, lens)
    contents = [*rooms, *(part for frame in boxed for part in frame)]
    if recipe.version >= 4:  # older ones were taken of grey images
        update["photos_fingerprint"] = fingerprint(contents) if contents else None
    if recipe.sight:
        update["sight"] = _sight_settings(recipe, has_photos=bool(contents))
    return recipe.model_copy(update=update), Photos(rooms, *_split(boxed))


def _sight_settings(recipe: Recipe, has_photos: bool) -> SightTraining:
    """With what was left open filled in, by how much is new."""
    sight = recipe.sight
    assert sight
    task = recipe.task
    wanted: dict[str, Any] = {}
    real_robot = task.leader_robot.look != "epuck" and task.camera.view == "front"
    if sight.start == "nothing" and sight.scenes == "random" and real_robot:
        wanted["shape"] = PRETRAINED
    if sight.updates is None:
        learned = policy_file.read_header(starting_policy(recipe)).task
        same_leader, same_view = knows(learned, task)
        if not same_leader:
            wanted |= (
                NEW_PHOTOS if recipe.leader_photos and not task.leader_robot.model else NEW_MODEL
            )
        else:
            ready = sight.start == "trained" and same_view and not has_photos
            wanted |= {"updates": 0} if ready else NEW_VIEW
        if not (task.leader_robot.model or recipe.leader_photos):
            logging.getLogger(__name__).warning(
                "%s has no model, so sight learns a plain shape of its size, which serves only in "
                "Tandem's simulators and is refused on real robots; give it a model, or use "
                "--leader-photos",
                task.leader_robot.name,
            )
    given = sight.model_fields_set - {"updates"}
    return sight.model_copy(update={key: wanted[key] for key in wanted.keys() - given})


def _split(frames: Sequence[BoxedFrame]) -> tuple[list[BoxedFrame], list[BoxedFrame]]:
    """Those to learn from, and those that are held back."""
    with_leader = [frame for frame in frames if frame.whole.any()]
    if len(with_leader) < LEAST_TO_HOLD_BACK:
        return list(frames), []
    empty = [frame for frame in frames if not len(frame.boxes)]
    learned, held_back = list[BoxedFrame](), list[BoxedFrame]()
    for kind in with_leader, empty:
        for index, frame in enumerate(kind):
            (held_back if index % HELD_BACK_EVERY == 2 else learned).append(frame)
    return learned, held_back


def _room(path: Path) -> np.ndarray:
    image = read_image(path, upright=True)
    size = [math.ceil(side * ROOM_PIXELS / max(image.shape[:2])) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _check_memory(recipe: Recipe, source: object) -> None:
    frame = 32 if recipe.sight else recipe.task.camera.width * recipe.task.camera.height
    needed = frame * recipe.replay_steps
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if needed > 0.8 * memory:
        raise TandemError(
            f"{source}: replay_steps is {recipe.replay_steps:,}, which takes {needed / 1e9:.1f} GB "
            f"of this computer's {memory / 1e9:.1f}; use {memory // frame // 2:,} or fewer"
        )


def camera_settings(calibration: Calibration, teaching: bool) -> dict[str, Any]:
    """`task.camera` for a real camera: its whole view, at no more than the useful size.

    `teaching` from a wide lens needs more pixels, as the leader is small in it.
    """
    across, down = calibration.fov_deg()
    if not (teaching and across > WIDE_FOV_DEG):
        return ideal_lens((across, down), min(calibration.image_width, USUAL_WIDTH))
    lens = ideal_lens((across, down), min(calibration.image_width, TEACHING_WIDTH))
    return lens | {"height": min(lens["height"], lens["width"] * 3 // 4)}  # a fisheye's is square
