"""The live page. The loop only leaves references here; pictures are drawn and encoded when a browser asks."""

import collections
import contextlib
import ipaddress
import json
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

import cv2

from edgecaps.core.errors import InputError
from edgecaps.runtime.events import Event, FrameResult, HealthEvent, Problem, SignEvent
from edgecaps.runtime.outputs.annotate import annotate, picture_size
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.timing import StageTimes

_PAGE = Path(__file__).with_name("view.html")
_LONGEST_SIDE_PX = 1280
_PICTURE_EVERY_S = 1 / 15
"""A picture is drawn at most this often, however many browsers watch."""
_RECENT_SIGNS = 12
_MOST_CLIENTS = 16


@dataclass
class _Camera:
    """What the page knows of one source."""

    health: str = "starting"
    result: FrameResult | None = None
    jpeg: bytes = b""
    encoded_s: float = 0.0


class LiveView(Output[Event]):
    """Writing only stores references, so its queue does not fill."""

    def __init__(self, address: str, sources: Sequence[str], times: StageTimes, backend: str) -> None:
        self._times, self._backend = times, backend
        self._cameras = {name: _Camera() for name in sources}
        self._signs: collections.deque[SignEvent] = collections.deque(maxlen=_RECENT_SIGNS)
        self._encoding = threading.Lock()
        host, _, port = address.rpartition(":")
        try:
            self._server = _Server((host or "127.0.0.1", int(port)), self)
        except (OSError, ValueError, OverflowError) as error:
            raise InputError(
                f"Cannot serve the live view on {address}: {error}. Give a free HOST:PORT as --view-address."
            ) from error
        self.url = f"http://{host or '127.0.0.1'}:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), name="view", daemon=True).start()

    def __str__(self) -> str:
        return "The live page"

    def select(self, event: Event) -> Event | None:
        return None if isinstance(event, Problem) else event

    def write(self, item: Event) -> None:
        camera = self._cameras[item.source]
        if isinstance(item, FrameResult):
            camera.result, camera.health = item, "ok"
        elif isinstance(item, HealthEvent):
            camera.health = item.state
        elif isinstance(item, SignEvent):
            self._signs.appendleft(item)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
        self._encoding.acquire()  # for good: a thread inside OpenCV when Python exits would abort the process

    def state(self) -> dict[str, Any]:
        now_ns = time.monotonic_ns()
        sources = [
            {
                "name": name,
                "health": camera.health,
                "frame_age_s": camera.result and (now_ns - camera.result.frame.captured_ns) / 1e9,
            }
            for name, camera in self._cameras.items()
        ]
        return {
            "sources": sources,
            "backend": self._backend,
            "frames": self._times.frames,
            "dropped": self._times.dropped,
            "signs": [{**sign.as_json(), "age_s": (now_ns - sign.captured_ns) / 1e9} for sign in self._signs.copy()],
            "stages": self._times.summary(),
        }

    def picture(self, position: str) -> bytes:
        """Return the newest frame of the source at that position as a JPEG, or nothing if there is none."""
        camera = {str(at): camera for at, camera in enumerate(self._cameras.values())}.get(position, _Camera())
        with self._encoding:
            if (result := camera.result) is not None and time.monotonic() - camera.encoded_s >= _PICTURE_EVERY_S:
                camera.encoded_s = time.monotonic()
                picture = annotate(result, picture_size(result, _LONGEST_SIDE_PX))
                camera.jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
            return camera.jpeg


class _Server(ThreadingHTTPServer):
    def __init__(self, address: tuple[str, int], view: LiveView) -> None:
        super().__init__(address, _Handler)
        self.view, self._places = view, threading.Semaphore(_MOST_CLIENTS)

    def server_bind(self) -> None:
        """HTTPServer's own would look up the machine's name, which takes many seconds where there is no network."""
        TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with contextlib.suppress(OSError):  # a browser that went away
                super().finish_request(request, client_address)
        finally:
            self._places.release()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 5

    def do_GET(self) -> None:
        view, (path, _, query) = self.server.view, self.path.partition("?")
        if not self._is_addressed_to_us():
            self.send_error(HTTPStatus.FORBIDDEN, "Open this page as localhost or by IP address")
        elif path == "/":
            self._send(_PAGE.read_bytes(), "text/html; charset=utf-8")
        elif path == "/state.json":
            self._send(json.dumps(view.state()).encode(), "application/json")
        elif path == "/frame.jpg" and (picture := view.picture(parse_qs(query).get("source", ["0"])[0])):
            self._send(picture, "image/jpeg")
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _is_addressed_to_us(self) -> bool:
        """Any web site could point a name of its own at 127.0.0.1 and watch the camera through the user's browser."""
        if not ipaddress.ip_address(str(self.server.server_address[0])).is_loopback:
            return True
        try:
            host = urlsplit(f"//{self.headers.get('Host', '')}").hostname or ""
            return host == "localhost" or bool(ipaddress.ip_address(host))
        except ValueError:
            return False

    def _send(self, body: bytes, content_type: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        return
