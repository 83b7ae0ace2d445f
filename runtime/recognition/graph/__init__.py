"""Frame graphs: the whole recogniser as one ONNX graph, so that a GPU needs one launch for a frame."""
