import shlex
import subprocess
import sys
from pathlib import Path

import pytest

WITHOUT = (
    "import sys; sys.modules.update(dict.fromkeys(sys.argv.pop(1).split()));"
    "import tandem.cli.main as m; m.main()"
)


@pytest.mark.parametrize(
    ("library", "words", "extra"),
    [
        ("numba", "follow eval front", "full"),
        ("scipy", "run follow --private", "full"),
        ("rclpy", "run follow --private", "ros"),
        ("rclpy scipy", "run follow --private", "ros"),
        ("rclpy scipy", "drive ada --forward 0.1", "ros"),
    ],
)
def test_a_missing_library_is_named_with_a_command_that_installs_this_clone(library, words, extra):
    command = [sys.executable, "-c", WITHOUT, library, *words.split()]
    [line] = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert f"'{library.split()[0]}" in line
    *pip, target = shlex.split(line.split("`")[1])
    assert pip == [sys.executable, "-m", "pip", "install", "-e"]
    assert target == f"{Path(__file__).parents[1].resolve()}[{extra}]"
