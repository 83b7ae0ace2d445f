"""The contract of an output."""

from abc import abstractmethod
from typing import Generic, Literal, TypeVar

from edgecaps.core.closing import Closing
from edgecaps.runtime.events import Event

Item = TypeVar("Item")
WhenFull = Literal["wait", "drop_oldest"]

TICK_S = 0.1


class Output(Closing, Generic[Item]):
    """`Outputs` runs each output on a thread of its own, behind a bounded queue.

    `write`, `tick` and `close` are called on that thread. They raise OutputError if the output cannot go on.
    """

    capacity = 64
    """How many items may wait in its queue."""
    when_full: WhenFull = "drop_oldest"
    """What a full queue does: hold up the loop so that nothing is lost, or drop the item that has waited longest."""
    is_essential = True
    """Whether its failure ends the run. If not, the failure is reported and the run goes on without it."""

    @abstractmethod
    def select(self, event: Event) -> Item | None:
        """Return what to queue for this event, or None. The loop calls it, so it must be quick.

        A FrameResult holds its whole picture, so queue one only if the picture is needed.
        """

    @abstractmethod
    def write(self, item: Item) -> None: ...

    def tick(self) -> None:
        """Do what is due by the clock. It is called every `TICK_S`, also while the loop gives no events."""

    def take_reports(self) -> list[str]:
        """Return the troubles that it has had since the last call, and goes on in spite of. The loop calls it."""
        return []

    def close(self) -> None:
        return
