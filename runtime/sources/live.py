"""A camera or stream: always the newest frame, its health, and reconnection with back-off."""

import collections
import contextlib
import dataclasses
import json
import select
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator

import numpy as np

from edgecaps.core.arrays import Pixels
from edgecaps.core.errors import InputError
from edgecaps.runtime.events import Frame, Health, HealthEvent
from edgecaps.runtime.sources import capture
from edgecaps.runtime.sources.base import Reading, Source
from edgecaps.runtime.sources.health import HealthMonitor

OPEN_TIMEOUT_S = 12.0
_BACK_OFF_S = (0.2, 0.5, 1.0, 2.0, 3.0)
_TICK_S = 0.1


@dataclasses.dataclass(frozen=True)
class Camera:
    address: str | int = dataclasses.field(repr=False)
    api: int
    size: tuple[int, int]
    name: str
    """Safe to print."""
    remedy: str


class LiveSource(Source):
    """A camera that cannot be opened at first is an error, unless `wait` is set. Later faults are health events."""

    is_live = True

    def __init__(self, camera: Camera, wait: bool = False) -> None:
        self._camera, self._wait = camera, wait
        self._monitor = HealthMonitor()
        self._published: Health | None = None
        self._news = threading.Condition()
        self._events: collections.deque[HealthEvent] = collections.deque(maxlen=256)
        self._newest: Frame | None = None
        self._failure: Exception | None = None
        self._frames = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._supervise, name="camera", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[Reading]:
        expected: int | None = None
        while not self._closing.is_set():
            reading: Reading = None
            with self._news:
                self._news.wait_for(lambda: self._events or self._newest or self._failure, _TICK_S)
                if self._failure is not None:
                    raise self._failure
                if self._events:
                    reading = self._events.popleft()
                elif (frame := self._newest) is not None:
                    reading = dataclasses.replace(frame, dropped=0 if expected is None else frame.number - expected)
                    self._newest, expected = None, frame.number + 1
            yield reading

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _supervise(self) -> None:
        try:
            failures = 0
            while not self._closing.is_set():
                frames_before = self._frames
                self._connect_and_read()
                failures = 0 if self._frames > frames_before + 1 else failures + 1
                self._closing.wait(_BACK_OFF_S[min(failures, len(_BACK_OFF_S) - 1)])
        except Exception as error:
            with self._news:
                self._failure = error
                self._news.notify()

    def _connect_and_read(self) -> None:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                # In a session of its own, so that Ctrl-C reaches only us and does not look like a lost camera.
                process = subprocess.Popen(
                    [sys.executable, capture.__file__],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            try:
                request = {"address": self._camera.address, "api": self._camera.api, "size": self._camera.size}
                ours.sendall(json.dumps(request).encode() + b"\n")
                self._read(ours)
                return
            except (EOFError, OSError):
                pass
            finally:
                ours.close()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(capture.GRACE_S)
                process.kill()
                with contextlib.suppress(subprocess.TimeoutExpired):  # stuck in a driver, it dies when that returns
                    process.wait(1)
        if process.returncode == capture.IS_A_RECORDING:
            raise InputError(
                f"{self._camera.name} serves a recording, not a live stream. Download it and run on the file."
            )
        if self._monitor.state is None and not self._wait:
            raise InputError(f"No picture from {self._camera.name}. {self._camera.remedy} To keep trying, add --wait.")
        self._monitor.lost()
        self._publish()

    def _read(self, child: socket.socket) -> None:
        """Returns when it is time to reconnect or to stop, and raises if the camera has gone."""
        opened_s, connected_s = time.monotonic(), None
        while not self._closing.is_set():
            frame = None
            if select.select([child], [], [], _TICK_S)[0]:
                captured_ns, checksum, height, width = capture.HEADER.unpack(_receive(child, capture.HEADER.size).data)
                image = _receive(child, height * width * 3).reshape(height, width, 3)
                connected_s = connected_s or time.monotonic()
                if self._monitor.frame(captured_ns / 1e9, checksum if height else None):
                    frame = Frame(self._frames, image, captured_ns, captured_ns / 1e9)
                    self._frames += 1
            now_s = time.monotonic()
            if connected_s is None:
                if now_s - opened_s > OPEN_TIMEOUT_S:
                    raise TimeoutError
                continue
            self._monitor.tick(now_s)
            self._publish(frame)
            if self._monitor.wants_reconnect(now_s, connected_s):
                if self._monitor.state is None:
                    raise TimeoutError
                return

    def _publish(self, frame: Frame | None = None) -> None:
        with self._news:
            if (state := self._monitor.state) is not None and state != self._published:
                self._events.append(HealthEvent(state, time.monotonic_ns()))
                self._published, self._newest = state, None  # a frame from before a fault is not new after it
            self._newest = frame or self._newest
            self._news.notify()


def _receive(child: socket.socket, size: int) -> Pixels:
    data, filled = np.empty(size, np.uint8), 0
    while filled < size:
        count = child.recv_into(data[filled:].data, size - filled, socket.MSG_WAITALL)
        if count == 0:
            raise EOFError
        filled += count
    return data
