"""Teaching sight's two networks from labelled pictures."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from tandem.follow.networks.graph import Tensor
from tandem.follow.networks.layers import Layers, Weights
from tandem.follow.networks.sight import SightShape
from tandem.follow.perception import views
from tandem.follow.perception.sight import USUAL_RADIUS, CompiledNetworks, Sight, proposals
from tandem.follow.pictures.picture import Label, Picture
from tandem.follow.training.optimiser import soap
from tandem.follow.training.recipes import SightTraining
from tandem.follow.training.torch_layers import TorchLayers

SAME_ROBOT = np.array([0.45, 0.55, 0.35])
OTHER_THING = np.array([0.9, 0.9, 0.55])
"""A close-up within the first `views.correction` shows the robot; one past the second does not."""
RAMP_UPDATES = 20
ANNEAL_SHARE = 0.7
MOST_GRADIENT = 5.0
DECOY_ODDS = -2.0
"""A decoy ranks among the finder's mistakes as if it had these log odds."""
BOX_STD = 0.15
"""The error of a drawn box, in `views.SHIFT_UNIT`. Sight need not be less sure for that."""


class CloseUp(NamedTuple):
    pixels: np.ndarray
    robot: bool
    correction: Sequence[float] | np.ndarray = (0, 0, 0)
    occluded: bool | None = None
    exact: bool = True


