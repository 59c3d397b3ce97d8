"""The first part of a run: taking a trained sight, and teaching it whatever is new."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import cv2
import torch

from tandem.follow.perception.sight import Sight
from tandem.follow.policy import Policy, shipped_sight
from tandem.follow.training.checkpoint import SightCheckpoint
from tandem.follow.training.device import device_for, precision_on
from tandem.follow.training.progress import Progress
from tandem.follow.training.recipes import Recipe
from tandem.follow.training.request import Photos
from tandem.follow.training.run_folder import RunFolder
from tandem.follow.training.sight.batches import Lessons
from tandem.follow.training.sight.learner import SightLearner
from tandem.util.cores import cores


def trained_sight(
    folder: RunFolder, recipe: Recipe, photos: Photos, interrupted: threading.Event | None
) -> Sight | None:
    """None if it was interrupted, in which case the same call goes on from there."""
    settings = recipe.sight
    assert settings
    start = None
    if settings.start == "trained":
        origin = recipe.start_from
        start = Policy.load(origin).sight if origin else shipped_sight(recipe.task)
    if not settings.updates:
        return start

    # One core composes the next pictures while the others learn from the last.
    torch.set_num_threads(min(max(cores() - 1, 1), 8))
    cv2.setNumThreads(1)
    torch.manual_seed(recipe.seed)
    device = device_for(recipe.device)
    learner = SightLearner(settings, start, device, precision_on(device, recipe.bfloat16))
    checkpoint = SightCheckpoint(folder.checkpoint, recipe, learner)
    checkpoint.restore()
    if learner.updates == settings.updates:
        return learner.sight()
    lessons, saved_at = Lessons(recipe, start, photos), time.monotonic()
    with (
        ThreadPoolExecutor(1) as composer,
        closing(Progress("sight", settings.updates)) as progress,
    ):
        coming = composer.submit(lessons, learner.updates)
        while learner.updates < settings.updates:
            lesson, coming = coming.result(), composer.submit(lessons, learner.updates + 1)
            learner.learn(lesson)
            progress.advance_to(learner.updates)
            stopping = interrupted is not None and interrupted.is_set()
            due = time.monotonic() - saved_at >= recipe.checkpoint_seconds
            if stopping or due or learner.updates == settings.updates:
                checkpoint.save()
                saved_at = time.monotonic()
            if stopping:
                return None
    return learner.sight()
