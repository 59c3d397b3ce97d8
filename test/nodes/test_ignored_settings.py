"""A scenario's settings either have an effect or are refused."""

import pytest

from scenario_support import nodes_of
from tandem.errors import TandemError
from tandem.scenarios.loading import SHIPPED, load_scenario

EXTERNAL, HARDWARE = {"backend": "external"}, {"backend": "hardware"}


def pair(**follower):
    return {"robots": [{"name": "a"}, {"name": "b"} | follower]}


@pytest.mark.parametrize(
    ("name", "changes", "key"),
    [
        ("follow", {"Leader": "Line"}, "leader"),
        ("follow", {"leader": "hand", "course": {"scale": 2}}, "course.scale"),
        ("follow", {"simulated": True}, "simulated"),
        ("follow", EXTERNAL | {"speed": 2}, "speed"),
        ("follow", EXTERNAL | {"seed": 2}, "seed"),
        ("follow", {"coppeliasim": "tcp://127.0.0.1:1"}, "coppeliasim"),
        ("follow", pair(compressed=True), "robots.b.compressed"),
        ("follow", pair(calibration="b.yaml"), "robots.b.calibration"),
        ("follow", HARDWARE | pair(driver={"held": False}), "robots.b.driver.held"),
        ("follow", HARDWARE | pair(driver={"fails_alone": True}), "robots.b.driver.fails_alone"),
        ("follow", HARDWARE | pair(remote=True, address="/dev/null"), "robots.b.address"),
        ("lab-follow", {"camera": "front"}, "camera"),
        ("lab-follow", {"training": {"mode": "lockstep"}, "tracker": {}}, "training.mode"),
        ("train", {"policy": "top", "training": {"settings": {"start_from": "front"}}}, "policy"),
        ("meet", {"tracker": {"source": 0}}, "tracker.source"),
        ("meet", EXTERNAL | {"tracker": {"source": 0, "compressed": True}}, "tracker.compressed"),
        ("meet", pair(driver={"max_speed": 0.1}), "robots.b.driver.max_speed"),
        ("meet", {"box_depth": 0.3}, "box_depth"),
        ("meet", {"policy": "team.json", "grid": {"noise": 0.2}}, "grid.noise"),
        ("meet", {"report": False, "out": "here"}, "out"),
    ],
)
def test_an_option_with_no_effect_is_refused(name, changes, key):
    with pytest.raises(TandemError, match=f"^{key} is .*, which has no effect"):
        load_scenario(name, changes)


@pytest.mark.parametrize("name", sorted(path.stem for path in SHIPPED.glob("*.yaml")))
def test_one_file_serves_the_lab_and_the_simulator(name, caplog):
    assert load_scenario(name, {"backend": "physics", "seed": 3, "speed": 1}).has_simulator
    load_scenario(name, {})
    assert not caplog.text


def test_a_stored_file_opens_and_says_what_it_does_not_heed(tmp_path, caplog):
    (file := tmp_path / "old.yaml").write_text(
        "task: follow\nleader: line\nrobots: [{name: a}, {name: b, compressed: true}]\n"
    )
    specs = nodes_of(str(file))
    assert not any(spec.parameters.get("compressed") for spec in specs)
    [told] = caplog.messages
    assert told.startswith(f"{file}: leader is 'line', which has no effect in a simulator")
