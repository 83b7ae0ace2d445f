"""Many recordings in one run, where one that is bad must not stop the rest."""

import dataclasses
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from edgecaps.core.errors import InputError
from edgecaps.core.image.reading import list_images
from edgecaps.runtime.sources.bag.reading import METADATA, is_bag
from edgecaps.runtime.sources.base import MAX_CAMERAS, VIDEO_SUFFIXES, Reading, Source
from edgecaps.runtime.sources.choice import SourceSettings, is_camera, is_on_disk, open_source
from edgecaps.runtime.sources.recorded import Stills
from edgecaps.runtime.sources.video.recording_time import recording_time

TRACK_SUFFIXES = (".csv", ".tsv", ".gpx", ".nmea", ".nma", ".gps", ".log", ".txt")
"""What may hold the motion of the clip whose name it has."""
MAX_CLIPS = 20_000
"""That is two weeks of a dash camera's one-minute files."""

log = logging.getLogger(__name__)


class Unreadable(Source):
    """It stands for a clip that could not be opened, and reports that when its turn comes."""

    def __init__(self, name: str, error: InputError) -> None:
        self.name = name
        self.recorded_s = recording_time("", Path(name))
        self._message = str(error)

    def __iter__(self) -> Iterator[Reading]:
        raise InputError(self._message)


def open_sources(addresses: Sequence[int | str | Path], settings: SourceSettings, stack: ExitStack) -> list[Source]:
    """Open each address on the stack. A folder gives a source for each of its videos, and one for its images."""
    check_camera_count(sum(map(is_camera, addresses)))
    expanded = [one for address in addresses for one in _expand(address)]
    if len(expanded) > MAX_CLIPS:
        raise InputError(f"There are {len(expanded):,} clips, over the limit of {MAX_CLIPS:,} a run. Split them.")
    if len(expanded) > 1:  # the other cameras go on, so one that is away is a fault of health and is tried again
        settings = dataclasses.replace(settings, wait=True)
    sources: list[Source] = []
    for one in expanded:
        try:
            sources.append(one if isinstance(one, Source) else stack.enter_context(open_source(one, settings)))
        except InputError as error:
            if len(expanded) == 1 or isinstance(one, int) or not _is_a_recording(str(one)):
                raise
            sources.append(Unreadable(str(one), error))
    return sources


def _is_a_recording(address: str) -> bool:
    return is_on_disk(address) and (Path(address).is_file() or is_bag(Path(address)))


def check_camera_count(count: int) -> None:
    if count > MAX_CAMERAS:
        raise InputError(f"There are {count} cameras, over the limit of {MAX_CAMERAS} a run. Split them.")


def _expand(address: int | str | Path) -> list[int | str | Path | Source]:
    if isinstance(address, int) or not os.path.isdir(address):  # noqa: PTH112  (a pipeline is too long a name)
        return [address]
    if is_bag(Path(address)):
        return [address]
    others: list[Path] = []
    images = list_images(Path(address), others=others)
    bag_folders = [path.parent for path in others if path.name == METADATA]
    others = [path for path in others if path.parent not in bag_folders]
    clips = [*bag_folders, *(path for path in others if path.suffix.lower() in VIDEO_SUFFIXES or is_bag(path))]
    if not clips:
        return [address]
    tracks = {(clip.parent, f"{clip.stem}{suffix}".casefold()) for clip in clips for suffix in TRACK_SUFFIXES}
    used = set(clips)
    if skipped := [path for path in others if path not in used and (path.parent, path.name.casefold()) not in tracks]:
        suffixes = ", ".join(sorted({path.suffix or "no suffix" for path in skipped}))
        message = "Skipping %d files in %s (%s), such as %s. To read one as a video, name it."
        log.warning(message, len(skipped), address, suffixes, skipped[0].name)
    return [*clips, *([Stills(images, str(address))] if images else [])]
