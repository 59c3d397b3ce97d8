"""`tandem plan building`: check a scenario's places, plan for them and draw the plan."""

import itertools
import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tandem.cli.options import SetOption, changes_from
from tandem.cli.output import JsonOption, show
from tandem.errors import TandemError


def building(
    scenario: Annotated[str, typer.Argument(help="A scenario with a Nav2 map, such as office.")],
    out: Annotated[Path | None, Option(help="Write the team policy, as JSON.")] = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Plan a mission on a building's map, and draw it. No robot moves, and ROS is not needed."""
    import numpy as np

    from tandem.missions.building.picture import floor_picture, save_picture
    from tandem.missions.building.plan.planning import ENDLESS_SECONDS
    from tandem.plan.policy import POLICY_FILE, write_policy
    from tandem.scenarios.loading import load_scenario
    from tandem.scenarios.mission.building import BuildingScenario, ResolvedBuilding
    from tandem.util import files

    chosen = load_scenario(scenario, changes_from(assignments, {}))
    if not isinstance(chosen, BuildingScenario):
        raise TandemError(f"{scenario} has no mission on a Nav2 map; use `tandem plan solve`")
    files.check_outputs([(out, POLICY_FILE)] if out else [])
    resolved = ResolvedBuilding.of(chosen).prepared()
    site, plan = resolved.building, resolved.plan
    assert plan
    if out:
        write_policy(out, plan.policy)

    names = list(site.places)
    starts = {name: start.point for name, start in site.starts.items()}
    tours = {
        robot: [names[at] for at in own] for robot, own in zip(starts, plan.tours, strict=False)
    }
    routes = {}
    for robot, tour in tours.items():
        trips = itertools.pairwise([starts[robot], *(site.places[name] for name in tour)])
        routes[robot] = np.concatenate(
            [[starts[robot]], *itertools.starmap(site.floor.route, trips)]
        )
    save_picture(floor_picture(site.floor, site.places, starts, routes), resolved.picture)

    places = {name: [point.real, point.imag] for name, point in site.places.items()}
    found = [f"  {name}: {json.dumps(at)}" for name, at in places.items()]
    lines = [] if chosen.places else ["places:", *found]
    lines += [
        f"{robot} takes {', '.join(tour) or 'no place of its own'}" for robot, tour in tours.items()
    ]
    seconds = plan.horizon or (None if site.task.goal else ENDLESS_SECONDS)
    lines.append(f"Expected value: {plan.value:.1f}" + (f", within {seconds} s" if seconds else ""))
    if plan.success is not None:
        mean = f", after {plan.seconds:.0f} s on average" if plan.seconds else ""
        lines.append(f"Chance that {site.task.goal}: {plan.success:.1%}{mean}")
    lines.append(f"Picture: {resolved.picture}")
    figures = {key: getattr(plan, key) for key in ("value", "success", "seconds", "horizon")}
    result = {"places": places, "tours": tours, "picture": resolved.picture, "policy": out}
    show(figures | result, "\n".join(lines), as_json)
