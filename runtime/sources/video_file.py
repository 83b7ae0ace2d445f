"""A video file: every frame, with the file's own times."""

import logging
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import av
from av.container import InputContainer

from edgecaps.core.errors import InputError
from edgecaps.runtime.events import Frame
from edgecaps.runtime.sources.base import VIDEO_SUFFIXES, Fault, Reading, Source
from edgecaps.runtime.sources.video.decoding import (
    BARE_FORMATS,
    MAX_FRAME_PIXELS,
    Decoded,
    Decoder,
    Mishap,
    main_video_stream,
    open_container,
    silence_ffmpeg,
)
from edgecaps.runtime.sources.video.recording_time import recording_time
from edgecaps.runtime.sources.video.timeline import Damage, Timeline

_OPTIONS = {"fflags": "+sortdts"}
"""This has an AVI read by its index. Otherwise FFmpeg skips damage in silence, and numbers the rest wrongly."""
_NO_VIDEO_FORMATS = ("tty", "bin", "xbin", "adf", "idf")
_BARE_STARTS = (b"\xff\xd8", b"--", b"\r\n--", b"\0\0\1", b"\0\0\0\1")
"""A JPEG, a multipart boundary, or an MPEG start code."""
_HIGHEST_FPS = 1000
"""A higher rate is the resolution of the timestamps, which FFmpeg gives when it finds no rate."""
_MOST_PROMISED_FRAMES = 10**8
"""An AVI that was written to a pipe promises a billion frames."""
_SLACK_FRAMES = 2.5
_FFMPEGS_GUESS_FPS = 25
"""It gives this for a bare stream that names no rate."""

log = logging.getLogger(__name__)


