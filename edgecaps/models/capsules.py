"""Dynamic routing between capsules (Sabour, Frosst and Hinton 2017), as used by Chen and Deng 2019.

The paper's equation 2 drops the square in the numerator of squash; its text needs it, so it is kept.
"""

import math

import torch
from torch import Tensor, nn

from edgecaps.core.model.architecture import SQUASH_EPSILON, CapsuleHead


def squash(capsules: Tensor) -> Tensor:
    """Shrink each vector along the last axis to a length below 1, keeping its direction."""
    squared = capsules.square().sum(-1, keepdim=True)
    return capsules * (torch.sqrt(squared + SQUASH_EPSILON) / (1 + squared))


def couplings(primary: Tensor, weight: Tensor, rounds: int) -> Tensor:
    """The couplings (class, batch, capsule) that the last round uses; they sum to 1 over the classes.

    `primary` is (batch, value, capsule), and `weight` (class, value x capsule, class value). The votes themselves are
    never formed: at the paper's size they take 3 MB an image, and moving them costs more than all the arithmetic.
    """
    logits = primary.new_zeros(len(weight), len(primary), primary.shape[2])
    for done in range(rounds - 1):
        parents = squash(_totals(primary, weight, logits.softmax(0) if done else None))
        wanted = (parents @ weight.transpose(1, 2)).view(-1, *primary.shape)  # what would agree best
        logits += wanted.mul_(primary).sum(2)
    return logits.softmax(0)


def _totals(primary: Tensor, weight: Tensor, shares: Tensor | None) -> Tensor:
    """Each class's sum of its votes (class, batch, class value). Without `shares`, all couplings are equal."""
    if shares is None:
        return torch.einsum("bi,jiv->jbv", primary.flatten(1), weight) / len(weight)
    return (shares[:, :, None] * primary).flatten(2) @ weight


class ClassCapsules(nn.Module):
    """Primary capsules in, the length of each class's capsule out."""

    def __init__(self, features: int, head: CapsuleHead) -> None:
        super().__init__()
        self.rounds = head.rounds
        capsules = features // head.primary_values
        # Couplings start at 1 / classes and the votes add up like a random walk. This deviation cancels both, so
        # the first lengths are near 0.1 for any number of capsules and classes, where squash still has a gradient.
        deviation = 0.37 * head.classes / math.sqrt(capsules * head.class_values)
        shape = (capsules, head.primary_values, head.classes, head.class_values)
        self.weight = nn.Parameter(torch.randn(shape) * deviation)

    def forward(self, features: Tensor) -> Tensor:
        capsules, values, _, _ = self.weight.shape
        primary = squash(features.view(-1, capsules, values)).transpose(1, 2).contiguous()
        weight = self.weight.permute(2, 1, 0, 3).flatten(1, 2)
        with torch.no_grad():  # gradients flow through the last round only
            shares = couplings(primary, weight, self.rounds) if self.rounds > 1 else None
        totals = _totals(primary, weight, shares).transpose(0, 1)
        squared = totals.square().sum(-1)
        return squared / (1 + squared)
