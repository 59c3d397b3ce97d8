"""The optimiser's state, from a checkpoint of formats 1 to 4.

Those took each layer's weights as a matrix, with a row for each output, and kept SOAP's two
averages in the bases of its rows and of its columns. Today each axis of a convolution has a basis
of its own, and the momentum is not rotated.
"""

import functools
from collections.abc import Mapping
from typing import Any

import torch


def upgraded_state(
    optimiser: torch.optim.Optimizer, tensors: Mapping[str, torch.Tensor]
) -> dict[str, Any]:
    """For `load_state_dict`. The old `tensors` are named `LAYER/NAME`."""
    [group] = optimiser.state_dict()["param_groups"]
    states = {}
    for index, weights in enumerate(optimiser.param_groups[0]["params"]):
        prefix = f"{index}/"
        old = {key[len(prefix) :]: tensors[key] for key in tensors if key.startswith(prefix)}
        if "momentum" not in old:  # Adam's has not changed
            states[index] = old
        elif old["step"]:
            group["step"] = int(old["step"]) + 1  # today's makes no change at its first step
            states[index] = _soap_state(old, weights.shape, group)
    return {"state": states, "param_groups": [group]}


def _soap_state(
    old: Mapping[str, torch.Tensor], shape: torch.Size, group: Mapping[str, Any]
) -> dict[str, Any]:
    rows, columns = (
        old.get(f"{side}_basis", torch.eye(size))
        for side, size in zip(("rows", "columns"), old["momentum"].shape, strict=True)
    )
    covariances: list[Any] = []
    bases = []
    for axis, size in enumerate(shape):
        covariance = _covariance(old, shape, axis)
        rotated = len(shape) > 1 and size <= group["max_precondition_dim"]
        covariances.append(covariance if rotated else [])
        bases.append(torch.linalg.eigh(covariance)[1].flip(1) if rotated else torch.eye(size))
    new_columns = functools.reduce(
        torch.kron, [basis.contiguous() for basis in bases[1:]], torch.eye(1)
    )
    squares = (bases[0].T @ rows).square() @ old["squares"] @ (columns.T @ new_columns).square()
    return {
        "exp_avg": (rows @ old["momentum"] @ columns.T).reshape(shape),
        "exp_avg_sq": squares.reshape(shape),
        "GG": covariances,
        "Q": [basis if len(own) else [] for basis, own in zip(bases, covariances, strict=True)],
        "precondition_frequency": group["precondition_frequency"],
        "shampoo_beta": group["shampoo_beta"],
    }


def _covariance(old: Mapping[str, torch.Tensor], shape: torch.Size, axis: int) -> torch.Tensor:
    """Of the gradient along one axis: that of the columns, summed over their other axes."""
    size = shape[axis]
    stored = old.get("columns_covariance" if axis else "rows_covariance")
    if stored is None:
        return torch.zeros(size, size)
    if not axis:
        return stored
    axes = shape[1:axis].numel(), size, shape[axis + 1 :].numel()
    return torch.einsum("aibajb->ij", stored.reshape(*axes, *axes))
