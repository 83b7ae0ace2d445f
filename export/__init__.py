"""Static ONNX graphs, and the checks that stand between them and the user."""
