"""The tutorial, typed as it stands, and the Python API that it ends with."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import tandem
from support import BIN

TUTORIAL = Path(__file__).parents[1] / "docs/tutorial/first-hour.md"
EXAMPLE = re.compile(r"```(sh|python)\n(.*?)```\s+```text\n(.*?)```", re.DOTALL)


def words_of(line):
    """Measured errors may differ between computers, and a path is printed in full."""
    line = re.sub(r"^follower .*", lambda row: re.sub(r"\d+\.\d+", "N", row[0]), line)
    return re.sub(r"\S*/runs/", "runs/", line).split()


def test_each_example_prints_what_the_tutorial_shows(tmp_path):
    examples = EXAMPLE.findall(TUTORIAL.read_text())
    assert len(examples) == 5
    for language, code, shown in examples:
        program, *words = shlex.split(code) if language == "sh" else ("python", "-c", code)
        done = subprocess.run([BIN / program, *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        printed = [words_of(line) for line in done.stdout.splitlines()]
        for expected in map(words_of, shown.splitlines()):
            assert expected in [line[: len(expected)] for line in printed], done.stdout
    assert (tmp_path / "runs/meet/graph-1.png").exists()


def test_importing_tandem_loads_nothing_heavy():
    code = "import sys, tandem; print({'numpy', 'pydantic', 'rclpy', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_every_name_of_the_api_exists():
    assert all(callable(getattr(tandem, name)) for name in tandem.__all__)
