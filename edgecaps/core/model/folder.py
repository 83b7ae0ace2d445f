"""A model folder: `model.json` and the files that it vouches for by hash. Nothing in it is executed or unpickled."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Literal, TypeVar

from pydantic import ValidationError

from edgecaps.core.errors import ModelChangedError, ModelError
from edgecaps.core.files.whole import sha256
from edgecaps.core.model.architecture import first_problem
from edgecaps.core.model.cards import FORMAT_VERSION, Card, ClassifierCard, DetectorCard, card_from_fields
from edgecaps.core.model.mountings import MOUNTING_LABELS

BUILT_IN = Path(__file__).resolve().parents[2] / "pretrained"

CARD = "model.json"
WEIGHTS = "weights.safetensors"
CALIBRATION = "calibration.json"
SELF_CHECK = "self_check.safetensors"
LABELS = "labels.txt"
DETECTOR = "detector"
"""The subfolder for a detector that goes with the classifier."""
MOUNTING = "mounting"
"""The subfolder for the network that tells zones and plates."""
COMPANIONS = (DETECTOR, MOUNTING)

Precision = Literal["fp32", "fp16", "int8"]
Target = Literal["cpu", "tensorrt"]
PRECISIONS: tuple[Precision, ...] = ("fp32", "fp16", "int8")

_Card_co = TypeVar("_Card_co", bound=Card, covariant=True)


def graph_name(precision: Precision, target: Target = "cpu") -> str:
    """Return a graph's file name. INT8 has two forms, because each runtime refuses or crawls through the other's."""
    return f"int8_{target}.onnx" if precision == "int8" else f"{precision}.onnx"


GRAPH_PRECISIONS: dict[str, Precision] = {
    graph_name("fp32"): "fp32",
    graph_name("fp16"): "fp16",
    graph_name("int8", "cpu"): "int8",
    graph_name("int8", "tensorrt"): "int8",
}
MODEL_FILES = (CARD, WEIGHTS, CALIBRATION, SELF_CHECK, *GRAPH_PRECISIONS)


def staged_name(name: str, digest: str) -> str:
    """Return the name under which a new file waits until the card that lists it has been written."""
    return f".{name}.{digest[:16]}.staged"


@dataclass(frozen=True)
class ModelFolder(Generic[_Card_co]):
    path: Path
    card: _Card_co

    def has(self, name: str) -> bool:
        return name in self.card.files

    def read(self, name: str) -> bytes:
        """Return a file's bytes. Raises ModelError if it is missing or does not match the hash in the card."""
        if not self.has(name):
            raise ModelError(f"The model in {self.path} has no {name}. {self._remedy(name)}")
        fault = ""
        # A write that was cut short leaves the file under its staged name. One under way may rename it at any time.
        for candidate in (name, staged_name(name, self.card.files[name]), name):
            try:
                data = (self.path / candidate).read_bytes()
            except OSError as error:
                fault = f"cannot read {name} ({error.strerror})"
                continue
            if sha256(data) == self.card.files[name]:
                return data
            fault = f"{name} does not match its hash in {CARD}"
        if open_folder(self.path).card.files != self.card.files:
            raise ModelChangedError(f"The model in {self.path} was exported again while it was read. Try again.")
        raise ModelError(f"The model folder {self.path} is damaged: {fault}. {self._remedy(name)}")

    def _remedy(self, name: str) -> str:
        if name == CALIBRATION:
            return "Copy the model folder again, or make new ranges with: edgecaps export --int8 --data DIR"
        if name not in (*GRAPH_PRECISIONS, SELF_CHECK):
            return "Copy the model folder again."
        flag = "" if GRAPH_PRECISIONS.get(name, "fp32") == "fp32" else f" --{GRAPH_PRECISIONS[name]}"
        return f"Run: edgecaps export --model {shlex.quote(str(self.path))}{flag}"


def open_folder(path: Path | str | None = None) -> ModelFolder[Card]:
    """Open a folder of either role, or the built-in classifier's. Raises ModelError if it holds no sound card."""
    path = BUILT_IN if path is None else Path(path)
    file = path / CARD
    if not file.is_file():
        raise ModelError(
            f"{path} is not a model folder: it has no {CARD}. "
            "Give the folder that `edgecaps train` or `edgecaps export` wrote."
        )
    try:
        fields = json.loads(file.read_text(encoding="utf-8-sig"))
        if not isinstance(fields, dict):
            raise ValueError("it holds no JSON object")
        if isinstance(version := fields.get("format_version"), int) and version > FORMAT_VERSION:
            raise ModelError(
                f"{path} has model format {version}, newer than the format {FORMAT_VERSION} that this edgecaps "
                "reads. Upgrade edgecaps."
            )
        return ModelFolder(path, card_from_fields(fields))
    except ValidationError as error:
        problem = first_problem(error)
        raise ModelError(f"{file} is damaged ({problem}). Copy the model folder again.") from error
    except ValueError as error:
        raise ModelError(f"{file} is damaged ({error}). Copy the model folder again.") from error


def open_classifier(path: Path | str | None = None) -> ModelFolder[ClassifierCard]:
    """Open a classifier's folder, or the built-in one."""
    folder = open_folder(path)
    if not isinstance(folder.card, ClassifierCard):
        raise ModelError(f"{folder.path} holds a detector, where a classifier is needed. Give a classifier's folder.")
    return ModelFolder(folder.path, folder.card)


def open_detector(path: Path | str | None = None) -> ModelFolder[DetectorCard]:
    """Open a detector's folder. Given a classifier's, open the detector stored with it, or else the built-in one."""
    folder = open_folder(path)
    if isinstance(folder.card, ClassifierCard):
        own = folder.path / DETECTOR
        folder = open_folder(own if own.exists() else BUILT_IN / DETECTOR)
    if not isinstance(folder.card, DetectorCard):
        raise ModelError(f"{folder.path} holds a classifier, where a detector is needed. Give a detector's folder.")
    return ModelFolder(folder.path, folder.card)


def open_mounting_reader(path: Path | str | None = None) -> ModelFolder[ClassifierCard]:
    """Open the network for zones and plates that is stored with a classifier, or else the built-in one."""
    own = (BUILT_IN if path is None else Path(path)) / MOUNTING
    folder = open_classifier(own if own.exists() else BUILT_IN / MOUNTING)
    if folder.card.labels not in (MOUNTING_LABELS, MOUNTING_LABELS[:4]):
        raise ModelError(f"{folder.path} does not tell zones and plates. Train it with --arch mounting, or remove it.")
    return folder
