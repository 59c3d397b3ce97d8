"""The example of docs/guides/tasks.md, saved as a user would save it."""

import re
from pathlib import Path

PAGE = (Path(__file__).parents[1] / "docs/guides/tasks.md").read_text()
[SOURCE] = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
PLAIN, WIRED = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)


def saved(folder, *changes, scenario=PLAIN):
    """Each change is a text of the task's and its replacement."""
    source = SOURCE
    for old, new in changes:
        assert old in source
        source = source.replace(old, new)
    (folder / "leak.py").write_text(source)
    (folder / "leak.yaml").write_text(scenario)
    return folder / "leak.yaml"


def line_of(text):
    return SOURCE[: SOURCE.index(text)].count("\n") + 1
