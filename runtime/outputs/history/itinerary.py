"""One drive over time: what was recorded, where the vehicle was, and the stretches of each limit."""

import bisect
import collections
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edgecaps.runtime.events import LatLon
from edgecaps.runtime.log_fields import Line
from edgecaps.runtime.outputs.history.sightings import Sighting
from edgecaps.runtime.outputs.history.words import Explanation

_SAMPLE_EVERY_S = 0.5
_SEAMLESS_S = 1.5
"""A shorter time between two clips is no gap, since their stamps are in whole seconds."""


class Sample(NamedTuple):
    time_s: float
    speed_kmh: float | None
    position: LatLon | None


@dataclass
class Clip:
    """A recorded part of a drive. All times here are on the drive's clock."""

    source: str
    start_s: float
    end_s: float
    zero_s: float = 0.0
    """When the clip's own clock reads zero."""


class Change(NamedTuple):
    line: Line
    explanation: Explanation
    sighting: Sighting | None = None
    """The sign that set the number, if one did."""


class Stretch(NamedTuple):
    """A part of one clip over which one `limit` line, or one `over_limit` line, holds."""

    clip: Clip
    start_s: float
    end_s: float
    change: Change

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s

    @property
    def is_unknown(self) -> bool:
        return bool(self.change.line.get("state") == "unknown")


class Itinerary:
    def __init__(self, most_entries: int | None, most_samples: int | None) -> None:
        """Of each kind, the newest this many are kept."""
        self.clips: list[Clip] = []
        self.samples: collections.deque[Sample] = collections.deque(maxlen=most_samples)
        self.changes: collections.deque[Change] = collections.deque(maxlen=most_entries)
        self.warnings: collections.deque[Change] = collections.deque(maxlen=most_entries)
        """The `over_limit` lines, each with the explanation of its limit."""
        self.has_frames = False
        self.began_unix_s: float | None = None
        """The time of day at time zero, which only a live drive has."""

    def note_frame(self, source: str, clip_time_s: float | None, sample: Sample) -> None:
        time_s = sample.time_s
        if not self.has_frames:
            self.has_frames = True
            self.clips = []
        is_live = self.began_unix_s is not None
        if not self.clips or (source != self.clips[-1].source and not is_live):
            if self.clips and time_s - self.clips[-1].end_s < _SEAMLESS_S:
                self.clips[-1].end_s = time_s
            self.clips.append(Clip(source, time_s, time_s, 0.0 if clip_time_s is None else time_s - clip_time_s))
        self.clips[-1].end_s = max(self.clips[-1].end_s, time_s)
        has_values = sample.speed_kmh is not None or sample.position is not None
        if time_s - self.samples[-1].time_s >= _SAMPLE_EVERY_S if self.samples else has_values:
            self.samples.append(sample)

    def reach(self, source: str, time_s: float) -> None:
        """Note that the drive has gone on, if its camera may be away or its log has no `frame` lines."""
        if not self.clips:
            self.clips.append(Clip(source, min(time_s, 0.0), time_s))
        if self.began_unix_s is not None or not self.has_frames:
            self.clips[-1].end_s = max(self.clips[-1].end_s, time_s)

    @property
    def seconds(self) -> float:
        """How long its clips are together."""
        return sum(clip.end_s - clip.start_s for clip in self.clips)

    def stretches(self) -> list[Stretch]:
        return list(self._cut(list(self.changes)))

    def over_limit(self) -> list[Stretch]:
        """Both stages of one warning are one stretch, until the limit changes."""
        starts = [next(same) for _, same in itertools.groupby(self.warnings, _limit_that_is_exceeded)]
        return [stretch for stretch in self._cut(starts) if stretch.change.line["over_limit"]]

    def _cut(self, changes: Sequence[Change]) -> Iterator[Stretch]:
        times_s = [change.line["time_s"] for change in changes]
        for clip in self.clips:
            first = max(bisect.bisect_right(times_s, clip.start_s) - 1, 0)
            for at in range(first, bisect.bisect_right(times_s, clip.end_s)):
                start_s = max(times_s[at], clip.start_s)
                end_s = min(times_s[at + 1], clip.end_s) if at + 1 < len(changes) else clip.end_s
                is_the_last_word = at + 1 == len(changes) and times_s[at] == clip.end_s
                if end_s > start_s or is_the_last_word:
                    yield Stretch(clip, start_s, end_s, changes[at])


def _limit_that_is_exceeded(warning: Change) -> int | None:
    return warning.line["kmh"] if warning.line["over_limit"] else None


class Route:
    """An itinerary's samples, for looking up by time."""

    def __init__(self, itinerary: Itinerary) -> None:
        self._samples = list(itinerary.samples)
        self._times_s = [sample.time_s for sample in self._samples]

    def between(self, clip: Clip, start_s: float, end_s: float) -> list[Sample]:
        """Return the samples of a part of a clip, and the one before them, so that parts join."""
        first = bisect.bisect_right(self._times_s, start_s) - 1
        if first < 0 or self._times_s[first] < clip.start_s - _SEAMLESS_S:
            first += 1
        return self._samples[first : bisect.bisect_right(self._times_s, end_s)]

    def during(self, stretch: Stretch) -> list[Sample]:
        return self.between(stretch.clip, stretch.start_s, stretch.end_s)

    def lines(self, stretch: Stretch) -> list[list[LatLon]]:
        """Return a stretch's way, in as many parts as it has between lost fixes."""
        runs = itertools.groupby(self.during(stretch), lambda sample: sample.position is not None)
        lines = [[sample.position for sample in run if sample.position] for _, run in runs]
        return [line for line in lines if len(line) > 1]

    def top_speed_kmh(self, stretch: Stretch) -> float:
        speeds = [abs(sample.speed_kmh or 0) for sample in self.during(stretch) if sample.time_s >= stretch.start_s]
        return max([*speeds, abs(stretch.change.line.get("speed_kmh") or 0)])
