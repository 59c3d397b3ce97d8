"""Every mission with every kind of robot, on the physics backend, with and without tracking errors.

python benchmarks/missions.py [missions] [disturbed] [--only WORD] [--seeds N] [--jobs N]

It spins the nodes of `tandem run` in worker processes that import only once.
"""

import argparse
import itertools
import json
import os
import statistics
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import harness

CASES = [
    *itertools.product(("meet", "u-meet", "push"), ("robotino", "nao", "turtlebot3")),
    ("search", "robotino"),
    ("eight", "robotino"),
]
EIGHT = {"grid": {"size": (6, 6), "robots": 8}}
ERRORS = {
    "wander": 0.04,
    "wander_seconds": 1,
    "outliers": 0.05,
    "outlier_size": 0.2,
    "dropped": 0.2,
}
DISTURBANCES = {"missions": {}, "disturbed": ERRORS}


def enter_private_domain():
    from tandem.scenarios import domain

    domain.isolate()
    os.environ.update(ROS_DOMAIN_ID=str(domain.private_domain()))


def run(task, robot, disturbance, seed):
    from tandem.nodes.process import runner
    from tandem.scenarios import graph
    from tandem.scenarios.loading import load_scenario, resolve

    started = time.process_time()
    given = {"robot": robot, "seed": seed, "report": False, "tracker": {"disturbance": disturbance}}
    scenario = load_scenario(*(("meet", given | EIGHT) if task == "eight" else (task, given)))
    specs = graph.nodes_for(resolve(scenario).prepared(), default_speed=0.0)
    result = runner.run_graph(specs, threading.Event()).model_dump(
        exclude={"paths", "actions"}, exclude_unset=True
    )
    result["cpu"] = time.process_time() - started
    print(task, robot, seed, json.dumps(result), file=sys.stderr)
    return result


def tabulate(cases, disturbance, seeds, jobs):
    harness.table(
        *("Mission", "Robot", "Successes", "Contacts", "Wall contacts", "Least gap (mm)"),
        *("Least to a wall (mm)", "Simulated (s)", "CPU (s)", "Times real time"),
    )
    with ProcessPoolExecutor(jobs, initializer=enter_private_domain) as pool:
        futures = {case: [] for case in cases}
        for seed, case in itertools.product(range(seeds), cases):
            futures[case].append(pool.submit(run, *case, disturbance, seed))
        for case, pending in futures.items():
            runs = [future.result() for future in pending]
            simulated, cpu = (statistics.mean(r[key] for r in runs) for key in ("seconds", "cpu"))
            harness.row(
                *case,
                f"{sum(r['success'] for r in runs)} of {seeds}",
                *(sum(r[key] for r in runs) for key in ("contacts", "wall_contacts")),
                *(round(min(r[k] for r in runs)) for k in ("least_gap_mm", "least_wall_gap_mm")),
                *(f"{figure:.1f}" for figure in (simulated, cpu, simulated / cpu)),
            )


def main():
    from tandem.nodes.executables import import_with_ros

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*DISTURBANCES])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--only", nargs="*", default=[], help="Missions or robots.")
    options = parser.parse_args()
    cases = [case for case in CASES if not options.only or set(case) & set(options.only)]
    import_with_ros("process.runner")  # it caps the thread pools, as `tandem run` does
    for part in options.parts:
        print(f"\n{part}", flush=True)
        tabulate(cases, DISTURBANCES[part], options.seeds, options.jobs)


if __name__ == "__main__":
    main()
