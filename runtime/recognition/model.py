"""A model folder together with the backend that runs it."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, Generic, TypeVar

from edgecaps.core.closing import Closing
from edgecaps.core.errors import ModelChangedError
from edgecaps.core.model.cards import CardT
from edgecaps.core.model.folder import ModelFolder
from edgecaps.runtime.backends.base import Backend
from edgecaps.runtime.backends.choice import PrecisionChoice, open_backend

_Self = TypeVar("_Self", bound="Model[Any]")


class Model(Closing, Generic[CardT]):
    def __init__(self, folder: ModelFolder[CardT], backend: Backend) -> None:
        self.folder, self.card, self.backend = folder, folder.card, backend

    @staticmethod
    @abstractmethod
    def open_folder(path: Path | str | None) -> ModelFolder[CardT]: ...

    @classmethod
    def load(
        cls: type[_Self],
        model: Path | str | None = None,
        *,
        backend: str = "auto",
        precision: PrecisionChoice = "auto",
        threads: int | None = None,
    ) -> _Self:
        """Load a model, and check that it gives its stored results on this machine.

        Args:
            model: A model folder. Without it, the model inside the package.
            backend: "auto", "tensorrt", "onnxruntime" or "torch". A named one never falls back.
            precision: "auto", "fp32", "fp16" or "int8". Likewise.
            threads: For a CPU. The default is up to 4.

        Raises:
            ModelError: If the folder is missing or damaged, or lacks that precision.
            BackendError: If the backend cannot run here.
        """
        while True:
            folder = cls.open_folder(model)
            try:
                return cls(folder, open_backend(folder, backend, precision, threads))
            except ModelChangedError:
                continue  # an export has just finished there

    def close(self) -> None:
        self.backend.close()
