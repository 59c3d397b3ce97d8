"""A sweep's runs on a Ray cluster."""

import logging
import os
import socket
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from tandem.errors import TandemError
from tandem.sweep.jobs import Job, RunResult, execute
from tandem.util import extras, files


def _execute_remotely(job: Job, start: str) -> tuple[RunResult, dict[str, bytes]]:
    """The result and the files of a job, since a cluster's computers need share no disk."""
    if Path(start).is_dir():
        os.chdir(start)
    with tempfile.TemporaryDirectory() as scratch:
        result = execute(job, Path(scratch), 1)
        folder = Path(scratch)
        written = [p for p in folder.rglob("*") if p.is_file() and p.parent.name != "checkpoint"]
        return result, {str(path.relative_to(folder)): path.read_bytes() for path in written}


def on_ray(jobs: Sequence[Job], folder: Path, address: str) -> Iterator[tuple[Job, RunResult]]:
    try:
        import ray
    except ImportError as error:
        raise extras.missing("ray", "ray") from error
    _check_reachable(address)
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise TandemError(f"--ray {address}: cannot join the cluster: {error}") from error
    try:
        task = ray.remote(num_cpus=1)(_execute_remotely)
        running = {task.remote(job, str(Path.cwd())): job for job in jobs}
        while running:
            [done], _ = ray.wait(list(running))
            job = running.pop(done)
            try:
                result, written = ray.get(done)
            except ray.exceptions.RayError as error:
                result = {"error": str(error).strip().splitlines()[-1]}
                written = {}
            for name, data in written.items():
                files.write_bytes(folder / job.name / name, data)
            yield job, result
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself would go on trying for minutes, and for some words start a cluster of its own."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("it has no port")
        socket.create_connection((parts.hostname, parts.port), timeout=4).close()
    except (OSError, ValueError) as error:
        raise TandemError(
            f"--ray {address}: {error}; give the HOST:PORT that `ray start --head` printed"
        ) from error
