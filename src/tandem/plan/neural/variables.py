"""An observation as a row of numbers, whatever its shape was."""

import json
from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt, model_validator

from tandem.errors import TandemError, suggest
from tandem.plan import limits
from tandem.plan.problem import Flags, Floats, Floats32

MASK_KEY = "action_mask"
REAL = 0
"""The size of a variable that is not one of a few whole numbers."""
UNSEEN = -1.0
"""The value of a finite variable when nothing has been observed."""
OTHER = "other"
"""The name of every observation that a policy graph does not list."""


class Variables(BaseModel):
    """The variables of one agent's observation. The values of a finite one count from 0."""

    model_config = ConfigDict(frozen=True)

    sizes: list[NonNegativeInt]
    """How many values each can take, or `REAL`."""
    lows: list[int]
    """What the environment gives for each one's value 0."""
    mask: NonNegativeInt = 0
    """The last so many variables say which actions are allowed."""
    names: list[str] | None = None
    """In a problem whose observations have names: the values of its one variable."""

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if len(self.lows) != len(self.sizes) or self.mask > len(self.sizes):
            raise ValueError("give one of lows for each of sizes, and a mask no longer than they")
        if self.names is not None and self.sizes != [len(self.names)]:
            raise ValueError(f"with {len(self.names)} names, sizes must be [{len(self.names)}]")
        limits.require_at_most(self.width, limits.MAX_FEATURES, "numbers in an observation")
        return self

    @property
    def finite(self) -> bool:
        return REAL not in self.sizes

    @property
    def width(self) -> int:
        """How many features there are."""
        return sum(size or 1 for size in self.sizes)

    def read(self, observation: object, action_mask: object = None) -> Floats:
        """The values of an observation as its environment gives it, or as text."""
        if self.names is not None:
            if (name := str(observation)) not in self.names:
                raise TandemError(f"'{name}' is no observation; {suggest(name, self.names)}")
            return np.array([self.names.index(name)], float)
        try:
            text = isinstance(observation, str)
            given = json.loads(f"[{observation}]") if text else [observation]
            if self.mask and action_mask is None and isinstance(given[0], Mapping):
                action_mask = given[0].get(MASK_KEY)
            masks = [action_mask] if self.mask and action_mask is not None else []
            values = flatten([*given, *masks])
        except (TypeError, ValueError) as error:
            raise TandemError(f"the observation {observation!r:.80} is not numbers") from error
        if len(values) != len(self.sizes):
            with_mask = f", of which the last {self.mask} are the {MASK_KEY}" if self.mask else ""
            raise TandemError(
                f"the observation {observation!r:.80} has {len(values)} numbers; "
                f"expected {len(self.sizes)}{with_mask}"
            )
        return self.checked(values[None])[0]

    def checked(self, given: Floats) -> Floats:
        """The values, [row, variable], of flattened observations."""
        values = given - self.lows
        sizes = np.array(self.sizes)
        in_range = (values >= 0) & (values < sizes) & (values == values.round())
        sound = np.where(sizes == REAL, np.isfinite(values), in_range)
        for row, at in np.argwhere(~sound)[:1]:
            low, size = self.lows[at], self.sizes[at]
            where = f" at index {at}" if len(sizes) > 1 else ""
            allowed = f"{low} to {low + size - 1}" if size else "finite numbers"
            raise TandemError(f"the observation {given[row, at]:g}{where}; its space has {allowed}")
        return values

    def features(self, values: Floats) -> Floats32:
        """[row, feature]: a real variable as it is, and a finite one one-hot."""
        sizes = np.array(self.sizes)
        if not sizes.any():
            return values.astype(np.float32)
        widths = sizes.clip(1)
        features = np.zeros((len(values), widths.sum()), np.float32)
        column = widths.cumsum() - widths + (values.clip(0) * (sizes > 0)).astype(np.int64)
        np.put_along_axis(features, column, np.where(sizes > 0, values >= 0, values), axis=1)
        return features

    def allowed(self, values: Floats, actions: int) -> Flags:
        """[row, action]. Where a mask allows nothing, as at an episode's end, anything goes."""
        if not self.mask:
            return np.ones((len(values), actions), bool)
        allowed = values[:, -self.mask :] > 0
        return allowed | ~allowed.any(axis=1, keepdims=True)


def name_of(values: Floats | tuple[float, ...]) -> str:
    """What a policy graph calls the observation with these finite values."""
    return ",".join(str(int(value)) for value in values)


def flatten(observation: object) -> Floats:
    """All its numbers in order. A dict goes by its sorted keys, and its action mask is left out."""
    if isinstance(observation, Mapping):
        observation = [observation[key] for key in sorted(observation) if key != MASK_KEY]
    if isinstance(observation, tuple | list):
        return np.concatenate([np.zeros(0), *map(flatten, observation)])
    return np.asarray(observation, float).ravel()
