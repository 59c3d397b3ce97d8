"""Search beside a sweep that is written by hand."""

import itertools
import time

from harness import row, run_parts, table
from tandem.missions.grid.planning import plan_mission
from tandem.missions.grid.site import GridMission, Site
from tandem.plan.evaluation import evaluate
from tandem.plan.grids import HEADINGS
from tandem.plan.policy import AgentPolicy, TeamPolicy

EPISODES = 200_000
MAPS = {
    "Default": None,
    "Open 5 x 5": "?...?\n.....\n.123.\n.....\n?...?",
    "Rooms, 9 x 7": "?..#?#..?\n...#.#...\n#.##.##.#\n...123...\n#.##.##.#\n...#.#...\n?..#?#..?",
}


def round_of(layout, start, places, sure, unsure):
    """One robot goes round its places. At each it reads until it has `sure` more signals than not,
    and reports, or `unsure` fewer, and goes on. Nodes are keyed by what the robot is doing."""

    def walk(cell, leg):
        ways = layout.ways_from(places[leg])
        way = min((w for w in HEADINGS if cell.moved(w) in ways), key=lambda w: ways[cell.moved(w)])
        return ("walk", way, cell.moved(way), leg) if ways[cell] else ("look", "stay", 0, leg)

    def after(node, signal):
        kind, action, state, leg = node
        if kind == "walk" and state != places[leg]:
            return walk(state, leg)
        count = (0 if kind == "walk" else state) + (1 if signal else -1)
        if action == "report" or count == -unsure:
            return walk(places[leg], (leg + 1) % len(places))
        return "look", "report" if count == sure else "stay", count, leg

    keys, nodes = [walk(start, 0)], []
    for key in keys:  # the list grows meanwhile
        following = {"quiet": after(key, False), "signal": after(key, True)}
        keys += [one for one in dict.fromkeys(following.values()) if one not in keys]
        nodes.append({"action": key[1], "next": {o: keys.index(k) for o, k in following.items()}})
    return AgentPolicy(start=0, nodes=nodes)


def sweeps(task):
    """Each place goes to the robot that would then be there first, with every way to read."""
    layout, left = task.layout, set(task.places)
    rounds, walked = [[start] for start in layout.starts], [0] * len(layout.starts)
    while left:
        far, robot, place = min(
            (walked[robot] + layout.ways_from(own[-1])[place], robot, place)
            for robot, own in enumerate(rounds)
            for place in left
        )
        rounds[robot].append(place), left.remove(place)
        walked[robot] = far
    for rule in itertools.product((1, 2, 3), repeat=2):
        yield TeamPolicy(agents=[round_of(layout, own[0], own[1:] or own, *rule) for own in rounds])


def sweep():
    table("Map", "Steps", "Solving (s)", "Plan", "Finds it", "Best sweep", "Finds it")
    for name, drawing in MAPS.items():
        mission, started = GridMission(task="search", grid={"map": drawing}), time.perf_counter()
        policy, steps = plan_mission(mission, None, None)
        seconds, task = time.perf_counter() - started, Site(mission).task

        def scored(one, task=task, steps=steps):
            value = evaluate(task.problem, one, steps, 1.0, EPISODES).value
            return value, f"{task.chance(one, steps):.1%}"

        row(name, steps, seconds, *scored(policy), *max(map(scored, sweeps(task))))


if __name__ == "__main__":
    run_parts(sweep)
