"""What programs other than edgecaps need beside the graphs: the labels, and a Triton model repository."""

import logging
from collections.abc import Iterable
from pathlib import Path

import onnx

from edgecaps.core.files.whole import write_whole
from edgecaps.core.image.frame_format import FrameFormat
from edgecaps.core.model.cards import Card, ClassifierCard
from edgecaps.core.model.folder import LABELS, ModelFolder, graph_name
from edgecaps.export.exporter import Export

TRITON = "triton"
_TYPES: dict[int, str] = {
    onnx.TensorProto.UINT8: "TYPE_UINT8",
    onnx.TensorProto.INT32: "TYPE_INT32",
    onnx.TensorProto.FLOAT: "TYPE_FP32",
}

log = logging.getLogger(__name__)


def _one_line(label: str) -> str:
    return " ".join(label.split())


def add_labels(export: Export[ClassifierCard], output: Path, earlier: Card | None) -> None:
    """Add a line of class id, tab and label for each score, in their order. A user's own file of that name stays."""
    card = export.card
    text = "".join(f"{n}\t{_one_line(label)}\n" for n, label in zip(card.class_ids, card.labels, strict=True)).encode()
    file = output / LABELS
    if file.exists() and (earlier is None or LABELS not in earlier.files) and file.read_bytes() != text:
        log.warning("%s is not ours, so it is left as it is. Rename it and export again to get the labels.", file)
    else:
        export.files[LABELS] = text


def write_triton_repository(folder: ModelFolder[ClassifierCard]) -> None:
    """Write the classifier and each frame graph in FP32, for Triton's ONNX Runtime backend."""
    prefixes = {"edgecaps_classifier": ""}
    prefixes |= {f"edgecaps_frame_{size}": FrameFormat.parse(size).prefix for size in folder.card.frames}
    for name, prefix in prefixes.items():
        path, graph = folder.path / TRITON / name, folder.read(prefix + graph_name("fp32"))
        (path / "1").mkdir(parents=True, exist_ok=True)
        write_whole(path / "1/model.onnx", graph)
        if not prefix:
            write_whole(path / LABELS, "".join(f"{_one_line(label)}\n" for label in folder.card.labels).encode())
        max_batch = 0 if prefix else folder.card.architecture.batch_sizes(on_gpu=True)[-1]
        write_whole(path / "config.pbtxt", _config(name, onnx.load_from_string(graph), max_batch).encode())


def _config(name: str, model: onnx.ModelProto, max_batch: int) -> str:
    """With a `max_batch`, Triton adds the first dimension itself, and the scores can be named by the labels."""

    def tensors(values: Iterable[onnx.ValueInfoProto], more: str = "") -> str:
        lines = []
        for value in values:
            kind = value.type.tensor_type
            sizes = [size.dim_value for size in kind.shape.dim][bool(max_batch) :]
            lines.append(f'  {{ name: "{value.name}" data_type: {_TYPES[kind.elem_type]} dims: {sizes}{more} }}')
        return "[\n" + ",\n".join(lines) + "\n]"

    labels = f' label_filename: "{LABELS}"' if max_batch else ""
    return (
        f'name: "{name}"\nbackend: "onnxruntime"\nmax_batch_size: {max_batch}\n'
        f"input {tensors(model.graph.input)}\noutput {tensors(model.graph.output, labels)}\n"
    )
