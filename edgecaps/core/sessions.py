"""ONNX Runtime sessions on the CPU."""

from typing import Any

import onnxruntime


def session_options(threads: int | None) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = threads or 0
    # Spinning between calls would keep the cores busy all through the wait for the next frame.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def cpu_session(graph: bytes, threads: int | None = None) -> Any:
    return onnxruntime.InferenceSession(graph, session_options(threads), providers=["CPUExecutionProvider"])
