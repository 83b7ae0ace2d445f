"""A camera or stream: always the newest frame, its health, and reconnection with back-off."""

import collections
import dataclasses
import logging
import math
import threading
import time
from collections.abc import Iterator
from typing import NoReturn

from edgecaps.core.errors import InputError
from edgecaps.core.image.yuv import Image
from edgecaps.runtime.events import Frame, Health
from edgecaps.runtime.sources.base import Fault, HealthChange, Reading, Source
from edgecaps.runtime.sources.cameras.connection import Connection
from edgecaps.runtime.sources.cameras.health import CATCH_UP_S, STALE_S, HealthMonitor
from edgecaps.runtime.sources.cameras.lag import LagEstimate
from edgecaps.runtime.sources.video.messages import Header, Kind, Request

OPEN_TIMEOUT_S = 12.0
"""A slow network or a Jetson's camera daemon may take several seconds to answer."""
RETRY_TIMEOUT_S = 3.0
"""A server that hangs never answers the connection that it took meanwhile, so retries give up sooner."""
KEYFRAME_TIMEOUT_S = 30.0
"""Cameras that save bandwidth send a keyframe only every 10 to 20 s."""
_PATIENT_EVERY = 6
"""Every so many retries get the full time, in case the network has only become slow."""
_BACK_OFF_S = (0.2, 0.5, 1.0, 2.0, 3.0)
"""From the start of one failed attempt to the start of the next."""
_TICK_S = 0.1
_DAMAGE_REPORT_EVERY_S = 10.0
_MOST_WAITING_REPORTS = 256
_SAME_RATE = 0.02
"""29.97 frames a second are the 30 that were asked for."""

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Camera:
    request: Request = dataclasses.field(repr=False)
    name: str
    """It is safe to print."""
    remedy: str


