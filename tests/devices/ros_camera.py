"""A real ROS 2 camera of raw 720p images at 15 frames a second. It prints the share that edgecaps receives."""

import sys
import threading
import time

import numpy as np
import rclpy
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

from edgecaps.runtime.events import Frame
from edgecaps.runtime.sources.choice import SourceSettings, open_source

COUNT, FPS, WARM_UP = 150, 15, 15


def receive(source, numbers):
    for reading in source:
        if isinstance(reading, Frame):
            numbers[reading.stamp[0]] = reading.number


if __name__ == "__main__":
    rclpy.init()
    node, numbers = rclpy.create_node("camera"), {}
    publisher = node.create_publisher(Image, "/camera", 5 if sys.argv[1] == "reliable" else qos_profile_sensor_data)
    noise = np.random.default_rng(0).integers(0, 256, (2, 720, 1280, 3), np.uint8)
    messages = [Image(height=720, width=1280, step=3840, encoding="bgr8", data=image.tobytes()) for image in noise]
    with open_source("ros:/camera", SourceSettings(wait=True)) as source:
        threading.Thread(target=receive, args=(source, numbers), daemon=True).start()
        sent, give_up_s = 0, time.monotonic() + 120
        while (not numbers or sent < min(numbers) + WARM_UP + COUNT) and time.monotonic() < give_up_s:
            sent += 1
            messages[sent % 2].header.stamp.nanosec = sent
            publisher.publish(messages[sent % 2])
            time.sleep(1 / FPS)
        # A frame's number counts all that have arrived, also those that a busy loop then skips.
        first, last = min(stamp for stamp in numbers if stamp > min(numbers) + WARM_UP), max(numbers)
        print((numbers[last] - numbers[first]) / (last - first))
