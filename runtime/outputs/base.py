"""The contract of an output."""

from abc import abstractmethod

from edgecaps.core.closing import Closing
from edgecaps.runtime.events import Event


class Output(Closing):
    @abstractmethod
    def write(self, event: Event) -> None: ...
