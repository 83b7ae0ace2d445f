"""ROS messages as reports, whether they come from a topic or from a bag."""

from typing import Any

from edgecaps.runtime.drive.motion.reports import check_position
from edgecaps.runtime.events import LatLon

FIX_TYPE = "sensor_msgs/msg/NavSatFix"
TWIST_TYPES = (
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/Twist",
    "geometry_msgs/msg/TwistStamped",
    "geometry_msgs/msg/TwistWithCovariance",
    "geometry_msgs/msg/TwistWithCovarianceStamped",
)
NUMBER_TYPES = tuple(
    f"std_msgs/msg/{name}" for name in ("Int16", "Int32", "Int64", "UInt8", "UInt16", "UInt32", "Float32", "Float64")
)
MOTION_REMEDY = "Give --motion a topic of nav_msgs/Odometry, geometry_msgs/Twist or sensor_msgs/NavSatFix."
MAP_REMEDY = "Give --map a topic of one number of km/h, such as std_msgs/Int16."


def topics_in(address: str) -> list[str]:
    """Return the topics of an address such as ros:/odom,/fix."""
    return ["/" + part.strip().removeprefix("ros:").lstrip("/") for part in address.split(",")]


def twist_in(message: Any) -> tuple[float, float, float]:
    """Return its speeds along x and y, and its yaw rate."""
    while hasattr(message, "twist"):  # each of the other types wraps a Twist
        message = message.twist
    return message.linear.x, message.linear.y, message.angular.z


def position_in(fix: Any) -> LatLon | None:
    return None if fix.status.status < 0 else check_position((fix.latitude, fix.longitude))
