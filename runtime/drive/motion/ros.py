"""The vehicle's motion from a ROS 2 topic of odometry or of a twist."""

import os
import threading
import time
from contextlib import ExitStack
from typing import Any

from edgecaps.runtime.drive.motion.base import LiveMotion
from edgecaps.runtime.drive.motion.twist import TwistReader
from edgecaps.runtime.sources.video.ros import ros_module, ros_node, topic_name

_TYPES = (
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/Twist",
    "geometry_msgs/msg/TwistStamped",
    "geometry_msgs/msg/TwistWithCovariance",
    "geometry_msgs/msg/TwistWithCovarianceStamped",
)
_POLL_S = 0.05


class RosMotion(LiveMotion):
    """It waits for a publisher, since that says which type the topic has."""

    def __init__(self, address: str) -> None:
        super().__init__()
        self._topic = topic_name(address)
        self._twists = TwistReader()
        self._stack = ExitStack()
        self._node = self._stack.enter_context(ros_node(f"edgecaps_motion_{os.getpid()}"))
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._listen, name="motion", daemon=True)
        self._thread.start()

    def __str__(self) -> str:
        return f"The topic {self._topic}"

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._stack.close()

    def _listen(self) -> None:
        while not (publishers := self._node.get_publishers_info_by_topic(self._topic)):
            if self._closing.wait(_POLL_S):
                return
        kind = publishers[0].topic_type
        if kind not in _TYPES:
            self.complain(f"{self} carries {kind}. Give --motion a topic of nav_msgs/Odometry or geometry_msgs/Twist.")
            return
        package, _, name = kind.split("/")
        qos = ros_module("rclpy.qos")
        newest_only = qos.QoSProfile(depth=1, reliability=qos.ReliabilityPolicy.BEST_EFFORT)
        self._node.create_subscription(
            getattr(ros_module(f"{package}.msg"), name), self._topic, self._hear, newest_only
        )
        executor = ros_module("rclpy.executors").SingleThreadedExecutor(context=self._node.context)
        executor.add_node(self._node)
        while not self._closing.is_set():
            executor.spin_once(timeout_sec=_POLL_S)
        executor.shutdown()

    def _hear(self, message: Any) -> None:
        twist = message
        while hasattr(twist, "twist"):  # each of the other types wraps a Twist
            twist = twist.twist
        now_s = time.monotonic()
        self.add(now_s, self._twists.motion(now_s, twist.linear.x, twist.linear.y, twist.angular.z))
