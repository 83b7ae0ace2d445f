"""The contract of a source of frames."""

from abc import abstractmethod
from collections.abc import Iterator

from edgecaps.core.closing import Closing
from edgecaps.runtime.events import Frame, HealthEvent, Problem

Reading = Frame | HealthEvent | Problem | None
"""None means nothing yet. A source that waits gives it several times a second, so that the loop can stop."""


class Source(Closing):
    is_live = False
    is_paced = False
    """It waits until each frame is due."""
    is_stills = False
    """Its frames are unrelated, and so are not tracked."""
    fps = 30.0

    @abstractmethod
    def __iter__(self) -> Iterator[Reading]: ...

    def close(self) -> None:
        return
