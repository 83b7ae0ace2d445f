"""Many recordings in one run, where one that is bad must not stop the rest."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from edgecaps.core.errors import InputError
from edgecaps.core.images import list_images
from edgecaps.runtime.sources.base import Reading, Source
from edgecaps.runtime.sources.choice import SourceSettings, open_source
from edgecaps.runtime.sources.recorded import Stills

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".wmv", ".flv", ".3gp"}
    | {".h264", ".264", ".h265", ".hevc", ".mjpeg", ".mjpg"}
)
MAX_CLIPS = 20_000
"""That is two weeks of a dash camera's one-minute files."""


class Unreadable(Source):
    """It stands for a clip that could not be opened, and reports that when its turn comes."""

    def __init__(self, name: str, error: InputError) -> None:
        self.name, self._message = name, str(error)

    def __iter__(self) -> Iterator[Reading]:
        raise InputError(self._message)


def open_sources(addresses: Sequence[int | str | Path], settings: SourceSettings, stack: ExitStack) -> list[Source]:
    """Open each address on the stack. A folder gives a source for each of its videos, and one for its images."""
    expanded: list[int | str | Path | Source] = []
    for address in addresses:
        others: list[Path] = []
        is_folder = not isinstance(address, int) and os.path.isdir(address)  # noqa: PTH112  (a pipeline is too long a name)
        images = list_images(Path(str(address)), others=others) if is_folder else []
        clips = [path for path in others if path.suffix.lower() in VIDEO_SUFFIXES]
        expanded += [*clips, *([Stills(images, str(address))] if images else [])] if clips else [address]
    if len(expanded) > MAX_CLIPS:
        raise InputError(f"There are {len(expanded):,} clips, over the limit of {MAX_CLIPS:,} a run. Split them.")
    sources: list[Source] = []
    for one in expanded:
        try:
            sources.append(one if isinstance(one, Source) else stack.enter_context(open_source(one, settings)))
        except InputError as error:
            if len(expanded) == 1 or isinstance(one, int) or not os.path.isfile(str(one)):  # noqa: PTH113
                raise
            sources.append(Unreadable(str(one), error))
    return sources
