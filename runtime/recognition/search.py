"""How the detector goes through the frames of one source: all of each, mostly in windows, or with a frame graph."""

import logging
import math
from collections.abc import Callable, Sequence
from time import monotonic_ns
from typing import Literal, NamedTuple, get_args

from edgecaps.core.arrays import Box, Pixels
from edgecaps.core.closing import Closing
from edgecaps.core.errors import InputError
from edgecaps.core.image.frame_format import PLACES
from edgecaps.runtime.backends.base import CPU
from edgecaps.runtime.events import Frame, Sign
from edgecaps.runtime.recognition.graph.by_format import FrameGraphs
from edgecaps.runtime.recognition.recogniser import Recogniser
from edgecaps.runtime.sources.video.cuts import glance_at, is_a_cut
from edgecaps.runtime.timing import StageTimes

SearchChoice = Literal["auto", "full", "graph"]
"""`auto` searches a stream mostly in windows on a CPU, and with a frame graph on TensorRT."""

_FULL_SEARCH_EVERY_S = 0.19
"""At 130 km/h that is 7 m, and a sign can be found over 20 m or more. Less finds it sooner; more costs less."""
_SLOWEST_FRAME_S = 0.11
"""Between slower frames than this, signs move too far to be followed in small windows."""

log = logging.getLogger(__name__)


class Expectations(NamedTuple):
    """What the tracks say of a frame."""

    windows: Sequence[Box] = ()
    """Where the signs are expected that need another look."""
    mounted: Sequence[Sign] = ()
    """The signs whose zone and plate need none, with their expected boxes."""


class Search:
    """All of every frame."""

    has_searched_all = True
    """Whether it has, in the latest frame. If not, a sign without a window has not been looked at."""

    def __init__(self, recogniser: Recogniser) -> None:
        self.recogniser = recogniser

    def is_ready(self, frame: Frame, wait_s: float) -> bool:
        """Whether the search that was asked for can take this frame. If not, `signs_in` searches it level by level."""
        return True

    def signs_in(self, frame: Frame, expect: Callable[[], Expectations], times: StageTimes) -> list[Sign]:
        return self.recogniser.search(frame.image, frame.pixel_aspect, times)


class WindowSearch(Search):
    """A few frames a second are searched whole, for new signs. Between them, the tracks say where to look."""

    def __init__(self, recogniser: Recogniser) -> None:
        super().__init__(recogniser)
        self._last: tuple[float, tuple[int, ...], Pixels] | None = None
        self._searched_s = -math.inf

    def signs_in(self, frame: Frame, expect: Callable[[], Expectations], times: StageTimes) -> list[Sign]:
        continues = self._continues(frame)
        self.has_searched_all = not continues or frame.time_s - self._searched_s >= _FULL_SEARCH_EVERY_S
        windows, mounted = expect() if continues else Expectations()
        if self.has_searched_all:
            self._searched_s = frame.time_s
            return self.recogniser.search(frame.image, frame.pixel_aspect, times, None, mounted)
        return self.recogniser.search(frame.image, frame.pixel_aspect, times, windows, mounted) if windows else []

    def _continues(self, frame: Frame) -> bool:
        """A frame does not at the start, after a gap or a cut, and on a slow camera."""
        glance = glance_at(frame.image)
        last, self._last = self._last, (frame.time_s, frame.image.shape, glance)
        if last is None:
            return False
        last_s, last_shape, last_glance = last
        is_next = last_shape == frame.image.shape and 0 < frame.time_s - last_s <= _SLOWEST_FRAME_S
        return is_next and not is_a_cut(last_glance, glance)


class Searches(Closing):
    """Gives each source its search. They share the frame graphs, each of which starts to load with its first frame."""

    def __init__(self, recogniser: Recogniser, choice: SearchChoice) -> None:
        if choice not in get_args(SearchChoice):
            raise InputError(f"{choice!r} is not one of: {', '.join(get_args(SearchChoice))}.")
        self.recogniser = recogniser
        self._choice = choice
        self._prefers_graph = choice == "graph" or (
            choice == "auto" and recogniser.classifier.backend.name == "tensorrt"
        )
        self._graphs = FrameGraphs(recogniser, is_required=choice == "graph")
        if self._prefers_graph:
            recogniser.classifier.backend.prepare_to_build()

    def for_source(self, is_stills: bool) -> Search:
        backend = self.recogniser.classifier.backend
        if self._choice == "graph" or (self._prefers_graph and not is_stills):
            return _GraphSearch(self.recogniser, self._graphs)
        in_windows = self._choice == "auto" and backend.device == CPU and not is_stills
        return WindowSearch(self.recogniser) if in_windows else Search(self.recogniser)

    def prepare(self, frame: Frame) -> None:
        while self._prefers_graph and not self._graphs.wait_for(frame, 1):
            pass

    def close(self) -> None:
        self._graphs.close()


class _GraphSearch(Search):
    def __init__(self, recogniser: Recogniser, graphs: FrameGraphs) -> None:
        super().__init__(recogniser)
        self._graphs = graphs
        self._has_overflowed = False

    def is_ready(self, frame: Frame, wait_s: float) -> bool:
        return not self._graphs.is_required or self._graphs.wait_for(frame, wait_s)

    def signs_in(self, frame: Frame, expect: Callable[[], Expectations], times: StageTimes) -> list[Sign]:
        if (graph := self._graphs.ready_for(frame)) is not None:
            started_ns = monotonic_ns()
            if (signs := graph.search(frame.image)) is not None:
                times.add("inference", started_ns, monotonic_ns())
                return signs
            if not self._has_overflowed:
                message = "Frame %d has more boxes than the frame graph's %d places. Such frames are searched again."
                log.warning(message, frame.number, PLACES)
            self._has_overflowed = True
        return super().signs_in(frame, expect, times)
