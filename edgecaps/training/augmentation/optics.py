"""What comes between a sign and the sensor: shadows, stickers, the lens and the codec."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from edgecaps.training.augmentation.dice import Dice

SHAKEN_SHARE = 0.13
"""Of the crops: those that a bump in the road smears by up to a quarter of their side."""
_BLUR_TAPS = 9
_COARSE_COLOUR_SHARE = 0.25


def shade(images: Tensor, dice: Dice) -> Tensor:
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


def blur(images: Tensor, dice: Dice, is_harsh: Tensor, shaken: Tensor) -> Tensor:
    """Defocus, motion or in-camera sharpening, as one kernel an image."""
    count, _, size, _ = images.shape
    y = (torch.arange(_BLUR_TAPS, device=images.device) - _BLUR_TAPS // 2).view(1, 1, -1, 1).float()
    x = y.transpose(2, 3)
    angle = dice.uniform(0, math.pi)
    across = 0.2 + dice.uniform(0.1, 0.75) * dice.chance(0.3)
    across = across + dice.uniform(0, 0.6) * is_harsh  # in poor light, a camera smooths its noise away
    moving = dice.chance(0.16).maximum(shaken)
    across = torch.maximum(across, 0.4 * moving)
    along = across + torch.lerp(dice.uniform(0.2, 1.2), dice.uniform(1, 2.4), shaken) * moving
    u, v = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
    kernel = torch.exp(-0.5 * ((u / along).square() + (v / across).square()))
    kernel = (kernel / kernel.sum((2, 3), keepdim=True)).repeat_interleave(3, 0)
    padded = functional.pad(images, [_BLUR_TAPS // 2] * 4, mode="replicate")
    blurred = functional.conv2d(padded.flatten(0, 1)[None], kernel, groups=count * 3).view(count, 3, size, size)
    return torch.lerp(images, blurred, 1 - 2 * dice.chance(0.15) * (1 - shaken)).clamp(0, 1)


def coarsen_colour(images: Tensor, dice: Dice) -> Tensor:
    """Video keeps colour at half the resolution, and less in the dark, which takes the red out of a thin ring."""
    colour = images - images.mean(1, keepdim=True)
    coarse = functional.interpolate(functional.avg_pool2d(colour, 4), colour.shape[2:], mode="bilinear")
    return (images + (coarse - colour) * dice.chance(_COARSE_COLOUR_SHARE)).clamp(0, 1)
