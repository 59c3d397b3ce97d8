import numpy as np
import pytest
import torch

from tandem.follow.training.q_learning.network_input import network_input, network_input_bfloat16
from tandem.migrations.released_network import local_contrast


def test_released_networks_contrast_keeps_a_faint_edge_and_its_place():
    frames = np.full((3, 48, 64), 100, np.uint8)
    frames[0, :, 30:], frames[1, :, 30:] = 110, 250
    faint, bold, blank = np.array([local_contrast(frame)[20] for frame in frames]).astype(int) - 128
    assert np.array_equal(np.sign(faint), np.sign(bold))
    assert (faint.argmin(), faint.argmax()) == (29, 30)
    assert faint.max() > 0.4 * bold.max()
    assert not blank.any()


def test_both_precisions_give_the_same_input():
    frames = np.random.default_rng(0).integers(256, size=(4, 48, 64), dtype=np.uint8)
    order = np.array([[0, 1, 2, 3], [3, 3, 0, 1]])
    single = network_input(frames, order, (1 / 255, 0.0))
    assert single == pytest.approx(frames[order].transpose(0, 2, 3, 1) / 255)
    halved = torch.from_numpy(network_input_bfloat16(frames, order, (1 / 255, 0.0))).view(
        torch.bfloat16
    )
    assert halved.float().numpy() == pytest.approx(single, rel=2**-8)
