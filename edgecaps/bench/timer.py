"""Timing calls against each other."""

import math
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from edgecaps.bench.report import Latency

Key = TypeVar("Key", bound=Hashable)

NOISY = 0.15
"""Above this spread between rounds, the machine's speed changed during the run."""
_ROUNDS = 8
_WARM_UP_S = 0.2
_FEWEST_A_ROUND = 3
_MOST_A_ROUND = 50_000


def percentile(sorted_ms: list[float], percent: float) -> float:
    """Return a sample, with no interpolation, at the place where trtexec takes it."""
    return sorted_ms[len(sorted_ms) - 1 - math.floor((1 - percent / 100) * len(sorted_ms) + 1e-9)]


@dataclass
class Timing:
    samples_ms: list[float] = field(default_factory=list)
    round_medians_ms: list[float] = field(default_factory=list)

    def summary(self) -> Latency:
        ordered = sorted(self.samples_ms)
        middle = sorted(self.round_medians_ms)[1:-1]  # one disturbed round does not move the median
        return {
            "p50_ms": percentile(ordered, 50),
            "p90_ms": percentile(ordered, 90),
            "p99_ms": percentile(ordered, 99),
            "max_ms": ordered[-1],
            "mean_ms": float(np.mean(ordered)),
            "runs": len(ordered),
            "noise": middle[-1] / middle[0] - 1,
            "percentiles_ms": [round(percentile(ordered, percent), 5) for percent in range(1, 101)],
        }


def interleave(calls: Mapping[Key, Callable[[], object]], seconds_each: float) -> dict[Key, Timing]:
    """The calls take turns in short rounds, so that a change in the machine's speed touches them all alike."""
    for call in calls.values():
        _repeat(call, min(_WARM_UP_S, seconds_each))
    timings = {key: Timing() for key in calls}
    for _ in range(_ROUNDS):
        for key, call in calls.items():
            call()  # the turn before has emptied the caches
            samples = _repeat(call, seconds_each / _ROUNDS)
            timings[key].samples_ms += samples
            timings[key].round_medians_ms.append(float(np.median(samples)))
    return timings


def _repeat(call: Callable[[], object], seconds: float) -> list[float]:
    samples: list[float] = []
    until = time.perf_counter() + seconds
    while len(samples) < _FEWEST_A_ROUND or (time.perf_counter() < until and len(samples) < _MOST_A_ROUND):
        started = time.perf_counter()
        call()
        samples.append((time.perf_counter() - started) * 1000)
    return samples
