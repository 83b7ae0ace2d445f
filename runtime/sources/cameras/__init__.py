"""Live cameras and streams: the newest frame, its health, and reconnection."""
