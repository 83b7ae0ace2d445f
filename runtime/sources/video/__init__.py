"""Decoding videos and reading cameras. It imports little, since the camera's process must start quickly."""
