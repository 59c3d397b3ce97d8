"""The `paper` learner's arithmetic beside a large matrix product's (`flops`), and what it would
cost to derive `Soap` from PyTorch's class (`optimiser`)."""

import functools
import subprocess
import sys
import time

import numpy as np
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from harness import row, run_parts, table
from tandem.follow.simulation.world import KinematicWorld
from tandem.follow.task.definition import Task
from tandem.follow.training.q_learning.dqn import Learner
from tandem.follow.training.request import recipe_from
from tandem.util.cores import cores

TASK = Task()


def rate(work, flops, seconds=2.0):
    """GFLOP/s."""
    work()
    started, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < seconds:
        work()
        count += 1
    return flops * count / elapsed / 1e9


def matrix_rate(precision):
    """The better of PyTorch's two libraries, since MKL is held back on some processors."""
    torch.set_num_threads(cores())
    square = torch.randn(2048, 2048).to(precision)
    products = (functools.partial(nn.functional.linear, m, m) for m in (square, square.to_mkldnn()))
    return max(rate(product, 2 * 2048**3) for product in products)


def flops():
    """Whole updates, with sampling and the optimiser, counting only the networks' arithmetic."""
    table("Precision", "Learner (GFLOP/s)", "Matrix multiply (GFLOP/s)", "Share")
    for bfloat16 in True, False:
        changes = {
            "recipe": "paper",
            "bfloat16": bfloat16,
            "steps_per_update": 1,
            "warm_up_steps": 0,
        }
        recipe = recipe_from(changes | {"worlds": 16}, "flops")[0]
        learner, world = Learner(recipe), KinematicWorld(TASK, 16, np.random.default_rng(0))
        if bfloat16 and learner.precision != torch.bfloat16:
            row("bfloat16", "this processor has none", "", "")
            continue
        learner.remember(world.reset())
        for _ in range(50):
            learner.remember(world.step(TASK.actions[learner.act()]))

        def update(learner=learner):
            learner.updates = learner.steps - 10
            learner.learn()

        batch = torch.zeros(recipe.batch, 84, 84, 4), torch.zeros(recipe.batch, 4, 2)
        with FlopCounterMode(display=False) as counter:
            learner.target(*batch)
            learner.online(*batch).values.sum().backward()
        achieved = rate(update, 10 * counter.get_total_flops())
        learner.settle()
        peak = matrix_rate(learner.precision)
        precision = str(learner.precision).removeprefix("torch.")
        row(precision, round(achieved), round(peak), f"{achieved / peak:.0%}")


def optimiser():
    """In a fresh process that has imported PyTorch."""
    code = (
        "import time, torch; began = time.perf_counter(); "
        "torch.optim.Optimizer([torch.zeros(1)], {}); print(time.perf_counter() - began)"
    )
    table("Seconds to make the first `torch.optim.Optimizer`, the least of three")
    row(min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3)))


if __name__ == "__main__":
    run_parts(flops, optimiser)
