"""A model folder: `model.json` and the files that it vouches for by hash. Nothing in it is executed or unpickled."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import Field, ValidationError, model_validator

from edgecaps.core.architecture import Architecture, BoxHead, Record
from edgecaps.core.errors import ModelError
from edgecaps.core.files import sha256, write_whole

FORMAT_VERSION = 1
BUILT_IN = Path(__file__).resolve().parent.parent / "pretrained"

CARD = "model.json"
WEIGHTS = "weights.safetensors"
CALIBRATION = "calibration.json"
SELF_CHECK = "self_check.safetensors"
DETECTOR = "detector"
"""The subfolder for a detector that goes with the classifier."""

Precision = Literal["fp32", "fp16", "int8"]
Target = Literal["cpu", "tensorrt"]
PRECISIONS: tuple[Precision, ...] = ("fp32", "fp16", "int8")


def graph_name(precision: Precision, target: Target = "cpu") -> str:
    """INT8 comes in two forms, because each runtime refuses or crawls through the other's."""
    return f"int8_{target}.onnx" if precision == "int8" else f"{precision}.onnx"


class Card(Record):
    """The contents of `model.json`."""

    format_version: int = FORMAT_VERSION
    architecture: Architecture
    class_ids: tuple[int, ...] = ()
    labels: tuple[str, ...] = ()
    channel_order: Literal["bgr"] = "bgr"
    crop_margin: float = Field(default=0.1, ge=0, le=1)
    """The border, as a share of a tight box, that training crops had."""
    threshold: float = Field(ge=0, le=1)
    """A classifier's best score below this is unknown; a detector's is no box."""
    training: dict[str, Any] = Field(default_factory=dict)
    accuracy: dict[str, Any] = Field(default_factory=dict)
    """What the gate measured for each graph."""
    files: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _one_label_a_class(self) -> "Card":
        head = self.architecture.head
        classes = 0 if isinstance(head, BoxHead) else head.classes
        if not len(self.labels) == len(set(self.class_ids)) == len(self.class_ids) == classes:
            raise ValueError(f"the network has {classes} classes, and each needs one label and its own class id")
        if any(Path(name).name != name or name == ".." for name in self.files):
            raise ValueError("files must lie in the model folder itself")
        return self

    @property
    def is_detector(self) -> bool:
        return isinstance(self.architecture.head, BoxHead)


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    card: Card

    @classmethod
    def open(cls, path: Path | str | None = None) -> "ModelFolder":
        """Open a folder, or the built-in classifier."""
        path = BUILT_IN if path is None else Path(path)
        file = path / CARD
        if not file.is_file():
            raise ModelError(
                f"{path} is not a model folder: it has no {CARD}. "
                "Give the folder that `edgecaps train` or `edgecaps export` wrote."
            )
        try:
            fields = json.loads(file.read_text(encoding="utf-8-sig"))
            version = fields.get("format_version") if isinstance(fields, dict) else None
            if isinstance(version, int) and version > FORMAT_VERSION:
                raise ModelError(
                    f"{path} has model format {version}, newer than the format {FORMAT_VERSION} that this edgecaps "
                    "reads. Upgrade edgecaps."
                )
            if version != FORMAT_VERSION:
                raise ValueError(f"format_version is {version!r}")
            return cls(path, Card.model_validate(fields))
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
            raise ModelError(f"{file} is damaged ({problem}). Copy the model folder again.") from error
        except ValueError as error:
            raise ModelError(f"{file} is damaged ({error}). Copy the model folder again.") from error

    def detector(self) -> "ModelFolder":
        """The detector stored with this classifier, or else the built-in one."""
        own = self.path / DETECTOR
        return ModelFolder.open(own if own.exists() else BUILT_IN / DETECTOR)

    def has(self, name: str) -> bool:
        return name in self.card.files

    def read(self, name: str) -> bytes:
        """A file's bytes, checked against the hash in the card."""
        if not self.has(name):
            flag = {"fp16": " --fp16", "int8": " --int8"}.get(name[:4])
            remedy = f"Run: edgecaps export --model {self.path}{flag}" if flag else "Copy the model folder again."
            raise ModelError(f"The model in {self.path} has no {name}. {remedy}")
        try:
            data = (self.path / name).read_bytes()
        except OSError as error:
            raise ModelError(
                f"The model folder {self.path} is damaged: cannot read {name} ({error.strerror}). Copy it again."
            ) from error
        if sha256(data) != self.card.files[name]:
            raise ModelError(
                f"The model folder {self.path} is damaged: {name} does not match its hash in {CARD}. "
                "Copy the folder again, or export it anew."
            )
        return data


def write_folder(path: Path, card: Card, files: Mapping[str, bytes]) -> ModelFolder:
    """Make `path` hold exactly these model files. If killed midway, the card lists no file that is not as it says."""
    card = card.model_copy(update={"files": {name: sha256(data) for name, data in sorted(files.items())}})
    path.mkdir(parents=True, exist_ok=True)
    with FileLock(path / ".lock"):
        before = ModelFolder.open(path).card if (path / CARD).exists() else None
        if before is not None:
            unchanged = {name: digest for name, digest in before.files.items() if card.files.get(name) == digest}
            _write_card(path, before.model_copy(update={"files": unchanged}))
        for name, data in files.items():
            write_whole(path / name, data)
        _write_card(path, card)
        for name in set(before.files if before else ()) - set(files):
            (path / name).unlink(missing_ok=True)
    return ModelFolder(path, card)


def _write_card(path: Path, card: Card) -> None:
    write_whole(path / CARD, card.model_dump_json(indent=1).encode() + b"\n")
