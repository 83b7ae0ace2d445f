"""A real ROS 2 node with a receiver and a map. It prints what edgecaps makes of them."""

import json
import time

import rclpy
from sensor_msgs.msg import NavSatFix
from std_msgs.msg import Float32

from edgecaps.runtime.drive.motion.live.ros import RosMap, RosMotion

M_S, METRES_A_DEGREE, WANTED_FIXES = 20, 111_195, 10

rclpy.init()
node, reports = rclpy.create_node("navigation"), []
fixes, limits = node.create_publisher(NavSatFix, "/fix", 10), node.create_publisher(Float32, "/map", 10)
with RosMotion("ros:/fix") as motion, RosMap("ros:/map") as by_map:
    began_s = time.monotonic()
    while sum(bool(one.position) for one in reports) < WANTED_FIXES and time.monotonic() < began_s + 120:
        fix = NavSatFix(latitude=49 + M_S * (time.monotonic() - began_s) / METRES_A_DEGREE, longitude=8.0)
        fix.status.status = 0
        fixes.publish(fix)
        limits.publish(Float32(data=70.0))
        time.sleep(0.5)
        reports += [*motion.take(), *by_map.take()]
heard = {
    "kmh": [one.motion.speed_kmh for one in reports if one.motion],
    "longitudes": [one.position.longitude for one in reports if one.position],
    "map_kmh": [one.map_kmh for one in reports if one.map_kmh is not None],
}
print(json.dumps(heard))
