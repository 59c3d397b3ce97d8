"""Missions in buildings: the time to find a target, the plan's value, and the time to plan.

`python benchmarks/buildings.py maps` takes the Nav2 maps in the folder that TANDEM_MAPS names.
"""

import functools
import itertools
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from harness import row, run_parts, table
from tandem.missions.building.floor import Floor, length_of, to_xy
from tandem.missions.building.plan import tours
from tandem.missions.building.plan.planning import plan_mission, problem_of
from tandem.missions.building.site import Building
from tandem.plan.policy import AgentPolicy, TeamPolicy
from tandem.robots.occupancy import read_map
from tandem.robots.robot_file import shipped
from tandem.scenarios import domain
from tandem.scenarios.loading import load_scenario

sys.path.append(str(Path(__file__).parents[1] / "test"))
from building_rig import EXACT, Rig, building_of, scripted

RUNS = int(os.environ.get("RUNS", 20))
EPISODES = 1000 * RUNS


def office(**options):
    mission = load_scenario("office", {"options": options}).mission
    return Building.of(mission.model_copy(update={"pose": "amcl"}))


def best_tour_seconds(building):
    """The least time in which the team can visit every place, at top speed and without stopping.

    It is exact, by Held and Karp's method, on routes that are as short as the robot's size allows.
    """
    floor = Floor(building.floor.map, building.body.outer_radius / 1.3)
    floor.cost_of = np.zeros_like
    places = list(building.places.values())
    between = [[length_of(floor.route(a, b)) for b in places] for a in places]

    @functools.cache
    def onwards(at, left):
        return min((between[at][to] + onwards(to, left - {to}) for to in left), default=0.0)

    def alone(start):
        first = [length_of(floor.route(start.point, place)) for place in places]
        return {
            own: min((first[p] + onwards(p, own - {p}) for p in own), default=0) for own in sets
        }

    everywhere = range(len(places))
    sizes = range(len(places) + 1)
    sets = [frozenset(own) for size in sizes for own in itertools.combinations(everywhere, size)]
    best, *others = map(alone, building.starts.values())
    for own in others:
        best = {s: min(max(best[s - part], own[part]) for part in sets if part <= s) for s in sets}
    return best[sets[-1]] / building.body.max_speed


def each_target(options, runs):
    """Whole runs with AMCL-like poses, in which the target lies at each place in turn."""
    plan = plan_mission(office(**options), None, None)
    for seed, target in zip(range(runs), itertools.cycle(office().places)):
        rig = Rig(office(**options, target=target), plan.policy, seed, horizon=plan.horizon)
        yield rig, rig.run()


def search():
    rigs, results = zip(*each_target(EXACT, RUNS), strict=True)
    slowest, best = max(one["seconds"] for one in results), best_tour_seconds(office())
    changes = np.concatenate([np.abs(np.diff(rig.commands, axis=0)) for rig in rigs]) / 0.1
    table(
        "Found",
        "Contacts",
        "Least gap to a wall (mm)",
        "Slowest (s)",
        "Best tour (s)",
        "Ratio",
        "m/s²",
        "rad/s²",
    )
    row(
        f"{sum(one['success'] for one in results)} of {RUNS}",
        sum(one["contacts"] + one["wall_contacts"] for one in results),
        min(one["least_wall_gap_mm"] for one in results),
        slowest,
        best,
        slowest / best,
        *changes.mean(axis=(0, 1))[[0, 2]].tolist(),
    )


def prediction():
    building = office()
    plan, problem = plan_mission(building, None, None), problem_of(building)
    samples = problem.sample(plan.policy.arrays(problem), plan.horizon, EPISODES, seed=1)
    rigs, results = zip(*each_target({}, 2 * RUNS), strict=True)
    found = np.array([one["success"] for one in results])
    seconds = np.array([rig.navigator.seconds for rig in rigs])
    values = np.array([rig.navigator.episode.value for rig in rigs])
    table("", "Found", "Within 45 s", "Within 90 s", "Value", "Its standard error")
    for name, (value, reached, times) in {
        "Plan": samples,
        "Runs": (values, found, seconds),
    }.items():
        shares = (f"{np.mean(reached & (times <= limit)):.1%}" for limit in (np.inf, 45, 90))
        row(name, *shares, float(value.mean()), float(value.std() / len(value) ** 0.5))
    print("Contacts:", sum(one["contacts"] + one["wall_contacts"] for one in results))


def counting_rule(places, sure, unsure):
    """Go round `places`. At each, read until there are `sure` more signals than not, and report,
    or `unsure` fewer, and go on."""
    counts = range(-unsure + 1, sure)
    keys = list(itertools.product(range(len(places)), ["go", *counts, "report"]))
    number = {key: index for index, key in enumerate(keys)}

    def after(stop, count):
        onwards = (stop + 1) % len(places), "go"
        return number[onwards if count <= -unsure else (stop, "report" if count >= sure else count)]

    nodes = []
    for stop, state in keys:
        count = {"go": 0, "report": -np.inf}.get(state, state)
        action = {"go": f"go to {places[stop]}", "report": "report"}.get(state, "stay")
        steps = {"signal": 1, "quiet": -1, "blocked": -np.inf}
        nodes.append({"action": action, "next": {o: after(stop, count + steps[o]) for o in steps}})
    return AgentPolicy(start=0, nodes=nodes)


