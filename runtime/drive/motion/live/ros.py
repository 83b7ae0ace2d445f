"""The vehicle's motion and position, or its map's limit, from ROS 2 topics."""

import itertools
import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from edgecaps.core.errors import InputError
from edgecaps.runtime.drive.motion import ros_messages
from edgecaps.runtime.drive.motion.live.base import LiveMotion
from edgecaps.runtime.drive.motion.receiver import Fix, LiveReceiver
from edgecaps.runtime.drive.motion.reports import Report
from edgecaps.runtime.drive.motion.twist import TwistReader
from edgecaps.runtime.sources.video.ros import ros_module, ros_node, topic_name

_POLL_S = 0.05
_FIX_HOLDS_S = 1.0
"""A fix's motion is reported again for this long, so that one fix in two seconds is enough."""
_NUMBERS = itertools.count()

Hearing = Callable[[Any], None]


class _RosTopics(LiveMotion):
    """It waits for each topic's publisher, since that says which type the topic has."""

    def __init__(self, address: str, hearings: dict[str, Hearing], remedy: str) -> None:
        super().__init__()
        self._topics = list(map(topic_name, ros_messages.topics_in(address)))
        self._hearings = hearings
        self._remedy = remedy
        self._stack = ExitStack()
        self._node = self._stack.enter_context(ros_node(f"edgecaps_motion_{os.getpid()}_{next(_NUMBERS)}"))
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._listen, name="motion", daemon=True)
        self._thread.start()

    def __str__(self) -> str:
        return f"The topic {' or '.join(self._topics)}"

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._stack.close()

    def _between_messages(self) -> None:
        return

    def _listen(self) -> None:
        waiting = self._topics
        executor = ros_module("rclpy.executors").SingleThreadedExecutor(context=self._node.context)
        executor.add_node(self._node)
        while not self._closing.is_set():
            waiting = [topic for topic in waiting if not self._subscribe(topic)]
            executor.spin_once(timeout_sec=_POLL_S)
            self._between_messages()
        executor.shutdown()

    def _subscribe(self, topic: str) -> bool:
        """Return whether the topic has a publisher by now."""
        if not (publishers := self._node.get_publishers_info_by_topic(topic)):
            return False
        kind = publishers[0].topic_type
        if kind not in self._hearings:
            self.complain(f"The topic {topic} carries {kind}. {self._remedy}")
            return True
        package, _, name = kind.split("/")
        qos = ros_module("rclpy.qos")
        newest_only = qos.QoSProfile(depth=1, reliability=qos.ReliabilityPolicy.BEST_EFFORT)
        self._node.create_subscription(
            getattr(ros_module(f"{package}.msg"), name), topic, self._hearings[kind], newest_only
        )
        return True


class RosMotion(_RosTopics):
    """Fixes give the motion too, unless a twist does."""

    def __init__(self, address: str) -> None:
        self._twists = TwistReader()
        self._receiver = LiveReceiver()
        self._has_twists = False
        self._last_fix: Report | None = None
        hearings: dict[str, Hearing] = dict.fromkeys(ros_messages.TWIST_TYPES, self._hear_twist)
        super().__init__(address, hearings | {ros_messages.FIX_TYPE: self._hear_fix}, ros_messages.MOTION_REMEDY)

    def _hear_twist(self, message: Any) -> None:
        now_s = time.monotonic()
        self._has_twists = True
        self.add(now_s, self._twists.motion(now_s, *ros_messages.twist_in(message)))

    def _hear_fix(self, message: Any) -> None:
        try:
            position = ros_messages.position_in(message)
        except InputError as error:
            self.complain(f"{self} reports a fix that cannot be used. {error}")
            return
        if position is not None and (report := self._receiver.report(Fix(time.monotonic(), position))):
            self._last_fix = report
            self.add_position(report.time_s, report.position)

    def _between_messages(self) -> None:
        fix = self._last_fix
        now_s = time.monotonic()
        if fix is not None and fix.motion is not None and not self._has_twists and now_s - fix.time_s < _FIX_HOLDS_S:
            self.add(now_s, fix.motion)


class RosMap(_RosTopics):
    signals = "none"

    def __init__(self, address: str) -> None:
        super().__init__(address, dict.fromkeys(ros_messages.NUMBER_TYPES, self._hear), ros_messages.MAP_REMEDY)

    def _hear(self, message: Any) -> None:
        self.add_map_kmh(time.monotonic(), message.data)
