"""The `paper` learner's arithmetic beside a large matrix product's (`flops`), SOAP beside Adam
(`optimiser`), and Tandem's ONNX tracer beside PyTorch's exporter (`exporter`).
"""

import functools
import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from harness import ERRORS, errors, row, run_parts, table, tandem
from tandem.follow.networks import graph
from tandem.follow.networks.layers import GraphLayers
from tandem.follow.policy import Policy
from tandem.follow.simulation.world import KinematicWorld
from tandem.follow.task.definition import Task
from tandem.follow.training.q_learning.dqn import Learner
from tandem.follow.training.request import recipe_from
from tandem.follow.training.torch_layers import TorchLayers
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


QUICK_WITH = """
import sys, time, torch
started = time.process_time()
import tandem
from tandem.follow.training import training
from tandem.follow.training.q_learning import dqn
from tandem.follow.training.sight import learner
if sys.argv[1] == "Adam":
    dqn.soap = learner.soap = lambda weights, lr, _: torch.optim.Adam(weights, lr / 2, fused=True)
training.write_report = lambda *_: None
tandem.train(sys.argv[2], recipe="quick")
print(time.process_time() - started)
"""


def optimiser():
    """`quick`, in a fresh process that has imported PyTorch, and with no report."""
    table("Optimiser", "Core-seconds", *ERRORS)
    for name in "SOAP", "Adam":
        with tempfile.TemporaryDirectory() as out:
            seconds = float(subprocess.check_output([sys.executable, "-c", QUICK_WITH, name, out]))
            words = "--runs", 4, "--steps", 200, "--report", f"{out}/eval.html"
            row(name, seconds, *errors(tandem("follow", "eval", out, *words)))


def exporter():
    """From a stored policy's weights to an ONNX graph of its checker, as a follower starts."""
    sight = Policy.load("epuck2").sight
    layers = TorchLayers(sight.shape.shapes())
    layers.forward = functools.partial(sight.shape.check, layers)

    def traced():
        graph.model_of({"y": sight.shape.check(GraphLayers(sight.weights), graph.given("x", None))})

    def exported():
        torch.onnx.export(layers, (torch.zeros(2, 56, 80, 2),), io.BytesIO(), dynamo=False)

    table("Way", "Import (core-seconds)", "Export (core-seconds)", "Installed (MB)")
    for name, library, work in ("Tandem's tracer", onnx, traced), ("PyTorch's", torch, exported):
        code = f"import time, {library.__name__}; print(time.process_time())"
        importing = float(subprocess.check_output([sys.executable, "-c", code]))
        started = time.process_time()
        work()
        seconds = time.process_time() - started
        size = sum(path.stat().st_size for path in Path(library.__file__).parent.rglob("*"))
        row(name, importing, f"{seconds:.3f}", round(size / 1e6))


if __name__ == "__main__":
    run_parts(flops, optimiser, exporter)
