"""The report of a training run or an evaluation: scores, error curves, paths and a video."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from tandem.follow.evaluation import Trace
from tandem.follow.policy import Policy
from tandem.follow.task.definition import Formation
from tandem.util.pages import Page

HEADINGS = ("Controller", "Gap error (mm)", "Bearing error (degrees)", "Leader lost")
_ERRORS = (("gap_error_mm", "gap error (mm)"), ("bearing_error_deg", "bearing error (degrees)"))


def score_rows(traces: Mapping[str, Trace]) -> list[tuple[str, str, str, str]]:
    scores = {name: trace.score() for name, trace in traces.items()}
    return [
        (name, f"{s['gap_error_mm']:.2f}", f"{s['bearing_error_deg']:.2f}", f"{s['lost']}")
        for name, s in scores.items()
    ]


def write_report(
    file: Path,
    policy: Policy | None,
    world: str,
    traces: Mapping[str, Trace],
    history: Sequence[Mapping[str, float]] = (),
) -> None:
    """The plots are of the first of `traces`, which is that of `policy`."""
    trace = next(iter(traces.values()))
    task = trace.task
    steps, runs, _ = trace.errors.shape
    page = Page("Follow policy")
    page.text(
        f"{task.robot.name} behind {task.leader_robot.name}. "
        f"Camera: {task.camera}, a frame every {1000 * task.period:g} ms. Goal: the leader "
        f"{task.formation.gap:g} m away, at a bearing of {task.formation.angle_deg:g} degrees."
    )
    if policy and policy.header.command:
        page.text(f"Trained by: {policy.header.command}")
    page.text(f"Mean absolute errors over {runs} runs of {steps:,} steps in the {world} world:")
    page.table(HEADINGS, score_rows(traces))
    if history:
        page.figure(
            _learning_curves(history, task.formation),
            f"Errors during {history[-1]['seconds']:.0f} s of training, random actions included. "
            "The leader counts as lost above the red line.",
        )
    page.figure(_errors_over_time(traces), "Errors in the first run.")
    page.figure(_paths(trace), "The two robots' paths in the first runs.")
    page.image(_video(trace), "gif", "What the policy saw in the first runs.")
    page.write(file)


def _learning_curves(history: Sequence[Mapping[str, float]], formation: Formation) -> Figure:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    limits = (1000 * formation.max_gap_error, formation.max_bearing_error_deg)
    steps = [point["step"] for point in history]
    for axes, (key, label), limit in zip(figure.subplots(1, 2), _ERRORS, limits, strict=True):
        axes.plot(steps, [point[f"max_{key}"] for point in history], label="greatest")
        axes.plot(steps, [point[key] for point in history], label="mean")
        axes.axhline(limit, color="red", linewidth=1)
        axes.set(xlabel="step", ylabel=label, ylim=(0, 1.15 * limit))
        axes.locator_params("x", nbins=5)
        axes.legend(loc="center right")
    return figure


def _errors_over_time(traces: Mapping[str, Trace]) -> Figure:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    panels = figure.subplots(1, 2)
    for name in "true state", *list(traces)[:-2]:
        trace = traces[name]
        seconds = trace.task.period * np.arange(1, len(trace.errors) + 1)
        errors = trace.errors[:, 0] * (1000, np.degrees(1))
        for axes, (_, label), values in zip(panels, _ERRORS, errors.T, strict=True):
            axes.plot(seconds, values, linewidth=0.8, label=name)
            axes.set(xlabel="seconds", ylabel=label)
    panels[0].legend(loc="upper right")
    return figure


def _paths(trace: Trace) -> Figure:
    runs = min(trace.poses.shape[1], 4)
    figure = Figure(figsize=(10, 3), layout="constrained")
    for run, axes in enumerate(
        figure.subplots(1, runs, sharex=True, sharey=True, squeeze=False)[0]
    ):
        axes.plot(*trace.task.course.path.points.T, color="0.85", linewidth=4, label="line")
        for robot, name in enumerate(("leader", "follower")):
            axes.plot(*trace.poses[:, run, robot, :2].T, linewidth=1.2, label=name)
        axes.set(aspect="equal", xlabel="x (m)", ylabel="" if run else "y (m)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def _video(trace: Trace) -> bytes:
    first, *rest = (Image.fromarray(np.hstack(frames)) for frames in trace.video)
    gif = io.BytesIO()
    milliseconds = round(1000 * trace.task.period)
    first.save(gif, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)
    return gif.getvalue()
