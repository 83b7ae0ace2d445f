"""What a vehicle reports while it drives: over CAN, or on ROS 2."""
