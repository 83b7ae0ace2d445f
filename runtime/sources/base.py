"""The contract of a source of frames."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from edgecaps.core.closing import Closing
from edgecaps.runtime.events import Frame, Health

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".wmv", ".flv", ".3gp"}
    | {".h264", ".264", ".h265", ".hevc", ".mjpeg", ".mjpg"}
)
MAX_CAMERAS = 16
"""Each takes a process and two threads."""


@dataclass(frozen=True)
class HealthChange:
    state: Health
    at_ns: int


@dataclass(frozen=True)
class Fault:
    """Something that the source could not read. It goes on with what follows."""

    message: str
    frame: int | None = None
    """The number of the frame that is lost, if it is one known frame."""
    time_s: float | None = None


Reading = Frame | HealthChange | Fault | None
"""None means nothing yet. A source that waits gives it several times a second, so that the loop can stop."""


class Source(Closing):
    """Iterate over it once. It raises InputError when it can give no more frames and should have."""

    name = "frames"
    """How events name it. It must be safe to print."""
    is_live = False
    """Whether it gives only its newest frame, and has no end."""
    stills: Sequence[Path] = ()
    """The image files, if it consists of those. Their frames are unrelated, and so are not tracked."""
    fps = 30.0
    """Its nominal rate. Each frame has its own true time."""
    recorded_s: float | None = None
    """When a recording was made, in seconds on the camera's own calendar, if it says."""
    opened_s = math.inf
    """When a live source was opened, on the monotonic clock. Its frames' times are on that clock too."""

    @abstractmethod
    def __iter__(self) -> Iterator[Reading]: ...

    def close(self) -> None:
        return
