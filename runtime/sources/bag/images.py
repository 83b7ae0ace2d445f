"""One topic of a bag's images, as a recording."""

import itertools
import statistics
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import EARLIEST_DATE_S
from edgecaps.runtime.events import Frame
from edgecaps.runtime.sources.bag.reading import Bag, Message
from edgecaps.runtime.sources.base import Fault, Reading, Source
from edgecaps.runtime.sources.video.ros import image_from_message

_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_PROBED_IMAGES = 5
_SAME_CLOCK_NS = 2 * 10**9
"""Two sensors whose stamps trail the recorder's clock by more than this apart have clocks of their own."""


class BagImages(Source):
    """Time counts from the first image, by the images' own stamps. If their driver sets none, by the recorder's."""

    def __init__(self, path: Path, topic: str | None) -> None:
        self.name = str(path)
        self._path = path
        with Bag(path) as bag:
            self.topics = bag.topics
            self._topic = self._choose(topic)
            first = list(itertools.islice(bag.messages([self._topic]), _PROBED_IMAGES))
        if not first:
            raise InputError(f"{path} has no image on {self._topic}. Give another --topic.")
        stamps_ns = list(map(_stamp_ns, first))
        self._has_stamps = len(set(stamps_ns)) > 1
        self._first_stamp_ns = stamps_ns[0]
        self._first_logged_ns = first[0].logged_ns
        intervals_s = [self._time_s(later) - self._time_s(one) for one, later in itertools.pairwise(first)]
        if intervals_s and (interval_s := statistics.median(intervals_s)) > 0:
            self.fps = 1 / interval_s
        dates_s = [ns / 1e9 for ns in (self._first_stamp_ns, self._first_logged_ns) if ns / 1e9 > EARLIEST_DATE_S]
        self.recorded_s = dates_s[0] if dates_s else None

    def __iter__(self) -> Iterator[Reading]:
        latest_s = 0.0
        with Bag(self._path) as bag:
            for number, message in enumerate(bag.messages([self._topic])):
                time_s = self._time_s(message)
                try:
                    image = image_from_message(message.content)
                except InputError as error:
                    raise InputError(f"{self._topic} in {self.name} {error}") from error
                if image is None or time_s < latest_s:
                    fault = "cannot be decoded" if image is None else "is stamped before the one before it"
                    yield Fault(f"Image {number} of {self.name} {fault}, and is left out.", number, latest_s)
                    continue
                latest_s = time_s
                stamp = _stamp_ns(message), message.content.header.frame_id
                yield Frame(number, image, time.monotonic_ns(), time_s, stamp=stamp)

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, float, Any]]:
        """Yield other topics' messages, with their times on the images' clock."""
        with Bag(self._path) as bag:
            for message in bag.messages(topics):
                yield message.topic, self._time_s(message), message.content

    def _time_s(self, message: Message) -> float:
        logged_ns = message.logged_ns - self._first_logged_ns
        stamped_ns = _stamp_ns(message) - self._first_stamp_ns
        is_on_the_cameras_clock = _stamp_ns(message) > 0 and abs(stamped_ns - logged_ns) < _SAME_CLOCK_NS
        is_the_camera = message.topic == self._topic
        return (stamped_ns if self._has_stamps and (is_the_camera or is_on_the_cameras_clock) else logged_ns) / 1e9

    def _choose(self, wanted: str | None) -> str:
        topics = [topic for topic, kind in sorted(self.topics.items()) if kind in _IMAGE_TYPES]
        if not topics:
            raise InputError(f"{self.name} has no topic of sensor_msgs/Image or CompressedImage. Give another bag.")
        chosen = topics if wanted is None else [topic for topic in topics if topic.lstrip("/") == wanted.lstrip("/")]
        if len(chosen) != 1:
            problem = "several topics of images" if wanted is None else f"no images on {wanted}"
            raise InputError(f"{self.name} has {problem}. Give --topic one of: {', '.join(topics)}.")
        return chosen[0]


def _stamp_ns(message: Message) -> int:
    """It is 0 for a message without a header."""
    header = getattr(message.content, "header", None)
    return 0 if header is None else int(header.stamp.sec) * 10**9 + int(header.stamp.nanosec)