class LiveSource(Source):
    """A camera that cannot be opened at first is an error, unless `wait` is set. Later faults are changes of health."""

    is_live = True

    def __init__(self, camera: Camera, wait: bool = False) -> None:
        self._camera, self._wait, self.name, self.fps = camera, wait, camera.name, camera.request.fps
        self._monitor, self.opened_s = HealthMonitor(), time.monotonic()
        self._published: Health | None = None
        self._news = threading.Condition()
        self._reports: collections.deque[HealthChange | Fault] = collections.deque(maxlen=_MOST_WAITING_REPORTS)
        self._newest: Frame | None = None
        self._failure: Exception | None = None
        self._frames = self._unreported_losses = 0
        self._losses_reported_s, self._opening_s = -math.inf, 0.0
        self._granted: tuple[int, int, float] | None = None
        self._refusal = ""
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._supervise, name="camera", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[Reading]:
        expected: int | None = None
        while not self._closing.is_set():
            reading: Reading = None
            with self._news:
                self._news.wait_for(lambda: self._reports or self._newest or self._failure, _TICK_S)
                if self._failure is not None:
                    raise self._failure
                if self._reports:
                    reading = self._reports.popleft()
                elif (frame := self._newest) is not None:
                    self._newest = None
                    if time.monotonic() - frame.time_s <= STALE_S:  # or it grew old while our process was held up
                        reading = dataclasses.replace(frame, dropped=0 if expected is None else frame.number - expected)
                        expected = frame.number + 1
            yield reading

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _supervise(self) -> None:
        try:
            failures = 0
            while not self._closing.is_set():
                frames_before, started_s = self._frames, time.monotonic()
                self._attempt(self._open_timeout_s(failures))
                failures = 0 if self._frames > frames_before + 1 else failures + 1
                self._closing.wait(started_s + _BACK_OFF_S[min(failures, len(_BACK_OFF_S) - 1)] - time.monotonic())
        except Exception as error:
            with self._news:
                self._failure = error
                self._news.notify()

    def _open_timeout_s(self, failures: int) -> float:
        is_last_chance = self._monitor.state is None and not self._wait
        if self._camera.request.driver != "network" or is_last_chance or (failures + 1) % _PATIENT_EVERY == 0:
            return OPEN_TIMEOUT_S
        return min(max(RETRY_TIMEOUT_S, 2 * self._opening_s), OPEN_TIMEOUT_S)

    def _attempt(self, open_timeout_s: float) -> None:
        with Connection(self._camera.request) as connection:
            try:
                self._read(connection, open_timeout_s)
                return
            except (EOFError, OSError):
                pass
        no_picture = f"No picture from {self.name}.{connection.last_words} {self._camera.remedy}"
        if self._monitor.state is None and not self._wait:
            raise InputError(f"{no_picture} To keep trying, add --wait.")
        if self._monitor.state is None:
            log.warning("%s It is tried again.", no_picture)
        self._monitor.lost()
        self._publish()

    def _read(self, connection: Connection, open_timeout_s: float) -> None:
        """Return when it is time to reconnect or to stop. Raises EOFError or OSError if the camera has gone."""
        started_s, lag, granted_fps = time.monotonic(), LagEstimate(), 0.0
        deadline_s, connected_s = started_s + open_timeout_s, None
        while not self._closing.is_set():
            message, frame = connection.receive(_TICK_S), None
            now_s = time.monotonic()
            if message is not None:
                header, image = message
                if header.kind == Kind.REFUSED:
                    self._refuse(f"{self.name} {header.words()}")
                if header.kind == Kind.OPENED:
                    self._opening_s, deadline_s, granted_fps = now_s - started_s, now_s + KEYFRAME_TIMEOUT_S, header.fps
                elif header.kind == Kind.SKIPPED:
                    lag.update(header.captured_ns / 1e9, header.stream_s)
                    self._frames += self._frames > 0
                elif header.kind != Kind.LOST_FRAME:
                    connected_s = connected_s or now_s
                    frame = self._frame(header, image, lag, granted_fps)
                elif connected_s is not None:
                    self._frames, self._unreported_losses = self._frames + 1, self._unreported_losses + 1
            self._monitor.tick(now_s)
            self._report_losses(now_s)
            self._publish(frame)
            if connected_s is None:
                if now_s > deadline_s:
                    raise TimeoutError
            elif self._monitor.wants_reconnect(now_s, connected_s):
                if self._monitor.is_hopelessly_behind(now_s, connected_s):
                    self._report(
                        f"{self.name} has been over {STALE_S} s behind for {CATCH_UP_S:g} s, so it is opened again. "
                        "If this repeats, lower the camera's size, rate or bit rate."
                    )
                if self._monitor.state is None:
                    raise TimeoutError
                return

    def _refuse(self, message: str) -> NoReturn:
        """A camera that has worked, or that we are to wait for, may answer otherwise only while it starts."""
        if self._frames == 0 and not self._wait:
            raise InputError(message)
        if message != self._refusal:
            self._refusal = message
            self._report(message)
        raise EOFError

    def _frame(self, header: Header, image: Image | None, lag: LagEstimate, granted_fps: float) -> Frame | None:
        """Return the frame if it may be used."""
        captured_s = header.captured_ns / 1e9
        stamp = None if header.stamp_ns < 0 else (header.stamp_ns, header.words())
        # A topic keeps only its newest image, and its stamps may be those of a bag or a simulation.
        lag_s = (0 if stamp else lag.update(captured_s, header.stream_s)) + time.monotonic() - captured_s
        if not self._monitor.frame(captured_s, None if image is None else header.checksum, lag_s) or image is None:
            self._frames += lag_s > STALE_S and self._frames > 0  # a stale frame counts as dropped
            return None
        if self._camera.request.driver == "v4l2":
            self._say_what_was_granted((header.width, header.height, granted_fps))
        self._frames += 1
        return Frame(
            self._frames - 1, image, header.captured_ns, captured_s, pixel_aspect=header.pixel_aspect, stamp=stamp
        )

    def _say_what_was_granted(self, granted: tuple[int, int, float]) -> None:
        if granted == self._granted:
            return
        self._granted, request, (width, height, fps) = granted, self._camera.request, granted
        rate = f"{fps:.4g} frames a second" if fps else "a rate that it does not tell"
        asked = f", where {request.size[0]}x{request.size[1]} at {request.fps:g} was asked for"
        is_as_asked = (width, height) == tuple(request.size) and abs(fps / request.fps - 1) < _SAME_RATE
        log.warning("The %s gives %dx%d at %s%s.", self.name, width, height, rate, "" if is_as_asked else asked)

    def _report_losses(self, now_s: float) -> None:
        if self._unreported_losses and now_s - self._losses_reported_s >= _DAMAGE_REPORT_EVERY_S:
            self._report(f"Damaged frames from {self.name}: {self._unreported_losses}. Check its cable or its network.")
            self._unreported_losses, self._losses_reported_s = 0, now_s

    def _report(self, message: str) -> None:
        with self._news:
            self._reports.append(Fault(message))

    def _publish(self, frame: Frame | None = None) -> None:
        with self._news:
            if (state := self._monitor.state) is not None and state != self._published:
                self._reports.append(HealthChange(state, time.monotonic_ns()))
                self._published, self._newest = state, None  # a frame from before a fault is not new after it
            self._newest = frame or self._newest
            self._news.notify()
