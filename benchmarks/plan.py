"""The planner against its targets, as Markdown tables.

    python benchmarks/plan.py [PART...] [--data FOLDER] [--seed N]

The parts are graph, waiting, endless, bounds, teams, floors, pettingzoo, es and scale. FOLDER holds
the public .dpomdp files and their values.csv. `graph` and `es` stop a search on reaching its value.
"""

import argparse
import csv
import dataclasses
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import groupby, product
from pathlib import Path

import numpy as np

from harness import row, table, tandem
from tandem.plan import es, graph
from tandem.plan.dpomdp import read_model
from tandem.plan.environment import Environment
from tandem.plan.evaluation import evaluate, exact_value
from tandem.plan.grids import GridSettings, grid_problem
from tandem.plan.model import Model
from tandem.plan.parallel_env import ProblemEnv
from tandem.plan.problems.firefighting import Firefighting
from tandem.plan.solving import solve

TOLERANCE = 1e-5
SECONDS = {"optimal": 10, "best-known": 60}
BEST_KNOWN = {"meet": 5.526689, "u-meet": 3.384328, "push": 214.639876}
EXACT_MOVES = {"meet": 8, "u-meet": 7}
MEMORYLESS_PUSH = 177.028668
# At discount 0.9, from table 1 of You, Thomas, Colas and Buffet (UAI 2023).
ENDLESS = {"dectiger": 13.45, "recycling": 31.93, "Grid3x3corners": 5.81, "boxPushingUAI07": 224.43}
GAPS = [("boxPushingUAI07", 100, 0.015), ("dectiger", 100, 0.15), ("dectiger", 6, 0.01)]
FIREFIGHTING = [(4, 4, -8.000277 - TOLERANCE), (20, 6, -23.75), (100, 6, -98.9)]
LARGE_ENDLESS = {"Mars.dpomdp.gz": 26.94}  # from the same table; left out if FOLDER lacks it


def search(problem, horizon, discount, wanted, seconds, seed):
    """The exact value of what `graph` finds, and how long it took."""
    solution = graph.solve(
        problem, horizon, discount, seconds=seconds, target=wanted - TOLERANCE / 2, seed=seed
    )
    return exact_value(problem.tabulate(), solution.policy, horizon, discount), solution.seconds


def public_files(folder, seed):
    """Returns whether every row was met."""
    with (folder / "values.csv").open() as file:
        cases = sorted(csv.DictReader(file), key=lambda case: (case["file"], case["status"]))
    table("file", "rows", "met", "slowest", "longest horizon", "its value", "listed")
    faults = []
    for (name, status), group in groupby(cases, lambda case: (case["file"], case["status"])):
        model, results = read_model(folder / name), []
        for case in group:
            horizon, discount = int(case["horizon"]), float(case["discount"])
            listed = float(case["value"])
            value, seconds = search(model, horizon, discount, listed, SECONDS[status], seed)
            too_high = status == "optimal" and value > listed + TOLERANCE
            met = value >= listed - TOLERANCE and not too_high
            results.append((horizon, value, listed, seconds, met))
            if not met:
                faults.append(f"{name}, horizon {horizon}: {value:.6f} for {status} {listed}")
        horizon, value, listed, _, _ = max(results)
        *_, seconds, met = zip(*results, strict=True)
        counts = f"{len(results)} {status}", sum(met), f"{max(seconds):.2f} s"
        row(Path(name).stem, *counts, horizon, f"{value:.6f}", f"{listed:.6f}")
    print("", *faults, sep="\n")
    return not faults


def side_by_side(seed):
    table("problem", "best known", "graph", "time", "es", "es, sampled", "time for 10 runs")
    cases = [(task, None, value) for task, value in BEST_KNOWN.items()]
    cases += [(task, 0, value) for task, value in EXACT_MOVES.items()]
    met = True
    for task, noise, best in cases:
        problem = grid_problem(task, GridSettings(noise=noise))
        value, seconds = search(problem, 10, 1, best, SECONDS["best-known"], seed)
        evolved = es.solve(problem, 10, 1, seed=seed)
        found = evaluate(problem, evolved.policy, 10, 1)
        wanted = best if noise == 0 else 0.99 * MEMORYLESS_PUSH if task == "push" else 0
        met &= value >= best - TOLERANCE and found.value >= wanted - TOLERANCE
        row(
            task + (", exact moves" if noise == 0 else ""),
            f"{best:.6f}",
            f"{value:.6f}",
            f"{seconds:.2f} s",
            f"{found.value:.6f}",
            f"{found.sample.mean:.3f} ± {found.sample.deviation:.3f}",
            f"{evolved.seconds:.1f} s",
        )
    return met


