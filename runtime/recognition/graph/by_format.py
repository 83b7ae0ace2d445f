"""A run's frame graphs, by format. Each is made on a thread of its own, since building its engine may take minutes."""

import logging
import threading
from concurrent import futures

from edgecaps.core.closing import Closing
from edgecaps.core.errors import BackendError, GateError, InputError, ModelError
from edgecaps.core.image.frame_format import SIDES_PX, FrameFormat
from edgecaps.runtime.backends.tensorrt.cancelling import cancel_builds_on
from edgecaps.runtime.events import Frame
from edgecaps.runtime.recognition.detector import has_square_pixels
from edgecaps.runtime.recognition.graph.running import FrameGraph
from edgecaps.runtime.recognition.recogniser import Recogniser

_MOST_GRAPHS = 16
"""Each keeps its engine and its buffers on the GPU."""
_CANCEL_WAIT_S = 5.0
"""TensorRT asks whether to go on only between the steps of a build."""

log = logging.getLogger(__name__)


class NoFrameGraphError(ModelError, InputError):
    """No graph fits this source's frames. Other sources may have one, so it ends this source alone."""


class FrameGraphs(Closing):
    def __init__(self, recogniser: Recogniser, is_required: bool) -> None:
        """A graph that is required never falls back to the plain search, once it has failed to load."""
        self.is_required = is_required
        self._recogniser = recogniser
        self._loads: dict[tuple[FrameFormat, bool], futures.Future[FrameGraph | None]] = {}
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
        key = FrameFormat.of(frame.image), has_square_pixels(frame.pixel_aspect)
        with self._lock:
            if key not in self._loads:
                self._loads[key] = futures.Future()
                threading.Thread(target=self._load, args=(*key, self._loads[key]), name="engine", daemon=True).start()
            return self._loads[key]

    def _load(self, format: FrameFormat, is_square: bool, load: futures.Future[FrameGraph | None]) -> None:
        cancel_builds_on(self._closing)
        try:
            if not is_square:
                raise ModelError("A frame graph needs square pixels. Scale the source, or use --search full.")
            if not format.has_usable_size:
                raise ModelError(
                    f"A frame graph needs sides of {SIDES_PX[0]} to {SIDES_PX[1]} pixels. Scale the source, or use "
                    "--search full."
                )
            if len(self._loads) > _MOST_GRAPHS:
                raise ModelError(f"A run has at most {_MOST_GRAPHS} frame graphs. Give its sources fewer sizes.")
            graph = FrameGraph(self._recogniser, format)
        except (ModelError, BackendError, GateError) as error:
            if self.is_required:
                load.set_exception(NoFrameGraphError(str(error)) if isinstance(error, ModelError) else error)
                return
            if not self._closing.is_set():
                log.warning("Searching %s frames level by level, which takes more of the CPU. %s", format, error)
            load.set_result(None)
        except BaseException as error:
            load.set_exception(error)
        else:
            log.info("Frame graph for %s: %s", format, graph.backend)
            load.set_result(graph)
