"""The number of processor cores to use."""

import os


def cores() -> int:
    """How many cores this process may use. `OMP_NUM_THREADS` lowers it, as a sweep does."""
    present = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(present or 1, int(limit)) if limit.isdigit() else present or 1, 1)
