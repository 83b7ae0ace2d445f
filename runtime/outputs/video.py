"""The annotated video."""

from contextlib import ExitStack
from pathlib import Path

import cv2

from edgecaps.core.errors import InputError
from edgecaps.core.files import replacing
from edgecaps.runtime.events import Event, FrameResult
from edgecaps.runtime.outputs.annotate import annotate, picture_size
from edgecaps.runtime.outputs.base import Output

_CODECS = {".mp4": "mp4v", ".mkv": "mp4v", ".mov": "mp4v", ".avi": "MJPG"}
_LONGEST_SIDE_PX = 4096
_MOST_REPEATS = 8


class VideoFile(Output):
    """It gets its name when it is closed, and so playable."""

    def __init__(self, path: Path, fps: float, is_live: bool) -> None:
        if path.suffix.lower() not in _CODECS:
            raise InputError(f"Cannot save a video as {path.name}. End its name in {', '.join(_CODECS)}.")
        self._path, self._fps, self._is_live = path, round(fps, 2), is_live
        self._stack, self._size, self._due_s = ExitStack(), (0, 0), 0.0
        self._writer: cv2.VideoWriter | None = None

    def write(self, event: Event) -> None:
        if not isinstance(event, FrameResult):
            return
        if self._writer is None:
            self._writer, self._due_s = self._open(event), event.frame.time_s
        repeats = 1
        if self._is_live:  # keep to real time, whatever rate the frames come at; an outage is cut short
            repeats = min(round((event.frame.time_s - self._due_s) * self._fps) + 1, _MOST_REPEATS)
            self._due_s = max(self._due_s + max(repeats, 0) / self._fps, event.frame.time_s)
        picture = annotate(event, self._size)
        for _ in range(repeats):
            self._writer.write(picture)

    def _open(self, first: FrameResult) -> cv2.VideoWriter:
        self._size = picture_size(first, _LONGEST_SIDE_PX)
        with ExitStack() as stack:
            scratch = stack.enter_context(replacing(self._path))
            codec = cv2.VideoWriter.fourcc(*_CODECS[self._path.suffix.lower()])
            writer = cv2.VideoWriter(str(scratch.absolute()), codec, self._fps, self._size)
            if not writer.isOpened():
                raise InputError(f"Cannot write {self._path}. Check that its folder is writable, or try an .avi name.")
            stack.callback(self._finish, writer, scratch)
            self._stack = stack.pop_all()
        return writer

    def _finish(self, writer: cv2.VideoWriter, scratch: Path) -> None:
        """OpenCV's writer reports no failure, so the file is read back."""
        writer.release()
        if not cv2.VideoCapture(str(scratch.absolute())).grab():
            raise InputError(f"{self._path} could not be written as a playable video. Check the free space.")

    def close(self) -> None:
        self._stack.close()
