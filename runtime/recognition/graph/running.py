"""Running a frame graph: one copy in, one launch, and one small copy out."""

from collections.abc import Sequence

import cv2
import numpy as np
import safetensors.numpy

from edgecaps.core.arrays import Floats, Pixels
from edgecaps.core.closing import Closing
from edgecaps.core.errors import ModelError
from edgecaps.core.image.boxes import iou
from edgecaps.core.image.frame_format import (
    BOX,
    CLASS_SCORES,
    DETECTOR_SCORE,
    MOUNTING_FLAGS,
    OVERFLOW,
    FrameFormat,
    FrameOutline,
)
from edgecaps.core.image.yuv import Image
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.core.model.folder import SELF_CHECK, graph_name, open_mounting_reader
from edgecaps.core.model.mountings import PLAIN, mounting_of_codes
from edgecaps.runtime.backends.choice import BACKENDS
from edgecaps.runtime.backends.self_check import INPUTS, SelfCheckError
from edgecaps.runtime.events import Sign
from edgecaps.runtime.predictions import predictions_from_scores
from edgecaps.runtime.recognition.recogniser import Recogniser, settle

_SURE_DETECTION, _SAME_BOX_IOU = 0.5, 0.7
_CHECKED_SIGNS, _CHECKED_SIGN_PX = 4, 52
"""A row of them fits into the smallest frame."""
_LARGEST_ERROR = 0.2
"""Rounding may move a box's edge by a pixel, so this is wider than for one network."""


class FrameGraph(Closing):
    """A frame graph that is made from a recogniser's own networks, on its backend and in its precision."""

    def __init__(self, recogniser: Recogniser, format: FrameFormat) -> None:
        """Raises ModelError if there can be no such graph, and BackendError if it cannot be trusted here."""
        from edgecaps.runtime.recognition.graph.writing import (  # it imports onnx, which takes a while
            Part,
            write_frame_graph,
        )

        classifier, detector = recogniser.classifier, recogniser.detector
        like = classifier.backend
        if detector is None or (open_graph := BACKENDS[like.name].open_graph) is None:
            raise ModelError("A frame graph needs the detector, and the backend tensorrt or onnxruntime.")
        self._format = format
        self._card = classifier.card
        self._detector_card = detector.card
        name = graph_name(like.precision, "tensorrt" if like.name == "tensorrt" else "cpu")
        folders = (classifier.folder, detector.folder, open_mounting_reader(classifier.folder.path))
        graph = write_frame_graph(format, *(Part(folder.card, folder.read(name)) for folder in folders))
        outline = FrameOutline(format, tuple(folder.card.architecture for folder in folders))
        self.backend = open_graph(outline, like.precision, graph.SerializeToString(), like.threads)
        try:
            self._check_against(recogniser)
        except BaseException:
            self.close()
            raise

    def search(self, frame: Image) -> list[Sign] | None:
        """Return what `Recogniser.search` does, or None if the frame has more boxes than the graph has places."""
        [places] = self.backend.run(self._format.pack(frame))
        return None if places[0, OVERFLOW] else settle(candidates_in(places, self._card), self._detector_card)

    def close(self) -> None:
        self.backend.close()

    def _check_against(self, recogniser: Recogniser) -> None:
        """Its networks have passed their own self-checks, so the graph must find and read what they do."""
        crops = safetensors.numpy.load(recogniser.classifier.folder.read(SELF_CHECK))[INPUTS]
        frame = self._format.image_of(_in_two_corners(crops[:_CHECKED_SIGNS], self._format))
        [places] = self.backend.run(self._format.pack(frame))
        errors = score_errors(recogniser.search(frame), candidates_in(places, self._card))
        if not len(errors) or errors.max() > _LARGEST_ERROR:
            raise SelfCheckError(
                f"The frame graph failed its self-check with {self.backend}, so its results cannot be trusted on this "
                "machine. Use --search full, and report this with the output of `edgecaps doctor`."
            )


def candidates_in(places: Floats, card: ClassifierCard) -> list[Sign]:
    """Return a sign for each place that is in use. Raises BackendError if a score is not a number."""
    signs = []
    for row, prediction in zip(places.tolist(), predictions_from_scores(places[:, CLASS_SCORES], card), strict=True):
        x1, y1, x2, y2 = map(int, row[BOX])
        if row[DETECTOR_SCORE] > 0:
            mounting = PLAIN if prediction.class_id is None else mounting_of_codes(*row[MOUNTING_FLAGS])
            signs.append(Sign((x1, y1, x2, y2), prediction, None, row[DETECTOR_SCORE], mounting))
    return signs


def score_errors(expected: Sequence[Sign], found: Sequence[Sign]) -> Floats:
    """Return, for each expected box that the detector is sure of, how far its class scores are off among those found.

    The error is 1 if the box is missing, or if both are read and their mountings differ.
    """
    sure = [sign for sign in expected if (sign.detector_score or 0) >= _SURE_DETECTION]
    ours, theirs = (np.array([sign.box_xyxy for sign in signs], float).reshape(-1, 4) for signs in (sure, found))
    errors = np.ones(len(sure))
    for at, other in np.argwhere(iou(ours, theirs) >= _SAME_BOX_IOU):
        first, second = sure[at], found[other]
        if (first.zone, first.plate) == (second.zone, second.plate) or first.is_rejected or second.is_rejected:
            errors[at] = min(errors[at], np.abs(first.prediction.scores - second.prediction.scores).max())
    return errors


def _in_two_corners(crops_bgr: Pixels, format: FrameFormat) -> Pixels:
    row = np.hstack([cv2.resize(crop, (_CHECKED_SIGN_PX, _CHECKED_SIGN_PX)) for crop in crops_bgr])
    height, width = row.shape[:2]
    frame = np.full((format.height, format.width, 3), row.mean(), np.uint8)
    frame[:height, :width] = row
    frame[-height:, -width:] = row
    return frame
