"""The GPU through PyCUDA. Nothing here knows of TensorRT."""
