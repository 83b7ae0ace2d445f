"""Writing ONNX graphs, and opening them in ONNX Runtime."""
