"""Losses. A classifier's come one for each crop, and a target of `NO_CLASS` marks a crop of none of the classes."""

import torch
from torch import Tensor
from torch.nn import functional

from edgecaps.core.model.cells import CELL_VALUES, LOGIT

NO_CLASS = -1
HEAT, BOX, COUNTED = 0, slice(1, CELL_VALUES), CELL_VALUES
"""A target cell holds its heat, its box as a cell gives it, and 1, or 0 if its score is to be ignored."""
_LEANING_LENGTH = 0.35
_EMPTY_WEIGHT = 6
"""Training patches are far richer in signs than a road is."""


def _one_hot(targets: Tensor, classes: int) -> Tensor:
    return (targets[:, None] == torch.arange(classes, device=targets.device)).float()


def margin_loss(lengths: Tensor, targets: Tensor) -> Tensor:
    """The paper's loss. With no class, every capsule is to be short, which is what lets a threshold refuse it."""
    present = _one_hot(targets, lengths.shape[1])
    return (present * (0.9 - lengths).relu().square() + 0.5 * (1 - present) * (lengths - 0.1).relu().square()).sum(1)


def leaning_loss(lengths: Tensor) -> Tensor:
    """Have a crop of no class lean to one capsule, which stays far below any threshold.

    A weight limit leans to "no vehicles". So it is unknown, and yet differs from a speed limit that cannot be read.
    """
    return (_LEANING_LENGTH - lengths).relu().square()


def cross_entropy(probabilities: Tensor, targets: Tensor) -> Tensor:
    """With no class, the target is the uniform distribution."""
    classes = probabilities.shape[1]
    wanted = _one_hot(targets, classes) + (targets == NO_CLASS)[:, None] / classes
    return -(wanted * probabilities.clamp_min(1e-30).log()).sum(1)


def box_loss(cells: Tensor, targets: Tensor) -> Tensor:
    """Return CenterNet's focal loss on centres (Zhou and others 2019), plus an L1 loss on the boxes near them."""
    logits, heat, counted = cells[..., LOGIT], targets[..., HEAT], targets[..., COUNTED]
    chance = logits.sigmoid()
    centres = (heat == 1) * counted
    missed = -functional.logsigmoid(logits) * (1 - chance) * centres
    imagined = -functional.logsigmoid(-logits) * chance.square() * (1 - heat) ** 4 * counted * _EMPTY_WEIGHT
    near = heat * (heat > 0.3)
    misplaced = (cells[..., BOX] - targets[..., BOX]).abs() * cells.new_tensor([0.5, 0.5, 2, 2])
    return (missed + imagined).sum() / centres.sum().clamp_min(1) + (misplaced.sum(-1) * near).sum() / (near.sum() + 1)
