"""Wide convolutions with large kernels, as products of spectra. It gives the same maps for a fraction of the work.

The maps are small, so each transform is two matrix products, which is faster here than `torch.fft`. Two identities
trim the rest. Rows use the frequencies k + 1/2, which all come in conjugate pairs, so only half are needed. And a
complex product takes three real ones (Gauss), of the real parts, the imaginary parts and the sums of both.
"""

import functools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

_GAUSS_FACTORS = ((1.0, 0.0), (0.0, 1.0), (1.0, 1.0))
"""From a real and an imaginary part to the three factors."""
_GAUSS_RESULT = ((1.0, -1.0, 0.0), (-1.0, -1.0, 1.0))
"""From the three products to a real and an imaginary part."""

_FEWEST_IMAGES, _FEWEST_CHANNELS = 32, 96
"""The kernels' transform is shared by the images of a batch, and the maps' by the channels. Fewer do not repay it."""


def is_faster(conv: nn.Conv2d, maps: Tensor) -> bool:
    """A GPU has fast convolutions of its own."""
    is_cpu = maps.device.type == "cpu"
    is_large = len(maps) >= _FEWEST_IMAGES and min(conv.in_channels, conv.out_channels) >= _FEWEST_CHANNELS
    return is_cpu and is_large and conv.padding == (0, 0) and conv.kernel_size[0] >= 3 * conv.stride[0]


def convolve(maps: Tensor, weight: Tensor, bias: Tensor | None, stride: int) -> Tensor:
    """Return what `conv2d` does for a square kernel without padding."""
    kernel = weight.shape[2]
    height, width = ((side - kernel) // stride + 1 for side in maps.shape[2:])
    signal, taps = _phases(maps, stride), _phases(weight, stride).transpose(2, 3).contiguous()
    period = (signal.shape[0] + signal.shape[0] % 2, signal.shape[1])
    # Running the kernel's transform the other way round conjugates it, which makes the convolution a correlation.
    products = _spectrum(signal, period, -1) @ _spectrum(taps, period, 1)
    columns, rows = _inverse(period, height, width)
    halfway = _times_each(columns, products.view(period[0] // 2, 3 * period[1], -1))
    result = (rows @ halfway.view(period[0], -1)).view(height, width, len(maps), len(weight))
    if bias is not None:
        result = result + bias
    return result.permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)


def _phases(maps: Tensor, stride: int) -> Tensor:
    """Return (row, column, batch, channel), with each square of stride x stride pixels as the channels of one."""
    if any(side % stride for side in maps.shape[2:]):
        maps = functional.pad(maps, (0, -maps.shape[3] % stride, 0, -maps.shape[2] % stride))
    batch, channels, height, width = maps.shape
    squares = maps.view(batch, channels, height // stride, stride, width // stride, stride)
    return squares.permute(2, 4, 0, 3, 5, 1).contiguous().flatten(3)


def _spectrum(maps: Tensor, period: tuple[int, int], sign: int) -> Tensor:
    """Take (row, column, batch, channel) to (frequency and factor, batch, channel)."""
    height, width, batch, channels = maps.shape
    rows, columns = _forward(period, height, width, sign)
    halfway = (rows @ maps.view(height, -1)).view(period[0] // 2, 2 * width, -1)
    return _times_each(columns, halfway).view(-1, batch, channels)


def _times_each(matrix: Tensor, stack: Tensor) -> Tensor:
    """`matrix @ stack` would first copy the whole stack into another order."""
    return torch.bmm(matrix.expand(len(stack), -1, -1), stack)


def _waves(period: tuple[int, int], height: int, width: int, sign: int) -> tuple[Tensor, Tensor]:
    """Return the complex waves (frequency, position) down the rows and along the columns."""
    down = torch.outer(torch.arange(period[0] // 2) + 0.5, torch.arange(height)).double() / period[0]
    along = torch.outer(torch.arange(period[1]), torch.arange(width)).double() / period[1]
    return torch.exp(sign * 2j * math.pi * down), torch.exp(sign * 2j * math.pi * along)


def _as_real(matrix: Tensor) -> Tensor:
    """Return (part, row, part, column): how a complex matrix acts on real and imaginary parts."""
    return torch.stack([torch.stack([matrix.real, -matrix.imag], 1), torch.stack([matrix.imag, matrix.real], 1)])


@functools.cache
@torch.inference_mode(False)
def _forward(period: tuple[int, int], height: int, width: int, sign: int) -> tuple[Tensor, Tensor]:
    down, along = _waves(period, height, width, sign)
    rows = torch.stack([down.real, down.imag], 1).flatten(0, 1)
    columns = torch.einsum("gp,pfqx->gfqx", torch.tensor(_GAUSS_FACTORS).double(), _as_real(along))
    return rows.float(), columns.reshape(3 * period[1], 2 * width).float()


@functools.cache
@torch.inference_mode(False)
def _inverse(period: tuple[int, int], height: int, width: int) -> tuple[Tensor, Tensor]:
    down, along = _waves(period, height, width, 1)
    columns = torch.einsum("pxqf,qg->pxgf", _as_real(along.T), torch.tensor(_GAUSS_RESULT).double())
    # The conjugate half that was left out doubles the real part and cancels the imaginary one.
    rows = torch.stack([down.real, -down.imag], 1).flatten(0, 1).T * 2 / math.prod(period)
    return columns.reshape(2 * width, 3 * period[1]).float(), rows.float()
