"""The augmentations of each kind of input. All take uint8 (batch, height, width, 3), and give floats from 0 to 255."""

from typing import NamedTuple

import torch
from torch import Tensor

from edgecaps.training.augmentation.dice import Dice
from edgecaps.training.augmentation.framing import CUT_SHARE, SKEWED_SHARE, reframe
from edgecaps.training.augmentation.light import HARSH_SHARE, relight, sometimes_grey
from edgecaps.training.augmentation.optics import SHAKEN_SHARE, blur, coarsen_colour, shade


class Allowances(NamedTuple):
    """For each crop of a batch, which changes would make it another class."""

    needs_colour: Tensor
    """It is never made grey or pale."""
    needs_rim: Tensor
    """Its box never cuts into it."""
    may_skew: Tensor
    """Only these are turned far, since that makes one arrow another."""


def augment(crops: Tensor, size: int, generator: torch.Generator, allowances: Allowances) -> Tensor:
    """Return crops of that size. Nothing is mirrored, since that changes the class."""
    dice = Dice(len(crops), generator)
    is_harsh = dice.chance(HARSH_SHARE)
    may_lose_colour = ~allowances.needs_colour.view(-1, 1, 1, 1)
    skewed = dice.chance(SKEWED_SHARE) * allowances.may_skew.view(-1, 1, 1, 1)
    cut = dice.chance(CUT_SHARE) * (1 - skewed) * ~allowances.needs_rim.view(-1, 1, 1, 1)
    images = reframe(_as_images(crops), size, dice, skewed, cut)
    images = coarsen_colour(blur(shade(images, dice), dice, is_harsh, shaken=dice.chance(SHAKEN_SHARE)), dice)
    images = relight(images, dice, is_harsh, may_lose_colour)
    return _as_pixels(sometimes_grey(images, dice, may_lose_colour))


def augment_gently(crops: Tensor, size: int, generator: torch.Generator) -> Tensor:
    """Like `augment`, for networks that only meet GTSRB's boxes by day: the box moves little, and no night falls."""
    dice = Dice(len(crops), generator)
    never, always = dice.chance(0), dice.chance(1)
    images = reframe(_as_images(crops), size, dice, skewed=never, cut=never, gently=True)
    images = blur(shade(images, dice), dice, is_harsh=never, shaken=never)
    return _as_pixels(relight(images, dice, is_harsh=never, may_lose_colour=always))


def vary_light(pictures: Tensor, generator: torch.Generator) -> Tensor:
    """Change the light alone, so that everything keeps its place."""
    dice = Dice(len(pictures), generator)
    always = dice.chance(1)
    images = relight(_as_images(pictures), dice, dice.chance(HARSH_SHARE), may_lose_colour=always)
    return _as_pixels(sometimes_grey(images, dice, may_lose_colour=always))


def _as_images(pixels: Tensor) -> Tensor:
    return pixels.permute(0, 3, 1, 2).contiguous().float().div_(255)


def _as_pixels(images: Tensor) -> Tensor:
    return images.mul_(255).round_().permute(0, 2, 3, 1).contiguous()
