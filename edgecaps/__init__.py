"""Capsule networks for traffic signs, from PyTorch to TensorRT and the camera."""

__version__ = "0.3.0"
