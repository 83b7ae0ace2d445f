"""The contract of an output."""

from abc import abstractmethod
from typing import Generic, TypeVar

from edgecaps.core.closing import Closing
from edgecaps.runtime.events import Event, Header

Item = TypeVar("Item")

TICK_S = 0.1


class Output(Closing, Generic[Item]):
    """`Outputs` runs each output on a thread of its own, behind a bounded queue.

    `write`, `tick` and `close` are called on that thread, and may raise OutputError. That ends a run on recordings.
    A live run reports it and goes on calling them.
    """

    capacity = 64
    """How many items may wait in its queue."""
    is_a_record = False
    """Whether recordings wait for it, so that it loses nothing. A live run never waits, and drops the oldest item."""

    def try_out(self) -> None:
        """Raise OutputError if writing is bound to fail. It is called once, before the first frame."""

    @abstractmethod
    def select(self, event: Event) -> Item | None:
        """Return what to queue for this event, or None. The loop calls it, so it must be quick.

        A FrameResult holds its whole picture, so queue one only if the picture is needed.
        """

    def note_turn(self, now: Header) -> None:
        """The loop calls it on every turn, with the present."""

    def note_failure(self, message: str) -> None:
        """It is called before `close`, if an error ends the run."""

    def select_end(self, source: str) -> Item | None:
        """Return what to queue now that this source has ended, or None. The loop calls it."""
        return None

    @abstractmethod
    def write(self, item: Item) -> None: ...

    def tick(self) -> None:
        """Do what is due by the clock. It is called every `TICK_S`, also while the loop gives no events."""

    def take_reports(self) -> list[str]:
        """Return the troubles that it has had since the last call, and goes on in spite of. The loop calls it."""
        return []

    def close(self) -> None:
        return
