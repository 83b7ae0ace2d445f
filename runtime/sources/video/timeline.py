"""Each frame's number and time in a recording, and the stretches that damage has cost."""

import collections
import statistics
from dataclasses import dataclass

from edgecaps.runtime.sources.video.decoding import Mishap

_REORDER_FRAMES = 18
"""A mishap is met in decoding order, and its gap may show this many frames later. H.264 reorders up to 16."""
_RESTART_S = 1.0
"""Timestamps that go back further than this have started again, as in files that were joined."""
_RECENT_INTERVALS = 15
_MOST_LOST_FRAMES = 100_000
"""A longer gap is a damaged timestamp, not lost frames."""


@dataclass
class Damage:
    start_s: float
    lost_frames: int = 0
    is_certain: bool = False
    """Whether a picture is known to be affected."""
    frames_since: int = 0
    """How many frames have come since the latest mishap."""


class Timeline:
    """Times count from the start of the file and always rise. Lost frames keep their numbers.

    A gap in the timestamps counts as lost frames only beside a mishap. Otherwise it is a pause or a varying rate.
    """

    def __init__(self, start_s: float, first_frame_s: float, fps: float) -> None:
        self._offset_s, self._first_s = -start_s, first_frame_s - start_s
        self._intervals_s = collections.deque([1 / fps], maxlen=_RECENT_INTERVALS)
        self._open: Damage | None = None
        self.number, self.time_s = -1, 0.0
        """Those of the latest frame."""

    def note(self, mishap: Mishap) -> None:
        self._open = self._open or Damage(self.time_s)
        self._open.is_certain |= mishap is Mishap.LOST_FRAME
        self._open.frames_since = 0

    def advance(self, stamp_s: float | None) -> Damage | None:
        """Move on to the frame with this timestamp. Return a stretch of damage that is now known to be over."""
        usual_s = statistics.median(self._intervals_s)
        due_s = self.time_s + usual_s if self.number >= 0 else self._first_s
        time_s = due_s if stamp_s is None else stamp_s + self._offset_s
        if time_s < self.time_s - _RESTART_S:
            self._offset_s += due_s - time_s
        if self.number >= 0 and time_s <= self.time_s:
            time_s = due_s
        lost = round((time_s - due_s) / usual_s) if self._open else 0
        if self._open and 0 < lost < _MOST_LOST_FRAMES:
            self.number += lost
            self._open.lost_frames, self._open.is_certain = self._open.lost_frames + lost, True
        elif self.number >= 0:
            self._intervals_s.append(time_s - self.time_s)
        self.number, self.time_s = self.number + 1, max(time_s, 0.0)
        if self._open is None:
            return None
        self._open.frames_since += 1
        return self.close() if self._open.frames_since > _REORDER_FRAMES else None

    def close(self) -> Damage | None:
        """Return the stretch of damage in hand, if it has affected a picture."""
        damage, self._open = self._open, None
        return damage if damage is not None and damage.is_certain else None
