"""TensorRT: finding it, building engines, and keeping them."""
