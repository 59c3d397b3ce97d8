"""One sampled episode: what each robot does and sees, and what the team earns."""

import itertools

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tandem.plan.pictures.nodes import CENTRED, action_colour
from tandem.plan.policy import TeamPolicy
from tandem.plan.problem import Problem
from tandem.plan.simulation import ENDED, team_steps

MAX_STEPS = 20
WRITTEN_ROBOTS = 12  # more are shown by colour alone
LETTERS = 14


def episode_figure(problem: Problem, policy: TeamPolicy, horizon: int | None, seed: int) -> Figure:
    steps = min(horizon or MAX_STEPS, MAX_STEPS)
    robots = len(problem.actions)
    run = team_steps(problem, policy.arrays(problem), 0, 1, np.random.default_rng(seed))
    episode = []
    for now in itertools.islice(run, steps):
        episode.append(now)
        if (now.observation == ENDED).all():
            break
    rewards = [float(now.reward.sum()) for now in episode]
    written = robots <= WRITTEN_ROBOTS
    count = len(episode)
    height = 0.6 * robots if written else 6
    figure = Figure(figsize=(max(5, 0.95 * count + 1.2), height + 1.8), layout="constrained")
    chart, bars = figure.subplots(2, sharex=True, height_ratios=[height, 0.9])
    colours = [[action_colour(action) for action in now.action[:, 0]] for now in episode]
    extent = (0.5, count + 0.5, robots + 0.5, 0.5)
    chart.imshow(np.swapaxes(colours, 0, 1), aspect="auto", extent=extent, interpolation="nearest")
    part = f"the first {count} steps of " * (count == MAX_STEPS != horizon)
    chart.set_title(
        f"{problem.name}: {part}one episode, earning {sum(rewards):.6g}", size=10, parse_math=False
    )
    chart.set_ylabel("robot")
    if written:
        chart.set_yticks(range(1, robots + 1))
        chart.hlines(np.arange(robots) + 0.5, 0.5, count + 0.5, "white")
        chart.vlines(np.arange(count) + 0.5, 0.5, robots + 0.5, "white")
        for (step, now), robot in itertools.product(enumerate(episode, 1), range(robots)):
            action = problem.actions[robot][now.action[robot, 0]]
            seen = now.observation[robot, 0]
            name = problem.observations[robot][seen][:LETTERS]
            observed = "ends" if seen == ENDED else f"sees {name}"
            text = f"node {now.node[robot, 0]}\n{action[:LETTERS]}\n{observed}"
            chart.text(step, robot + 1, text, size=7, **CENTRED)
    else:
        keys = [Patch(color=action_colour(index)) for index in range(len(problem.actions[0]))]
        for key in figure.legend(keys, problem.actions[0], loc="outside right upper").get_texts():
            key.set_parse_math(False)
    bars.bar_label(bars.bar(range(1, count + 1), rewards, color="0.6"), fmt="%.4g", size=7)
    bars.margins(y=0.3)
    bars.set(xlabel="step", ylabel="reward", xticks=range(1, count + 1), xlim=extent[:2])
    return figure
