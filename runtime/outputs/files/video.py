"""The annotated video. It is written in fragments under its own name, so that it plays after a power cut."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av

from edgecaps.core.errors import InputError, OutputError
from edgecaps.core.files.overwriting import VIDEO_MARK
from edgecaps.runtime.events import Event, FrameResult
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.files.writing import GrowingFile, check_free, try_writing
from edgecaps.runtime.recognition.annotate import annotate, picture_size
from edgecaps.runtime.sources.base import Source
from edgecaps.runtime.sources.video.decoding import silence_ffmpeg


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


def video_paths(path: Path, sources: int) -> list[Path]:
    """Return the file for each source. With several, drive.mp4 becomes drive-1.mp4, drive-2.mp4 and so on."""
    return [path] if sources == 1 else [path.with_stem(f"{path.stem}-{count}") for count in range(1, sources + 1)]


class VideoTarget(NamedTuple):
    path: Path
    source: Source


class Videos(Output[FrameResult | str]):
    """A file for each of some sources, open only while that source plays. An item is a frame, or a name that ended."""

    is_a_record = True
    capacity = 4
    """Each item holds a whole picture."""

    def __init__(self, targets: Mapping[str, VideoTarget]) -> None:
        """`targets` go by the sources' names. For a live one, an earlier file is moved aside."""
        for path, source in targets.values():
            if path.suffix.lower() not in _FORMATS:
                raise InputError(f"Cannot save a video as {path.name}. End its name in {', '.join(_FORMATS)}.")
            check_free(path, "annotated video", keep_earlier=source.is_live)
        self._targets = dict(targets)
        self._open: dict[str, _VideoFile] = {}
        self._path = next(iter(targets.values())).path

    def __str__(self) -> str:
        return f"The video {self._path}"

    def try_out(self) -> None:
        for path, source in self._targets.values():
            try_writing(f"The video {path}", path, needs_its_folder=source.is_live)

    def select(self, event: Event) -> FrameResult | None:
        return event if isinstance(event, FrameResult) and event.source in self._targets else None

    def select_end(self, source: str) -> str | None:
        return source if source in self._targets else None

    def write(self, item: FrameResult | str) -> None:
        if isinstance(item, str):
            self._finish(item)
        elif item.source in self._targets:
            with self._errors(item.source):
                if item.source not in self._open:
                    self._open[item.source] = _VideoFile(self._targets[item.source], item)
                self._open[item.source].add(item)

    def tick(self) -> None:
        for name, video in list(self._open.items()):
            with self._errors(name):
                video.file.sync_if_due()

    def close(self) -> None:
        for name in list(self._open):
            self._finish(name)

    def _finish(self, name: str) -> None:
        if name in self._open:
            with self._errors(name):
                self._open.pop(name).close()

    @contextmanager
    def _errors(self, name: str) -> Iterator[None]:
        """A video cannot go on after a hole, so one that fails is given up."""
        self._path = self._targets[name].path
        try:
            yield
        except (OSError, av.FFmpegError, InputError) as error:
            del self._targets[name]
            if name in self._open:
                with suppress(OSError, av.FFmpegError):  # closing fails for the same reason
                    self._open.pop(name).close()
            if isinstance(error, InputError):
                raise OutputError(str(error)) from error
            raise OutputError(
                f"{self} cannot be written: {error.strerror}. What it holds so far still plays. "
                "Check the free space and the permissions."
            ) from error


class _VideoFile:
    """The frames of one source, at their own times."""

    def __init__(self, target: VideoTarget, first: FrameResult) -> None:
        silence_ffmpeg()
        self._is_live = target.source.is_live
        self._format = _FORMATS[target.path.suffix.lower()]
        self._rate = Fraction(target.source.fps).limit_denominator(1001)
        self._tick_s = Fraction(1, _TICKS_PER_S) if self._format.has_timestamps else 1 / self._rate
        self._first_s = first.time_s
        self._last_tick = -1
        with ExitStack() as stack:
            self.file = GrowingFile(target.path, "annotated video", keep_earlier=self._is_live)
            stack.callback(self.file.close)
            address = f"file:{os.path.realpath(target.path)}"
            options = {**self._format.options, "flush_packets": "1"}
            self._container = av.open(address, "w", self._format.muxer, container_options=options)
            stack.callback(self._container.close)
            self._container.metadata["comment"] = VIDEO_MARK
            self._stream = self._add_stream(first)
            self._stack = stack.pop_all()

    def add(self, result: FrameResult) -> None:
        tick = round((result.time_s - self._first_s) / self._tick_s)
        if tick <= self._last_tick and self._is_live:  # the camera is faster than the file can say
            return
        self._last_tick = max(tick, self._last_tick + 1)
        codec = self._stream.codec_context
        picture = av.VideoFrame.from_ndarray(annotate(result, (codec.width, codec.height)), "bgr24")
        picture = picture.reformat(format=self._format.pixel_format, threads=1)
        picture.pts = self._last_tick
        picture.time_base = self._tick_s
        for packet in self._stream.encode(picture):
            packet.duration = max(1, round(1 / self._rate / self._tick_s))
            self._container.mux(packet)

    def close(self) -> None:
        self._stack.close()

    def _add_stream(self, first: FrameResult) -> av.VideoStream:
        stream = self._container.add_stream(self._format.codec, self._rate, {"qmin": _QUANTISER, "qmax": _QUANTISER})
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.width, codec.height = picture_size(first, _LONGEST_SIDE_PX)
        codec.pix_fmt = self._format.pixel_format
        codec.thread_count = 1
        stream.time_base = codec.time_base = self._tick_s
        return stream