def waiting(folder, seed):
    """The whole command, with no time and no target. The first run has an empty cache."""
    table("problem", "horizon", "value", "gap", "search", "whole command")
    files = [(folder / f"{name}.dpomdp", 100) for name in ENDLESS if folder]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NUMBA_CACHE_DIR"], met = scratch, True
        for number, (name, horizon) in enumerate(
            [("push", 10)] * 2 + [("push", 30), ("push", 100), ("meet", 100), *files]
        ):
            options = "--horizon", horizon, "--discount", 1, "--seed", seed
            found = tandem("plan", "solve", name, *options, "--out", Path(scratch) / "policy.json")
            figures = f"{found['value']:.4f}", f"{found['gap'] / found['value']:.2%}"
            label = Path(name).stem + ", first run" * (number == 0)
            row(
                label,
                horizon,
                *figures,
                f"{found['seconds']:.1f} s",
                f"{found['wall_seconds']:.1f} s",
            )
            met &= number == 0 or name != "push" or found["wall_seconds"] < 5
        del os.environ["NUMBA_CACHE_DIR"]
    return met


def endless(folder, seed):
    table("file", "published", "value", "upper bound", "nodes", "time")
    met = True
    files = {f"{name}.dpomdp": value for name, value in ENDLESS.items()}
    files |= {name: value for name, value in LARGE_ENDLESS.items() if (folder / name).exists()}
    for name, published in files.items():
        model = read_model(folder / name)
        found = solve(model, None, 0.9, seed=seed)
        value, nodes = (
            exact_value(model, found.policy, None, 0.9),
            [len(own.nodes) for own in found.policy.agents],
        )
        row(
            name,
            published,
            f"{value:.4f}",
            f"{found.upper_bound:.4f}",
            nodes,
            f"{found.seconds:.1f} s",
        )
        met &= value >= published - 0.01 and found.seconds <= 30
    return met


def bounds(folder, seed):
    table("file", "horizon", "value", "upper bound", "gap", "time")
    met = True
    for name, horizon, wanted in GAPS:
        model = read_model(folder / f"{name}.dpomdp")
        found = solve(model, horizon, 1, seconds=60, seed=seed)
        value = exact_value(model, found.policy, horizon, 1)
        gap = found.upper_bound / value - 1
        row(
            name,
            horizon,
            f"{value:.4f}",
            f"{found.upper_bound:.4f}",
            f"{gap:.2%}",
            f"{found.seconds:.1f} s",
        )
        met &= -1e-9 <= gap <= wanted
    return met


def teams(seed):
    table("problem", "robots", "horizon", "solver", "value", "95% interval", "time")
    cases = [
        (Firefighting(robots), horizon, 60 if robots > 4 else None, wanted)
        for robots, horizon, wanted in FIREFIGHTING
    ]
    for side, robots, noise, horizon in [(6, 8, 0.1, 18), (10, 3, 0.4, 40)]:
        grid = GridSettings(size=(side, side), robots=robots, noise=noise)
        cases.append((grid_problem("meet", grid), horizon, None, 0))
    met = True
    for problem, horizon, seconds, wanted in cases:
        found = solve(problem, horizon, 1, seconds=seconds, seed=seed)
        score = evaluate(problem, found.policy, horizon, 1, 400_000, seed + 1, baselines=False)
        interval = " to ".join(f"{end:.2f}" for end in score.sample.interval)
        sure = (
            (f"{score.value:.2f}", interval)
            if score.exact is None
            else (f"{score.value:.6f}", "exact")
        )
        row(
            problem.name,
            problem.robots,
            horizon,
            found.policy.solver,
            *sure,
            f"{found.seconds:.1f} s",
        )
        met &= score.value >= wanted
    return met


def floors(folder, seed):
    """Whole commands on large problems, with the baselines that they print."""
    table("problem", "value", "do nothing", "at random", "simple plan", "whole command")
    cases = [
        (["patrol", "--size", "20x15", "--horizon", "inf"], -np.inf),
        (["firefighting", "--robots", 1000, "--horizon", 6, "--seconds", 60], -960),
    ]
    if folder and (maze := folder.parent / "cases/large-search/floor.txt").exists():
        cases.append((["search", "--map", maze, "--horizon", 35], 82))
    met = True
    for words, wanted in cases:
        with tempfile.TemporaryDirectory() as scratch:
            found = tandem("plan", "solve", *words, "--seed", seed, "--out", f"{scratch}/plan.json")
        row(words[0], found["value"], *found["baselines"].values(), found["wall_seconds"])
        met &= found["value"] >= wanted and found["beats_baselines"]
    return met


