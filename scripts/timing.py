"""Time and memory for the comparisons. It needs GNU time."""

from __future__ import annotations

import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path


def medians(*jobs: Callable[[], object], runs: int = 3) -> list[float]:
    """The seconds of each job, over at least one second. They take turns, so noise falls on all."""
    times: list[list[float]] = [[] for _ in jobs]
    while len(times[0]) < runs or sum(map(sum, times)) < 1:
        for job, own in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def peak_of(*command: str | Path) -> float:
    """Runs it, and returns its peak megabytes. A direct child would count this process's too."""
    timed = ["/usr/bin/time", "--format=%M", *map(str, command)]
    result = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if result.returncode:
        raise SystemExit(result.stderr)
    return int(result.stderr.split()[-1]) * 1024 / 1e6
