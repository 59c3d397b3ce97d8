"""One summary of a sweep: every run as CSV, and the seeds of each setting taken together."""

import csv
import io
import statistics
from collections.abc import Sequence
from pathlib import Path

from tandem.sweep.jobs import Job, RunResult
from tandem.util import files
from tandem.util.pages import inert


def kind_of(figures: Sequence[str]) -> files.Kind:
    """A summary is known by its last columns, so one to which a user has added any is kept."""
    columns = ",".join([*figures, "error"]).encode()
    return files.Kind.showing("such a sweep's summary", rb"\A[^\n]*,%s\r\n" % columns)


def write_csv(path: Path, runs: Sequence[tuple[Job, RunResult]], figures: Sequence[str]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    columns = [*figures, "error"]
    writer.writerow(map(inert, [*runs[0][0].values, *columns]))
    for job, result in runs:
        writer.writerow(map(inert, [*job.values.values(), *(result.get(c, "") for c in columns)]))
    files.write_bytes(path, text.getvalue().encode(errors="replace"))


def grouped(runs: Sequence[tuple[Job, RunResult]], figures: Sequence[str]) -> list[list[str]]:
    """For each setting: its name, runs done, and each figure's mean and range over the seeds."""
    groups: dict[str, list[RunResult]] = {}
    for job, result in runs:
        name = ", ".join(f"{key}={value}" for key, value in job.values.items() if key != "seed")
        groups.setdefault(name or "all seeds", []).append(result)
    rows = []
    for name, results in groups.items():
        done = [result for result in results if "error" not in result]
        cells = [_mean_and_range([result[figure] for result in done]) for figure in figures]
        rows.append([name, f"{len(done)} of {len(results)}", *cells])
    return rows


def _mean_and_range(values: Sequence[float]) -> str:
    if len(values) < 2:
        return f"{values[0]:.4g}" if values else "-"
    return f"{statistics.mean(values):.4g} ({min(values):.4g} to {max(values):.4g})"
