"""A training run's folder: one trainer at a time, and one set of settings for ever."""

import reprlib
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from tandem import settings
from tandem.errors import TandemError
from tandem.follow import policy_file
from tandem.follow.training.recipes import Recipe, parse_recipe

_FREE_TO_CHANGE = {
    "checkpoint_seconds",
    "device",
    "photos",
    "leader_photos",
    "leader_calibration",
    "version",
}
"""These do not make it another run. Photographs are compared by their fingerprint."""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path = path.expanduser()
        self.settings = path / "settings.yaml"
        self.policy = path / policy_file.FILE_NAME
        self.report = path / "report.html"
        self.history = path / "history.json"
        self.checkpoint = path / "checkpoint"
        self.tensorboard = path / "tensorboard"

    def stored(self) -> Recipe | None:
        """The settings of the run that is here, if one has begun."""
        if not self.settings.exists():
            return None
        return parse_recipe(settings.read_yaml(self.settings), self.settings)

    @contextmanager
    def claimed(self, recipe: Recipe) -> Iterator[None]:
        """Hold the folder for a run of `recipe`, unless it is busy or belongs to another run."""
        lock = filelock.FileLock(self.path / ".lock", blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise TandemError(
                f"another process is training in {self.path}; wait for it, or use another folder"
            ) from None
        except OSError as error:
            raise TandemError(f"cannot train in the folder {self.path}: {error}") from error
        try:
            if stored := self.stored():
                self._compare(stored, recipe)
            else:
                self._begin(recipe)
            yield
        finally:
            lock.release()

    def _begin(self, recipe: Recipe) -> None:
        for output in self.policy, self.report, self.history, self.checkpoint, self.tensorboard:
            if output.exists():
                raise TandemError(
                    f"{self.path} holds {output.name} but no {self.settings.name}, so it is not "
                    "this run's to overwrite; use another folder"
                )
        settings.write_yaml(self.settings, recipe.model_dump(mode="json"))

    def _compare(self, stored: Recipe, recipe: Recipe) -> None:
        if difference := first_difference(stored, recipe):
            raise TandemError(
                f"{self.path} holds a run with other settings ({difference}); use another "
                f"folder, or carry that run on with --settings {shlex.quote(str(self.settings))}"
            )


def first_difference(stored: Recipe, asked: Recipe) -> str | None:
    """The first setting that differs, with both values."""

    def differences(there: Any, here: Any, key: str) -> Iterator[str]:
        if isinstance(there, dict) and isinstance(here, dict):
            for name in there:
                yield from differences(there[name], here[name], f"{key}.{name}")
        elif there != here:
            yield f"{key[1:]} is {reprlib.repr(there)} there and {reprlib.repr(here)} here"

    there, here = (recipe.model_dump(exclude=_FREE_TO_CHANGE) for recipe in (stored, asked))
    return next(differences(there, here, ""), None)
