"""Dynamic routing between capsules (Sabour, Frosst and Hinton 2017), as used by Chen and Deng 2019.

The paper's equation 2 drops the square in the numerator of squash; its text needs it, so it is kept.
"""

import math

import torch
from torch import Tensor, nn

from edgecaps.core.architecture import SQUASH_EPSILON, CapsuleHead


def squash(capsules: Tensor) -> Tensor:
    """Shrink each vector along the last axis to a length below 1, keeping its direction."""
    squared = capsules.square().sum(-1, keepdim=True)
    return capsules * (torch.sqrt(squared + SQUASH_EPSILON) / (1 + squared))


def couplings(votes: Tensor, rounds: int) -> Tensor:
    """The couplings (batch, class, 1, capsule) that the last round uses; they sum to 1 over the classes."""
    batch, classes, capsules, _ = votes.shape
    logits = votes.new_zeros(batch, classes, 1, capsules)
    for _ in range(rounds - 1):
        parents = squash(logits.softmax(1) @ votes)  # (batch, class, 1, value)
        logits = logits + parents @ votes.transpose(2, 3)
    return logits.softmax(1)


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
        primary = squash(features.view(-1, capsules, values))
        votes = torch.einsum("bip,ipjv->bjiv", primary, self.weight).contiguous()  # (batch, class, capsule, value)
        # Gradients flow through the last round only.
        totals = (couplings(votes.detach(), self.rounds).transpose(2, 3) * votes).sum(2)
        squared = totals.square().sum(-1)
        return squared / (1 + squared)
