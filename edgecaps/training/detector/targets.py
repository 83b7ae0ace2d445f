"""The cells that a detector should give for a batch of patches, and its loss against them."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from edgecaps.core.model.cells import FOUND_PX, LOG_SIZE, LOGIT, LONGEST_SIDE, OFFSET, SIZE_UNIT_CELLS

_IGNORED_PX = (5.5, 48.0)
"""Around `FOUND_PX`, a sign may be found or not. If it is, its box must fit it, so that two levels agree on a sign."""
_FAINTEST = 2.0
"""A sign whose pixels deviate less than this may be found or not. Asking for it would teach imagining signs."""
_CENTRE_HEAT = 0.7
"""All cells this near a sign's centre are to fire, so that its score does not dip between two cells."""
_BOX_HEAT = 0.3
"""Cells this near it are to give its box."""
_EMPTY_HEAT = 0.02
_EMPTY_WEIGHT = 5
"""Training patches are far richer in signs than a road is."""
_OFFSET_WEIGHT, _SIZE_WEIGHT = 0.5, 2.0
"""A cell is about a quarter of a sign, so these make a pixel count the same in both."""


class Targets(NamedTuple):
    """Each has the shape (batch, row, column), and the last two have x and y after that."""

    heat: Tensor
    """1 at a sign's centre, falling to 0 around it."""
    is_counted: Tensor
    offsets: Tensor
    log_sizes: Tensor


def targets_for(patches: Tensor, boxes: Tensor, cell_px: int) -> Targets:
    """`patches` are square. `boxes` is (batch, sign, 4), where an unused place holds a box of no size."""
    side = patches.shape[1]
    middles = (boxes[..., :2] + boxes[..., 2:]) / 2
    sides = boxes[..., 2:] - boxes[..., :2]
    sizes = torch.maximum(sides.prod(-1).sqrt(), sides.amax(-1) / LONGEST_SIDE)
    matters = (sizes > _IGNORED_PX[0]) & (sizes < _IGNORED_PX[1])
    is_in_view = matters & (torch.minimum(middles, side - middles) > sides / 4).all(-1)
    is_wanted = is_in_view & (sizes >= FOUND_PX[0]) & (sizes <= FOUND_PX[1]) & (_contrasts(patches, boxes) > _FAINTEST)

    centres = (torch.arange(side // cell_px, device=boxes.device) + 0.5) * cell_px
    distances = middles[..., None] - centres  # (batch, sign, x or y, cell)
    spreads = (0.18 * sizes).clamp_min(2.6)[..., None, None]
    squares = (distances / spreads).square()
    across, down = torch.exp((squares.amin(-1, keepdim=True) - squares) / 2).unbind(2)
    heat, nearest = ((down * is_in_view[..., None])[..., None] * across[..., None, :]).max(1)
    across, down = (distances.abs() < sides[..., None] / 2 + 2).unbind(2)
    is_doubtful = ((down & (matters & ~is_wanted)[..., None])[..., None] & across[..., None, :]).any(1)

    patch_numbers = torch.arange(len(boxes), device=boxes.device)[:, None, None]
    cell_centres = torch.stack(torch.meshgrid(centres, centres, indexing="xy"), -1)
    return Targets(
        heat=heat.masked_fill(heat > _CENTRE_HEAT, 1),
        is_counted=~is_doubtful,
        offsets=(middles[patch_numbers, nearest] - cell_centres) / cell_px,
        log_sizes=(sides.clamp_min(1) / (SIZE_UNIT_CELLS * cell_px)).log()[patch_numbers, nearest],
    )


def _contrasts(patches: Tensor, boxes: Tensor) -> Tensor:
    """Return the deviation of the brightness in each box."""
    pixels = torch.arange(patches.shape[1], device=boxes.device) + 0.5
    columns, rows = ((pixels > boxes[..., :2, None]) & (pixels < boxes[..., 2:, None])).float().unbind(2)
    counts = (columns.sum(-1) * rows.sum(-1)).clamp_min(1)
    grey = sum(patches.unbind(-1)) / 3
    mean, mean_square = ((rows @ values * columns).sum(-1) / counts for values in (grey, grey * grey))
    return (mean_square - mean.square()).clamp_min(0).sqrt()


def box_loss(cells: Tensor, targets: Targets) -> Tensor:
    """Return CenterNet's focal loss on centres (Zhou and others 2019), plus an L1 loss on the boxes near them."""
    logits, heat = cells[..., LOGIT], targets.heat
    chance = logits.sigmoid()
    is_centre = (heat == 1) & targets.is_counted
    missed = -functional.logsigmoid(logits) * (1 - chance) * is_centre
    imagined = -functional.logsigmoid(-logits) * chance.square() * (1 - heat) ** 4 * targets.is_counted
    near = heat * (heat > _BOX_HEAT)
    misplaced = _OFFSET_WEIGHT * (cells[..., OFFSET] - targets.offsets).abs().sum(-1)
    misplaced = misplaced + _SIZE_WEIGHT * (cells[..., LOG_SIZE] - targets.log_sizes).abs().sum(-1)
    score_loss = (missed + _EMPTY_WEIGHT * imagined).sum() / is_centre.sum().clamp_min(1)
    return score_loss + (misplaced * near).sum() / (near.sum() + 1)


def worst_false_alarms(cells: Tensor, targets: Targets) -> Tensor:
    """Return each patch's highest score away from any sign."""
    is_empty = (targets.heat < _EMPTY_HEAT) & targets.is_counted
    return (cells[..., LOGIT].sigmoid() * is_empty).amax((1, 2))
