"""How the detector goes through the frames of one source: all of each, a part in turns, or with a frame graph."""

import logging
import threading
from collections.abc import Sequence
from time import monotonic_ns
from typing import Literal, NamedTuple, get_args

import cv2
import numpy as np

from edgecaps.core.arrays import Box, Pixels
from edgecaps.core.closing import Closing
from edgecaps.core.errors import BackendError, GateError, InputError, ModelError
from edgecaps.core.frame_format import PLACES, FrameSize
from edgecaps.runtime.backends.base import CPU
from edgecaps.runtime.detector import has_square_pixels
from edgecaps.runtime.events import Frame, Sign
from edgecaps.runtime.frame_graph import FrameGraph
from edgecaps.runtime.recogniser import Recogniser
from edgecaps.runtime.tiling import Focus
from edgecaps.runtime.timing import StageTimes

SearchChoice = Literal["auto", "full", "graph"]
"""`auto` searches a stream in turns on a CPU, and with the frame graph, if one was exported, on TensorRT."""

_LONGEST_WAIT_S = 0.14
"""A new sign is found at most this much later than by a search of every whole frame."""
_SLOWEST_FRAME_S = 0.055
"""Between slower frames than this, signs move too far to be followed in small windows."""
_FOLLOW_LOST_S, _FOLLOW_LOST_GUESS_S = 0.5, 0.15
"""How long a window stays where a sign, or a refused box, was last seen."""
_PROMISING_DETECTION, _PROMISING_READING = 0.5, 0.3
"""A refused box that scores either of these may be a sign that is not yet readable, and is followed too."""
_GLANCE_WH, _CUT_LEVELS = (32, 18), 22
"""If so few pixels change by this much on average, the frame does not continue the last one."""

log = logging.getLogger(__name__)


class Search:
    """All of every frame, in tiles."""

    def __init__(self, recogniser: Recogniser) -> None:
        self._recogniser = recogniser

    def signs_in(self, frame: Frame, times: StageTimes) -> list[Sign]:
        return self._recogniser.search(frame.image_bgr, frame.pixel_aspect, times)

    def follow(self, time_s: float, tracked: Sequence[Sign]) -> None:
        """Take note of the frame's signs, now that they have track ids."""


class _Lead(NamedTuple):
    seen_s: float
    box_xyxy: Box
    until_s: float
    edge_speeds: Sequence[float] = (0, 0, 0, 0)

    def expected(self, time_s: float) -> Box:
        elapsed_s = time_s - self.seen_s
        x1, y1, x2, y2 = (
            round(e + speed * elapsed_s) for e, speed in zip(self.box_xyxy, self.edge_speeds, strict=True)
        )
        return x1, y1, x2, y2


class SearchInTurns(Search):
    """Known signs are followed in small windows on every frame, and the tiles take turns to find new ones."""

    def __init__(self, recogniser: Recogniser) -> None:
        super().__init__(recogniser)
        self._leads: dict[int | None, _Lead] = {}
        self._last: tuple[float, tuple[int, ...], Pixels] | None = None
        self._swept = 0.0

    def signs_in(self, frame: Frame, times: StageTimes) -> list[Sign]:
        return self._recogniser.search(frame.image_bgr, frame.pixel_aspect, times, self._focus(frame))

    def follow(self, time_s: float, tracked: Sequence[Sign]) -> None:
        leads = {key: lead for key, lead in self._leads.items() if time_s < lead.until_s}
        for sign in tracked:
            is_likely = (sign.detector_score or 0) >= _PROMISING_DETECTION
            if is_likely or sign.prediction.score >= _PROMISING_READING or not sign.is_rejected:
                earlier, kept_s = leads.get(sign.track_id), _FOLLOW_LOST_GUESS_S if sign.is_rejected else _FOLLOW_LOST_S
                lead = _Lead(time_s, sign.box_xyxy, max(time_s + kept_s, earlier.until_s if earlier else 0))
                if earlier is not None and time_s > earlier.seen_s:
                    speeds = np.subtract(sign.box_xyxy, earlier.box_xyxy) / (time_s - earlier.seen_s)
                    lead = lead._replace(edge_speeds=((speeds + earlier.edge_speeds) / 2).tolist())
                leads[sign.track_id] = lead
        self._leads = leads

    def _focus(self, frame: Frame) -> Focus | None:
        """Return None where all must be searched: at the start, after a gap or a cut, and on a slow camera."""
        glance = cv2.resize(frame.image_bgr, _GLANCE_WH)
        last, self._last = self._last, (frame.time_s, frame.image_bgr.shape, glance)
        if last is None or last[1] != frame.image_bgr.shape or not 0 < frame.time_s - last[0] <= _SLOWEST_FRAME_S:
            return None
        if cv2.norm(glance, last[2], cv2.NORM_L1) > _CUT_LEVELS * glance.size:
            return None
        start = self._swept % 1
        self._swept = start + 1 / (1 + int(_LONGEST_WAIT_S / (frame.time_s - last[0])))
        return Focus((start, self._swept), [lead.expected(frame.time_s) for lead in self._leads.values()])


class Searches(Closing):
    """Gives each source of a pipeline its search. They share the frame graphs, each loaded with its first frame."""

    def __init__(self, recogniser: Recogniser, choice: SearchChoice) -> None:
        if choice not in get_args(SearchChoice):
            raise InputError(f"{choice!r} is not one of: {', '.join(get_args(SearchChoice))}.")
        self.recogniser, self._choice = recogniser, choice
        self._graphs: dict[FrameSize, FrameGraph | None] = {}
        self._loading = threading.Lock()

    def for_source(self, is_stills: bool) -> Search:
        backend = self.recogniser.classifier.backend
        if self._choice == "graph" or (self._choice == "auto" and backend.name == "tensorrt" and not is_stills):
            return _GraphSearch(self.recogniser, self)
        in_turns = self._choice == "auto" and backend.device == CPU and not is_stills
        return SearchInTurns(self.recogniser) if in_turns else Search(self.recogniser)

    def graph_for(self, frame: Frame) -> FrameGraph | None:
        """Return None if `auto` is to go on with tiles. A graph that was asked for never falls back."""
        size = FrameSize(*frame.image_bgr.shape[1::-1])
        with self._loading:
            if size not in self._graphs:
                try:
                    if not has_square_pixels(frame.pixel_aspect):
                        raise ModelError("A frame graph needs square pixels. Scale the source, or use --search full.")
                    self._graphs[size] = graph = FrameGraph(self.recogniser, size)
                    log.info("Frame graph for %s: %s", size, graph.backend)
                except (ModelError, BackendError, GateError) as error:
                    if self._choice == "graph":
                        raise
                    self._graphs[size] = None
                    log.warning("Searching %s frames in tiles, which takes more of the CPU. %s", size, error)
            return self._graphs[size]

    def close(self) -> None:
        for graph in filter(None, self._graphs.values()):
            graph.close()


class _GraphSearch(Search):
    def __init__(self, recogniser: Recogniser, searches: Searches) -> None:
        super().__init__(recogniser)
        self._searches, self._has_overflowed = searches, False

    def signs_in(self, frame: Frame, times: StageTimes) -> list[Sign]:
        if (graph := self._searches.graph_for(frame)) is not None:
            started_ns = monotonic_ns()
            if (signs := graph.search(frame.image_bgr)) is not None:
                times.add("inference", started_ns, monotonic_ns())
                return signs
            if not self._has_overflowed:
                message = "Frame %d has more boxes than the frame graph's %d places. Such frames are searched in tiles."
                log.warning(message, frame.number, PLACES)
            self._has_overflowed = True
        return super().signs_in(frame, times)
