"""A first convolution that strides four pixels, with each four read as one pixel of twelve channels.

The sums are the same, but ONNX Runtime's fastest kernel needs a multiple of four channels.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecaps.core.onnx.graphs import GraphWriter, shape

GROUP = 4


def fits_groups(geometry: Mapping[str, Any]) -> bool:
    is_plain = geometry.get("group", 1) == 1 and set(geometry.get("dilations", [1])) == {1}
    is_square = len(set(geometry["kernel_shape"])) == len(set(geometry.get("pads", ()))) == 1
    return is_plain and is_square and geometry["strides"] == [GROUP] * 2


def in_groups(
    graph: GraphWriter, name: str, pixels: str, width: int, zero: np.uint8, kernel: NDArray[np.int8], padding: int
) -> tuple[str, NDArray[np.int8], dict[str, list[int]]]:
    """From channels-last pixels and a square kernel, the source, kernel and attributes of the same convolution.

    A `width` of 0 stands for any multiple of four.
    """
    results, colours, taps, _ = kernel.shape
    groups = -(-taps // GROUP)
    on_the_right = ((width + 2 * padding - taps) // GROUP + groups) * GROUP - width - padding
    if padding or on_the_right:
        pixels = graph.add("Pad", f"{name}/padded", pixels, shape(0, 0, padding, 0, 0, 0, on_the_right, 0), zero)
    maps = graph.add("Reshape", f"{name}/groups", pixels, shape(0, 0, -1, GROUP * colours))  # 0 keeps a size
    kernel = np.pad(kernel, [(0, 0)] * 3 + [(0, groups * GROUP - taps)]).reshape(results, colours, taps, groups, GROUP)
    return (
        graph.add("Transpose", f"{name}/source", maps, perm=[0, 3, 1, 2]),
        kernel.transpose(0, 4, 1, 2, 3).reshape(results, -1, taps, groups),
        {"strides": [GROUP, 1], "pads": [padding, 0, padding, 0]},
    )
