"""Losses. A classifier's come one for each crop, and a target of `NO_CLASS` marks a crop of none of the classes."""

import torch
from torch import Tensor
from torch.nn import functional

NO_CLASS = -1
_EMPTY_WEIGHT = 6
"""Training patches are far richer in signs than a road is."""


def _one_hot(targets: Tensor, classes: int) -> Tensor:
    return (targets[:, None] == torch.arange(classes, device=targets.device)).float()


def margin_loss(lengths: Tensor, targets: Tensor) -> Tensor:
    """The paper's loss. With no class, every capsule is to be short, which is what lets a threshold refuse it."""
    present = _one_hot(targets, lengths.shape[1])
    return (present * (0.9 - lengths).relu().square() + 0.5 * (1 - present) * (lengths - 0.1).relu().square()).sum(1)


def cross_entropy(probabilities: Tensor, targets: Tensor) -> Tensor:
    """With no class, the target is the uniform distribution."""
    classes = probabilities.shape[1]
    wanted = _one_hot(targets, classes) + (targets == NO_CLASS)[:, None] / classes
    return -(wanted * probabilities.clamp_min(1e-30).log()).sum(1)


def box_loss(cells: Tensor, targets: Tensor) -> Tensor:
    """CenterNet's focal loss on centres (Zhou, Wang and Kraehenbuehl 2019), and an L1 loss on the boxes near them.

    A target cell holds the heat, the four box values, and 0 where the cell is to be ignored, else 1.
    """
    logits, heat, counted = cells[..., 0], targets[..., 0], targets[..., 5]
    chance, centres = logits.sigmoid(), (heat == 1).float()
    missed = -functional.logsigmoid(logits) * (1 - chance) * centres
    imagined = -functional.logsigmoid(-logits) * chance.square() * (1 - heat) ** 4 * counted * _EMPTY_WEIGHT
    near = heat * (heat > 0.3)
    misplaced = (cells[..., 1:] - targets[..., 1:5]).abs() * cells.new_tensor([0.5, 0.5, 2, 2])
    return (missed + imagined).sum() / centres.sum().clamp_min(1) + (misplaced.sum(-1) * near).sum() / (near.sum() + 1)
