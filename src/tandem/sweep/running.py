"""Sharing a sweep's runs out, and keeping each result as it comes."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from tandem.errors import TandemError
from tandem.sweep.cluster import on_ray
from tandem.sweep.jobs import LOG, Job, RunResult, execute
from tandem.util import files
from tandem.util.cores import cores

RESULT = "result.json"


def run_sweep(
    jobs: Sequence[Job], folder: Path, parallel: int, ray_address: str | None
) -> Iterator[tuple[Job, RunResult]]:
    """Yield each job's result as it comes. A failed one has an `error`, and is not kept."""
    results = [_stored(job, folder / job.name) for job in jobs]
    waiting = [job for job, result in zip(jobs, results, strict=True) if result is None]
    yield from ((job, result) for job, result in zip(jobs, results, strict=True) if result)
    if not waiting:
        return
    ran = on_ray(waiting, folder, ray_address) if ray_address else _here(waiting, folder, parallel)
    for job, result in ran:
        if "error" not in result:
            stored = {"version": 1, "commands": job.commands, "result": result}
            files.write_bytes(folder / job.name / RESULT, json.dumps(stored).encode())
        yield job, result


def _stored(job: Job, folder: Path) -> RunResult | None:
    if not (folder / RESULT).exists():
        if any(folder.glob("[!.]*")) and not (folder / LOG).exists():
            raise TandemError(f"{folder} holds files that are not a sweep's; use another folder")
        return None
    try:
        stored = json.loads(files.read_bytes(folder / RESULT, 10**7))
        commands, result = stored["commands"], stored["result"]
    except (ValueError, KeyError, TypeError) as error:
        raise TandemError(
            f"{folder / RESULT} is not a sweep's result; use another folder"
        ) from error
    if commands != [list(command) for command in job.commands]:
        raise TandemError(
            f"{folder} holds a run of `tandem {' '.join(commands[0])}`; "
            "give the same options, or use another folder"
        )
    return result


def _here(jobs: Sequence[Job], folder: Path, parallel: int) -> Iterator[tuple[Job, RunResult]]:
    threads = max(cores() // min(parallel, len(jobs)), 1)
    pool = ThreadPoolExecutor(parallel)
    try:
        running = {pool.submit(execute, job, folder / job.name, threads): job for job in jobs}
        for future in as_completed(running):
            yield running[future], future.result()
    finally:
        pool.shutdown(cancel_futures=True)
