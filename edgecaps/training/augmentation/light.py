"""Light and weather. Images are (batch, BGR, height, width), from 0 to 1.

Most pictures get the changes of another day and another camera. A harsh one gets those of night or fog: light of any
colour, little contrast, and a camera whose infrared makes red paint nearly as bright as white.
"""

import torch
from torch import Tensor

from edgecaps.training.augmentation.dice import Dice

HARSH_SHARE = 0.33
_GREY_SHARE = 0.17
"""Many cameras give grey pictures, at least at night."""
_LUMA_BGR = (0.114, 0.587, 0.299)
_LEAST_CONTRAST = 3 / 255
"""Haze leaves at least this deviation. With less, rounding to bytes would wipe the picture out."""


def relight(images: Tensor, dice: Dice, is_harsh: Tensor, may_lose_colour: Tensor) -> Tensor:
    """Vary paint, saturation, the light's colour, gamma, gain, haze and sensor noise."""
    images = _fade(images, dice, is_harsh, may_lose_colour)
    tint = dice.factor(1.15, 3) * torch.lerp(torch.ones_like(is_harsh), _coloured_light(dice), is_harsh)
    brightness = images.mean((1, 2, 3), keepdim=True).clamp_min(0.02)
    # Gamma pivots on the mean and gain aims at a sane mean, so a dark picture is not pushed into pure black.
    usual_level = (brightness * dice.factor(2.0)).clamp(0.04, 0.8)
    level = torch.lerp(usual_level, 0.2 * dice.factor(3.3), is_harsh)
    images = images.clamp_min_(1e-4).div_(brightness).log_().mul_(dice.factor(1.4)).exp_().mul_(level * tint)

    # Haze takes the colour of the sky, of the lamps or of the windscreen, and can outweigh a sign's own colours.
    haze = dice.uniform(0.1, 0.82) * torch.lerp(dice.chance(0.24), dice.chance(0.7), is_harsh)
    contrast = images[:, 1:, ::3, ::3].std((2, 3), keepdim=True).mean(1, keepdim=True)
    haze = haze.minimum(1 - _LEAST_CONTRAST / (contrast + 1e-6)).clamp_min(0)
    veil = level * dice.uniform(0.9, 1.7) * dice.factor(1.25, 3) * tint**is_harsh
    images = images.mul_(1 - haze).add_(veil * haze)

    noise = dice.uniform(0, 0.035) * dice.chance(0.3) * level.sqrt() * (1 - haze * is_harsh)
    return images.addcmul_(dice.normal(images), noise).clamp_(0, 1)


def _fade(images: Tensor, dice: Dice, is_harsh: Tensor, may_lose_colour: Tensor) -> Tensor:
    """Sunlight and infrared both take red paint towards white, which is how the red channel sees it anyway."""
    is_infrared = dice.chance(0.5) * is_harsh * may_lose_colour
    bleach = dice.uniform(0.3, 0.85) * dice.chance(0.08).maximum(is_infrared)
    images = torch.lerp(images, images.maximum(images[:, 2:]), bleach)
    is_washed_out = (dice.chance(0.2) * may_lose_colour).maximum(is_infrared * dice.chance(0.6))
    saturation = torch.lerp(dice.uniform(0.7, 1.6), dice.uniform(0.2, 0.7), is_washed_out)
    return torch.lerp(images.mean(1, keepdim=True), images, saturation)


def _coloured_light(dice: Dice) -> Tensor:
    """Return gains with a mean of 1. Most are those of sodium, of brake lights, or of a camera that sees infrared."""
    warm = torch.cat([dice.uniform(-1.3, 0.2), dice.uniform(-1.3, 0), dice.uniform(0, 0.1)], 1)
    gains = torch.lerp(warm, dice.uniform(-0.5, 0.5, 3), dice.chance(0.35)).exp()
    return gains / gains.mean(1, keepdim=True)


def sometimes_grey(images: Tensor, dice: Dice, may_lose_colour: Tensor) -> Tensor:
    blue, green, red = torch.split(images, 1, dim=1)
    luma = (blue * _LUMA_BGR[0]).add_(green, alpha=_LUMA_BGR[1]).add_(red, alpha=_LUMA_BGR[2])
    return torch.lerp(images, luma, dice.chance(_GREY_SHARE) * may_lose_colour)
