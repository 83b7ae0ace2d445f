"""Finds what the vehicle reported during each recording: in one file, in a file beside each clip, or in its bag."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edgecaps.core.errors import InputError
from edgecaps.runtime.drive.motion.recorded import bag_topics
from edgecaps.runtime.drive.motion.recorded.track import MotionTrack, Playback
from edgecaps.runtime.sources.bag.images import BagImages
from edgecaps.runtime.sources.base import Source
from edgecaps.runtime.sources.clips import TRACK_SUFFIXES

BESIDE_EACH_CLIP = "gps"


class ClipPlayback(NamedTuple):
    playback: Playback
    is_on_the_drives_clock: bool = False
    """Otherwise its times are the clip's own."""


class ClipMotion:
    def __init__(
        self, sources: Sequence[Source], motion: str | None, map_limit: str | None, offset_s: float, one_drive: bool
    ) -> None:
        """`motion` is a file, "gps" or a bag's topics, and `map_limit` is a bag's topic."""
        self._motion = motion
        self._map_limit = map_limit
        self._offset_s = offset_s
        self._track: MotionTrack | None = None
        self._of_the_drive: Playback | None = None
        self._tracks_in = functools.cache(_tracks_by_name)
        for address in (motion, map_limit):
            if address and address.startswith("ros:") and not any(isinstance(one, BagImages) for one in sources):
                raise InputError(f"{address} names a topic of a bag, and no source is one.")
        if motion is None or motion == BESIDE_EACH_CLIP or motion.startswith("ros:"):
            return
        self._track = MotionTrack.read(Path(motion))
        if one_drive or len(sources) == 1:
            start_s = self._track.time_at_start(sources[0].name, sources[0].recorded_s, offset_s)
            self._of_the_drive = Playback(self._track, start_s)
        elif not self._track.has_dates or any(source.recorded_s is None for source in sources):
            raise InputError(
                f"--motion is one drive's, and there are {len(sources)} clips. Give one, add --one-drive, or give "
                "--motion gps and put each clip's own file beside it."
            )

    def playbacks_for(self, source: Source) -> list[ClipPlayback]:
        """Raises InputError if this recording has no motion that can be read."""
        playbacks = []
        if self._map_limit is not None and isinstance(source, BagImages):
            limits = MotionTrack(source.name, bag_topics.read_map(source, self._map_limit))
            playbacks.append(ClipPlayback(Playback(limits, 0.0)))
        if self._of_the_drive is not None:
            playbacks.append(ClipPlayback(self._of_the_drive, is_on_the_drives_clock=True))
        elif self._motion is not None:
            track = self._track or self._own_track(source, self._motion)
            start_s = track.time_at_start(source.name, source.recorded_s, self._offset_s)
            playbacks.append(ClipPlayback(Playback(track, start_s)))
        return playbacks

    def _own_track(self, source: Source, motion: str) -> MotionTrack:
        if isinstance(source, BagImages):
            return MotionTrack(
                source.name, bag_topics.read_motion(source, None if motion == BESIDE_EACH_CLIP else motion)
            )
        clip = Path(source.name)
        path = self._tracks_in(clip.parent).get(clip.stem.casefold())
        if path is None or motion != BESIDE_EACH_CLIP:
            raise InputError(f"{clip} has no motion. Put a GPX or NMEA file, or a table, with its name beside it.")
        return MotionTrack.read(path)


def _tracks_by_name(folder: Path) -> dict[str, Path]:
    """Of several files with one name, that with the earliest of the suffixes wins."""
    paths = [path for path in folder.iterdir() if path.suffix.lower() in TRACK_SUFFIXES]
    paths.sort(key=lambda path: TRACK_SUFFIXES.index(path.suffix.lower()), reverse=True)
    return {path.stem.casefold(): path for path in paths}
