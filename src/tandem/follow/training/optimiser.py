"""The optimiser that sight and control learn with."""

from collections.abc import Sequence

import torch
from pytorch_optimizer import SOAP

from tandem.follow.training.recipes import SoapSettings

COVARIANCE_DECAY = 0.97


def soap(
    weights: Sequence[torch.Tensor], learning_rate: float, settings: SoapSettings
) -> torch.optim.Optimizer:
    """SOAP (Vyas et al. 2024): Adam, run in the eigenbasis of each layer's gradient covariance.

    Pixels and features are strongly correlated, so Adam alone spends most of its steps on a few
    directions. Decorrelating them reaches the same error in far fewer updates.
    """
    return SOAP(
        weights,
        learning_rate,
        betas=(settings.momentum, settings.squares),
        shampoo_beta=COVARIANCE_DECAY,
        weight_decay=0,
        precondition_frequency=settings.refresh_every,
        max_precondition_dim=settings.longest_side,
    )
