"""Which pictures sight is shown at each update."""

import math
import random

import numpy as np

from tandem.follow.perception.sight import Sight
from tandem.follow.pictures.backdrops import Backdrops
from tandem.follow.pictures.photos import BoxedPhotos
from tandem.follow.pictures.plain import PlainPictures
from tandem.follow.pictures.studio import Lens, Own, Studio
from tandem.follow.standard import CAMERAS
from tandem.follow.training.recipes import Recipe
from tandem.follow.training.request import Photos
from tandem.follow.training.sight.learner import Lesson
from tandem.vision.camera import Camera

PHOTO_SHARE = 0.4


class Lessons:
    """A lesson depends only on the recipe, the photographs and its number."""

    def __init__(
        self,
        recipe: Recipe,
        start: Sight | None,
        photos: Photos,
    ) -> None:
        assert recipe.sight
        self._seed, self._settings = recipe.seed, recipe.sight
        self._boxed = boxed = photos.leader and BoxedPhotos(photos.leader, recipe.task)
        self._camera, self._plain = recipe.task.camera, PlainPictures(recipe.task)
        self._own = boxed.own(start) if boxed else Own()
        if recipe.sight.scenes == "random":
            backdrops = Backdrops(
                int(np.clip((recipe.sight.updates or 0) // 6, 200, 3000)), photos.rooms
            )
            self._studio = Studio(recipe.task, backdrops, recipe.seed, self._own)

    def __call__(self, number: int) -> Lesson:
        rng, count = np.random.default_rng([self._seed, 6, number]), self._settings.batch
        if self._settings.scenes == "plain":
            return Lesson(self._plain.draw(count, rng), rng)
        dice = random.Random(f"{self._seed} lesson {number}")
        lens, pictures = self._lens(dice), []
        if self._boxed:
            pictures += [self._boxed.picture(dice) for _ in range(round(PHOTO_SHARE * count))]
        if lens == _lens_of(self._camera) and not self._own.other_look:
            pictures += self._plain.draw(math.ceil(count / 16), rng)
        first = number * count
        pictures += [self._studio.picture(first + i, lens) for i in range(len(pictures), count)]
        return Lesson(pictures, rng)

    def _lens(self, dice: random.Random) -> Lens:
        if self._camera.view == "top" or not self._settings.any_lens or self._boxed:
            return _lens_of(self._camera)
        others = [
            Lens((120, 160), dice.uniform(180, 269)),
            _lens_of(CAMERAS["epuck2"].camera),
            _lens_of(CAMERAS["front"].camera),
            Lens((72, 96), dice.uniform(50, 175)),
        ]
        return dice.choice([_lens_of(self._camera), *others])


def _lens_of(camera: Camera) -> Lens:
    return Lens((camera.height, camera.width), camera.focal_length)
