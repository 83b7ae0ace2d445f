"""How many threads this process may keep busy."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

_MOST_DEFAULT_THREADS = 4
"""Networks this small cannot keep more busy, and a vehicle's computer has other work."""
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_asked: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def default_threads(threads: int | None) -> Iterator[None]:
    """Within the block, what this thread starts without a count of its own gets this one."""
    token = _asked.set(threads)
    try:
        yield
    finally:
        _asked.reset(token)


def usable_cores() -> int:
    """Return the cores that `taskset`, systemd or a container's quota leave to this process."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # without a quota the file is missing, or starts with "max"
        quota_us, period_us = map(int, _CPU_QUOTA.read_text().split())
        cores = min(cores, math.ceil(quota_us / period_us))
    return cores


def thread_count(threads: int | None) -> int:
    """Return the count that was asked for, or the default, and never more than there are cores."""
    return min(threads or _asked.get() or _MOST_DEFAULT_THREADS, usable_cores())
