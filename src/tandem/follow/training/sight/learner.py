"""Teaching sight's two networks from labelled pictures."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from tandem.follow.networks.graph import Tensor
from tandem.follow.networks.layers import Layers, Weights
from tandem.follow.networks.sight import SightShape
from tandem.follow.perception import views
from tandem.follow.perception.sight import Sight, proposals
from tandem.follow.pictures.picture import Picture
from tandem.follow.training.optimiser import soap
from tandem.follow.training.recipes import SightTraining
from tandem.follow.training.sight.examples import (
    CheckerExamples,
    Features,
    FinderExamples,
    PictureBatch,
)
from tandem.follow.training.torch_layers import TorchLayers

OTHER_THING = np.array([0.9, 0.9, 0.55])
"""A close-up that is past this `views.correction` from a robot does not show it."""
RAMP_UPDATES = 20
ANNEAL_SHARE = 0.7
MOST_GRADIENT = 5.0
DECOY_ODDS = -2.0
"""A decoy ranks among the finder's mistakes as if it had these log odds."""
BOX_STD = 0.15
"""The error of a drawn box, in `views.SHIFT_UNIT`. Sight need not be less sure for that."""
ECHO_AFTER = (6, 16)
"""Pictures and a backbone's features cost four times what a gradient step on them does. So each
batch is learned from again, so many updates later (data echoing, Choi et al. 2019)."""


