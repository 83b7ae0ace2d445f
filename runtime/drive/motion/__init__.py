"""The vehicle's speed, yaw rate, position and map: where they come from, and the way that they add up to."""
