"""The contents of `model.json`: one card for classifiers, and one for detectors."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, TypeAdapter, model_validator

from edgecaps.core.arrays import Floats
from edgecaps.core.image.crops import CROP_MARGIN, LEAST_BORDER_PX
from edgecaps.core.model.architecture import Architecture, BoxHead, Record
from edgecaps.core.model.catalogue import Kind, limit_in_label, sign_named
from edgecaps.core.model.cells import CELL_VALUES, LOGIT, SIGN_SCORE, joint_scores

FORMAT_VERSION = 4
_USUAL_CLASS_SCORE, _HIGHEST_RAISED_THRESHOLD = 0.8, 0.5
"""With these, the detectors of 0.2.0 and 0.3.0 find about the signs that they did, with about as few false ones."""


class Meaning(Record):
    """What a class means to a vehicle."""

    kind: Kind = "other"
    kmh: int | None = None
    number: str | None = None
    """The sign's number in Germany's official catalogue."""

    @property
    def is_unreadable_limit(self) -> bool:
        return self.kind == "limit" and self.kmh is None

    @classmethod
    def of_label(cls, label: str) -> "Meaning":
        """Return the meaning of a label that names one of our signs, or any limit. Others mean nothing."""
        if (sign := sign_named(label)) is not None:
            return cls(kind=sign.kind, kmh=sign.kmh, number=sign.number)
        if (limit := limit_in_label(label)) is not None:
            return cls(kind=limit[0], kmh=limit[1])
        return cls()


class _Card(Record):
    format_version: int = FORMAT_VERSION
    architecture: Architecture
    channel_order: Literal["bgr"] = "bgr"
    threshold: float = Field(ge=0, le=1)
    """A classifier's best score below this is unknown, and a detector's is no box."""
    training: dict[str, Any] = Field(default_factory=dict)
    accuracy: dict[str, Any] = Field(default_factory=dict)
    """What the gate measured for each graph."""
    exported: tuple[Literal["fp16", "int8"], ...] = ()
    """The lower precisions that exports to this folder were asked for. It also keeps the others that its source had."""
    files: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each file of the folder."""

    @model_validator(mode="after")
    def _files_lie_in_the_folder(self) -> "_Card":
        if any(Path(name).name != name or name == ".." for name in self.files):
            raise ValueError("files must lie in the model folder itself")
        return self


class ClassifierCard(_Card):
    option: ClassVar[str] = "--model"

    role: Literal["classifier"] = "classifier"
    class_ids: tuple[int, ...]
    labels: tuple[str, ...]
    meanings: tuple[Meaning, ...]
    trained_threshold: float | None = Field(default=None, ge=0, le=1)
    """The threshold that training chose, if a user has replaced it."""
    rival_threshold: float = Field(default=1.0, gt=0, le=1)
    """A sign with a number is unknown if a second class scores this much, since either number might be right."""
    smallest_sign_px: int = Field(default=0, ge=0)
    """A sign that the detector finds is confirmed only once it is this large."""
    crop_margin: float = Field(default=CROP_MARGIN, ge=0, le=1)
    """The border that training crops had, as a share of a tight box."""
    least_border_px: int = Field(default=LEAST_BORDER_PX, ge=0)
    resize: Literal["bilinear_then_area"] = "bilinear_then_area"
    """How training crops were brought to the input size; see `edgecaps.core.image.crops.resize_crop`."""
    frames: tuple[str, ...] = ()
    """The formats of the folder's frame graphs, such as "1920x1080" or "1920x1080_nv12"."""
    town_boards: tuple[str, ...] = ("DE",)
    """The countries whose boards the classes for the start and end of a town were learnt from."""

    @model_validator(mode="after")
    def _one_label_a_class(self) -> "ClassifierCard":
        classes = getattr(self.architecture.head, "classes", 0)
        if not len(self.labels) == len(self.meanings) == len(set(self.class_ids)) == len(self.class_ids) == classes > 0:
            raise ValueError(f"the network has {classes} classes, and each needs one label and its own class id")
        return self

    @property
    def keeps_classes(self) -> bool:
        """Whether it was fine-tuned on folders that use its own class ids."""
        return bool(self.training.get("keeps_classes"))

    @property
    def leniency(self) -> float:
        """The share of its trained threshold to which a user has lowered it. A detector's bar falls with it."""
        return min(self.threshold / self.trained_threshold, 1.0) if self.trained_threshold else 1.0

    def with_threshold(self, threshold: float) -> "ClassifierCard":
        trained = self.threshold if self.trained_threshold is None else self.trained_threshold
        return self.model_copy(update={"threshold": threshold, "trained_threshold": trained})

    @property
    def knows_unreadable_limits(self) -> bool:
        return any(meaning.is_unreadable_limit for meaning in self.meanings)

    def reads_town_boards_of(self, country: str) -> bool:
        return country in self.town_boards and any(meaning.kind == "town" for meaning in self.meanings)

    def as_scores(self, output: Floats) -> Floats:
        """Return the network's output on a scale from 0 to 1, which class scores already have."""
        return output

    def values_in_use(self, scores: Floats) -> NDArray[np.bool_]:
        """Mark the values that can change a result, which for a classifier is all of them."""
        return np.ones(scores.shape, bool)


