"""The checkpoint of a run that is still teaching sight."""

from pathlib import Path

from tandem.follow import tensorfile
from tandem.follow.training.checkpoint import KIND, check_recipe, packed, section, unpack
from tandem.follow.training.recipes import Recipe
from tandem.follow.training.sight.examples import CheckerExamples, FinderExamples
from tandem.follow.training.sight.learner import SightLearner


class SightCheckpoint:
    """Saves and restores sight's learner. Its pictures follow from the number of updates."""

    def __init__(self, folder: Path, recipe: Recipe, learner: SightLearner) -> None:
        self._file = folder / "sight.safetensors"
        self._recipe = recipe
        self._learner = learner

    def save(self) -> None:
        learner = self._learner
        header = {"recipe": self._recipe.model_dump(mode="json"), "updates": learner.updates}
        arrays, header["optimiser"] = packed({"sight": learner.networks}, learner.optimiser)
        for index, (finder, checker) in enumerate(learner.recent):
            arrays |= {f"finder{index}/{key}": part for key, part in finder._asdict().items()}
            arrays |= {f"checker{index}/{key}": part for key, part in checker._asdict().items()}
        tensorfile.write(self._file, KIND, header, arrays)

    def restore(self) -> None:
        if self._file.exists():
            header, arrays = tensorfile.read(self._file, KIND)
            check_recipe(self._file, header, self._recipe)
            unpack(header, arrays, {"sight": self._learner.networks}, self._learner.optimiser)
            self._learner.updates = header["updates"]
            recent = self._learner.recent
            while finder := section(arrays, f"finder{len(recent)}"):
                checker = section(arrays, f"checker{len(recent)}")
                recent.append((FinderExamples(**finder), CheckerExamples(**checker)))
