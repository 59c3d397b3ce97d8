"""Checkpoints: one state file that is replaced in a single step, and the replay in segments.

A segment holds the replay rows that were added since the checkpoint before, so each frame is
written once. The state file names the segments that it needs, and only then are others deleted.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tandem.errors import TandemError
from tandem.follow import tensorfile
from tandem.follow.training.q_learning.dqn import Learner
from tandem.follow.training.recipes import Recipe, parse_recipe
from tandem.follow.training.run_folder import first_difference

KIND, SEGMENT_KIND = "checkpoint", "replay segment"
SEGMENT_BYTES = 100_000_000
"""Bounds the memory that saving and loading take."""


class Checkpoints:
    """Saves and restores a learner, with the header and arrays of whatever feeds it."""

    def __init__(self, folder: Path, learner: Learner) -> None:
        self._folder = folder
        self._learner = learner
        self._state_file = folder / "state.safetensors"
        self._segments: list[tuple[int, int]] = []

    def save(self, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        learner = self._learner
        replay = learner.replay
        oldest = max(replay.rows - replay.capacity, 0)
        segments = [(first, end) for first, end in self._segments if end > oldest]
        most_rows = max(SEGMENT_BYTES // replay.arrays["frames"][0].nbytes, 1)
        for first in range(segments[-1][1] if segments else oldest, replay.rows, most_rows):
            segments.append((first, min(first + most_rows, replay.rows)))
            rows = np.arange(*segments[-1]) % replay.capacity
            stored = {name: array[rows] for name, array in replay.arrays.items()}
            tensorfile.write(self._segment_file(*segments[-1]), SEGMENT_KIND, {}, stored)

        own = {
            "recipe": learner.recipe.model_dump(mode="json"),
            "rows": replay.rows,
            "updates": learner.updates,
            "actions": learner.actions.tolist(),
            "rng": learner.rng.bit_generator.state,
            "segments": segments,
        }
        stored, own["optimiser"] = packed(self._networks(), learner.optimiser)
        stored |= {f"source/{name}": array for name, array in arrays.items()}
        tensorfile.write(self._state_file, KIND, {**own, "source": header}, stored)

        self._segments = segments
        needed = {self._segment_file(*segment) for segment in segments}
        for path in set(self._folder.glob("*replay-*")) - needed:
            path.unlink()

    def restore(self) -> tuple[dict[str, Any], dict[str, np.ndarray]] | None:
        """Put the learner back as it was, and return what `save` was given; None if never saved."""
        if not self._state_file.exists():
            return None
        learner = self._learner
        replay = learner.replay
        header, arrays = tensorfile.read(self._state_file, KIND)
        check_recipe(self._state_file, header, learner.recipe)
        unpack(header, arrays, self._networks(), learner.optimiser)
        replay.rows = header["rows"]
        learner.updates = header["updates"]
        learner.actions = np.array(header["actions"])
        learner.rng.bit_generator.state = header["rng"]
        self._segments = [(first, end) for first, end in header["segments"]]
        for segment in self._segments:
            _, rows = tensorfile.read(self._segment_file(*segment), SEGMENT_KIND)
            for name, array in replay.arrays.items():
                array[np.arange(*segment) % replay.capacity] = rows[name]
        return header["source"], section(arrays, "source")

    def _networks(self) -> dict[str, torch.nn.Module]:
        return {"online": self._learner.online, "target": self._learner.target}

    def _segment_file(self, first: int, end: int) -> Path:
        return self._folder / f"replay-{first}-{end}.safetensors"


def check_recipe(file: Path, header: Mapping[str, Any], recipe: Recipe) -> None:
    if difference := first_difference(parse_recipe(header["recipe"], file), recipe):
        raise TandemError(
            f"{file} was saved with other settings ({difference}); "
            "set that back, or use another folder"
        )


def packed(
    networks: Mapping[str, torch.nn.Module], optimiser: torch.optim.Optimizer
) -> tuple[dict[str, np.ndarray], str]:
    """The arrays, and the optimiser's state as JSON, with names in place of tensors."""
    tensors = {
        f"{role}/{name}": tensor
        for role, network in networks.items()
        for name, tensor in network.state_dict().items()
    }

    def set_aside(tensor: torch.Tensor) -> dict[str, Any]:
        name = str(len(tensors))
        tensors[f"optimiser/{name}"] = tensor
        return {"tensor": name, "strides": tensor.stride()}

    state = json.dumps(optimiser.state_dict(), default=set_aside)
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}, state


def unpack(
    header: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    networks: Mapping[str, torch.nn.Module],
    optimiser: torch.optim.Optimizer,
) -> None:
    for role, network in networks.items():
        network.load_state_dict(_tensors(arrays, role))
    tensors = _tensors(arrays, "optimiser")

    def put_back(part: dict[str, Any]) -> Any:
        if "tensor" not in part:
            return part
        # With its old order in memory, or sums would be rounded differently from here on.
        tensor = tensors[part["tensor"]]
        return tensor.new_empty_strided(tensor.shape, part["strides"]).copy_(tensor)

    if "optimiser" in header:
        state = json.loads(header["optimiser"], object_hook=put_back)
        state["state"] = {int(index): own for index, own in state["state"].items()}
    else:
        from tandem.migrations.optimiser_state import upgraded_state

        state = upgraded_state(optimiser, tensors)
    optimiser.load_state_dict(state)


def section(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {
        name.removeprefix(f"{prefix}/"): array
        for name, array in arrays.items()
        if name.startswith(f"{prefix}/")
    }


def _tensors(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in section(arrays, prefix).items()}
