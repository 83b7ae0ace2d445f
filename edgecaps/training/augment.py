"""What other cameras, boxes and weather do to a crop, applied to whole batches as tensors."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_BLUR_TAPS = 7
_ROUGH_SHARE, _CUT_SHARE = 0.22, 0.17
"""Of the boxes: those that are loose or off-centre, and those that cut into the sign on every side."""
_SKEWED_SHARE, _MOST_SKEW_RAD = 0.24, 0.74
"""Of the round signs: those that hang crooked, or are seen from close beside them through a wide lens."""
_CLIPPED_SHARE = 0.09
"""Of the boxes: those of which the frame's edge takes one side."""
_SYMBOL_REACH = 0.5
"""Digits and pictograms end this far from a crop's centre, as a share of half its side. No box may hide them."""
_GREY_SHARE = 0.2
_LUMA_BGR = (0.114, 0.587, 0.299)


class Dice:
    """One random value for each image of a batch, shaped to broadcast over (batch, channel, height, width)."""

    def __init__(self, count: int, generator: torch.Generator) -> None:
        self.count, self.generator = count, generator

    def uniform(self, low: float, high: float, channels: int = 1) -> Tensor:
        unit = torch.rand(self.count, channels, 1, 1, generator=self.generator, device=self.generator.device)
        return low + (high - low) * unit

    def factor(self, most: float, channels: int = 1) -> Tensor:
        """From 1 / most to most."""
        return self.uniform(-math.log(most), math.log(most), channels).exp()

    def chance(self, probability: float) -> Tensor:
        return (self.uniform(0, 1) < probability).float()

    def normal(self, like: Tensor) -> Tensor:
        return torch.randn(like.shape, generator=self.generator, device=like.device)


def augment(crops: Tensor, size: int, generator: torch.Generator, needs_colour: Tensor, may_skew: Tensor) -> Tensor:
    """Turn uint8 (batch, any, any, 3) into float (batch, size, size, 3), from 0 to 255.

    Nothing is mirrored, since that changes the class. Crops marked in `needs_colour` are never made grey or pale.
    Only those in `may_skew` are turned far, since that makes one arrow another.
    """
    dice = Dice(len(crops), generator)
    skewed = dice.chance(_SKEWED_SHARE) * may_skew.view(-1, 1, 1, 1)
    images = _reframe(crops.permute(0, 3, 1, 2).float() / 255, size, dice, skewed)
    may_lose_colour = ~needs_colour.view(-1, 1, 1, 1)
    images = _expose(_blur(_shade(images, dice), dice), dice, may_lose_colour)
    luma = (images * images.new_tensor(_LUMA_BGR).view(1, 3, 1, 1)).sum(1, keepdim=True)
    images = torch.lerp(images, luma, dice.chance(_GREY_SHARE) * may_lose_colour)
    return (images * 255).round().permute(0, 2, 3, 1).contiguous()


def augment_gently(crops: Tensor, size: int, generator: torch.Generator) -> Tensor:
    """Like `augment`, for networks that only meet GTSRB's own boxes: the box moves little, and no crop turns grey."""
    dice = Dice(len(crops), generator)
    images = _reframe(crops.permute(0, 3, 1, 2).float() / 255, size, dice, skewed=dice.chance(0), gently=True)
    images = _blur(_shade(images, dice), dice)
    images = _expose(images, dice, may_lose_colour=dice.chance(1))
    return (images * 255).round().permute(0, 2, 3, 1).contiguous()


def _reframe(images: Tensor, size: int, dice: Dice, skewed: Tensor, gently: bool = False) -> Tensor:
    """Turn, shear and move the box. The rough boxes are as tight, loose or off-centre as a poor detector's."""
    rough, cut = dice.chance(0 if gently else _ROUGH_SHARE), dice.chance(0 if gently else _CUT_SHARE) * (1 - skewed)
    zoom = torch.lerp(dice.uniform(0.84 if gently else 0.8, 1.12), dice.uniform(0.68, 1.45), rough)
    reach = 0.1 + rough * (0.08 + 0.6 * (zoom - 1).clamp_min(0))
    zoom = torch.lerp(zoom, dice.uniform(0.5, 0.74), cut)
    reach = torch.minimum(reach, 0.04 + 0.6 * (zoom - _SYMBOL_REACH).clamp_min(0) + (1 - cut))
    rough = rough * (1 - cut)
    angle, shear = dice.uniform(-0.2, 0.2) * (1 + 0.4 * rough), dice.uniform(-0.12, 0.12) * (1 + rough)
    aspect = dice.factor(1.1) ** (1 + rough)
    wide, tall = zoom * aspect, zoom / aspect
    clipped = dice.chance(0 if gently else _CLIPPED_SHARE) * (1 - cut) * (1 - rough) * dice.uniform(-0.23, 0.23)
    wide = wide * (1 - clipped.abs())
    rows = [
        *(wide * angle.cos(), wide * (shear - angle.sin()), reach * dice.uniform(-1, 1) + clipped),
        *(tall * angle.sin(), tall * angle.cos(), reach * dice.uniform(-1, 1)),
    ]
    matrices = _skews(dice, skewed) @ torch.cat(rows, 1).view(-1, 2, 3)
    grid = functional.affine_grid(matrices, [len(images), 3, size, size], align_corners=False)
    framed = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    # A loose box sees past the stored crop. Fill that with another crop's rim, lit like this one.
    outside = ((grid.abs().amax(-1).unsqueeze(1) - 1) * 12).clamp(0, 1) * dice.chance(0.6)
    other = framed.roll(1, 0)
    other = other * (framed.mean((1, 2, 3), keepdim=True) / (other.mean((1, 2, 3), keepdim=True) + 1e-3))
    return torch.lerp(framed, other.clamp(0, 1), outside * rough)


