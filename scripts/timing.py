"""Timing for the comparisons."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable


def medians(*jobs: Callable[[], object], runs: int = 3) -> list[float]:
    """The seconds of each job, over at least one second. They take turns, so noise falls on all."""
    times: list[list[float]] = [[] for _ in jobs]
    while len(times[0]) < runs or sum(map(sum, times)) < 1:
        for job, own in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]
