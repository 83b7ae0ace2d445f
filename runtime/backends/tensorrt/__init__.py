"""TensorRT's engines, and the CUDA calls that run them. Start at backend.py."""
