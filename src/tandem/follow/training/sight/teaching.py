"""The first part of a run: taking a trained sight, and teaching it whatever is new."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import cv2
import torch

from tandem.follow.networks import mobilenet
from tandem.follow.perception.boxes import for_boxes_alone
from tandem.follow.perception.sight import Sight
from tandem.follow.policy import Policy
from tandem.follow.training.device import device_for, precision_on
from tandem.follow.training.progress import Progress
from tandem.follow.training.recipes import Recipe
from tandem.follow.training.request import Photos, starting_policy
from tandem.follow.training.run_folder import RunFolder
from tandem.follow.training.sight.batches import PictureBatches
from tandem.follow.training.sight.checkpoint import SightCheckpoint
from tandem.follow.training.sight.learner import SightLearner
from tandem.util.cores import cores


def trained_sight(
    folder: RunFolder, recipe: Recipe, photos: Photos, interrupted: threading.Event | None
) -> Sight | None:
    """None if it was interrupted, in which case the same call goes on from there."""
    settings = recipe.sight
    assert settings
    start = Policy.load(starting_policy(recipe)).sight if settings.start == "trained" else None
    if not settings.updates:
        return start

    # One core generates the next pictures while the others learn from the last.
    torch.set_num_threads(min(max(cores() - 1, 1), 8))
    cv2.setNumThreads(1)
    torch.manual_seed(recipe.seed)
    device = device_for(recipe.device)
    shape = start.shape if start else settings.shape
    shape = shape.model_copy(update={"distance_gain": 1.0, "distance_offset": 0.0})
    if photos.leader and not recipe.task.leader_robot.model:
        shape = for_boxes_alone(shape, recipe.task)
    weights = start.weights if start else mobilenet.pretrained_weights() if shape.backbone else {}
    learner = SightLearner(settings, shape, weights, device, precision_on(device, recipe.bfloat16))
    checkpoint = SightCheckpoint(folder.checkpoint, recipe, learner)
    checkpoint.restore()
    if learner.updates == settings.updates:
        return learner.sight()
    with closing(Progress("sight", settings.updates)) as progress, ThreadPoolExecutor(1) as worker:
        batches = PictureBatches(recipe, learner.features, start, photos)
        saved_at = time.monotonic()
        coming = worker.submit(batches, learner.updates)
        while learner.updates < settings.updates:
            batch = coming.result()
            coming = worker.submit(batches, learner.updates + 1)
            learner.learn(batch)
            progress.advance_to(learner.updates)
            stopping = interrupted is not None and interrupted.is_set()
            due = time.monotonic() - saved_at >= recipe.checkpoint_seconds
            if stopping or due or learner.updates == settings.updates:
                checkpoint.save()
                saved_at = time.monotonic()
            if stopping:
                return None
    return learner.sight()
