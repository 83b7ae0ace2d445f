"""Frame graphs in each precision, gated against the recogniser that they stand in for."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.errors import GateError
from edgecaps.core.image.frame_format import FrameFormat, FrameOutline
from edgecaps.core.image.yuv import ALL_COLOURS
from edgecaps.core.model.cards import ClassifierCard, DetectorCard
from edgecaps.core.model.catalogue import GTSRB
from edgecaps.core.model.folder import GRAPH_PRECISIONS, ModelFolder, Precision, graph_name
from edgecaps.core.onnx.sessions import cpu_session
from edgecaps.export.exporter import Check, Export
from edgecaps.export.gate import Verdict
from edgecaps.export.rules import check_rules
from edgecaps.export.samples import Runner
from edgecaps.runtime import Classifier, Detector, Recogniser, Sign
from edgecaps.runtime.backends.onnx_runtime import OnnxRuntimeBackend
from edgecaps.runtime.recognition.graph.running import candidates_in, score_errors
from edgecaps.runtime.recognition.graph.writing import Part, write_frame_graph
from edgecaps.runtime.recognition.mounting_reader import MountingReader
from edgecaps.runtime.recognition.recogniser import settle
from edgecaps.synthetic.demo.drive import DrawnDrive
from edgecaps.synthetic.demo.roadside import Fitting, sign_art
from edgecaps.synthetic.drawing.canvas import paste

_GATE_FRAMES, _SIGNS_ACROSS, _SIGNS_DOWN = 4, 4, 2
_SAME_READING = 0.15
_AGREEMENT = 0.9
"""The graph and the runtime may set a box a pixel apart, which moves the scores of a doubtful sign."""


def add_frame_graphs(
    format: FrameFormat, classifier: Export[ClassifierCard], detector: Export[Any], mounting: Export[Any]
) -> None:
    """Add a gated graph to the classifier's files for each precision that all three networks have.

    The format in which a run takes streams gets no files. Its graphs are kept only to have their engines gated.
    """
    parts = (classifier, detector, mounting)
    outline = FrameOutline(format, tuple(part.card.architecture for part in parts))
    images = [format.image_of(frame, number) for number, frame in enumerate(_drawn_frames(format))]
    frames = [format.pack(image) for image in images]
    expected: dict[Precision, list[list[Sign]]] = {}
    gate = functools.partial(_gate, classifier, frames, expected)
    for name, precision in GRAPH_PRECISIONS.items():
        if any(name not in part.files for part in parts):
            continue
        # Each network has been gated in this precision, so what is left to show is that they are joined rightly.
        recogniser = Recogniser(
            Classifier(*_loaded(classifier, name)),
            Detector(*_loaded(detector, name)),
            MountingReader(*_loaded(mounting, name)),
        )
        expected[precision] = [recogniser.search(image) for image in images]
        model = write_frame_graph(format, *(Part(part.card, part.files[name]) for part in parts))
        file = format.prefix + name
        onnx.checker.check_model(model, full_check=True)
        if name != graph_name("int8", "cpu"):
            check_rules(model, file, classifier.card.architecture.is_imported)
        if format.names_its_colours:
            classifier.graphs_of_runs[file] = model.SerializeToString()
            continue
        classifier.files[file] = graph = model.SerializeToString()
        gate(file, len(graph), precision, OnnxRuntimeBackend(outline, precision, graph).run)
        _check_final_outputs(file, graph, frames[0], classifier.card, detector.card)
    classifier.frame_outlines[format.prefix] = outline
    classifier.frame_gates[format.prefix] = gate


def _loaded(part: Export[Any], name: str) -> tuple[ModelFolder[Any], OnnxRuntimeBackend]:
    return ModelFolder(Path(), part.card), part.backend(part.files[name])


def _drawn_frames(format: FrameFormat) -> list[Pixels]:
    rng = np.random.default_rng(0)
    count = len(ALL_COLOURS) if format.names_its_colours else _GATE_FRAMES
    road = cv2.resize(DrawnDrive().frame(0), (format.width, format.height))
    return [_scene(road.copy(), _SIGNS_DOWN, _SIGNS_ACROSS, rng) for _ in range(count)]


def _scene(picture: Pixels, rows: int, columns: int, rng: np.random.Generator) -> Pixels:
    """Paste a sign of any size into each field of a grid. Some limits get a zone's board or a plate."""
    height, width = picture.shape[0] // rows, picture.shape[1] // columns
    for row, column in np.ndindex(rows, columns):
        sign, largest = GTSRB[rng.integers(len(GTSRB))], min(width, height) / 1.8
        fittings: tuple[Fitting, ...] = ("zone", "plate") if sign.kind == "limit" else ("plain",)
        art, (left, top, right, bottom) = sign_art(sign, fittings[rng.integers(len(fittings))], rng)
        side = np.exp(rng.uniform(np.log(min(26, largest)), np.log(largest)))
        art = cv2.resize(
            art, (round(side * (right - left)), round(side * (bottom - top))), interpolation=cv2.INTER_AREA
        )
        x, y = (int(rng.integers(room - used + 1)) for room, used in ((width, art.shape[1]), (height, art.shape[0])))
        paste(picture, art, column * width + x, row * height + y)
    return picture


def _gate(
    export: Export[ClassifierCard],
    frames: Sequence[Pixels],
    expected: Mapping[Precision, Sequence[Sequence[Sign]]],
    name: str,
    size_bytes: int,
    precision: Precision,
    run: Runner,
) -> None:
    found = (candidates_in(run(frame)[0], export.card) for frame in frames)
    errors = np.concatenate([score_errors(*pair) for pair in zip(expected[precision], found, strict=True)])
    agreement = float((errors < _SAME_READING).mean()) if len(errors) else 0.0
    mean_error = float(errors.mean()) if len(errors) else 1.0
    on = f"{len(errors)} signs in drawn frames, against the runtime"
    export.checks.append(Check(name, size_bytes, on, Verdict(agreement, mean_error, None, None, ())))
    if agreement < _AGREEMENT:
        raise GateError(
            f"{name} failed the accuracy gate on {on}: {agreement:.0%} agree, where {_AGREEMENT:.0%} must. Nothing was "
            f"written. Leave out {'--frame' if precision == 'fp32' else f'--{precision}'}."
        )


def _check_final_outputs(name: str, graph: bytes, frame: Pixels, card: ClassifierCard, detector: DetectorCard) -> None:
    """The outputs that other programs read must say what our runtime makes of the graph's `places`."""
    session = cpu_session(graph)
    outputs = session.run(None, {session.get_inputs()[0].name: frame})
    boxes, class_ids, _, zones, plates, _, places = (output[0] for output in outputs)
    rows: Floats = np.column_stack([boxes, class_ids, zones, plates])[class_ids >= 0]
    signs = (sign for sign in settle(candidates_in(places, card), detector) if not sign.is_rejected)
    if sorted(rows.tolist()) != sorted([*s.box_xyxy, s.prediction.class_id, s.zone, s.plate] for s in signs):
        raise GateError(
            f"{name} gives other signs than its own places hold. Nothing was written. Report this as a bug."
        )
