"""One clock for a drive that a dash camera has cut into clips."""

import logging

from edgecaps.core.image.yuv import Image
from edgecaps.runtime.events import Frame
from edgecaps.runtime.sources.base import Source
from edgecaps.runtime.sources.video.cuts import glance_at, is_a_cut

_STAMP_ERROR_S = 1.0
"""Clips are stamped in whole seconds, so a smaller gap or overlap between two is none."""
_LONGEST_OVERLAP_S = 5.0
"""Some cameras repeat a second or two at the start of each clip."""
_UNKNOWN_GAP_S = 10.0
"""What is put between clips that do not follow each other, which is enough to count as unseen road."""

log = logging.getLogger(__name__)


class ClipClock:
    """The drive's time is the first clip's own, and goes on through the others."""

    def __init__(self) -> None:
        self._source: Source | None = None
        self._offset_s = 0.0
        self._latest_s = 0.0
        self._joined_s = 0.0
        self._last_image: Image | None = None
        self._has_warned = False

    def time_of(self, source: Source, frame: Frame) -> float | None:
        """Return the frame's time on the drive, or None if the clip before has already shown that moment."""
        if source is not self._source:
            if self._source is not None:
                self._joined_s = self._latest_s
                self._offset_s = self._start_of(source, frame, self._source) - frame.time_s
            self._source = source
        time_s = frame.time_s + self._offset_s
        if 0 < self._joined_s >= time_s:
            return None
        self._latest_s = time_s
        self._last_image = frame.image
        return time_s

    def _start_of(self, source: Source, first: Frame, earlier: Source) -> float:
        end_s = self._latest_s + 1 / earlier.fps
        if source.recorded_s is None or earlier.recorded_s is None:
            if not self._has_warned:
                log.warning("%s does not say when it was made. Clips are joined where their pictures fit.", source.name)
            self._has_warned = True
            assert self._last_image is not None
            return end_s + _UNKNOWN_GAP_S if is_a_cut(glance_at(self._last_image), glance_at(first.image)) else end_s
        start_s = self._offset_s + source.recorded_s - earlier.recorded_s
        if abs(start_s - end_s) < _STAMP_ERROR_S:
            return end_s
        if start_s < end_s - _LONGEST_OVERLAP_S or source.recorded_s <= earlier.recorded_s:
            log.warning("%s does not follow %s, so the road between them counts as unseen.", source.name, earlier.name)
            return end_s + _UNKNOWN_GAP_S
        return start_s
