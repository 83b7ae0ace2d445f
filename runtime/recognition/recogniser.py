"""A frame in, its signs out. Cameras, `eval`, training and `bench` all take this one path."""

import dataclasses
import itertools
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from time import monotonic_ns

import numpy as np

from edgecaps.core.arrays import Box, Floats, Marks, Pixels
from edgecaps.core.closing import Closing
from edgecaps.core.errors import InputError
from edgecaps.core.image.boxes import areas, holds_centre, intersections, iou, suppressed
from edgecaps.core.image.checking import as_bgr, as_image
from edgecaps.core.image.crops import cut_boxes
from edgecaps.core.image.reading import read_image
from edgecaps.core.image.yuv import Image
from edgecaps.core.model.cards import DetectorCard
from edgecaps.core.model.cells import joint_scores
from edgecaps.core.model.mountings import PLAIN, Mounting
from edgecaps.runtime.backends.choice import PrecisionChoice
from edgecaps.runtime.events import Sign
from edgecaps.runtime.predictions import Prediction
from edgecaps.runtime.recognition.classifier import Classifier
from edgecaps.runtime.recognition.detector import Detector
from edgecaps.runtime.recognition.mounting_reader import MountingReader
from edgecaps.runtime.recognition.signs import Signs
from edgecaps.runtime.timing import StageTimes

MAY_BE_MOUNTED = ("limit", "end")
_SAME_BOX_IOU = 0.45
_NESTED = 0.6
"""Two boxes are nested if they share this much of the smaller one. Signs on one pole share far less."""


class Recogniser(Closing):
    """Finds and reads the signs in a picture. Open it with `load`, and close it after use.

    It keeps nothing from one call to the next, so any number of threads and cameras may share it.

    Examples:
        >>> with edgecaps.Recogniser.load(threads=1) as recogniser:
        ...     signs = recogniser.recognise("road.png")
        >>> signs[0].prediction.label, signs.xyxy.shape
        ('speed limit 50', (1, 4))
    """

    def __init__(
        self, classifier: Classifier, detector: Detector | None = None, mounting_reader: MountingReader | None = None
    ) -> None:
        """Without a `mounting_reader`, no sign is reported as a zone or with a plate."""
        self.classifier = classifier
        self.detector = detector
        self.mounting_reader = mounting_reader
        self._owned = ExitStack()

    @classmethod
    def load(
        cls,
        model: Path | str | None = None,
        *,
        detector: Path | str | None = None,
        backend: str = "auto",
        precision: PrecisionChoice = "auto",
        threads: int | None = None,
        finds_signs: bool = True,
        threshold: float | None = None,
    ) -> "Recogniser":
        """Load the networks.

        Args:
            model, backend, precision, threads: As `Classifier.load` takes them.
            detector: A detector's folder. Without it, the model's own, or the built-in one.
            finds_signs: False leaves out the detector, for callers who bring their own boxes.
            threshold: The score below which a crop is unknown, in place of the model's own.

        Raises:
            ModelError: If a folder is missing or damaged, or lacks that precision.
            BackendError: If the backend cannot run here.
        """
        with ExitStack() as stack:
            classifier = Classifier.load(model, backend=backend, precision=precision, threads=threads)
            recogniser = cls(stack.enter_context(classifier))
            classifier.use_threshold(threshold)
            if finds_signs:
                finder = Detector.load(detector or model, backend=backend, precision=precision, threads=threads)
                recogniser.detector = stack.enter_context(finder)
            if any(meaning.kind in MAY_BE_MOUNTED for meaning in classifier.card.meanings):
                reader = MountingReader.load(model, backend=backend, precision=precision, threads=threads)
                recogniser.mounting_reader = stack.enter_context(reader)
            recogniser._owned = stack.pop_all()
        return recogniser

    def close(self) -> None:
        self._owned.close()

    def recognise(self, frame_bgr: Pixels | str | Path, boxes_xyxy: Sequence[Box] | None = None) -> Signs:
        """Return the signs in a picture, the surest first.

        Args:
            frame_bgr: A uint8 BGR array, or the path of an image.
            boxes_xyxy: Your own tight boxes. Then there is one sign for each, in their order, even if it is unknown.

        Raises:
            InputError: For a file or an array that is no image, or a box that lies outside it.
        """
        image = read_image(Path(frame_bgr)) if isinstance(frame_bgr, str | Path) else as_bgr(frame_bgr)
        if boxes_xyxy is not None:
            return Signs(self.read(image, boxes_xyxy), image)
        return Signs((sign for sign in self.search(image) if not sign.is_rejected), image)

    def search(
        self,
        frame: Image,
        pixel_aspect: float = 1.0,
        times: StageTimes | None = None,
        around: Sequence[Box] | None = None,
        mounted: Sequence[Sign] = (),
    ) -> list[Sign]:
        """Return what `recognise` does, and the rejected boxes too. `times` gets the time of each stage.

        A sign that is found where one of `mounted` is, and shows the same, takes that one's zone and plate unread.
        """
        card = self._detector().card
        return settle(self.candidates(frame, card.threshold, pixel_aspect, times, around, mounted), card)

    def candidates(
        self,
        frame: Image,
        lowest_score: float,
        pixel_aspect: float = 1.0,
        times: StageTimes | None = None,
        around: Sequence[Box] | None = None,
        mounted: Sequence[Sign] = (),
    ) -> list[Sign]:
        """Return every box of the detector down to that score, each with its reading, for `settle` to judge."""
        started_ns = monotonic_ns()
        frame = as_image(frame)
        detections = self._detector().detect(frame, lowest_score, pixel_aspect, around)
        if times is not None:
            times.add("detect", started_ns, monotonic_ns())
        signs = self.read(frame, [detection.box_xyxy for detection in detections], True, times, mounted)
        return [
            Sign(sign.box_xyxy, sign.prediction, None, detection.score, sign.mounting)
            for sign, detection in zip(signs, detections, strict=True)
        ]

    def read(
        self,
        frame: Image,
        boxes_xyxy: Sequence[Box],
        are_tight: bool = True,
        times: StageTimes | None = None,
        mounted: Sequence[Sign] = (),
    ) -> list[Sign]:
        """Return a sign for each box, clipped to the frame. Tight boxes get the border that the model expects."""
        started_ns = monotonic_ns()
        frame = as_image(frame)
        if len(boxes_xyxy) == 0:
            return []
        card = self.classifier.card
        height, width = frame.shape[:2]
        boxes = [(round(x1), round(y1), round(x2), round(y2)) for x1, y1, x2, y2 in boxes_xyxy]
        batch = self.classifier.resize(
            cut_boxes(frame, boxes, card.crop_margin if are_tight else 0, card.least_border_px)
        )
        cropped_ns = monotonic_ns()
        predictions = self.classifier.predict(batch)
        # A region that is not a sign's own box does not say where its surroundings are.
        mountings = self._mountings(frame, boxes, predictions, mounted) if are_tight else {}
        if times is not None:
            times.add("crop", started_ns, cropped_ns)
            times.add("inference", cropped_ns, monotonic_ns())
        clipped = [(max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)) for x1, y1, x2, y2 in boxes]
        return [Sign(box, predictions[at], mounting=mountings.get(at, PLAIN)) for at, box in enumerate(clipped)]

    def _mountings(
        self, frame: Image, boxes: Sequence[Box], predictions: Sequence[Prediction], mounted: Sequence[Sign]
    ) -> dict[int, Mounting]:
        """Return the mounting of each limit and end, by position. A box beyond the frame's size has no surroundings."""
        height, width = frame.shape[:2]
        limits = [
            at
            for at, (x1, y1, x2, y2) in enumerate(boxes)
            if predictions[at].kind in MAY_BE_MOUNTED and x2 - x1 <= width and y2 - y1 <= height
        ]
        known = {
            at: sign.mounting
            for at, sign in itertools.product(limits, mounted)
            if sign.prediction.class_id == predictions[at].class_id and holds_centre(sign.box_xyxy, boxes[at])
        }
        unread = [at for at in limits if at not in known]
        if not unread or self.mounting_reader is None:
            return known
        return known | dict(zip(unread, self.mounting_reader.read(frame, [boxes[at] for at in unread]), strict=True))

    def _detector(self) -> Detector:
        if self.detector is None:
            raise InputError("This recogniser has no detector. Give it one, or give the boxes to read.")
        return self.detector


