"""Settings of a scenario that would have no effect.

One that is asked for on the command line is refused. A file may serve several backends, and may be
from an earlier version, so it always opens.
"""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

from tandem.errors import TandemError
from tandem.scenarios.overhead import Overhead
from tandem.scenarios.schema import Ignored, Scenario


def check_effect(stored: Scenario, changed: Scenario, file: object) -> None:
    """`changed` is the `stored` scenario of a `file`, with the user's options."""
    before = dict(_leaves(stored.model_dump(exclude_unset=True)))
    after = dict(_leaves(changed.model_dump(exclude_unset=True)))
    ignored_in_the_file = {ignored.key for ignored in _ignored(stored) if not ignored.equipment}
    for ignored in _ignored(changed):
        for key, value in after.items():
            if value is None or not f"{key}.".startswith(f"{ignored.key}."):
                continue
            fault = f"{key} is {value!r}, which has no effect {ignored.why}"
            if before.get(key) != value:
                raise TandemError(f"{fault}; leave it out")
            if ignored.key in ignored_in_the_file:
                logging.getLogger(__name__).warning("%s: %s", file, fault)


def _ignored(scenario: Scenario) -> Iterator[Ignored]:
    yield from scenario.ignored()
    if isinstance(tracker := getattr(scenario, "tracker", None), Overhead):
        yield from tracker.ignored(scenario)


def _leaves(section: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value by its dotted key, in which a robot goes by its name."""
    for key, value in section.items():
        if key == "robots" and isinstance(value, tuple):
            value = {robot["name"]: robot for robot in value}
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
