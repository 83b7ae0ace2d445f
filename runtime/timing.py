"""Latency by stage, in memory that does not grow with the length of the run."""

import itertools
import math
import threading

_SMALLEST_MS = 1e-3
_BIN_RATIO = 1.02
_BINS = 1100
"""That many steps of 2% reach from a microsecond to three quarters of an hour."""


class Histogram:
    """It gives percentiles to within 2%."""

    def __init__(self) -> None:
        self._counts = [0] * _BINS
        self._max_ms = 0.0
        self.total_ms = 0.0

    def add(self, ms: float) -> None:
        self._counts[min(int(math.log(max(ms / _SMALLEST_MS, 1), _BIN_RATIO)), _BINS - 1)] += 1
        self._max_ms = max(self._max_ms, ms)
        self.total_ms += ms

    def summary(self) -> dict[str, float]:
        totals = list(itertools.accumulate(self._counts))

        def percentile(share: float) -> float:
            at = next(at for at, total in enumerate(totals) if total >= share * totals[-1])
            return min(_SMALLEST_MS * _BIN_RATIO ** (at + 0.5), self._max_ms)

        return {
            "p50_ms": percentile(0.5),
            "p90_ms": percentile(0.9),
            "p99_ms": percentile(0.99),
            "max_ms": self._max_ms,
        }


class StageTimes:
    """`latency` is from a frame's capture to its result. Any thread may add or read."""

    def __init__(self) -> None:
        self._stages = {
            name: Histogram() for name in ("capture", "detect", "crop", "inference", "track", "output", "latency")
        }
        self._used: set[str] = set()
        self._lock = threading.Lock()
        self.frames = self.dropped = 0

    def add(self, stage: str, started_ns: int, ended_ns: int) -> None:
        with self._lock:
            self._stages[stage].add((ended_ns - started_ns) / 1e6)
            self._used.add(stage)

    def add_frame(self, captured_ns: int, done_ns: int, dropped: int) -> None:
        self.add("latency", captured_ns, done_ns)
        with self._lock:
            self.frames += 1
            self.dropped += dropped

    def mean_ms(self, stage: str) -> float:
        """Return the stage's time for an average frame, counting the frames that did not need it."""
        return self._stages[stage].total_ms / max(self.frames, 1)

    def summary(self) -> dict[str, dict[str, float]]:
        return {name: histogram.summary() for name, histogram in self._stages.items() if name in self._used}
