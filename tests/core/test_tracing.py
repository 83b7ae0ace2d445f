"""A traced function gives in ONNX Runtime what it gives in NumPy."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from edgecaps.core.image.boxes import sides
from edgecaps.core.image.crops import with_border
from edgecaps.core.model.cells import decode_boxes, scores_of_cells
from edgecaps.core.model.mountings import surroundings
from edgecaps.core.onnx.graphs import GraphWriter
from edgecaps.core.onnx.sessions import cpu_session
from edgecaps.core.onnx.tracing import Traced
from edgecaps.runtime.recognition.detector import in_whole_pixels
from edgecaps.runtime.recognition.recogniser import covered

FUNCTIONS = {
    "sides": lambda table: sides(table[:, :4]),
    "border": lambda table: with_border(table[:, :4], 0.125, 5),
    "surroundings": lambda table: surroundings(table[:, :4]),
    "clipping": lambda table: in_whole_pixels(table[:, :4] - 9.25, 70, 50),
    "covered": lambda table: covered(table[:, :4], table[:, 4] > 0.5),
    "decoding": lambda table: decode_boxes(table / 20, table[:, :2], table[:, 4:]),
    "scores": lambda table: scores_of_cells(table - 20),
    "slices": lambda table: table[1::3, None, 2] + table[0, :2].sum(0),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_graph_gives_numpy_s_result(name):
    graph = GraphWriter()
    result = FUNCTIONS[name](Traced(graph, "table", (24, 5)))
    declared = (
        helper.make_tensor_value_info(n, TensorProto.FLOAT, s)
        for n, s in (("table", (24, 5)), (result.name, result.shape))
    )
    session = cpu_session(graph.finish(*declared).SerializeToString(), 1)
    for seed in range(10):
        rng = np.random.default_rng(seed)
        corners = rng.integers(0, 40, (24, 2))
        table = np.column_stack([corners, corners + 2 * rng.integers(8, 30, (24, 2)), rng.random(24)])
        expected = FUNCTIONS[name](table)
        assert expected.shape == result.shape and np.ptp(expected.astype(float)) > 0
        np.testing.assert_allclose(
            session.run(None, {"table": table.astype(np.float32)})[0], expected, rtol=1e-4, atol=1e-3
        )
