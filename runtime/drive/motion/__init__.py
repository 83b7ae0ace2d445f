"""The vehicle's speed and yaw rate: where they come from, and the way that they add up to."""
