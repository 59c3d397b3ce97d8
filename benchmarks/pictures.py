"""Everyday photographs that no policy has learned from: scikit-image's samples."""

import shutil
import tempfile
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np

SAMPLES = sorted(Path(str(files("skimage") / "data")).glob("*.[pj][np]g"))


def crops(count, size=(160, 120)):
    """RGB, each from a quarter to all of a picture's width."""
    rng = np.random.default_rng(0)
    pictures = [cv2.imread(str(path))[..., ::-1] for path in SAMPLES]
    for index in range(count):
        picture = pictures[index % len(pictures)]
        height = int(min(len(picture), 0.75 * picture.shape[1]) * rng.uniform(0.25, 1))
        width = height * 4 // 3
        top, left = rng.integers(np.subtract(picture.shape[:2], (height, width)) + 1)
        crop = picture[top : top + height, left : left + width]
        yield cv2.resize(crop, size, interpolation=cv2.INTER_AREA)


@contextmanager
def folder_of_samples():
    with tempfile.TemporaryDirectory() as folder:
        for path in SAMPLES:
            shutil.copy(path, folder)
        yield Path(folder)