def least_joint_score(card: DetectorCard, leniency: float) -> float:
    """It falls with the classifier's threshold. Otherwise it would refuse all that a lower threshold lets in."""
    return card.threshold * leniency**2


def confidence(sign: Sign) -> float:
    return joint_scores(sign.detector_score or 1.0, sign.prediction.score)


def covered(boxes: Floats, is_accepted: Marks) -> Marks:
    """Mark the boxes that mostly overlap a surer, accepted one. The surest comes first.

    Only the classifier can tell which of two nested boxes, or of two levels' boxes, fits the sign.
    """
    sizes = areas(boxes)
    return suppressed(intersections(boxes, boxes) > _NESTED * np.minimum(sizes[:, None], sizes), is_accepted)


def settle(candidates: Sequence[Sign], card: DetectorCard) -> list[Sign]:
    """Return the accepted signs, the surest first, and then the others as unknown. Each thing keeps one box."""
    judged = [
        sign
        if confidence(sign) >= least_joint_score(card, sign.prediction.leniency)
        else dataclasses.replace(sign, prediction=sign.prediction.as_unknown(), mounting=PLAIN)
        for sign in candidates
    ]
    if len(judged) < 2:
        return judged
    ranked = sorted(judged, key=lambda sign: (sign.is_rejected, -confidence(sign)))
    boxes = np.array([sign.box_xyxy for sign in ranked], float)
    is_rejected = np.array([sign.is_rejected for sign in ranked])
    is_dropped = covered(boxes, ~is_rejected)
    if is_rejected.sum() > 1:
        is_dropped |= suppressed(iou(boxes, boxes) > _SAME_BOX_IOU, is_rejected & ~is_dropped)
    return list(itertools.compress(ranked, ~is_dropped))
