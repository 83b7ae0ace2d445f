"""From a decoder's frames to upright pictures."""

import functools
import threading
from collections.abc import Iterator
from typing import NamedTuple, cast

import av
import av.filter
import numpy as np
from av.sidedata.sidedata import Type
from av.video.reformatter import VideoReformatter

from edgecaps.core.arrays import Pixels
from edgecaps.core.image.orientation import UPRIGHT, Orientation
from edgecaps.core.image.yuv import Colours, Image, Standard, YuvImage

_ORIENTATIONS = {
    (1, 0, 0, 1): UPRIGHT,
    (0, 1, -1, 0): Orientation(90),
    (-1, 0, 0, -1): Orientation(180),
    (0, -1, 1, 0): Orientation(270),
    (-1, 0, 0, 1): Orientation(0, True),
    (0, 1, 1, 0): Orientation(90, True),
    (1, 0, 0, -1): Orientation(180, True),
    (0, -1, -1, 0): Orientation(270, True),
}
"""By the upper left 2x2 of FFmpeg's display matrix."""
_PLANAR_FORMATS = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p")
_STANDARDS: dict[int, Standard] = {1: "bt709", 2: "bt601", 5: "bt601", 6: "bt601", 9: "bt2020"}
"""By the number that H.273 gives a matrix. A stream that names none has 2, which FFmpeg takes for BT.601 too."""
_FULL_RANGE = 2
_ASPECTS = (0.25, 4.0)
"""A pixel aspect beyond these is a wrong header. Half-width recordings have 2."""

_of_this_thread = threading.local()


class Picture(NamedTuple):
    image: Image
    pixel_aspect: float = 1.0
    """A pixel's width over its height."""


class Deinterlacer:
    """Passes progressive frames through. From the first interlaced one on, it holds one frame back."""

    def __init__(self) -> None:
        self._graph: av.filter.Graph | None = None
        self._layout: tuple[int, int, str] | None = None

    def push(self, frame: av.VideoFrame) -> Iterator[av.VideoFrame]:
        if (layout := (frame.width, frame.height, frame.format.name)) != self._layout:
            yield from self.flush()
            self._layout = layout
        if self._graph is None and frame.interlaced_frame:
            self._graph = graph = av.filter.Graph()
            graph.threads = 1
            source = graph.add_buffer(None, frame.width, frame.height, frame.format, time_base=frame.time_base)
            graph.link_nodes(source, graph.add("yadif", "deint=interlaced"), graph.add("buffersink")).configure()
        if self._graph is None:
            yield frame
        else:
            self._graph.push(frame)
            yield from self._pull(self._graph)

    def flush(self) -> Iterator[av.VideoFrame]:
        graph, self._graph = self._graph, None
        if graph is not None:
            graph.push(None)
            yield from self._pull(graph)

    @staticmethod
    def _pull(graph: av.filter.Graph) -> Iterator[av.VideoFrame]:
        while True:
            try:
                yield cast(av.VideoFrame, graph.pull())
            except (av.BlockingIOError, av.EOFError):
                return


class Converter:
    """Converts the frames of one stream, each at its own size."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._codec = stream.codec_context
        # A container's word overrides the codec's. Otherwise the codec's may change along with the size.
        declared = stream.sample_aspect_ratio
        self._declared_aspect = declared if declared != self._codec.sample_aspect_ratio else None
        self._size, self._orientation, self._aspect = (0, 0), UPRIGHT, 1.0

    def convert(self, frame: av.VideoFrame) -> Picture:
        if (frame.width, frame.height) != self._size:  # not for each frame: reading side data keeps it in memory
            self._size, self._orientation = (frame.width, frame.height), _orientation(frame)
            aspect = float(self._declared_aspect or self._codec.sample_aspect_ratio or 1)
            self._aspect = self._orientation.pixel_aspect(aspect) if _ASPECTS[0] <= aspect <= _ASPECTS[1] else 1.0
        if self._orientation == UPRIGHT and (planes := _planes(frame)) is not None:
            return Picture(planes, self._aspect)
        return Picture(np.ascontiguousarray(self._orientation.apply(_all_in_bgr(frame))), self._aspect)


def _planes(frame: av.VideoFrame) -> YuvImage | None:
    """Return the frame's own memory, if it is in one of the usual formats."""
    name = frame.format.name
    if name not in _PLANAR_FORMATS or frame.colorspace not in _STANDARDS or frame.width % 2 or frame.height % 2:
        return None
    luma, *chroma = (
        np.frombuffer(plane, np.uint8).reshape(plane.height, plane.line_size)[:, : plane.width]  # type: ignore[call-overload]
        for plane in frame.planes
    )
    row_step = 2 * len(chroma[0]) // len(luma)
    colours = Colours(_STANDARDS[frame.colorspace], frame.color_range == _FULL_RANGE or name.startswith("yuvj"))
    return YuvImage(luma, [plane[::row_step] for plane in chroma], colours, functools.partial(_all_in_bgr, frame))


def _all_in_bgr(frame: av.VideoFrame) -> Pixels:
    """Any thread may ask, so each has a converter of its own."""
    if not hasattr(_of_this_thread, "reformatter"):
        _of_this_thread.reformatter = VideoReformatter()
    return np.ascontiguousarray(_of_this_thread.reformatter.reformat(frame, format="bgr24", threads=1).to_ndarray())


def _orientation(frame: av.VideoFrame) -> Orientation:
    side_data = frame.side_data.get(Type.DISPLAYMATRIX)
    if side_data is None:
        return UPRIGHT
    matrix = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2].astype(float)
    a, b, c, d = np.round(matrix / np.maximum(np.hypot(*matrix), 1)).astype(int).ravel().tolist()
    return _ORIENTATIONS.get((a, b, c, d), UPRIGHT)
