"""Where a box lies around its sign, and how the sign hangs."""

import torch
from torch import Tensor
from torch.nn import functional

from edgecaps.training.augmentation.dice import Dice

_ROUGH_SHARE, CUT_SHARE = 0.22, 0.19
"""Of the boxes: those that are loose or off-centre, and those that cut into the sign on every side."""
SKEWED_SHARE, _MOST_SKEW_RAD = 0.3, 0.8
"""Of the round signs: those that hang crooked, or are seen from close beside them through a wide lens."""
_CLIPPED_SHARE = 0.09
"""Of the boxes: those of which the frame's edge takes one side."""
_SYMBOL_REACH = 0.5
"""Digits and pictograms end this far from a crop's centre, as a share of half its side. No box may hide them."""


def reframe(images: Tensor, size: int, dice: Dice, skewed: Tensor, cut: Tensor, gently: bool = False) -> Tensor:
    """Turn, shear and move the box. The rough boxes are as tight, loose or off-centre as a poor detector's."""
    rough = dice.chance(0 if gently else _ROUGH_SHARE)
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
