"""Running a frame graph: one copy in, one launch, and one small copy out."""

from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.boxes import areas, intersections
from edgecaps.core.cards import Card, ClassifierCard
from edgecaps.core.closing import Closing
from edgecaps.core.errors import ModelError
from edgecaps.core.folder import SELF_CHECK, WEIGHTS, ModelFolder, Target, graph_name, open_mounting_reader
from edgecaps.core.frame_format import (
    BOX,
    CLASS_SCORES,
    DETECTOR_SCORE,
    MOUNTING_FLAGS,
    OVERFLOW,
    FrameOutline,
    FrameSize,
    fingerprint,
)
from edgecaps.core.mountings import PLAIN, mounting_of_codes
from edgecaps.runtime.backends.base import Backend
from edgecaps.runtime.backends.choice import BACKENDS
from edgecaps.runtime.backends.self_check import SelfCheckError
from edgecaps.runtime.events import Sign
from edgecaps.runtime.predictions import predictions_from_scores
from edgecaps.runtime.recogniser import Recogniser, settle

PATCH, PATCH_PX = "patch", 120
"""The self-check stores a small picture, and shows it in two corners of a frame."""
_SURE_DETECTION, _SAME_BOX_IOU = 0.5, 0.7
_LARGEST_ERROR = {"fp32": 0.1, "fp16": 0.1, "int8": 0.2}
"""Rounding may move a box's edge by a pixel, so this is wider than for one network."""


class FrameGraph(Closing):
    """The frame graph that holds a recogniser's own networks, on its backend and in its precision."""

    def __init__(self, recogniser: Recogniser, size: FrameSize) -> None:
        """Raises ModelError if there is no such graph, and BackendError if it cannot be trusted here."""
        classifier, detector = recogniser.classifier, recogniser.detector
        folder, like, self._card = classifier.folder, classifier.backend, classifier.card
        if detector is None or (kind := BACKENDS[like.name]).open_graph is None:
            raise ModelError("A frame graph needs the detector, and the backend tensorrt or onnxruntime.")
        target: Target = "tensorrt" if like.name == "tensorrt" else "cpu"
        name = graph_name(like.precision, target)
        graph = folder.read(size.prefix + name)
        parts: list[ModelFolder[Card]] = [folder, detector.folder, open_mounting_reader(folder.path)]
        if folder.card.frames.get(str(size)) != fingerprint((p.card.files[WEIGHTS], p.card.threshold) for p in parts):
            raise ModelError(
                f"The {size} frame graph in {folder.path} holds other networks than those now in use. Put the detector "
                "into that folder as `detector`, and export it again."
            )
        self._detector_card, outline = detector.card, FrameOutline(size, tuple(p.card.architecture for p in parts))
        self.backend = kind.open_graph(outline, like.precision, graph, like.threads)
        try:
            _self_check(self.backend, folder.read(size.prefix + SELF_CHECK), name, self._card)
        except BaseException:
            self.close()
            raise

    def search(self, frame_bgr: Pixels) -> list[Sign] | None:
        """Return what `Recogniser.search` does, or None if the frame has more boxes than the graph has places."""
        [places] = self.backend.run(frame_bgr[None])
        return None if places[0, OVERFLOW] else settle(candidates_in(places, self._card), self._detector_card)

    def close(self) -> None:
        self.backend.close()


def candidates_in(places: Floats, card: ClassifierCard) -> list[Sign]:
    """Return a sign for each place that is in use. Raises BackendError if a score is not a number."""
    signs = []
    for row, prediction in zip(places.tolist(), predictions_from_scores(places[:, CLASS_SCORES], card), strict=True):
        x1, y1, x2, y2 = map(int, row[BOX])
        if row[DETECTOR_SCORE] > 0 and x2 > x1 and y2 > y1:
            mounting = PLAIN if prediction.class_id is None else mounting_of_codes(*row[MOUNTING_FLAGS])
            signs.append(Sign((x1, y1, x2, y2), prediction, None, row[DETECTOR_SCORE], mounting))
    return signs


def score_errors(expected: Sequence[Sign], found: Sequence[Sign]) -> Floats:
    """Return, for each expected box that the detector is sure of, how far its class scores are off among those found.

    The error is 1 if the box is missing, or if both are read and their mountings differ.
    """
    sure = [sign for sign in expected if (sign.detector_score or 0) >= _SURE_DETECTION]
    ours, theirs = (np.array([sign.box_xyxy for sign in signs], float).reshape(-1, 4) for signs in (sure, found))
    shared = intersections(ours, theirs)
    errors = np.ones(len(sure))
    for at, other in np.argwhere(shared >= _SAME_BOX_IOU * (areas(ours)[:, None] + areas(theirs) - shared)):
        first, second = sure[at], found[other]
        if (first.zone, first.plate) == (second.zone, second.plate) or first.is_rejected or second.is_rejected:
            errors[at] = min(errors[at], np.abs(first.prediction.scores - second.prediction.scores).max())
    return errors


def check_frame(patch_bgr: Pixels, size: FrameSize) -> Pixels:
    frame = np.full((size.height, size.width, 3), patch_bgr[0, 0], np.uint8)
    frame[:PATCH_PX, :PATCH_PX] = frame[-PATCH_PX:, -PATCH_PX:] = patch_bgr
    return frame


def _self_check(backend: Backend, stored_file: bytes, name: str, card: ClassifierCard) -> None:
    stored, (height, width, _) = safetensors.numpy.load(stored_file), backend.input_shape
    [places] = backend.run(check_frame(stored[PATCH], FrameSize(width, height))[None])
    errors = score_errors(candidates_in(stored[name], card), candidates_in(places, card))
    if not len(errors) or errors.max() > _LARGEST_ERROR[backend.precision]:
        raise SelfCheckError(
            f"The frame graph failed its self-check with {backend}, so its results cannot be trusted on this machine. "
            "Use --search full, and report this with the output of `edgecaps doctor`."
        )
