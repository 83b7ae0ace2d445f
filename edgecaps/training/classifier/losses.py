"""A classifier's losses, one for each crop. A target of `NO_CLASS` marks a crop of none of the classes."""

import torch
from torch import Tensor

NO_CLASS = -1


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
