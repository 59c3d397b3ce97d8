"""A search's value against time."""

import math

import numpy as np
from matplotlib.figure import Figure

from tandem.plan.evaluation import Evaluation
from tandem.plan.progress import Solution


def value_figure(solution: Solution, evaluation: Evaluation) -> Figure:
    """The solver's best value so far, under the upper bound."""
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    panel = figure.add_subplot()
    policy = solution.policy
    seconds, values = np.array([*solution.curve, (solution.seconds, evaluation.value)]).T
    sampled = "" if policy.solver == "graph" else ", sampled"
    panel.step(seconds, values, where="post", label=f"best so far{sampled}")
    panel.plot(seconds[-1], values[-1], "o", color="C0", label=f"result: {values[-1]:.6g}")
    if evaluation.upper_bound is not None:
        label = f"upper bound: {evaluation.upper_bound:.6g}"
        panel.axhline(evaluation.upper_bound, color="grey", linestyle="--", label=label)
    panel.set(xscale="log", xlabel="seconds", ylabel="value")
    panel.set_title(
        f"{policy.problem}: {policy.solver}, horizon {evaluation.horizon or math.inf}, "
        f"discount {evaluation.discount:g}",
        parse_math=False,
    )
    panel.grid(alpha=0.3)
    panel.legend(loc="lower right")
    return figure
