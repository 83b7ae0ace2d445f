"""Decoding a file or a stream with PyAV, through any damage in it."""

import collections
import enum
import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

import av
import av.logging
from av.container import InputContainer

from edgecaps.runtime.sources.video.pictures import Converter, Deinterlacer, Picture

MAX_FRAME_PIXELS = 2**26
"""Twice an 8K frame."""
BARE_FORMATS = ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc", "m4v", "mpegvideo")
"""These carry no times, and FFmpeg counts their frames at a rate that it finds in a header or assumes."""
_ONE_PICTURE_IN_SEVERAL_SIZES = ("hls", "dash")
_SILENT_ABOUT_ERRORS = ("mjpeg", "hevc")
"""These decoders neither fail nor mark a frame that they could not finish, unless they are told to fail."""
_MOST_FAILED_READS = 1000
"""In a row. A demuxer that fails this often is no longer moving on."""


class Decoded(NamedTuple):
    picture: Picture
    time_s: float | None
    """The stream's own timestamp, if it has one."""


class Mishap(enum.Enum):
    LOST_FRAME = enum.auto()
    """The decoder failed on a packet, or had to make up part of a frame."""
    BAD_DATA = enum.auto()
    """The demuxer skipped something. That may have been sound or padding, so frames are not always lost."""


def open_container(address: str, options: dict[str, str]) -> InputContainer:
    """Open a file or a stream, even if its tags are not UTF-8. PyAV does that from version 19, and had an option."""
    older: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    container: InputContainer = av.open(address, "r", options=options, **older)
    return container


def silence_ffmpeg() -> None:
    """Have FFmpeg's errors come to us, and keep them out of every log. They quote URLs with their passwords."""
    logger = logging.getLogger("libav")
    if logger.propagate:
        logger.propagate = False
        logger.addHandler(logging.NullHandler())
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)


class Decoder:
    """Reads the main video track of a container, which stays the caller's to close."""

    def __init__(self, container: InputContainer, stream: av.VideoStream, threads: int = 1) -> None:
        self._container, self._stream = container, stream
        self.packets, self.last_packet_s = 0, 0.0
        """How many packets have been read, and where in the stream the latest one ends."""
        self._has_started = False
        codec = stream.codec_context
        # Not slice threads, with which H.264 no longer notices damage.
        codec.thread_type, codec.thread_count = "FRAME", threads
        strict = {"err_detect": "explode"} if codec.name in _SILENT_ABOUT_ERRORS else {}
        codec.options = {"max_pixels": str(MAX_FRAME_PIXELS), **strict}

    def __iter__(self) -> Iterator[Decoded | Mishap | None]:
        """Yield pictures and mishaps in order, and None after each packet."""
        converter, deinterlacer = Converter(self._stream), Deinterlacer()
        times_s: collections.deque[float | None] = collections.deque()
        for packet in self._packets():
            if isinstance(packet, Mishap):
                yield packet
                continue
            for frame in self._decode(packet):
                if frame is None:
                    yield Mishap.LOST_FRAME
                    continue
                times_s.append(self._time_s(frame))
                frame.time_base = self._stream.time_base  # frames that come out at the end have none
                for whole in deinterlacer.push(frame):
                    yield Decoded(converter.convert(whole), times_s.popleft())
            yield None
        for whole in deinterlacer.flush():
            yield Decoded(converter.convert(whole), times_s.popleft())

    def _packets(self) -> "Iterator[av.Packet[av.VideoStream] | Mishap | None]":
        """Yield the track's packets, and at the end None, which empties the decoder."""
        packets, failures = self._container.demux(self._stream), 0
        while failures < _MOST_FAILED_READS:
            try:
                with av.logging.Capture() as complaints:  # a demuxer that skips damage only logs it
                    packet = next(packets, None)
            except av.FFmpegError as error:
                yield Mishap.BAD_DATA
                if not isinstance(error, av.InvalidDataError):
                    break
                packets, failures = self._container.demux(self._stream), failures + 1
                continue
            if packet is not None and packet.size:
                failures, self.packets = 0, self.packets + 1
                self._has_started |= packet.is_keyframe
                if packet.dts is not None:
                    self.last_packet_s = float((packet.dts + (packet.duration or 0)) * packet.time_base)
            # The parser inside a demuxer logs under the codec's name, and also about sound streams.
            if any(name == self._container.format.name for _, name, _ in complaints) or (packet and packet.is_corrupt):
                yield Mishap.BAD_DATA
            if packet is None:
                break
            if packet.size:
                yield packet
        yield None

    def _decode(self, packet: "av.Packet[av.VideoStream] | None") -> list[av.VideoFrame | None]:
        """Return the frames that come out, with None for a lost one.

        A stream may begin between two keyframes. What cannot be decoded before the first one is no damage.
        """
        try:
            frames = self._stream.codec_context.decode(packet)
        except av.FFmpegError:
            return [None] if self._has_started else []
        self._has_started |= any(not frame.is_corrupt for frame in frames)
        return [None if frame.is_corrupt else frame for frame in frames if self._has_started]

    def _time_s(self, frame: av.VideoFrame) -> float | None:
        stamp = frame.pts
        if self._container.format.name == "avi":
            # It stores only the order of decoding. A frame comes out a fixed number of packets after its own moment.
            stamp = None if frame.dts is None else frame.dts - self._stream.codec_context.reorder_depth
        return None if stamp is None or not self._stream.time_base else float(stamp * self._stream.time_base)


def main_video_stream(container: InputContainer) -> av.VideoStream | None:
    """Return the first video track that is switched on and can be decoded. A cover picture is none.

    A dash camera with two lenses puts the front first. FFmpeg's own choice would be the one with more bits.
    """
    if container.format.name == "tty":  # FFmpeg would play a text file as a film of its characters
        return None
    flags = av.stream.Disposition
    tracks = [
        stream
        for stream in container.streams.video
        if stream.codec_context is not None and not stream.disposition & flags.attached_pic
    ]
    if container.format.name in _ONE_PICTURE_IN_SEVERAL_SIZES:
        return max(tracks, key=lambda stream: stream.width * stream.height, default=None)
    return next((stream for stream in tracks if stream.disposition & flags.default), tracks[0] if tracks else None)
