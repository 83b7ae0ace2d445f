"""Detections, the limit and health on ROS 2 topics."""

import json
import logging
import time
from contextlib import ExitStack
from typing import Any, NamedTuple

from edgecaps.core.errors import BackendError, InputError
from edgecaps.runtime.events import Event, FrameResult, Header, Sign
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.status import Status, StatusBoard
from edgecaps.runtime.sources.video.ros import need_ros, ros_module, ros_node

UNKNOWN_KMH, UNLIMITED_KMH = 0, -1
_QUEUE_DEPTH = 10
_DIAGNOSTICS_EVERY_S = 1.0
_LAST_WORD_S = 0.2
"""DDS sends on its own threads, which get this long for the last message."""

log = logging.getLogger(__name__)


class Detections(NamedTuple):
    """A frame's result without its picture."""

    stamp_ns: int
    frame_id: str
    signs: list[Sign]


def detections_message(vision_msgs: Any, detections: Detections) -> Any:
    """Return a Detection2DArray of vision_msgs 4, as in Humble and later. A class id is the sign's label."""
    message = vision_msgs.Detection2DArray()
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(detections.stamp_ns, 10**9)
    message.header.frame_id = detections.frame_id
    for sign in detections.signs:
        detection, result = vision_msgs.Detection2D(), vision_msgs.ObjectHypothesisWithPose()
        x1, y1, x2, y2 = map(float, sign.box_xyxy)
        detection.header, detection.id = message.header, "" if sign.track_id is None else str(sign.track_id)
        detection.bbox.center.position.x, detection.bbox.center.position.y = (x1 + x2) / 2, (y1 + y2) / 2
        detection.bbox.size_x, detection.bbox.size_y = x2 - x1, y2 - y1
        result.hypothesis.class_id, result.hypothesis.score = sign.prediction.label, float(sign.prediction.score)
        detection.results.append(result)
        message.detections.append(detection)
    return message


class RosPublisher(Output[Detections | bool]):
    """An item is a frame's detections, or True for a change of status."""

    def __init__(self, node_name: str, board: StatusBoard) -> None:
        need_ros()
        self._std, self._diagnostics = ros_module("std_msgs.msg"), ros_module("diagnostic_msgs.msg")
        if not node_name.isidentifier():
            raise InputError(f"{node_name!r} cannot name a ROS node. Use letters, digits and underscores.")
        self._board = board
        self._stack = ExitStack()
        self._node = node = self._stack.enter_context(ros_node(node_name))
        self._kmh = node.create_publisher(self._std.Int16, "~/speed_limit", _QUEUE_DEPTH)
        self._limit = node.create_publisher(self._std.String, "~/limit", _QUEUE_DEPTH)
        self._over_limit = node.create_publisher(self._std.UInt8, "~/over_limit", _QUEUE_DEPTH)
        self._health = node.create_publisher(self._diagnostics.DiagnosticArray, "/diagnostics", _QUEUE_DEPTH)
        self._detections = None
        self._reported = ("", 0.0)
        try:
            self._vision = ros_module("vision_msgs.msg")
            self._detections = node.create_publisher(self._vision.Detection2DArray, "~/detections", _QUEUE_DEPTH)
        except BackendError as error:
            log.warning("Publishing the limit and health, but no detections: %s", error)

    def __str__(self) -> str:
        return "ROS 2"

    def select(self, event: Event) -> Detections | bool | None:
        has_changed = self._board.note(event)
        if not isinstance(event, FrameResult) or self._detections is None:
            return has_changed or None
        frame = event.frame
        if frame.stamp is not None:
            return Detections(*frame.stamp, event.signs)
        return Detections(time.time_ns() - (time.monotonic_ns() - frame.captured_ns), event.source, event.signs)

    def note_turn(self, now: Header) -> None:
        self._board.note_turn(now)

    def write(self, item: Detections | bool) -> None:
        if isinstance(item, Detections) and self._detections is not None:
            self._detections.publish(detections_message(self._vision, item))
        else:
            self.tick()

    def tick(self) -> None:
        self._publish(self._board.now())

    def close(self) -> None:
        with self._stack:
            self._publish(self._board.at_the_end())
            time.sleep(_LAST_WORD_S)

    def _publish(self, status: Status) -> None:
        fields = status.limit_fields()
        self._kmh.publish(
            self._std.Int16(data=status.kmh or (UNLIMITED_KMH if status.state == "unlimited" else UNKNOWN_KMH))
        )
        self._limit.publish(self._std.String(data=json.dumps(fields)))
        self._over_limit.publish(self._std.UInt8(data=status.over_limit))
        if status.health == self._reported[0] and time.monotonic() - self._reported[1] < _DIAGNOSTICS_EVERY_S:
            return
        self._reported = (status.health, time.monotonic())
        types = self._diagnostics
        levels = {"ok": types.DiagnosticStatus.OK, "starting": types.DiagnosticStatus.WARN}
        report = types.DiagnosticStatus(
            level=levels.get(status.health, types.DiagnosticStatus.ERROR),
            name=f"{self._node.get_name()}: camera",
            message=status.health,
            hardware_id="camera",
            values=[types.KeyValue(key=key, value=str(value)) for key, value in fields.items()],
        )
        message = types.DiagnosticArray(status=[report])
        if status.motion != "none":
            level = types.DiagnosticStatus.OK if status.motion == "ok" else types.DiagnosticStatus.WARN
            name = f"{self._node.get_name()}: motion"
            message.status.append(types.DiagnosticStatus(level=level, name=name, message=status.motion))
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._health.publish(message)
