"""A user's network as an ONNX model, with a way to ask the original for its answers."""
