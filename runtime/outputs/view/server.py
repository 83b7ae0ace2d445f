"""The live page's HTTP server."""

import contextlib
import ipaddress
import json
import threading
from collections.abc import Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import Any, Protocol
from urllib.parse import parse_qsl, urlsplit

_PAGE = Path(__file__).with_name("view.html")
_MOST_CLIENTS = 16


class Content(Protocol):
    def state(self) -> Mapping[str, Any]: ...

    def history(self) -> Mapping[str, Any]: ...

    def picture(self, query: Mapping[str, str]) -> bytes: ...


class ViewServer(ThreadingHTTPServer):
    def __init__(self, address: tuple[str, int], view: Content) -> None:
        super().__init__(address, _Handler)
        self.view = view
        self._places = threading.Semaphore(_MOST_CLIENTS)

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
    server: ViewServer
    timeout = 5

    def do_GET(self) -> None:
        view = self.server.view
        path, _, query = self.path.partition("?")
        if not self._is_addressed_to_us():
            self.send_error(HTTPStatus.FORBIDDEN, "Open this page as localhost or by IP address")
        elif path == "/":
            self._send(_PAGE.read_bytes(), "text/html; charset=utf-8")
        elif path == "/state.json":
            self._send(json.dumps(view.state()).encode(), "application/json")
        elif path == "/history.json":
            self._send(json.dumps(view.history()).encode(), "application/json")
        elif path == "/frame.jpg" and (picture := view.picture(dict(parse_qsl(query)))):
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
