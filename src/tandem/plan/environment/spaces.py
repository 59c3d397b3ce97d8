"""Gymnasium's spaces as Tandem's variables and actions."""

import itertools
from math import prod

import numpy as np
from gymnasium import spaces

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.neural.variables import MASK_KEY, REAL, Variables

MAX_BOX_VALUES = 16  # a Box of whole numbers with a wider range is taken as real


def observation_variables(space: spaces.Space, mask: int) -> Variables:
    """With `mask` more at the end, one for each action."""
    lows, sizes = _ranges(space)
    return Variables(sizes=sizes + [2] * mask, lows=lows + [0] * mask, mask=mask)


def _ranges(space: spaces.Space) -> tuple[list[int], list[int]]:
    """Each variable's lowest value and its size, in the order of `flatten`."""
    match space:
        case spaces.Discrete():
            return [int(space.start)], [int(space.n)]
        case spaces.MultiDiscrete():
            return space.start.ravel().tolist(), space.nvec.ravel().tolist()
        case spaces.MultiBinary():
            return [0] * prod(space.shape), [2] * prod(space.shape)
        case spaces.Box():
            limits.require_at_most(space.low.size, limits.MAX_FEATURES, "numbers in an observation")
            sizes = space.high.astype(float).ravel() - space.low.ravel() + 1
            if np.issubdtype(space.dtype, np.floating) or sizes.max() > MAX_BOX_VALUES:
                return [0] * len(sizes), [REAL] * len(sizes)
            return space.low.astype(int).ravel().tolist(), sizes.astype(int).tolist()
        case spaces.Tuple():
            parts = [_ranges(part) for part in space.spaces]
        case spaces.Dict():
            parts = [_ranges(space[key]) for key in sorted(space.spaces) if key != MASK_KEY]
        case _:
            raise TandemError(
                f"is {space!s:.60}; give Discrete, MultiDiscrete, MultiBinary, Box, Tuple or Dict"
            )
    return [low for lows, _ in parts for low in lows], [n for _, sizes in parts for n in sizes]


def listed_actions(space: spaces.Space) -> list[object]:
    """Every action, as the environment takes it. The last part of an action varies fastest."""
    match space:
        case spaces.Discrete():
            limits.require_at_most(int(space.n), limits.MAX_JOINT_CHOICES, "actions")
            return list(range(int(space.start), int(space.start + space.n)))
        case spaces.MultiDiscrete() | spaces.MultiBinary():
            lows, sizes = _ranges(space)
            limits.require_at_most(prod(sizes), limits.MAX_JOINT_CHOICES, "actions")
            return [
                np.add(lows, values).astype(space.dtype).reshape(space.shape)
                for values in np.ndindex(*sizes)
            ]
        case spaces.Tuple():
            parts = [listed_actions(part) for part in space.spaces]
            limits.require_at_most(prod(map(len, parts)), limits.MAX_JOINT_CHOICES, "actions")
            return list(itertools.product(*parts))
        case spaces.Dict():
            joint = listed_actions(spaces.Tuple(space.spaces.values()))
            return [dict(zip(space.spaces, own, strict=True)) for own in joint]  # type: ignore[call-overload]
    raise TandemError(
        f"is {space!s:.60}; Tandem plans for a finite set of actions, so give Discrete, "
        "MultiDiscrete or MultiBinary"
    )
