"""A run's frame graphs, by size. Each loads on a thread of its own, since building its engine may take minutes."""

import logging
import threading
from concurrent import futures

from edgecaps.core.closing import Closing
from edgecaps.core.errors import BackendError, GateError, InputError, ModelError
from edgecaps.core.frame_format import FrameSize
from edgecaps.runtime.detector import has_square_pixels
from edgecaps.runtime.events import Frame
from edgecaps.runtime.frame_graph import FrameGraph
from edgecaps.runtime.recogniser import Recogniser
from edgecaps.runtime.trt.cancelling import cancel_builds_on

_CANCEL_WAIT_S = 5.0
"""TensorRT asks whether to go on only between the steps of a build."""

log = logging.getLogger(__name__)


class NoFrameGraphError(ModelError, InputError):
    """No graph fits this source's frames. Other sources may have one, so it ends this source alone."""


class FrameGraphs(Closing):
    def __init__(self, recogniser: Recogniser, is_required: bool) -> None:
        """A graph that is required never falls back to tiles, once it has failed to load."""
        self.is_required = is_required
        self._recogniser = recogniser
        self._loads: dict[tuple[FrameSize, bool], futures.Future[FrameGraph | None]] = {}
        self._lock = threading.Lock()
        self._closing = threading.Event()

    def ready_for(self, frame: Frame) -> FrameGraph | None:
        """Return the graph for that frame, or None if it is still loading or there is none."""
        load = self._load_for(frame)
        return load.result() if load.done() else None

    def wait_for(self, frame: Frame, seconds: float) -> bool:
        """Return whether the graph for that frame has loaded or failed to."""
        return not futures.wait([self._load_for(frame)], seconds).not_done

    def close(self) -> None:
        self._closing.set()
        for load in futures.wait(self._loads.values(), _CANCEL_WAIT_S).done:
            if load.exception() is None and (graph := load.result()) is not None:
                graph.close()

    def _load_for(self, frame: Frame) -> futures.Future[FrameGraph | None]:
        key = FrameSize(*frame.image_bgr.shape[1::-1]), has_square_pixels(frame.pixel_aspect)
        with self._lock:
            if key not in self._loads:
                self._loads[key] = futures.Future()
                threading.Thread(target=self._load, args=(*key, self._loads[key]), name="engine", daemon=True).start()
            return self._loads[key]

    def _load(self, size: FrameSize, is_square: bool, load: futures.Future[FrameGraph | None]) -> None:
        cancel_builds_on(self._closing)
        try:
            if not is_square:
                raise ModelError("A frame graph needs square pixels. Scale the source, or use --search full.")
            graph = FrameGraph(self._recogniser, size)
        except (ModelError, BackendError, GateError) as error:
            if self.is_required:
                load.set_exception(NoFrameGraphError(str(error)) if isinstance(error, ModelError) else error)
                return
            if not self._closing.is_set():
                log.warning("Searching %s frames in tiles, which takes more of the CPU. %s", size, error)
            load.set_result(None)
        except BaseException as error:
            load.set_exception(error)
        else:
            log.info("Frame graph for %s: %s", size, graph.backend)
            load.set_result(graph)
