"""The messages of a bag. rosbags reads ROS's own formats, and the MCAP library a ROS 1 bag that was converted."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from edgecaps.core.closing import Closing
from edgecaps.core.errors import EdgecapsError, InputError, require

BAG_SUFFIXES = frozenset({".bag", ".mcap", ".db3"})
METADATA = "metadata.yaml"
"""It marks a folder as one ROS 2 bag."""
_ROS1_MCAP_HEAD = b"\x04\x00\x00\x00ros1"
_PROFILE_AT = 17
"""In an MCAP file, the profile follows the magic bytes and the first record's type and length."""


class Message(NamedTuple):
    topic: str
    logged_ns: int
    content: Any


def is_bag(path: Path) -> bool:
    return (path / METADATA).is_file() if path.is_dir() else path.suffix in BAG_SUFFIXES


class Bag(Closing):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._typesys = require("rosbags.typesys", "bags", "Reading a bag")
        self._stack = ExitStack()
        self.topics: dict[str, str] = {}
        """The type of each topic that has messages, by a name that starts with a slash."""
        with self._explaining_errors(), ExitStack() as stack:
            self._is_converted = _is_converted_from_ros1(path)
            self._reader = self._open_converted(stack) if self._is_converted else self._open_own(stack)
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """Yield those topics' messages in the order in which they were logged."""
        with self._explaining_errors():
            yield from self._converted_messages(topics) if self._is_converted else self._own_messages(topics)

    def _open_own(self, stack: ExitStack) -> Any:
        readers = require("rosbags.highlevel", "bags", "Reading a bag")
        # Bags of Humble and before do not define their types. Those that we read have never changed.
        types = self._typesys.get_typestore(self._typesys.Stores.ROS2_HUMBLE)
        reader = stack.enter_context(readers.AnyReader([self._path], default_typestore=types))
        self.topics = {_rooted(one.topic): one.msgtype for one in reader.connections if one.msgcount}
        return reader

    def _own_messages(self, topics: Collection[str]) -> Iterator[Message]:
        connections = [connection for connection in self._reader.connections if _rooted(connection.topic) in topics]
        for connection, logged_ns, data in self._reader.messages(connections):
            yield Message(_rooted(connection.topic), logged_ns, self._reader.deserialize(data, connection.msgtype))

    def _open_converted(self, stack: ExitStack) -> Any:
        reader = require("mcap.reader", "bags", "Reading MCAP").make_reader(stack.enter_context(self._path.open("rb")))
        summary = reader.get_summary()
        for channel in summary.channels.values():
            self.topics[_rooted(channel.topic)] = summary.schemas[channel.schema_id].name.replace("/", "/msg/")
        return reader

    def _converted_messages(self, topics: Collection[str]) -> Iterator[Message]:
        types = self._typesys.get_typestore(self._typesys.Stores.ROS1_NOETIC)
        spellings = [*topics, *(topic.lstrip("/") for topic in topics)]
        for _, channel, message in self._reader.iter_messages(spellings):
            topic = _rooted(channel.topic)
            yield Message(topic, message.log_time, types.deserialize_ros1(message.data, self.topics[topic]))

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except EdgecapsError:
            raise
        except Exception as error:  # each storage and each compression has errors of its own
            raise InputError(
                f"{self._path} is damaged, or is no bag of ROS ({str(error) or type(error).__name__}). Copy it again, "
                "or mend it with `ros2 bag reindex`, `mcap recover` or `rosbag reindex`."
            ) from error


def _is_converted_from_ros1(path: Path) -> bool:
    if path.suffix != ".mcap" or path.is_dir():
        return False
    with path.open("rb") as file:
        file.seek(_PROFILE_AT)
        return file.read(len(_ROS1_MCAP_HEAD)) == _ROS1_MCAP_HEAD


def _rooted(topic: str) -> str:
    return "/" + topic.lstrip("/")
