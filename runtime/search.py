"""How the detector goes through the frames of one source: all of each, a part in turns, or with a frame graph."""

import logging
from collections.abc import Sequence
from time import monotonic_ns
from typing import Literal, get_args

from edgecaps.core.arrays import Box, Pixels
from edgecaps.core.closing import Closing
from edgecaps.core.errors import InputError
from edgecaps.core.frame_format import PLACES
from edgecaps.runtime.backends.base import CPU
from edgecaps.runtime.events import Frame, Sign
from edgecaps.runtime.frame_graphs import FrameGraphs
from edgecaps.runtime.recogniser import Recogniser
from edgecaps.runtime.tiling import Focus
from edgecaps.runtime.timing import StageTimes
from edgecaps.video.cuts import glance_at, is_a_cut

SearchChoice = Literal["auto", "full", "graph"]
"""`auto` searches a stream in turns on a CPU, and with the frame graph, if one was exported, on TensorRT."""

_LONGEST_WAIT_S = 0.14
"""A new sign is found at most this much later than by a search of every whole frame."""
_SLOWEST_FRAME_S = 0.055
"""Between slower frames than this, signs move too far to be followed in small windows."""

log = logging.getLogger(__name__)


class Search:
    """All of every frame, in tiles."""

    def __init__(self, recogniser: Recogniser) -> None:
        self.recogniser = recogniser

    def is_ready(self, frame: Frame, wait_s: float) -> bool:
        """Whether the search that was asked for can take this frame. If not, `signs_in` searches it in tiles."""
        return True

    def signs_in(self, frame: Frame, windows: Sequence[Box], times: StageTimes) -> list[Sign]:
        """`windows` are where the tracks expect signs."""
        return self.recogniser.search(frame.image_bgr, frame.pixel_aspect, times)


class SearchInTurns(Search):
    """Known signs are followed in small windows on every frame, and the tiles take turns to find new ones."""

    def __init__(self, recogniser: Recogniser) -> None:
        super().__init__(recogniser)
        self._last: tuple[float, tuple[int, ...], Pixels] | None = None
        self._swept = 0.0

    def signs_in(self, frame: Frame, windows: Sequence[Box], times: StageTimes) -> list[Sign]:
        return self.recogniser.search(frame.image_bgr, frame.pixel_aspect, times, self._focus(frame, windows))

    def _focus(self, frame: Frame, windows: Sequence[Box]) -> Focus | None:
        """Return None where all must be searched: at the start, after a gap or a cut, and on a slow camera."""
        glance = glance_at(frame.image_bgr)
        last, self._last = self._last, (frame.time_s, frame.image_bgr.shape, glance)
        if last is None or last[1] != frame.image_bgr.shape or not 0 < frame.time_s - last[0] <= _SLOWEST_FRAME_S:
            return None
        if is_a_cut(last[2], glance):
            return None
        start = self._swept % 1
        self._swept = start + 1 / (1 + int(_LONGEST_WAIT_S / (frame.time_s - last[0])))
        return Focus((start, self._swept), windows)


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

    def for_source(self, is_stills: bool) -> Search:
        backend = self.recogniser.classifier.backend
        if self._choice == "graph" or (self._prefers_graph and not is_stills):
            return _GraphSearch(self.recogniser, self._graphs)
        in_turns = self._choice == "auto" and backend.device == CPU and not is_stills
        return SearchInTurns(self.recogniser) if in_turns else Search(self.recogniser)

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

    def signs_in(self, frame: Frame, windows: Sequence[Box], times: StageTimes) -> list[Sign]:
        if (graph := self._graphs.ready_for(frame)) is not None:
            started_ns = monotonic_ns()
            if (signs := graph.search(frame.image_bgr)) is not None:
                times.add("inference", started_ns, monotonic_ns())
                return signs
            if not self._has_overflowed:
                message = "Frame %d has more boxes than the frame graph's %d places. Such frames are searched in tiles."
                log.warning(message, frame.number, PLACES)
            self._has_overflowed = True
        return super().signs_in(frame, windows, times)
