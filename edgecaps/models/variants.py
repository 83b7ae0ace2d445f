"""The named architectures.

`baseline` and `multiscale` follow Chen and Deng 2019, and `mscnn` Sermanet and LeCun 2011. Where the papers are
silent, our readings are listed in docs/models.md.
"""

from collections.abc import Callable
from functools import partial

from edgecaps.core.errors import InputError
from edgecaps.core.model.architecture import (
    DETECTOR_INPUT_HW,
    INPUT,
    Architecture,
    BoxHead,
    CapsuleHead,
    Conv,
    LinearHead,
    MaxPool,
)
from edgecaps.core.model.cells import CELL_VALUES
from edgecaps.core.model.mountings import MOUNTING_LABELS

CLASSIFIERS = ("edge", "multiscale", "baseline", "mscnn", "linear")
PAPER = ("multiscale", "baseline", "mscnn")

Layers = list[Conv | MaxPool]


def _conv(
    name: str, sources: str, channels: int, kernel: int, stride: int = 1, *, width: float, relu: bool = True
) -> Conv:
    """As in the paper: no padding. Narrowed layers keep a multiple of 8 maps, the size of a primary capsule."""
    channels = max(8, round(channels * width / 8) * 8)
    return Conv(name=name, sources=tuple(sources.split()), channels=channels, kernel=kernel, stride=stride, relu=relu)


def _normed(conv: Conv, padding: int = 1) -> Conv:
    return conv.model_copy(update={"padding": padding, "batch_norm": True})


def _baseline(conv: Callable[..., Conv]) -> Layers:
    return [conv("features", INPUT, 256, 9), conv("primary", "features", 256, 9, 2, relu=False)]


def _multiscale(conv: Callable[..., Conv]) -> Layers:
    return [
        *(conv("a1", INPUT, 128, 3), conv("a2", "a1", 128, 7)),
        conv("b1", INPUT, 128, 9),
        *(conv("c1", INPUT, 128, 3), conv("c2", "c1", 128, 3), conv("c3", "c2", 128, 5)),
        conv("primary", "a2 b1 c3", 256, 9, 2, relu=False),
    ]


def _mscnn(conv: Callable[..., Conv]) -> Layers:
    return [
        conv("stage1", INPUT, 112, 5),
        MaxPool(name="pool1", sources=("stage1",), kernel=2),
        conv("stage2", "pool1", 112, 5),
        MaxPool(name="pool2", sources=("stage2",), kernel=2),
        MaxPool(name="skip", sources=("pool1",), kernel=3),
        conv("hidden", "skip pool2", 104, 4),  # the kernel covers the whole map: a dense layer
    ]


def _edge(conv: Callable[..., Conv]) -> Layers:
    """The three scales are a chain, so each reuses the work of the one before.

    The maps are 19, 9, 4 and 2 px wide, which the strides cover exactly: none is computed and then left unread.
    """
    return [
        _normed(conv("stem", INPUT, 32, 4, 2), padding=0),
        _normed(conv("detail", "stem", 64, 3)),
        _normed(conv("fine", "detail", 80, 3, 2), padding=0),
        _normed(conv("middle", "fine", 64, 3)),
        _normed(conv("coarse", "middle", 64, 3)),
        _normed(conv("merge", "fine middle coarse", 128, 3, 2), padding=0),
        _normed(conv("primary", "merge", 64, 3, relu=False), padding=0),
    ]


def classifier(name: str, classes: int, rounds: int = 3, width: float = 1.0) -> Architecture:
    """`linear` is the trunk of `edge` under a plain linear head. `width` scales the number of maps in each layer."""
    trunks = {"edge": _edge, "linear": _edge, "multiscale": _multiscale, "baseline": _baseline, "mscnn": _mscnn}
    if name not in trunks:
        raise InputError(f"There is no architecture {name!r}. Choose from: {', '.join(CLASSIFIERS)}.")
    head = (
        LinearHead(classes=classes)
        if name in ("linear", "mscnn")
        else CapsuleHead(classes=classes, primary_values=8, class_values=16 if name in PAPER else 8, rounds=rounds)
    )
    layers = tuple(trunks[name](partial(_conv, width=width)))
    if name in PAPER:
        return Architecture(name=name, input_hw=(28, 28), normalise="log_standardise", layers=layers, head=head)
    return Architecture(name=name, input_hw=(40, 40), normalise="log_balance", layers=layers, head=head)


def detector(width: float = 1.0) -> Architecture:
    """Fully convolutional, so it takes a picture of any size. Each position of its last layer sees 48 px.

    The pixels' square root spreads the dark levels, so that a sign at night keeps its edges in INT8. The stem's kernels
    do not overlap, so a CPU reads each pixel once. Each 1x1 layer narrows the maps before a large kernel reads them.
    """
    conv = partial(_conv, width=width)
    head = BoxHead(split=2, cell_px=4)
    layers = (
        _normed(conv("stem", INPUT, 64, 4, 4), padding=0),
        _normed(conv("colour", "stem", 32, 1), padding=0),
        _normed(conv("reduce", "colour", 96, 4, 2)),
        _normed(conv("before_shape", "reduce", 48, 1), padding=0),
        _normed(conv("shape", "before_shape", 64, 3)),
        _normed(conv("context", "shape", 64, 3)),
        _normed(conv("before_boxes", "context", 64, 1), padding=0),
        Conv(name="boxes", sources=("before_boxes",), channels=head.split**2 * CELL_VALUES, kernel=1, relu=False),
    )
    return Architecture(name="detector", input_hw=DETECTOR_INPUT_HW, normalise="sqrt", layers=layers, head=head)


def mounting(width: float = 1.0) -> Architecture:
    """It reads a limit's surroundings. Its input is just large enough to show what is on a plate."""
    conv = partial(_conv, width=width)
    layers = (
        _normed(conv("stem", INPUT, 16, 4, 2), padding=0),
        _normed(conv("fine", "stem", 32, 3, 2), padding=0),
        _normed(conv("middle", "fine", 32, 3)),
        _normed(conv("coarse", "middle", 48, 3, 2), padding=0),
        _normed(conv("symbols", "coarse", 96, 3, 2), padding=0),
        _normed(conv("whole", "symbols", 96, 4), padding=0),
    )
    head = LinearHead(classes=len(MOUNTING_LABELS))
    return Architecture(name="mounting", input_hw=(80, 80), normalise="log_standardise", layers=layers, head=head)