def best_rule(problem, horizon, rounds):
    """The value of the best of nine counting rules, in which each robot keeps to its round."""
    named = [[problem.places[at] for at in own or [0]] for own in rounds]
    policies = (
        TeamPolicy(agents=[counting_rule(own, *counts) for own in named])
        for counts in itertools.product((2, 3, 4), (1, 2, 3))
    )
    return max(value_of(problem, policy, horizon) for policy in policies)


def value_of(problem, policy, horizon):
    return float(problem.sample(policy.arrays(problem), horizon, EPISODES, seed=1).returns.mean())


def spread_out(floor, count, reachable):
    """Roomy points, each as far as can be from those before it."""
    nodes = floor.nodes[reachable & (floor.clearances > 2.5 * floor.radius)]
    points = [nodes[0]]
    while len(points) < count:
        points.append(nodes[np.abs(np.subtract.outer(nodes, points)).min(axis=1).argmax()])
    return to_xy(np.array(points)).round(2).tolist()


def crowded(task="search"):
    """Ten robots in the office's main corridor, and 40 places."""
    floor = office().floor
    places = dict(enumerate(spread_out(floor, 40, floor.reachable_from(9.5 + 7.5j))))
    starts = {f"r{number}": (5.0 + number, 7.5) for number in range(10)}
    return building_of(
        task=task, map=office().mission.map, places=places, starts=starts, options={}
    )


def rules():
    table("Floor", "The plan", "Nearest unvisited, shared out", "Nearest unvisited, each alone")
    for name, building in {"office": office(), "10 robots, 40 places": crowded()}.items():
        plan, problem = plan_mission(building, None, None), problem_of(building)
        trips, places = problem.trip_seconds, range(len(problem.places))
        alone = [
            tours.nearest_first(trips[[*places, len(places) + robot]], places)[0]
            for robot in range(problem.robots)
        ]
        rounds = tours.nearest_first(trips, places), alone
        value = value_of(problem, plan.policy, plan.horizon)
        row(name, value, *(best_rule(problem, plan.horizon, own) for own in rounds))


def planning():
    table("Ten robots, 40 places", "Seconds of CPU to plan", "Value", "Success")
    for task in "search", "patrol":
        building, started = crowded(task), time.process_time()
        plan = plan_mission(building, None, None)
        row(task, time.process_time() - started, plan.value, plan.success)


def traffic():
    """Ten robots cross the office, each to three places that are drawn at random."""
    building = crowded()
    table("Seed", "Trips", "Blocked", "Contacts", "Least gap (mm)", "Seconds")
    for seed in range(max(RUNS // 10, 1)):
        rng = np.random.default_rng(seed)
        scripts = [" ".join(rng.choice(list(building.places), 3)) for _ in building.starts]
        rig = Rig(building, scripted(building, *scripts), seed)
        result = rig.run()
        trips = [one for own in rig.navigator.decisions.values() for one in list(own)[:-1]]
        contacts = result["contacts"] + result["wall_contacts"]
        blocked = sum(one.blocked for one in trips)
        row(seed, len(trips), blocked, contacts, result["least_gap_mm"], result["seconds"])


def maps():
    """Three TurtleBot 4s start together, and the target is at the last place of the first."""
    table("Map", "Places proposed", "Seconds of CPU to plan", "Found", "Contacts", "Seconds")
    for path in sorted(Path(os.environ["TANDEM_MAPS"]).glob("*.yaml")):
        started = time.process_time()
        floor = Floor(read_map(path), shipped("turtlebot4").outer_radius)
        middle = floor.nodes[floor.clearances.argmax()]
        starts = {
            name: to_xy(middle + 0.4 * 1j ** (4 * n / 3)).tolist() for n, name in enumerate("abc")
        }
        building = building_of(map=str(path), starts=starts)
        plan = plan_mission(building, None, None)
        seconds = time.process_time() - started
        options = EXACT | {"target": list(building.places)[max(plan.tours, key=len)[-1]]}
        result = Rig(building_of(map=str(path), starts=starts, options=options), plan.policy).run()
        contacts = result["contacts"] + result["wall_contacts"]
        row(
            path.stem, len(building.places), seconds, result["success"], contacts, result["seconds"]
        )


def hardware():
    """On the wall clock, against emulated TurtleBot 4s. The slowest targets come first."""
    from emulators.building import run_mission, turtlebots_in

    domain.isolate()  # the runs are released, and must reach no real robot
    os.environ["ROS_DOMAIN_ID"] = str(domain.private_domain())
    building, best = office(**EXACT), best_tour_seconds(office())
    names = list(building.places)
    own = plan_mission(building, None, None).tours
    targets = [names[tour[at]] for at in range(-1, -5, -1) for tour in own if len(tour) >= -at]
    table("Target", "Found", "Least gap to a wall (mm)", "Seconds", "Ratio to the best tour")
    first = int(os.environ.get("FIRST", 0))
    for seed, target in itertools.islice(enumerate(itertools.cycle(targets)), first, first + RUNS):
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            robots = turtlebots_in(stack, building, seed)
            options = f"options={EXACT | {'target': target}}"
            result = run_mission(folder, "office", "--backend", "hardware", "--set", options)
            gap = 1000 * min(robot.least_gap for robot in robots)
        row(target, result["success"], gap, result["seconds"], result["seconds"] / best)


if __name__ == "__main__":
    run_parts(search, prediction, rules, planning, traffic, maps, hardware)
