"""Which pictures sight is shown at each update."""

import math
import random
from dataclasses import replace

import numpy as np

from tandem.follow.perception.sight import Sight
from tandem.follow.pictures.backdrops import Backdrops
from tandem.follow.pictures.generator import Lens, PictureGenerator, UserImages
from tandem.follow.pictures.photos import BoxedPhotos
from tandem.follow.pictures.picture import Picture
from tandem.follow.pictures.plain import PlainPictures
from tandem.follow.standard import CAMERAS
from tandem.follow.training.recipes import Recipe
from tandem.follow.training.request import Photos
from tandem.follow.training.sight.examples import Features, PictureBatch
from tandem.vision.frames import grey

PHOTO_SHARE = 0.45
PLAIN_SHARE = 1 / 16
GREY_SHARE = 0.15
"""So that a sight for colour also serves a grey camera."""


class PictureBatches:
    """A batch depends only on the recipe, the photographs and its number."""

    def __init__(
        self, recipe: Recipe, features: Features, start: Sight | None, photos: Photos
    ) -> None:
        assert recipe.sight
        self._seed = recipe.seed
        self._settings = recipe.sight
        self._features = features
        shape = features.shape
        self._camera = recipe.task.camera
        self._plain = PlainPictures(recipe.task)
        self._boxed = BoxedPhotos(photos.leader, recipe.task, shape) if photos.leader else None
        self._own = self._boxed.user_images(start) if self._boxed else UserImages()
        if recipe.sight.scenes == "random":
            pictures = (recipe.sight.updates or 0) * recipe.sight.batch
            variety = int(np.clip(pictures // 100, min(pictures, 160), 3000))
            backdrops = Backdrops(variety, [*photos.rooms, *self._own.rooms])
            self._generator = PictureGenerator(
                recipe.task, shape, backdrops, recipe.seed, self._own
            )

    def __call__(self, number: int) -> PictureBatch:
        rng = np.random.default_rng([self._seed, 6, number])
        if self._settings.scenes == "plain":
            return PictureBatch(self._plain.draw(self._settings.batch, rng), self._features, rng)
        pictures = [
            replace(picture, frame=grey(picture.frame))
            if picture.frame.ndim == 3 and rng.random() < GREY_SHARE
            else picture
            for picture in self._random_pictures(number, rng)
        ]
        return PictureBatch(pictures, self._features, rng)

    def _random_pictures(self, number: int, rng: np.random.Generator) -> list[Picture]:
        count = self._settings.batch
        scalar_rng = random.Random(f"{self._seed} batch {number}")  # quicker for single numbers
        lens = self._lens(scalar_rng)
        pictures = []
        if self._boxed:
            pictures += [self._boxed.picture(scalar_rng) for _ in range(round(PHOTO_SHARE * count))]
        if lens == Lens.of(self._camera) and not self._own.other_look:
            pictures += self._plain.draw(math.ceil(PLAIN_SHARE * count), rng)
        numbers = range(number * count + len(pictures), (number + 1) * count)
        return pictures + [self._generator.picture(index, lens) for index in numbers]

    def _lens(self, rng: random.Random) -> Lens:
        own = Lens.of(self._camera)
        if self._camera.view == "top" or not self._settings.any_lens or self._boxed:
            return own
        others = [
            Lens((120, 160), rng.uniform(180, 269)),
            Lens.of(CAMERAS["epuck2"].camera),
            Lens.of(CAMERAS["front"].camera),
            Lens((72, 96), rng.uniform(50, 175)),
        ]
        return rng.choice([own, *others])
