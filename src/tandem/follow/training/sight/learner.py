"""Teaching sight's two networks from labelled pictures."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from tandem.follow.perception import views
from tandem.follow.perception.sight import USUAL_RADIUS, Sight, proposals
from tandem.follow.pictures.picture import Label, Picture
from tandem.follow.training.recipes import SightTraining
from tandem.follow.training.soap import Soap
from tandem.follow.training.torch_layers import TorchLayers

SAME_ROBOT, OTHER_THING = np.array([0.45, 0.55, 0.35]), np.array([0.9, 0.9, 0.55])
"""A close-up within the first `views.correction` shows the robot; one past the second does not."""
RAMP_UPDATES = 20
BOX_SPREAD = 0.15
"""The error of a drawn box, in `views.SHIFT_UNIT`. Sight need not be less sure for that."""


class CloseUp(NamedTuple):
    pixels: np.ndarray
    robot: bool
    correction: Sequence[float] | np.ndarray = (0, 0, 0)
    blocked: bool | None = None
    exact: bool = True


class Lesson:
    """One batch of pictures of the same size, with what can be made of them beforehand."""

    def __init__(self, pictures: Sequence[Picture], rng: np.random.Generator) -> None:
        self.pictures = pictures
        self.views = [views.View(picture.frame, picture.focal_length) for picture in pictures]
        self.overviews = np.array([view.overview() for view in self.views])
        self.close_ups = [
            # The first look comes from the finder and the second from the checker itself.
            _close_up(view, views.corrected(label.spot, rng.normal(0, rough * SAME_ROBOT)), label)
            for picture, view in zip(pictures, self.views, strict=True)
            for label in picture.robots
            for rough in (rng.choice((0.1, 0.2, 0.4)), 0.1)[: 1 + (rng.random() < 0.4)]
            if label.clear
        ]


class SightLearner:
    def __init__(
        self,
        settings: SightTraining,
        start: Sight | None,
        device: torch.device,
        precision: torch.dtype,
    ) -> None:
        self._settings, self.device, self._precision = settings, device, precision
        self.shape = shape = start.shape if start else settings.shape
        self.networks = TorchLayers(shape.shapes())
        self.networks.start_small()
        if start:
            self.networks.load(start.weights)
        self.networks.to(device)
        self.learned = list(self.networks.parameters())
        self.optimiser = Soap(self.learned, settings.learning_rate, settings.soap)
        self.updates, self.size_error = 0, 0.0

    def sight(self) -> Sight:
        return Sight(self.shape, self.networks.arrays())

    def learn(self, lesson: Lesson) -> None:
        """One update."""
        cells = self._run("finder", lesson.overviews)
        close_ups = lesson.close_ups + self._hard_negatives(lesson, cells.detach().cpu().numpy())
        loss = self._finder_loss(cells, lesson) + self._checker_loss(close_ups)
        self.optimiser.zero_grad()
        loss.backward()
        for network in self.networks.children():
            nn.utils.clip_grad_norm_(network.parameters(), 5.0, foreach=True)
        self.updates += 1
        falling = (1 - self.updates / ((self._settings.updates or 0) + 1)) / 0.7
        share = min(self.updates / RAMP_UPDATES, 1, falling)
        self.optimiser.param_groups[0]["lr"] = self._settings.learning_rate * share
        self.optimiser.step()

    def _hard_negatives(self, lesson: Lesson, cells: np.ndarray) -> list[CloseUp]:
        """Of the decoys and the finder's worst mistakes, those that most fool the checker."""
        suspects = []
        for picture, view, own in zip(lesson.pictures, lesson.views, cells, strict=True):
            spots, odds = proposals(self.shape, view, own)
            for spot, score in [*zip(spots, odds, strict=True), *((s, -2) for s in picture.decoys)]:
                suspects.append((score, picture, view, spot))
        suspects.sort(key=lambda suspect: -suspect[0])
        most = round(self._settings.suspects * len(lesson.pictures))
        wrong = [one[1:] for one in suspects[: 3 * most] if _is_no_robot(one[3], one[1])][:most]
        if not wrong:
            return []
        pixels = [view.close_up(spot) for _, view, spot in wrong]
        with torch.no_grad():
            verdicts = self._run("checker", np.array(pixels)).cpu().numpy()
        negatives = []
        for rank, index in enumerate(np.argsort(-verdicts[:, 0])[: math.ceil(most / 2)]):
            picture, view, spot = wrong[index]
            negatives.append(CloseUp(pixels[index], False))
            # As at the second look, when the checker has made the best of it.
            moved = views.corrected(spot, views.SHIFT_UNIT * verdicts[index, 1:4])
            if rank < most / 4 and _is_no_robot(moved, picture):
                negatives.append(CloseUp(view.close_up(moved), False))
        return negatives

    def _finder_loss(self, cells: torch.Tensor, lesson: Lesson) -> torch.Tensor:
        count, rows, columns, _ = cells.shape
        down, across = self.shape.cell_middles(rows)[:, None], self.shape.cell_middles(columns)
        truth = np.zeros((count, rows, columns, 3), np.float32)
        on_robot, empty = np.zeros(truth.shape[:3], np.float32), np.ones(truth.shape[:3], bool)
        for index, (picture, view) in enumerate(zip(lesson.pictures, lesson.views, strict=True)):
            for label in picture.robots:
                x, y, radius = view.to_overview(label.spot)
                off = np.maximum(
                    np.abs(across - min(max(x, across[0]), across[-1])),
                    np.abs(down - min(max(y, down[0, 0]), down[-1, 0])),
                )
                empty[index] &= off > max(0.6 * radius, self.shape.stride)
                if label.clear:
                    middle = off <= max(0.3 * radius, 0.6 * self.shape.stride)
                    on_robot[index][middle] = 1 / middle.sum()
                    told = (x - across) / radius, (y - down) / radius, np.log(radius / USUAL_RADIUS)
                    truth[index][middle] = np.stack(np.broadcast_arrays(*told), axis=-1)[middle]
        odds, weights = cells[..., 0], self._tensor(on_robot)
        # Focal loss (Lin et al. 2017), or the many plainly empty cells would drown the rest.
        mistaken = functional.softplus(odds) * odds.detach().sigmoid() * self._tensor(empty)
        misses = functional.smooth_l1_loss(
            cells[..., 1:], self._tensor(truth), None, None, "none", 0.05
        )
        found = weights * (functional.softplus(-odds) + 2 * misses.sum(dim=-1))
        return (0.3 * mistaken.sum() + found.sum()) / count

    def _checker_loss(self, close_ups: Sequence[CloseUp]) -> torch.Tensor:
        if not close_ups:
            return self._run("checker", np.zeros((1, *views.CLOSE_UP[::-1], 2))).sum() * 0
        pixels, robot, correction, blocked, exact = zip(*close_ups, strict=True)
        output = self._run("checker", np.array(pixels))
        robots, loose = self._tensor(robot), 1 - self._tensor(exact)
        is_robot = functional.binary_cross_entropy_with_logits(
            output[:, 0], robots, reduction="sum"
        )
        misses = (output[:, 1:4] - self._tensor(correction) / views.SHIFT_UNIT).abs()
        # Laplace's likelihood, so that the unclear ones do not blur the clear. Weighting it by a
        # root of the spread keeps the unclear ones from being given up (Seitzer et al. 2022).
        spread = output[:, 4].exp() + 0.01 + BOX_SPREAD * loose
        miss = (0.6 * misses[:, 0] + 0.25 * (1 - loose / 2) * misses[:, 1] + misses[:, 2]) / 1.7
        measured = robots * spread.detach() ** 0.3 * (miss / spread + spread.log())
        known = self._tensor([value is not None for value in blocked])
        hidden = functional.binary_cross_entropy_with_logits(
            output[:, 5], self._tensor([bool(value) for value in blocked]), known, reduction="sum"
        )
        error = views.SHIFT_UNIT * float(misses[:, 2].detach()[robots > 0].nanmedian().nan_to_num())
        self.size_error += 0.05 * (error - self.size_error)
        return (1.5 * is_robot + 1.8 * measured.sum() + 0.5 * hidden) / len(close_ups)

    def _run(self, name: str, pixels: np.ndarray) -> torch.Tensor:
        # In a few sizes of batch, since each new one has its kernels compiled and kept.
        count = len(pixels)
        padded = torch.zeros((-(-count // 8) * 8, *pixels.shape[1:]), dtype=self._precision)
        padded[:count] = torch.from_numpy(pixels)
        network = self.shape.find if name == "finder" else self.shape.check
        return network(self.networks, padded.to(self.device))[:count]

    def _tensor(self, values: Sequence | np.ndarray) -> torch.Tensor:
        return torch.as_tensor(np.array(values, np.float32), device=self.device)


def _close_up(view: views.View, spot: np.ndarray, label: Label) -> CloseUp:
    change = views.correction(spot, label.spot)
    return CloseUp(view.close_up(spot), True, change, label.blocked, label.exact)


def _is_no_robot(spot: np.ndarray, picture: Picture) -> bool:
    return all(
        (np.abs(views.correction(label.spot, spot)) > OTHER_THING).any() for label in picture.robots
    )
