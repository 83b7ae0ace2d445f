"""A network described as data. PyTorch and the ONNX writer both build from it, and a model folder stores it."""

from typing import Annotated, ClassVar, Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError, model_validator

INPUT = "input"
SQUASH_EPSILON = 1e-12
"""Keeps the gradient of a capsule's length finite at zero."""
DETECTOR_INPUT_HW = (224, 256)
"""A detector takes pictures of any size. It gets this one where a fixed size is needed, as in a TensorRT engine."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def first_problem(error: ValidationError) -> str:
    """Return the place and the nature of the first thing that is wrong with a record."""
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()


class Conv(Record):
    """A convolution over its sources, concatenated by channel."""

    kind: Literal["conv"] = "conv"
    name: str
    sources: tuple[str, ...]
    channels: PositiveInt
    kernel: PositiveInt
    stride: PositiveInt = 1
    padding: int = 0
    batch_norm: bool = False
    relu: bool = True

    @property
    def node_name(self) -> str:
        """The name of its Conv node in an ONNX graph. The layer's own name goes to its last node."""
        return f"{self.name}/conv" if self.relu else self.name


class MaxPool(Record):
    kind: Literal["max_pool"] = "max_pool"
    name: str
    sources: tuple[str]
    kernel: PositiveInt


class _ClassHead(Record):
    gpu_batch_sizes: ClassVar[tuple[int, ...]] = (1, 2, 4, 8, 16, 32)
    """The sizes that a GPU keeps ready. A batch is padded up to the next one, and split above the last."""
    cpu_batch_sizes: ClassVar[tuple[int, ...]] = (1, 32)
    """A CPU takes any size up to the last. These are the ones that the self-check tries."""


class CapsuleHead(_ClassHead):
    """Reads the last layer as primary capsules and routes them to one capsule a class."""

    kind: Literal["capsules"] = "capsules"
    classes: PositiveInt
    primary_values: PositiveInt
    class_values: PositiveInt
    rounds: PositiveInt


class LinearHead(_ClassHead):
    kind: Literal["linear"] = "linear"
    classes: PositiveInt


class Node(Record):
    """One ONNX operator, whose first output has its name. An input is an earlier node or one of the weights."""

    op: str
    name: str
    inputs: tuple[str, ...]
    outputs: PositiveInt = 1
    attributes: dict[str, int | float | str | tuple[int, ...] | tuple[float, ...] | tuple[str, ...]] = Field(
        default_factory=dict
    )


class ImportedHead(_ClassHead):
    """All of a network that was imported, from the pixels to the scores. Its architecture has no layers."""

    kind: Literal["imported"] = "imported"
    classes: PositiveInt
    nodes: tuple[Node, ...] = Field(min_length=1)
    convolutions: tuple[Conv, ...]
    macs: int
    takes_batches: bool = True
    """Whether its graph takes more than one image at a time."""


class BoxHead(Record):
    """Reads each position of the last layer as `split` x `split` cells that may each hold the centre of a sign."""

    gpu_batch_sizes: ClassVar[tuple[int, ...]] = (1, 2, 4, 8)
    cpu_batch_sizes: ClassVar[tuple[int, ...]] = (1,)

    kind: Literal["boxes"] = "boxes"
    split: PositiveInt
    cell_px: PositiveInt

    @property
    def stride_px(self) -> int:
        """The sides of the network's input are multiples of this."""
        return self.split * self.cell_px


class Outline(Protocol):
    """What a backend must know of a graph: one network's, or a whole frame's."""

    def input_shape(self) -> tuple[int, ...]: ...

    def output_shape(self) -> tuple[int, ...]: ...

    def batch_sizes(self, on_gpu: bool) -> tuple[int, ...]: ...

    def convolutions(self) -> list[Conv]: ...


class Architecture(Record):
    name: str
    input_hw: tuple[PositiveInt, PositiveInt]
    normalise: Literal["scale", "sqrt", "log_standardise", "log_balance", "imported"]
    log_offset: PositiveFloat = 8.0
    """It is added before the logarithm, so that sensor noise in black areas is not blown up."""
    variance_floor: PositiveFloat = 1e-3
    """It keeps a flat crop flat when the crop is standardised."""
    layers: tuple[Annotated[Conv | MaxPool, Field(discriminator="kind")], ...]
    head: CapsuleHead | LinearHead | BoxHead | ImportedHead = Field(discriminator="kind")

    @model_validator(mode="after")
    def _sources_come_first(self) -> "Architecture":
        if self.is_imported == bool(self.layers) or self.is_imported != (self.normalise == "imported"):
            raise ValueError("a network needs layers and a normalisation, unless `edgecaps import` made it")
        known = {INPUT}
        for layer in self.layers:
            if not layer.sources or not known.issuperset(layer.sources):
                raise ValueError(f"layer {layer.name} reads a layer that does not come before it")
            known.add(layer.name)
        return self

    @property
    def is_imported(self) -> bool:
        return isinstance(self.head, ImportedHead)

    @property
    def takes_batches(self) -> bool:
        return not isinstance(self.head, ImportedHead) or self.head.takes_batches

    def input_shape(self) -> tuple[int, ...]:
        return *self.input_hw, 3

    def batch_sizes(self, on_gpu: bool) -> tuple[int, ...]:
        if not self.takes_batches:
            return (1,)
        return self.head.gpu_batch_sizes if on_gpu else self.head.cpu_batch_sizes

    def convolutions(self) -> list[Conv]:
        """Return the convolutions that run in low precision. A detector's last one belongs to its head."""
        if isinstance(self.head, ImportedHead):
            return list(self.head.convolutions)
        trunk = self.layers[:-1] if isinstance(self.head, BoxHead) else self.layers
        return [layer for layer in trunk if isinstance(layer, Conv)]

    def shapes(self) -> dict[str, tuple[int, int, int]]:
        """Return (channels, height, width) of the input and of each layer."""
        shapes = {INPUT: (3, *self.input_hw)}
        for layer in self.layers:
            channels, height, width = shapes[layer.sources[0]]
            if isinstance(layer, MaxPool):
                shapes[layer.name] = (channels, height // layer.kernel, width // layer.kernel)
            else:
                height, width = ((n + 2 * layer.padding - layer.kernel) // layer.stride + 1 for n in (height, width))
                shapes[layer.name] = (layer.channels, height, width)
        return shapes

    def features(self) -> int:
        """Return how many values the last layer hands to the head."""
        channels, height, width = self.shapes()[self.layers[-1].name]
        return channels * height * width

    def output_shape(self) -> tuple[int, ...]:
        """Return the shape for one input: a score for each class, or a detector's (row, column, value)."""
        if not isinstance(self.head, BoxHead):
            return (self.head.classes,)
        channels, height, width = self.shapes()[self.layers[-1].name]
        return height, width, channels

    def macs(self) -> int:
        """Return the multiply-accumulates for one input, in convolutions, votes and routing."""
        if isinstance(self.head, ImportedHead):
            return self.head.macs
        shapes = self.shapes()
        total = 0
        for layer in self.layers:
            if isinstance(layer, Conv):
                channels, height, width = shapes[layer.name]
                total += sum(shapes[s][0] for s in layer.sources) * layer.kernel**2 * channels * height * width
        head = self.head
        if isinstance(head, CapsuleHead):
            votes = self.features() // head.primary_values * head.classes * head.class_values
            total += votes * (head.primary_values + 2 * head.rounds - 1)
        elif isinstance(head, LinearHead):
            total += self.features() * head.classes
        return total
