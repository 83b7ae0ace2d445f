"""The annotated video. It is written in fragments under its own name, so that it plays after a power cut."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from av.container import OutputContainer

from edgecaps.core.errors import InputError, OutputError
from edgecaps.runtime.events import Event, FrameResult
from edgecaps.runtime.outputs.annotate import annotate, picture_size
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.files import GrowingFile
from edgecaps.video.decoding import silence_ffmpeg


class _Format(NamedTuple):
    muxer: str
    options: dict[str, str]
    codec: str = "mpeg4"
    pixel_format: str = "yuv420p"
    has_timestamps: bool = True


_FRAGMENTS = {"movflags": "empty_moov+default_base_moof", "frag_duration": "400000"}
_FORMATS = {
    ".mp4": _Format("mp4", _FRAGMENTS),
    ".mov": _Format("mov", _FRAGMENTS),
    ".mkv": _Format("matroska", {"cluster_time_limit": "400"}),
    ".avi": _Format("avi", {}, "mjpeg", "yuvj420p", has_timestamps=False),
}
"""A muxer holds a fragment in memory until it is complete, so none is longer than 0.4 s."""
_LONGEST_SIDE_PX = 4096
_TICKS_PER_S = 1000
_QUANTISER = "4"
"""From 2 to 31. This keeps small signs readable."""


class VideoFile(Output[FrameResult]):
    """The frames of one source, at their own times. A recording waits for it. A live source does not."""

    capacity = 4
    """Each item holds a whole picture."""

    def __init__(self, path: Path, fps: float = 30.0, is_live: bool = False, source: str | None = None) -> None:
        """`source` names the source to save, if there are several. For a live one an earlier file is moved aside."""
        if path.suffix.lower() not in _FORMATS:
            raise InputError(f"Cannot save a video as {path.name}. End its name in {', '.join(_FORMATS)}.")
        self._path, self._format, self._is_live, self._source = path, _FORMATS[path.suffix.lower()], is_live, source
        self._rate = Fraction(fps).limit_denominator(1001)
        self._tick_s = Fraction(1, _TICKS_PER_S) if self._format.has_timestamps else 1 / self._rate
        # In a vehicle, a full disk is no reason to stop reading signs.
        self.when_full, self.is_essential = "drop_oldest" if is_live else "wait", not is_live
        self._opened: tuple[GrowingFile, OutputContainer, av.VideoStream] | None = None
        self._stack, self._first_s, self._last_tick = ExitStack(), 0.0, -1

    def __str__(self) -> str:
        return f"The video {self._path}"

    def select(self, event: Event) -> FrameResult | None:
        return event if isinstance(event, FrameResult) and self._source in (None, event.source) else None

    def write(self, item: FrameResult) -> None:
        with self._errors():
            _, container, stream = self._opened = self._opened or self._open(item)
            tick = round((item.time_s - self._first_s) / self._tick_s)
            if tick <= self._last_tick and self._is_live:  # the camera is faster than the file can say
                return
            self._last_tick = max(tick, self._last_tick + 1)
            picture = av.VideoFrame.from_ndarray(annotate(item, (stream.width, stream.height)), "bgr24")
            picture = picture.reformat(format=self._format.pixel_format, threads=1)
            picture.pts, picture.time_base = self._last_tick, self._tick_s
            for packet in stream.encode(picture):
                packet.duration = max(1, round(1 / self._rate / self._tick_s))
                container.mux(packet)

    def tick(self) -> None:
        if self._opened is not None:
            with self._errors():
                self._opened[0].sync_if_due()

    def close(self) -> None:
        with self._errors():
            self._stack.close()

    def _open(self, first: FrameResult) -> tuple[GrowingFile, OutputContainer, av.VideoStream]:
        silence_ffmpeg()
        file, self._first_s = GrowingFile(self._path, keep_earlier=self._is_live), first.time_s
        self._stack.callback(file.close)
        options = {**self._format.options, "flush_packets": "1"}
        container = av.open(f"file:{os.path.realpath(self._path)}", "w", self._format.muxer, container_options=options)
        self._stack.callback(container.close)
        stream = container.add_stream(self._format.codec, self._rate, {"qmin": _QUANTISER, "qmax": _QUANTISER})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = picture_size(first, _LONGEST_SIDE_PX)
        stream.pix_fmt, stream.thread_count = self._format.pixel_format, 1
        stream.time_base = stream.codec_context.time_base = self._tick_s
        return file, container, stream

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, av.FFmpegError) as error:
            with suppress(OSError, av.FFmpegError):  # closing fails for the same reason
                self._stack.close()
            raise OutputError(
                f"{self} cannot be written: {error.strerror}. What it holds so far still plays. "
                "Check the free space and the permissions."
            ) from error
