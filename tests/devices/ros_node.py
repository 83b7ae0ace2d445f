"""A real ROS 2 node that shows edgecaps a drive, and writes what it hears back to result.json."""

import json
import subprocess
import sys
import time
from pathlib import Path

import cv2
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Int16, String, UInt8

from edgecaps.synthetic.demo.drive import DrawnDrive, Post

PATIENCE_S = 120
is_compressed, drive = sys.argv[1] == "compressed", DrawnDrive([Post("speed limit 30", 30, 3)])
rclpy.init()
node, heard = rclpy.create_node("vehicle"), {"kmh": [], "limit": [], "health": [], "over_limit": []}
camera = node.create_publisher(CompressedImage if is_compressed else Image, "/camera", qos_profile_sensor_data)
node.create_subscription(Int16, "/edgecaps/speed_limit", lambda message: heard["kmh"].append(message.data), 100)
node.create_subscription(String, "/edgecaps/limit", lambda message: heard["limit"].append(message.data), 100)
node.create_subscription(DiagnosticArray, "/diagnostics", lambda m: heard["health"].append(m.status[0].message), 100)
node.create_subscription(UInt8, "/edgecaps/over_limit", lambda message: heard["over_limit"].append(message.data), 100)
motion = TwistStamped() if is_compressed else Odometry()
twist = motion.twist if is_compressed else motion.twist.twist
twist.linear.x, twist.angular.z = 10.0, 0.01
wheels = node.create_publisher(type(motion), "/wheels", 10)


def spin(seconds):
    until_s = time.monotonic() + seconds
    while (left_s := until_s - time.monotonic()) > 0:
        rclpy.spin_once(node, timeout_sec=left_s)


def show(number):
    image = drive.frame(number)
    if is_compressed:
        message = CompressedImage(format="jpeg", data=cv2.imencode(".jpg", image)[1].tobytes())
    else:
        image = cv2.resize(image, (480, 270), interpolation=cv2.INTER_AREA)
        message = Image(height=270, width=480, step=3 * 480, encoding="rgb8", data=image[..., ::-1].tobytes())
    message.header.stamp.sec, message.header.stamp.nanosec, message.header.frame_id = 1234, number, "front"
    wheels.publish(motion)
    camera.publish(message)
    spin(0.05)


command = [sys.executable, "-m", "edgecaps", "run", "ros:/camera", "--ros", "--wait", "--threads", "1"]
command += ["--motion", "ros:/wheels"]
with subprocess.Popen([*command, "--jsonl", "run.jsonl", "--ros-args", "--log-level", "warn"]) as run:
    give_up_s, number = time.monotonic() + PATIENCE_S, 0
    while 1 not in heard["over_limit"] and time.monotonic() < give_up_s and run.poll() is None:
        show(number % 120)
        number += 1
    while (heard["kmh"][-1:] != [0] or heard["health"][-1:] == ["ok"]) and time.monotonic() < give_up_s:
        spin(0.1)
    run.terminate()
    while run.poll() is None:
        spin(0.1)
Path("result.json").write_text(json.dumps(heard | {"status": run.returncode}))