def _skews(dice: Dice, skewed: Tensor) -> Tensor:
    """Return (batch, 2, 2) matrices that turn each axis on its own, so that a disc's tight box stays the same."""
    across = dice.uniform(-_MOST_SKEW_RAD, _MOST_SKEW_RAD) * skewed
    down = (dice.uniform(-0.3, 0.3) + across * dice.uniform(-0.1, 0.6)) * skewed
    entries = [down.cos(), -across.sin(), down.sin(), across.cos()]
    return (torch.cat(entries, 1) / (across - down).cos()).view(-1, 2, 2)


def _shade(images: Tensor, dice: Dice) -> Tensor:
    """The edge of a shadow, a patch of glare, and a sticker or twig."""
    y = torch.linspace(-1, 1, images.shape[2], device=images.device).view(1, 1, -1, 1)
    x = y.transpose(2, 3)

    def distance_from_a_line() -> Tensor:
        angle = dice.uniform(0, 2 * math.pi)
        return x * angle.cos() + y * angle.sin() + dice.uniform(-0.7, 0.7)

    shadow = torch.sigmoid(distance_from_a_line() * dice.uniform(3, 25))
    images = images * (1 - shadow * dice.uniform(0.2, 0.7) * dice.chance(0.25))
    spot = (x - dice.uniform(-0.8, 0.8)).square() + (y - dice.uniform(-0.8, 0.8)).square()
    light = images.amax((1, 2, 3), keepdim=True)
    images = images + torch.exp(-spot * dice.uniform(3, 20)) * light * dice.uniform(0.2, 0.9) * dice.chance(0.12)
    across, down = (x - dice.uniform(-0.7, 0.7)).abs(), (y - dice.uniform(-0.7, 0.7)).abs()
    sticker = (across < dice.uniform(0.05, 0.2)) * (down < dice.uniform(0.05, 0.2)) * dice.chance(0.14)
    # A twig is thinner than the tape that crosses a sign out.
    twig = (distance_from_a_line().abs() < dice.uniform(0.015, 0.045)) * dice.chance(0.05)
    colour = light * dice.uniform(0.1, 1) * dice.factor(1.25, 3)
    return torch.lerp(images, colour, torch.maximum(sticker, twig)).clamp(0, 1)


def _blur(images: Tensor, dice: Dice) -> Tensor:
    """Defocus, motion or in-camera sharpening, as one kernel an image."""
    count, _, size, _ = images.shape
    y = (torch.arange(_BLUR_TAPS, device=images.device) - _BLUR_TAPS // 2).view(1, 1, -1, 1).float()
    x = y.transpose(2, 3)
    angle = dice.uniform(0, math.pi)
    across = 0.2 + dice.uniform(0.1, 0.75) * dice.chance(0.3)
    moving = dice.chance(0.22)
    across = torch.maximum(across, 0.4 * moving)
    along = across + dice.uniform(0.2, 1.2) * moving
    u, v = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
    kernel = torch.exp(-0.5 * ((u / along).square() + (v / across).square()))
    kernel = (kernel / kernel.sum((2, 3), keepdim=True)).repeat_interleave(3, 0)
    padded = functional.pad(images, [_BLUR_TAPS // 2] * 4, mode="replicate").reshape(1, count * 3, size + 6, size + 6)
    blurred = functional.conv2d(padded, kernel, groups=count * 3).view(count, 3, size, size)
    return torch.lerp(images, blurred, 1 - 2 * dice.chance(0.15)).clamp(0, 1)


def _expose(images: Tensor, dice: Dice, may_lose_colour: Tensor) -> Tensor:
    """Faded paint, saturation, white balance, gamma, gain, haze and sensor noise."""
    # Sunlight bleaches red paint towards white, which is how the red channel sees it anyway.
    images = torch.lerp(images, torch.maximum(images, images[:, 2:]), dice.uniform(0.3, 0.85) * dice.chance(0.08))
    grey = images.mean(1, keepdim=True)
    washed_out = dice.chance(0.2) * may_lose_colour
    saturation = torch.lerp(dice.uniform(0.7, 1.6), dice.uniform(0.2, 0.7), washed_out)
    images = torch.lerp(grey, images, saturation).clamp_min(1e-4) * dice.factor(1.15, 3)
    brightness = grey.mean((2, 3), keepdim=True).clamp_min(0.02)
    # Gamma pivots on the mean and gain aims at a sane mean, so a dark crop is not pushed into pure black.
    target = (brightness * dice.factor(2.0)).clamp(0.04, 0.8)
    images = torch.exp((images / brightness).log() * dice.factor(1.4)) * target
    # Haze takes the colour of the sky or of a tinted windscreen, and can then outweigh the sign's own colours.
    veil = target * dice.uniform(0.9, 1.7) * dice.factor(1.25, 3)
    images = torch.lerp(images, veil, dice.uniform(0.1, 0.82) * dice.chance(0.24))
    noise = dice.uniform(0, 0.035) * dice.chance(0.3) * target.sqrt()
    return (images + dice.normal(images) * noise).clamp(0, 1)
