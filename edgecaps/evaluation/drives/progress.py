"""How far a drive has come by each time, in recorded seconds or in metres."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from edgecaps.core.arrays import Floats
from edgecaps.runtime.drive.motion.odometer import LOST_AFTER_S
from edgecaps.runtime.outputs.history.itinerary import Clip, Sample

_LONGEST_BRIDGE_S = 10.0
"""Between two speeds that are this far apart, the way is still known well enough. A tunnel's is not."""


@dataclass(frozen=True)
class Progress:
    times_s: Floats
    amounts: Floats

    def __call__(self, time_s: float) -> float:
        return float(np.interp(time_s, self.times_s, self.amounts))

    @classmethod
    def in_seconds(cls, clips: Sequence[Clip]) -> "Progress":
        """Time between clips does not count."""
        edges_s = np.ravel([(clip.start_s, clip.end_s) for clip in clips]).astype(float)
        is_recorded = np.arange(len(edges_s) - 1) % 2 == 0
        return cls(edges_s, _summed(np.diff(edges_s) * is_recorded))

    def in_metres(self, samples: Iterable[Sample]) -> tuple["Progress", float]:
        """Return the way over these recorded seconds, and the share of them for which a speed is known."""
        known = np.array([(one.time_s, abs(one.speed_kmh)) for one in samples if one.speed_kmh is not None])
        if not len(known):
            return self, 0.0
        times_s, speeds_kmh = known.T
        edges_s = np.union1d(times_s, self.times_s)
        middles_s = (edges_s[1:] + edges_s[:-1]) / 2
        seconds = np.diff(np.interp(edges_s, self.times_s, self.amounts))
        is_bridged = np.concatenate([[False], np.diff(times_s) <= _LONGEST_BRIDGE_S, [False]])
        is_at_an_end = (edges_s[:-1] >= times_s[0] - LOST_AFTER_S) & (edges_s[1:] <= times_s[0])
        is_at_an_end |= (edges_s[:-1] >= times_s[-1]) & (edges_s[1:] <= times_s[-1] + LOST_AFTER_S)
        is_covered = is_bridged[np.searchsorted(times_s, middles_s)] | is_at_an_end
        metres = seconds * np.interp(middles_s, times_s, speeds_kmh) / 3.6
        return Progress(edges_s, _summed(metres)), float(seconds[is_covered].sum() / max(seconds.sum(), 1e-9))

    def only_while(self, changes: Sequence[tuple[float, object]], wanted: object) -> "Progress":
        """Return the progress that is made while a column of the truth has that value."""
        change_times_s = np.array([time_s for time_s, _ in changes], float)
        edges_s = np.union1d(self.times_s, change_times_s)
        is_wanted = np.array([False, *(value == wanted for _, value in changes)])
        counts = is_wanted[np.searchsorted(change_times_s, edges_s[:-1], side="right")]
        return Progress(edges_s, _summed(np.diff(np.interp(edges_s, self.times_s, self.amounts)) * counts))

    @property
    def total(self) -> float:
        return float(self.amounts[-1])


def _summed(steps: Floats) -> Floats:
    return np.concatenate([[0.0], np.cumsum(steps)])
