"""One order and one clock for a drive that a dash camera has cut into clips. Both come from the clips' stamps."""

import itertools
import logging
import math
from collections.abc import Sequence

from edgecaps.core.errors import InputError
from edgecaps.runtime.events import Frame
from edgecaps.runtime.sources.base import Source
from edgecaps.runtime.sources.clips import Unreadable

_STAMP_ERROR_S = 1.0
"""Clips are stamped in whole seconds, so a smaller gap or overlap between two is none."""
_USUAL_OVERLAP_S = 5.0
"""Some cameras repeat a second or two at the start of each clip."""

log = logging.getLogger(__name__)


def in_order_of_stamps(clips: Sequence[Source]) -> list[Source]:
    """Raise InputError unless each has a stamp of its own. One that cannot be read needs none: it leaves a gap."""
    readable = [clip for clip in clips if not isinstance(clip, Unreadable)]
    unstamped = [clip for clip in readable if clip.recorded_s is None]
    if unstamped and len(clips) > 1:
        raise InputError(
            f"{unstamped[0].name} does not say when it was made, so --one-drive cannot tell how much road lies between "
            "the clips. Put each one's start into its name, as in 20260504_120000.mp4, or join clips that have no gaps "
            "into one file."
        )
    for earlier, later in itertools.pairwise(sorted(readable, key=_stamp_s)):
        if earlier.recorded_s == later.recorded_s:
            raise InputError(
                f"{earlier.name} and {later.name} have the same stamp, so neither follows the other. Give --one-drive "
                "one camera's clips, each with its own start in its name, as in 20260504_120000.mp4."
            )
    return sorted(clips, key=_stamp_s)


def _stamp_s(clip: Source) -> float:
    return -math.inf if clip.recorded_s is None else clip.recorded_s


class ClipClock:
    """The drive's time is the first clip's own. Each later clip is placed by its stamp, so no error adds up."""

    def __init__(self, clips: Sequence[Source]) -> None:
        self._first_stamp_s = next((clip.recorded_s for clip in clips if clip.recorded_s is not None), 0.0)
        self._clip: Source | None = None
        self._offset_s = 0.0
        self._latest_s = -math.inf
        self._joined_s = -math.inf

    def time_of(self, clip: Source, frame: Frame) -> float | None:
        """Return the frame's time on the drive, or None if an earlier clip has already shown that moment."""
        if clip is not self._clip:
            self._joined_s = self._latest_s
            self._offset_s = self._offset_of(clip, frame)
            self._clip = clip
        time_s = frame.time_s + self._offset_s
        if time_s <= self._joined_s:
            return None
        self._latest_s = time_s
        return time_s

    def _offset_of(self, clip: Source, first: Frame) -> float:
        stamp_s = 0.0 if clip.recorded_s is None else clip.recorded_s - self._first_stamp_s
        if self._clip is None:
            return stamp_s
        end_s = self._latest_s + 1 / self._clip.fps
        if end_s - stamp_s > _USUAL_OVERLAP_S:
            message = "%s is stamped %.0f s before the end of %s. What both show is read only once."
            log.warning(message, clip.name, end_s - stamp_s, self._clip.name)
        is_seamless = abs(stamp_s + first.time_s - end_s) < _STAMP_ERROR_S
        return end_s - first.time_s if is_seamless else stamp_s
