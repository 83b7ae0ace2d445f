"""The live page. The loop only leaves references here; pictures are drawn and encoded when a browser asks."""

import atexit
import threading
import time
from collections.abc import Mapping
from typing import Any

import cv2

from edgecaps.core.errors import InputError
from edgecaps.runtime.events import Event, Header
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.view.server import ViewServer
from edgecaps.runtime.outputs.view.state import ViewState
from edgecaps.runtime.recognition.annotate import annotate

_SIDES_PX, _DEFAULT_SIDE_PX, _MOST_ZOOM = (120, 1600), 1280, 2
_PICTURE_EVERY_S = 1 / 15
"""A source's picture is drawn at most this often, however many browsers watch."""
_JPEG_QUALITY = 70
_FAREWELL_S = 1.0
"""A browser that is watching gets this long to learn that the run has ended, and to fetch all that it found."""


class LiveView(Output[None]):
    """It keeps only the latest frames, and so queues nothing."""

    def __init__(self, address: str, state: ViewState, stays: bool = False) -> None:
        """If it `stays`, the page of a run that has ended is served until the process does too."""
        self._stays = stays
        self._state = state
        self._encoding = threading.Lock()
        self._encoded_s = 0.0
        self._asked_s = 0.0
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
        self._state.note(event)

    def note_turn(self, now: Header) -> None:
        self._state.note_turn(now)

    def select_end(self, source: str) -> None:
        self._state.end_source(source)

    def write(self, item: None) -> None:
        return

    def close(self) -> None:
        self._state.has_ended = True
        if self._stays:
            atexit.register(self._stop_serving)
        else:
            self._stop_serving()

    def _stop_serving(self) -> None:
        if time.monotonic() - self._asked_s < _FAREWELL_S:
            time.sleep(_FAREWELL_S)
        self._server.shutdown()
        self._server.server_close()
        self._encoding.acquire()  # for good: a thread inside OpenCV when Python exits would abort the process

    def state(self) -> dict[str, Any]:
        self._asked_s = time.monotonic()
        return self._state.now()

    def history(self) -> dict[str, Any]:
        return self._state.history()

    def picture(self, query: Mapping[str, str]) -> bytes:
        """Return a source's newest frame as a JPEG that fits the browser's `width` and `height`, or nothing."""
        numbers = {key: int(text) for key, text in query.items() if text.isdecimal() and len(text) < 6}
        zoom = min(max(numbers.get("zoom", 1), 1), _MOST_ZOOM)
        room = [
            min(max(numbers.get(key, _DEFAULT_SIDE_PX) * zoom, _SIDES_PX[0]), _SIDES_PX[1])
            for key in ("width", "height")
        ]
        with self._encoding:
            tiles = self._state.tiles
            time.sleep(max(0, self._encoded_s + _PICTURE_EVERY_S / len(tiles) - time.monotonic()))
            at = numbers.get("source", 0)
            if at >= len(tiles) or (result := tiles[at].result) is None:
                return b""
            self._encoded_s = time.monotonic()
            height = result.frame.image.shape[0]
            width = result.frame.image.shape[1] * result.frame.pixel_aspect
            scale = min(room[0] / width, room[1] / height)
            size = max(1, round(width * scale)), max(1, round(height * scale))
            picture = annotate(result, size, zoom, rejected=bool(numbers.get("rejected")))
            return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