class DetectorCard(_Card):
    option: ClassVar[str] = "--detector"

    role: Literal["detector"] = "detector"

    @model_validator(mode="after")
    def _gives_boxes(self) -> "DetectorCard":
        if not isinstance(self.architecture.head, BoxHead):
            raise ValueError("a detector's head must be of the kind 'boxes'")
        return self

    @property
    def head(self) -> BoxHead:
        assert isinstance(self.architecture.head, BoxHead)
        return self.architecture.head

    def as_scores(self, output: Floats) -> Floats:
        """Return the network's output on a scale from 0 to 1, by the logistic function."""
        return 0.5 + 0.5 * np.tanh(output / 2)

    def values_in_use(self, scores: Floats) -> NDArray[np.bool_]:
        """Mark each cell's score, and the boxes of cells that see a sign. Empty cells' boxes are untrained noise."""
        cells = scores.reshape(-1, CELL_VALUES)
        in_use = (cells[:, [LOGIT]] >= SIGN_SCORE) | (np.arange(CELL_VALUES) == LOGIT)
        return np.asarray(in_use.reshape(scores.shape))


Card = ClassifierCard | DetectorCard
CardT = TypeVar("CardT", bound=Card)
_CARD: TypeAdapter[Card] = TypeAdapter(Annotated[Card, Field(discriminator="role")])


class _OldDetector(BaseModel):
    threshold: float = Field(ge=0, le=1)
    class_power: int = Field(default=2, ge=1, le=8)
    echo_lead: float | None = None
    training: dict[str, Any] = Field(default_factory=dict)


def card_from_fields(fields: dict[str, Any]) -> Card:
    """Return the card of any released format. Raises ValueError if the fields are not a card."""
    if fields.get("format_version") == 1:
        fields = _from_version_1(fields)
    if fields.get("format_version") == 2:
        fields = _from_version_2(fields)
    if fields.get("format_version") == 3:  # version 4 only allows more: unreadable limits, and any imported operator
        fields = fields | {"format_version": 4}
    if fields.get("format_version") != FORMAT_VERSION:
        raise ValueError(f"format_version is {fields.get('format_version')!r}")
    return _CARD.validate_python(fields)


def _from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had one card for both roles, and knew a class's meaning only through its label."""
    if isinstance(Architecture.model_validate(fields.get("architecture")).head, BoxHead):
        kept = {key: value for key, value in fields.items() if key not in ("class_ids", "labels", "crop_margin")}
        return kept | {"format_version": 2, "role": "detector"}
    labels = TypeAdapter(list[str]).validate_python(fields.get("labels"))
    return fields | {"format_version": 2, "role": "classifier", "meanings": list(map(Meaning.of_label, labels))}


def _from_version_2(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 2 had a fingerprint for each frame graph, and judged a box by a power of its class score.

    A detector's threshold is raised to be as strict without its own power. Its old settings stay on record.
    """
    fields = fields | {"format_version": 3}
    if fields.get("role") == "detector":
        old = _OldDetector.model_validate(fields)
        fields = {key: value for key, value in fields.items() if key not in ("class_power", "echo_lead")}
        raised = old.threshold * joint_scores(1.0, _USUAL_CLASS_SCORE) / _USUAL_CLASS_SCORE**old.class_power
        fields["threshold"] = round(min(raised, max(old.threshold, _HIGHEST_RAISED_THRESHOLD)), 4)
        fields["training"] = old.training | {"settings_of_version_2": old.model_dump(exclude={"training"})}
    if isinstance(fields.get("frames"), dict):
        fields["frames"] = list(fields["frames"])
    return fields