class Video(Source):
    """With `read_ahead`, the next frame is decoded on a thread while this one is worked on."""

    def __init__(self, path: Path, read_ahead: bool = False, fps: float | None = None) -> None:
        """`fps` is the rate of a bare stream, which holds no times."""
        self._path, self.name, self._read_ahead = path, str(path), read_ahead
        self._readings: Generator[Frame | Fault, None, None] | None = None
        self._decoding: ThreadPoolExecutor | None = None
        silence_ffmpeg()
        container, stream = self._open()
        if 0 < (own_fps := float(stream.guessed_rate or 0)) < _HIGHEST_FPS:
            self.fps = own_fps
        self._is_bare = container.format.name in BARE_FORMATS
        self._guesses_rate = self._is_bare and fps is None and self.fps == _FFMPEGS_GUESS_FPS
        if self._is_bare and fps is not None:
            self.fps = fps
        self.recorded_s = recording_time(container.metadata.get("creation_time", ""), path)
        # A file is opened again when its turn comes, so that many waiting ones take no memory. A pipe cannot be.
        self._pipe = None if path.is_file() else (container, stream)
        if self._pipe is None:
            container.close()

    def __iter__(self) -> Iterator[Reading]:
        with closing(self):  # now, or each clip of a long run would keep its file and its thread
            yield from self._frames()

    def _frames(self) -> Iterator[Reading]:
        self._readings = readings = self._read()
        if self._guesses_rate:
            log.warning(
                "%s may not say its frame rate, and is taken as %g. If that is wrong, give --fps.", self.name, self.fps
            )
        self._decoding = decoding = ThreadPoolExecutor(1, "decoder")
        ahead = decoding.submit(next, readings, None) if self._read_ahead else None
        while (reading := next(readings, None) if ahead is None else ahead.result()) is not None:
            if ahead is not None:
                ahead = decoding.submit(next, readings, None)
            yield reading.captured_now() if isinstance(reading, Frame) else reading

    def close(self) -> None:
        if self._decoding is not None:
            self._decoding.shutdown()
        if self._readings is not None:
            self._readings.close()
        self._decoding = self._readings = None
        if self._pipe is not None:
            self._pipe[0].close()

    def _open(self) -> tuple[InputContainer, av.VideoStream]:
        cause = (
            "is empty" if self._path.is_file() and self._path.stat().st_size == 0 else "is cut short, or is no video"
        )
        try:
            # The prefix keeps a name with a colon from being taken for a protocol.
            container = open_container(f"file:{self._path.absolute()}", _OPTIONS)
        except av.FFmpegError as error:
            if isinstance(error, PermissionError):
                raise InputError(f"Cannot read {self._path}: {error.strerror}. Check its permissions.") from error
            raise InputError(f"{self._path} {cause}. Copy or record it again, or convert it with ffmpeg.") from error
        stream = None if self._is_scraped(container) else main_video_stream(container)
        if stream is None or stream.codec_context.width * stream.codec_context.height > MAX_FRAME_PIXELS:
            container.close()
            too_large = f"has frames of over {MAX_FRAME_PIXELS // 10**6} megapixels, the limit"
            raise InputError(f"{self._path} {too_large if stream else cause}. Convert it with ffmpeg.")
        return container, stream

    def _is_scraped(self, container: InputContainer) -> bool:
        """FFmpeg finds bare pictures inside any file, and shows a text as a video. Their times would be made up."""
        if container.format.name in _NO_VIDEO_FORMATS:
            return True
        is_named_as_a_video = self._path.suffix.lower() in VIDEO_SUFFIXES
        if container.format.name not in BARE_FORMATS or is_named_as_a_video or not self._path.is_file():
            return False
        with self._path.open("rb") as file:
            return not file.read(max(map(len, _BARE_STARTS))).startswith(_BARE_STARTS)

    def _read(self) -> Generator[Frame | Fault, None, None]:
        container, stream = self._pipe or self._open()
        with closing(container):
            start_s = (container.start_time or 0) / av.time_base
            first_s = float(stream.start_time * (stream.time_base or 0)) if stream.start_time is not None else start_s
            decoder, timeline = Decoder(container, stream), Timeline(start_s, first_s, self.fps)
            packets_at_bad_data = None
            for item in decoder:
                if isinstance(item, Mishap):
                    timeline.note(item)
                    packets_at_bad_data = decoder.packets if item is Mishap.BAD_DATA else packets_at_bad_data
                elif isinstance(item, Decoded):
                    if damage := timeline.advance(None if self._is_bare else item.time_s):
                        yield self._damaged(damage)
                    image, aspect = item.picture
                    yield Frame(timeline.number, image, time.monotonic_ns(), timeline.time_s, pixel_aspect=aspect)
            if timeline.number < 0:
                raise InputError(f"{self._path} has no frame that can be decoded. Copy or record it again.")
            if damage := timeline.close():
                yield self._damaged(damage)
            if packets_at_bad_data == decoder.packets or self._ends_early(container, stream, decoder):
                yield Fault(
                    f"{self._path} is truncated: it breaks off after frame {timeline.number}, at "
                    f"{timeline.time_s:.1f} s. The results end there. Copy the file again.",
                    time_s=timeline.time_s,
                )

    def _ends_early(self, container: InputContainer, stream: av.VideoStream, decoder: Decoder) -> bool:
        """Only a track's own table counts. Frame counts and durations are estimates, and include trimmed frames."""
        if container.format.name == "avi":
            promised = stream.frames if stream.frames < _MOST_PROMISED_FRAMES else 0
            return decoder.last_packet_s < float(promised * (stream.time_base or 0)) - _SLACK_FRAMES / self.fps
        index = stream.index_entries
        return len(index) > 0 and 0 < (container.size or 0) < index[len(index) - 1].pos + index[len(index) - 1].size

    def _damaged(self, damage: Damage) -> Fault:
        cost = f"Frames lost: {damage.lost_frames}" if damage.lost_frames else "A frame there could not be decoded"
        return Fault(
            f"{self._path} is damaged after {damage.start_s:.1f} s. {cost}. Pictures up to the next keyframe may be "
            "smeared. Copy the file again.",
            time_s=damage.start_s,
        )
