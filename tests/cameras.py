"""Network cameras on loopback."""

import contextlib
import itertools
import re
import socket
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

import av
import cv2
import numpy as np

from tests.support import crop


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def standing_before(class_id):
    picture = crop(class_id, 96)
    return lambda n: cv2.add(picture, np.random.default_rng(n).integers(0, 3, picture.shape, np.uint8))


@contextlib.contextmanager
def _serving(handler):
    server = ThreadingTCPServer(("127.0.0.1", 0), handler)
    server.daemon_threads, server.handle_error, server.done = True, lambda *_: None, threading.Event()
    server.server_port = server.server_address[1]

    def kill():
        server.done.set()
        server.shutdown()
        server.socket.close()

    server.kill = kill
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield server
    finally:
        kill()


@contextlib.contextmanager
def mjpeg_camera(picture):
    """It shows `picture(n)` as its nth frame. The test may change that, and the other attributes set below."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.connections += 1
            if server.connections <= server.unanswered:
                server.done.wait()
            self.send_response(200)
            if server.no_signal:
                self.send_header("Content-Type", "image/jpeg")
                self.send_header("Content-Length", str(len(server.no_signal)))
                self.end_headers()
                self.wfile.write(server.no_signal)
                return
            if server.recording:
                self.send_header("Content-Length", str(len(server.recording)))
                self.end_headers()
                self.wfile.write(server.recording)
                return
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            while not (server.done.wait(0.02) or server.no_signal):
                server.sent = next(numbers)
                jpeg = cv2.imencode(".jpg", server.picture(server.sent))[1].tobytes()
                jpeg = bytes(600) + jpeg[600:] if server.sent == server.spoilt else jpeg
                self.wfile.write(
                    b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)
                )

        def log_message(self, *_): ...

    numbers = itertools.count()
    with _serving(Handler) as server:
        server.picture, server.recording, server.spoilt, server.showing = picture, None, None, 0
        server.connections = server.unanswered = 0
        server.no_signal = None
        server.url = f"http://127.0.0.1:{server.server_port}/video"
        yield server


@contextlib.contextmanager
def rtsp_camera(path, fps):
    """It sends a raw H.264 file once to each client, over TCP, with one NAL unit to an RTP packet."""
    description = b"v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:track\r\n"
    with av.open(str(path)) as container:
        pictures = [re.split(b"\0{2,3}\1", bytes(packet))[1:] for packet in container.demux() if packet.size]

    def handle(client, *_):
        for request in iter(lambda: client.recv(4096), b""):
            body = description * request.startswith(b"DESCRIBE")
            head = b"RTSP/1.0 200 OK\r\n%b\r\nSession: 7\r\nTransport: RTP/AVP/TCP;interleaved=0-1\r\n"
            client.sendall(
                head % re.search(rb"CSeq: \d+", request)[0] + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
            )
            if request.startswith(b"PLAY"):
                break
        sequence, started_s = itertools.count(), time.monotonic()
        for number, units in enumerate(pictures):
            if server.done.wait(started_s + number / fps - time.monotonic()):
                return
            for unit in units:
                marker = 128 * (unit is units[-1])
                packet = struct.pack("!BBHII", 128, 96 + marker, next(sequence), number * 90000 // fps, 7) + unit
                client.sendall(struct.pack("!cBH", b"$", 0, len(packet)) + packet)

    with _serving(handle) as server:
        yield f"rtsp://127.0.0.1:{server.server_port}/live"