def pettingzoo(folder, seed):
    """The solver gets only an environment. Its policy is then valued exactly, on the tables."""
    table("file", "horizon", "from tables", "from the environment", "share", "time")
    met = True
    for name, horizon in [("dectiger", 10), ("boxPushingUAI07", 10), ("GridSmall", 10)]:
        model = read_model(folder / f"{name}.dpomdp")
        best = exact_value(model, solve(model, horizon, 1, seed=seed).policy, horizon, 1)
        simulator = Environment(ProblemEnv(model, horizon), make=lambda: ProblemEnv(model, horizon))  # noqa: B023
        found = solve(simulator, horizon, 1, seconds=60, seed=seed)
        for agent in found.policy.agents:
            for node in agent.nodes:
                del node.next[max(node.next, key=int)]  # it stands for nothing seen yet
        names = simulator.actions, tuple(own[:-1] for own in simulator.observations)
        value = exact_value(
            dataclasses.replace(model, actions=names[0], observations=names[1]),
            found.policy,
            horizon,
            1,
        )
        row(
            name,
            horizon,
            f"{best:.4f}",
            f"{value:.4f}",
            f"{value / best:.1%}",
            f"{found.seconds:.0f} s",
        )
        met &= value >= 0.9 * best
    return met


def search_and_rescue(seed):
    """Three robots on 5 x 5 open cells. A right report earns 1, and a wrong one costs 1."""
    moves = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0), "stay": (0, 0)}
    cells = list(product(range(5), repeat=2))
    to = {
        (cell, way): tuple(np.add(cell, by).clip(0, 4).tolist())
        for cell in cells
        for way, by in moves.items()
    }

    def transition(state, actions):
        if state is None or "report" in actions:
            return {None: 1.0}
        return {(tuple(map(to.get, zip(state[0], actions, strict=True))), state[1]): 1.0}

    def observation(state):
        sure = [0.9 if state and state[0][robot] == state[1] else 0.05 for robot in range(3)]
        each = product(*([("yes", probability), ("no", 1 - probability)] for probability in sure))
        return {(a, b, c): p * q * r for (a, p), (b, q), (c, r) in each}

    def reward(state, actions):
        if state is None or "report" not in actions:
            return 0
        reported = {cell for cell, act in zip(state[0], actions, strict=True) if act == "report"}
        return 1 if reported == {state[1]} else -1

    began, starts = time.perf_counter(), ((0, 0), (0, 1), (0, 2))
    model = Model.build(
        actions=[[*moves, "report"]] * 3,
        observations=[["yes", "no"]] * 3,
        start={(starts, place): 0.25 for place in [(4, 0), (2, 2), (0, 4), (4, 4)]},
        transition=transition,
        observation=observation,
        reward=reward,
    )
    built, found = time.perf_counter() - began, solve(model, 20, seed=seed)
    value, peak = (
        exact_value(model, found.policy, 20, 1),
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    )
    table("5 x 5 search, states", "time to build", "value at horizon 20", "search", "peak memory")
    row(
        f"{len(model.states):,}",
        f"{built:.0f} s",
        f"{value:.4f}",
        f"{found.seconds:.0f} s",
        f"{peak / 1000:.0f} MB",
    )


def timed_load(path):
    began = time.perf_counter()
    read_model(path)
    return time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def loading():
    """A file of short lines, which is the slowest kind for its size, read in a fresh process."""
    states, actions, moves = 2025, 16, 8
    lines = [f"agents: 2\ndiscount: 1\nvalues: reward\nstates: {states}\nstart: 0"]
    lines += ["actions:\n4\n4\nobservations:\n2\n2\nO: * : uniform"]
    lines += [f"R: * : * : {state} : * : {state % 7}" for state in range(states)]
    lines += [
        f"T: {action} : {state} : {(state + action + 37 * move) % states} : {1 / moves}"
        for action, state, move in np.ndindex(actions, states, moves)
    ]
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn) as pool:
        size = (path := Path(folder) / "large.dpomdp").write_text("\n".join(lines))
        seconds, megabytes = pool.submit(timed_load, path).result()
    table("file", "states", "time to load", "peak memory")
    row(f"{size / 1e6:.1f} MB", f"{states:,}", f"{seconds:.2f} s", f"{megabytes:.0f} MB")


def scale(seed):
    loading()  # first, since a new process inherits its parent's peak memory
    search_and_rescue(seed)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help="all unless given")
    data = os.environ.get("TANDEM_TEST_DATA")
    parser.add_argument("--data", type=Path, default=data and Path(data) / "dpomdp")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    own = {
        "scale": scale,
        "waiting": partial(waiting, options.data),
        "teams": teams,
        "floors": partial(floors, options.data),
        "es": side_by_side,
    }
    public = {"graph": public_files, "endless": endless, "bounds": bounds, "pettingzoo": pettingzoo}
    if unknown := {*options.parts} - {*own, *public}:
        parser.error(f"unknown part {unknown.pop()}")
    met = True
    for name in options.parts or [*own, *public]:
        if name in own:
            met &= own[name](options.seed)
        elif options.data:
            met &= public[name](options.data, options.seed)
        else:
            print(f"\nThe part {name} was left out: give --data or set TANDEM_TEST_DATA.")
    sys.exit(0 if met else "A target was missed.")


if __name__ == "__main__":
    main()