class PictureBatch:
    """Pictures of one size, with what can be made of them before the networks have seen them."""

    def __init__(
        self, pictures: Sequence[Picture], shape: SightShape, rng: np.random.Generator
    ) -> None:
        self.pictures = pictures
        self.views = [views.View(one.frame, one.focal_length, shape) for one in pictures]
        self.overviews = [view.overview() for view in self.views]
        self.close_ups = [
            _close_up(view, views.corrected(label.spot, rng.normal(0, rough * SAME_ROBOT)), label)
            for picture, view in zip(pictures, self.views, strict=True)
            for label in picture.robots
            for rough in _roughnesses(label, rng)
            if label.distinct
        ]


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
        self._backbone = CompiledNetworks(shape, start)
        self.device = device
        self.shape = shape
        self.networks = TorchLayers(shape.learned_shapes())
        self.networks.start_small()
        if self.networks.weights.keys() <= start.keys():
            self.networks.load(start)
        self.networks.to(device)
        self.learned = list(self.networks.parameters())
        self.optimiser = soap(self.learned, settings.learning_rate, settings.soap)
        self.updates = 0

    def sight(self) -> Sight:
        return Sight(self.shape, {**self._start, **self.networks.arrays()})

    def learn(self, batch: PictureBatch) -> None:
        """One update."""
        cells = self._run(self.shape.find, self._features(batch.overviews))
        loss = self._finder_loss(cells, batch)
        close_ups = self._with_features(batch.close_ups)
        close_ups += self._hard_negatives(batch, cells.detach().cpu().numpy())
        loss = loss + self._checker_loss(close_ups)
        self.optimiser.zero_grad()
        loss.backward()
        for network in self.networks.children():
            nn.utils.clip_grad_norm_(network.parameters(), MOST_GRADIENT, foreach=True)
        self.updates += 1
        falling = (1 - self.updates / ((self._settings.updates or 0) + 1)) / ANNEAL_SHARE
        share = min(self.updates / RAMP_UPDATES, 1, falling)
        self.optimiser.param_groups[0]["lr"] = self._settings.learning_rate * share
        self.optimiser.step()

    def _hard_negatives(self, batch: PictureBatch, cells: np.ndarray) -> list[CloseUp]:
        """Of the decoys and the finder's worst mistakes, those that most fool the checker."""
        suspects = []
        for picture, view, own in zip(batch.pictures, batch.views, cells, strict=True):
            proposed = zip(*proposals(self.shape, view, own), strict=True)
            for spot, odds in [*proposed, *((spot, DECOY_ODDS) for spot in picture.decoys)]:
                suspects.append((odds, picture, view, spot))
        suspects.sort(key=lambda suspect: -suspect[0])
        most = round(self._settings.suspects * len(batch.pictures))
        wrong = [one[1:] for one in suspects[: 3 * most] if _is_no_robot(one[3], one[1])][:most]
        if not wrong:
            return []
        features = self._features([view.close_up(spot) for _, view, spot in wrong])
        with torch.no_grad():
            verdicts = self._run(self.shape.check, features).cpu().numpy()
        hardest = np.argsort(-verdicts[:, 0])[: math.ceil(most / 2)]
        second_looks = []
        for index in hardest[: math.ceil(most / 4)]:  # once the checker has made the best of it
            picture, view, spot = wrong[index]
            moved = views.corrected(spot, views.SHIFT_UNIT * verdicts[index, 1:4])
            if _is_no_robot(moved, picture):
                second_looks.append(CloseUp(view.close_up(moved), False))
        first_looks = [CloseUp(features[index], False) for index in hardest]
        return first_looks + self._with_features(second_looks)

    def _finder_loss(self, cells: torch.Tensor, batch: PictureBatch) -> torch.Tensor:
        count, rows, columns, _ = cells.shape
        down = self.shape.cell_middles(rows)[:, None]
        across = self.shape.cell_middles(columns)
        truth = np.zeros((count, rows, columns, 3), np.float32)
        on_robot = np.zeros(truth.shape[:3], np.float32)
        empty = np.ones(truth.shape[:3], bool)
        for index, (picture, view) in enumerate(zip(batch.pictures, batch.views, strict=True)):
            for label in picture.robots:
                x, y, radius = view.to_overview(label.spot)
                distance = np.maximum(
                    np.abs(across - min(max(x, across[0]), across[-1])),
                    np.abs(down - min(max(y, down[0, 0]), down[-1, 0])),
                )
                empty[index] &= distance > max(0.6 * radius, self.shape.stride)
                if label.distinct:
                    middle = distance <= max(0.3 * radius, 0.6 * self.shape.stride)
                    on_robot[index][middle] = 1 / middle.sum()
                    wanted = (
                        (x - across) / radius,
                        (y - down) / radius,
                        np.log(radius / USUAL_RADIUS),
                    )
                    truth[index][middle] = np.stack(np.broadcast_arrays(*wanted), axis=-1)[middle]
        odds = cells[..., 0]
        # Focal loss (Lin et al. 2017), or the many plainly empty cells would drown the rest.
        mistaken = functional.softplus(odds) * odds.detach().sigmoid() * self._tensor(empty)
        errors = functional.smooth_l1_loss(
            cells[..., 1:], self._tensor(truth), reduction="none", beta=0.05
        )
        found = self._tensor(on_robot) * (functional.softplus(-odds) + 2 * errors.sum(dim=-1))
        return (0.3 * mistaken.sum() + found.sum()) / count

    def _checker_loss(self, close_ups: Sequence[CloseUp]) -> torch.Tensor:
        if not close_ups:  # the optimiser needs a gradient for every layer
            return 0 * torch.stack([weights.sum() for weights in self.learned]).sum()
        features, robot, correction, occluded, exact = zip(*close_ups, strict=True)
        output = self._run(self.shape.check, np.array(features))
        robots = self._tensor(robot)
        boxed = 1 - self._tensor(exact)
        cross_entropy = functional.binary_cross_entropy_with_logits
        robot_loss = cross_entropy(output[:, 0], robots, reduction="sum")
        errors = (output[:, 1:4] - self._tensor(correction) / views.SHIFT_UNIT).abs()
        # Laplace's likelihood, so that the unclear ones do not blur the clear. Weighting it by a
        # root of the scale keeps the unclear ones from being given up (Seitzer et al. 2022).
        scale = output[:, 4].exp() + 0.01 + BOX_STD * boxed
        error = (0.6 * errors[:, 0] + 0.25 * (1 - boxed / 2) * errors[:, 1] + errors[:, 2]) / 1.7
        place_loss = (robots * scale.detach() ** 0.3 * (error / scale + scale.log())).sum()
        known = self._tensor([value is not None for value in occluded])
        hidden = self._tensor([bool(value) for value in occluded])
        occlusion_loss = cross_entropy(output[:, 5], hidden, known, reduction="sum")
        return (1.5 * robot_loss + 1.8 * place_loss + occlusion_loss) / len(close_ups)

    def _features(self, images: Sequence[np.ndarray]) -> np.ndarray:
        if not self.shape.backbone:
            return np.array(images)
        # One at a time, so that each stays in the processor's cache.
        return np.concatenate([self._backbone.run(None, [image]) for image in images])

    def _with_features(self, close_ups: Sequence[CloseUp]) -> list[CloseUp]:
        return [one._replace(pixels=self._features([one.pixels])[0]) for one in close_ups]

    def _run(
        self, network: Callable[[Layers, Tensor], Tensor], features: np.ndarray
    ) -> torch.Tensor:
        # In a few sizes of batch, since each new one has its kernels compiled and kept.
        count = len(features)
        padded = torch.zeros((8 * math.ceil(count / 8), *features.shape[1:]), dtype=self._precision)
        padded[:count] = torch.from_numpy(features)
        return network(self.networks, padded.to(self.device))[:count]

    def _tensor(self, values: Sequence[object] | np.ndarray) -> torch.Tensor:
        return torch.as_tensor(np.array(values, np.float32), device=self.device)


def _roughnesses(label: Label, rng: np.random.Generator) -> list[float]:
    """How far off each of a leader's close-ups is, in shares of SAME_ROBOT."""
    if not label.exact:  # well beyond a box's own error, or the checker learns to leave it be
        return [0.25, 0.45]
    # The first look comes from the finder and the second from the checker itself.
    return [rng.choice((0.1, 0.2, 0.4))] + [0.1] * (rng.random() < 0.6)


def _close_up(view: views.View, spot: np.ndarray, label: Label) -> CloseUp:
    change = views.correction(spot, label.spot)
    return CloseUp(view.close_up(spot), True, change, label.occluded, label.exact)


def _is_no_robot(spot: np.ndarray, picture: Picture) -> bool:
    return all(
        (np.abs(views.correction(label.spot, spot)) > OTHER_THING).any() for label in picture.robots
    )
