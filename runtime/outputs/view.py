"""The live page. The loop only leaves references here; pictures are drawn and encoded when a browser asks."""

import collections
import statistics
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

import cv2

from edgecaps.core.errors import InputError
from edgecaps.runtime.events import Event, FrameResult, HealthEvent, SignEvent
from edgecaps.runtime.outputs.annotate import annotate
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.status import StatusBoard
from edgecaps.runtime.outputs.view_server import ViewServer
from edgecaps.runtime.timing import StageTimes

_SIDES_PX, _DEFAULT_SIDE_PX, _MOST_ZOOM = (120, 1600), 1280, 2
_PICTURE_EVERY_S = 1 / 15
"""A source's picture is drawn at most this often, however many browsers watch."""
_JPEG_QUALITY = 70
_RECENT_SIGNS, _RECENT_FRAMES = 8, 30
_FAREWELL_S = 0.8
"""A browser that is watching gets this long to learn that the run has ended, and has not failed."""


class LiveView(Output[None]):
    """It keeps only the latest of everything, and so queues nothing."""

    def __init__(self, address: str, sources: Sequence[str], times: StageTimes, backend: str) -> None:
        self._times, self._backend, self._board = times, backend, StatusBoard()
        self._health = dict.fromkeys(sources, "starting")
        self._results: dict[str, FrameResult] = {}
        self._signs: collections.deque[SignEvent] = collections.deque(maxlen=_RECENT_SIGNS)
        self._recent: collections.deque[tuple[int, float]] = collections.deque(maxlen=_RECENT_FRAMES)
        self._encoding, self._encoded_s, self._asked_s, self._has_ended = threading.Lock(), 0.0, 0.0, False
        host, _, port = address.rpartition(":")
        try:
            self._server = ViewServer((host or "127.0.0.1", int(port)), self)
        except (OSError, ValueError, OverflowError) as error:
            raise InputError(
                f"Cannot serve the live view on {address}: {error}. Give a free HOST:PORT as --view-address."
            ) from error
        self.url = f"http://{host or '127.0.0.1'}:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), name="view", daemon=True).start()

    def select(self, event: Event) -> None:
        self._board.note(event)
        if isinstance(event, FrameResult):
            self._results[event.source], self._health[event.source] = event, "ok"
            self._recent.append((event.frame.captured_ns, event.latency_ms))
        elif isinstance(event, HealthEvent):
            self._health[event.source] = event.state
        elif isinstance(event, SignEvent):
            self._signs.appendleft(event)

    def write(self, item: None) -> None:
        return

    def close(self) -> None:
        self._has_ended = True
        if time.monotonic() - self._asked_s < _FAREWELL_S:
            time.sleep(_FAREWELL_S)
        self._server.shutdown()
        self._server.server_close()
        self._encoding.acquire()  # for good: a thread inside OpenCV when Python exits would abort the process

    def state(self) -> dict[str, Any]:
        self._asked_s, now_ns, recent = time.monotonic(), time.monotonic_ns(), self._recent.copy()
        status, results = self._board.at_the_end() if self._has_ended else self._board.now(), self._results.copy()
        ages_s = {name: (now_ns - result.frame.captured_ns) / 1e9 for name, result in results.items()}
        return {
            "ended": self._has_ended,
            "limit": {key: getattr(status, key) for key in ("state", "kmh", "conditional_kmh", "cause")},
            "sources": [
                {"name": name, "health": health, "frame_age_s": ages_s.get(name)}
                for name, health in self._health.items()
            ],
            "latency_ms": statistics.median(ms for _, ms in recent) if recent else None,
            "fps": (len(recent) - 1) * 1e9 / max(recent[-1][0] - recent[0][0], 1) if len(recent) > 1 else None,
            "backend": self._backend,
            "frames": self._times.frames,
            "dropped": self._times.dropped,
            "signs": [
                {"label": s.prediction.label, "zone": s.zone, "plate": s.plate, "age_s": (now_ns - s.captured_ns) / 1e9}
                for s in self._signs.copy()
            ],
            "stages": {
                name: [round(ms["p50_ms"], 2), round(ms["p99_ms"], 2)] for name, ms in self._times.summary().items()
            },
        }

    def picture(self, query: Mapping[str, str]) -> bytes:
        """Return a source's newest frame as a JPEG that fits the browser's `width` and `height`, or nothing."""
        numbers = {key: int(text) for key, text in query.items() if text.isdecimal() and len(text) < 6}
        name = dict(enumerate(self._health)).get(numbers.get("source", 0), "")
        zoom = min(max(numbers.get("zoom", 1), 1), _MOST_ZOOM)
        room = [
            min(max(numbers.get(key, _DEFAULT_SIDE_PX) * zoom, _SIDES_PX[0]), _SIDES_PX[1])
            for key in ("width", "height")
        ]
        with self._encoding:
            time.sleep(max(0, self._encoded_s + _PICTURE_EVERY_S / len(self._health) - time.monotonic()))
            if (result := self._results.get(name)) is None:
                return b""
            self._encoded_s, frame = time.monotonic(), result.frame
            width, height = frame.image_bgr.shape[1] * frame.pixel_aspect, frame.image_bgr.shape[0]
            scale = min(room[0] / width, room[1] / height)
            size = max(1, round(width * scale)), max(1, round(height * scale))
            picture = annotate(result, size, zoom, rejected=bool(numbers.get("rejected")))
            return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
