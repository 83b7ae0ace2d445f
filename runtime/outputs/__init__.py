"""Where events go: JSON lines, a video, the live page, CAN and ROS 2, each behind its own queue."""