class SightLearner:
    def __init__(
        self,
        settings: SightTraining,
        shape: SightShape,
        start: Weights,
        device: torch.device,
        precision: torch.dtype,
    ) -> None:
        """`start` has the backbone's weights, if there is one, and perhaps all the others."""
        self._settings = settings
        self._precision = precision
        self._start = start
        self._device = device
        self._shape = shape
        self.features = Features(shape, start)
        self.networks = TorchLayers(shape.learned_shapes())
        self.networks.start_small()
        if self.networks.weights.keys() <= start.keys():
            self.networks.load(start)
        self.networks.to(device)
        self.learned = list(self.networks.parameters())
        self.optimiser = soap(self.learned, settings.learning_rate, settings.soap)
        self.updates = 0
        self.recent = deque[tuple[FinderExamples, CheckerExamples]](
            maxlen=max(ECHO_AFTER) if shape.backbone else 0
        )

    def sight(self) -> Sight:
        weights = {**self._start, **self.networks.arrays()}
        weights[f"checker.{len(self._shape.checker) + 1}.bias"][0] -= self._settings.caution
        return Sight(self._shape, weights)

    def learn(self, batch: PictureBatch) -> None:
        """One update: a gradient step on the batch, and one on each that is due again."""
        self.updates += 1
        falling = (1 - self.updates / ((self._settings.updates or 0) + 1)) / ANNEAL_SHARE
        share = min(self.updates / RAMP_UPDATES, 1, falling)
        self.optimiser.param_groups[0]["lr"] = self._settings.learning_rate * share

        for finder, checker in (self.recent[-age] for age in ECHO_AFTER if age <= len(self.recent)):
            self._descend(self._run(self._shape.find, finder.features), finder, checker)
        cells = self._run(self._shape.find, batch.finder.features)
        parts = [*batch.leaders, self._hard_negatives(batch, cells.detach().cpu().numpy())]
        checker = CheckerExamples(*map(np.concatenate, zip(*parts, strict=True)))
        self._descend(cells, batch.finder, checker)
        self.recent.append((batch.finder, checker))

    def _descend(
        self, cells: torch.Tensor, finder: FinderExamples, checker: CheckerExamples
    ) -> None:
        self.optimiser.zero_grad()
        (self._finder_loss(cells, finder) + self._checker_loss(checker)).backward()
        for network in self.networks.children():
            nn.utils.clip_grad_norm_(network.parameters(), MOST_GRADIENT, foreach=True)
        self.optimiser.step()

    def _hard_negatives(self, batch: PictureBatch, cells: np.ndarray) -> CheckerExamples:
        """Of the decoys and the finder's worst mistakes, those that most fool the checker."""
        suspects = []
        for picture, view, own in zip(batch.pictures, batch.views, cells, strict=True):
            proposed = zip(*proposals(self._shape, view, own), strict=True)
            for spot, odds in [*proposed, *((spot, DECOY_ODDS) for spot in picture.decoys)]:
                suspects.append((odds, picture, view, spot))
        suspects.sort(key=lambda suspect: -suspect[0])
        most = math.ceil(self._settings.suspects * len(batch.pictures))
        wrong = [one[1:] for one in suspects[: 3 * most] if _is_no_robot(one[3], one[1])][:most]
        blank = [0 * batch.views[0].close_up(views.MOST_SPOT)] * (not wrong)
        features = self.features([view.close_up(spot) for _, view, spot in wrong] + blank)
        with torch.no_grad():
            verdicts = self._run(self._shape.check, features).cpu().numpy()
        hardest = np.argsort(-verdicts[:, 0])[: math.ceil(most / 2)]
        shown = [features[hardest]]
        # The worst are shown again, as the checker's own correction would have them.
        for index in hardest[: min(math.ceil(most / 4), len(wrong))]:
            picture, view, spot = wrong[index]
            moved = views.corrected(spot, views.SHIFT_UNIT * verdicts[index, 1:4])
            if _is_no_robot(moved, picture):
                shown.append(self.features([view.close_up(moved)]))
        return CheckerExamples.of_no_robot(np.concatenate(shown))

    def _finder_loss(self, cells: torch.Tensor, examples: FinderExamples) -> torch.Tensor:
        circles, on_robot, empty = map(self._tensor, examples[1:])
        odds = cells[..., 0]
        # Focal loss (Lin et al. 2017), or the many plainly empty cells would drown the rest.
        mistaken = functional.softplus(odds) * odds.detach().sigmoid() * empty
        errors = functional.smooth_l1_loss(cells[..., 1:], circles, reduction="none", beta=0.05)
        found = on_robot * (functional.softplus(-odds) + 2 * errors.sum(dim=-1))
        return (0.3 * mistaken.sum() + found.sum()) / len(cells)

    def _checker_loss(self, examples: CheckerExamples) -> torch.Tensor:
        output = self._run(self._shape.check, examples.features)
        robot, correction, occluded, boxed = map(self._tensor, examples[1:])
        cross_entropy = functional.binary_cross_entropy_with_logits
        robot_loss = cross_entropy(output[:, 0], robot, reduction="sum")
        right, down, size = (output[:, 1:4] - correction / views.SHIFT_UNIT).abs().unbind(1)
        error = (0.6 * right + 0.25 * (1 - boxed / 2) * down + size) / 1.7
        # Laplace's likelihood, so that the unclear ones do not blur the clear. Weighting it by a
        # root of the scale keeps the unclear ones from being given up (Seitzer et al. 2022).
        scale = output[:, 4].exp() + 0.01 + BOX_STD * boxed
        place_loss = (robot * scale.detach() ** 0.3 * (error / scale + scale.log())).sum()
        known = occluded.isfinite()
        occlusion_loss = cross_entropy(output[known, 5], occluded[known], reduction="sum")
        return (1.5 * robot_loss + 1.8 * place_loss + occlusion_loss) / len(output)

    def _run(
        self, network: Callable[[Layers, Tensor], Tensor], features: np.ndarray
    ) -> torch.Tensor:
        # In a few sizes of batch, since each new one has its kernels compiled and kept.
        count = len(features)
        padded = torch.zeros((8 * math.ceil(count / 8), *features.shape[1:]), dtype=self._precision)
        padded[:count] = torch.from_numpy(features)
        return network(self.networks, padded.to(self._device))[:count]

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self._device)


def _is_no_robot(spot: np.ndarray, picture: Picture) -> bool:
    return all(
        (np.abs(views.correction(label.spot, spot)) > OTHER_THING).any() for label in picture.robots
    )
