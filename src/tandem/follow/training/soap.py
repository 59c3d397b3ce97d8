"""SOAP (Vyas et al. 2024): Adam, run in the eigenbasis of each layer's gradient covariance.

Pixels and features are strongly correlated, so Adam alone spends most of its steps on a few
directions. Decorrelating them reaches the same error in far fewer updates.
"""

from collections.abc import Sequence

import torch

from tandem.follow.training.recipes import SoapSettings

COVARIANCE_DECAY = 0.97

_State = dict[str, torch.Tensor]


class Soap:
    """Used as a `torch.optim.Optimizer` is, without that class's slow import of PyTorch's compiler.

    `benchmarks/learner.py optimiser` sets it beside a library's SOAP, and beside Adam. To replace
    it, migrate its state in stored checkpoints.
    """

    def __init__(self, parameters: Sequence[torch.Tensor], lr: float, settings: SoapSettings):
        self._settings = settings
        self.param_groups = [{"lr": lr}]
        self.state = {
            weights: _first_state(_matrix(weights.detach()), settings.longest_side)
            for weights in parameters
        }

    def zero_grad(self) -> None:
        for weights in self.state:
            weights.grad = None

    @torch.no_grad()
    def step(self) -> None:
        states = list(self.state.values())
        settings = self._settings
        torch._foreach_add_([state["step"] for state in states], 1)
        step = int(states[0]["step"])
        refresh = step % settings.refresh_every == 2
        gradients = [_rotated(_matrix(w.grad), state, refresh) for w, state in self.state.items()]

        # Adam's step, on all layers at once: they are so small that each call outlasts its sums.
        momenta, squares = ([state[name] for state in states] for name in ("momentum", "squares"))
        torch._foreach_lerp_(momenta, gradients, 1 - settings.momentum)
        torch._foreach_lerp_(squares, torch._foreach_pow(gradients, 2), 1 - settings.squares)
        sizes = torch._foreach_sqrt(squares)
        torch._foreach_add_(sizes, 1e-8)
        torch._foreach_maximum_(sizes, torch._foreach_abs(momenta))
        changes = torch._foreach_div(momenta, sizes)

        unbiased = (1 - settings.squares**step) ** 0.5 / (1 - settings.momentum**step)
        for (weights, state), change in zip(self.state.items(), changes, strict=True):
            if "rows_basis" in state:
                change = state["rows_basis"] @ change
            if "columns_basis" in state:
                change = change @ state["columns_basis"].T
            weights.sub_(change.view_as(weights), alpha=self.param_groups[0]["lr"] * unbiased)


def _matrix(tensor: torch.Tensor | None) -> torch.Tensor:
    assert tensor is not None, "every layer that is learned takes part in the loss"
    return tensor.reshape(len(tensor), -1)


def _first_state(weights: torch.Tensor, longest_side: int) -> _State:
    state = {"step": torch.zeros(()), "momentum": weights * 0, "squares": weights * 0}
    for side, size in zip(("rows", "columns"), weights.shape, strict=True):
        if size <= longest_side and min(weights.shape) > 1:
            state[f"{side}_covariance"] = weights.new_zeros(size, size)
            state[f"{side}_basis"] = torch.eye(size, device=weights.device)
    return state


def _rotated(gradient: torch.Tensor, state: _State, refresh: bool) -> torch.Tensor:
    """Add `gradient` to its covariances, and return it in their basis."""
    for side in "rows", "columns":
        if (covariance := state.get(f"{side}_covariance")) is not None:
            pair = (gradient, gradient.T) if side == "rows" else (gradient.T, gradient)
            covariance.addmm_(*pair, beta=COVARIANCE_DECAY, alpha=1 - COVARIANCE_DECAY)
            if refresh:
                _refresh(state, side)
    if "rows_basis" in state:
        gradient = state["rows_basis"].T @ gradient
    return gradient @ state["columns_basis"] if "columns_basis" in state else gradient


def _refresh(state: _State, side: str) -> None:
    """Move to the covariance's present eigenbasis, taking Adam's two averages along."""
    covariance = state[f"{side}_covariance"]
    old = state[f"{side}_basis"]
    # Units that never fire leave the covariance singular, which can stall the solver.
    ridge = (1e-6 * covariance.trace() + 1e-20) * torch.eye(len(old), device=old.device)
    new = state[f"{side}_basis"] = torch.linalg.eigh(covariance + ridge)[1].contiguous()
    turn = old.T @ new
    for name, matrix in ("momentum", turn), ("squares", turn.square()):
        state[name] = matrix.T @ state[name] if side == "rows" else state[name] @ matrix
