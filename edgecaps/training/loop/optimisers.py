"""AdamW, with Muon for the convolutions of the project's own small networks."""

import math
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, nn

from edgecaps.training.loop.recipe import Recipe

_MOMENTUM = 0.95
_NEWTON_SCHULZ = ((3.4445, -4.775, 2.0315),) * 5
_ADAM_RMS = 0.2
"""An update of this size lets both optimisers share one learning rate."""


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with all singular values brought near 1."""
    matrix = matrix / (matrix.norm() + 1e-7)
    for linear, cubic, quintic in _NEWTON_SCHULZ:
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix


class Optimisers:
    """A network that is too small to fit its data gets much further with Muon (Jordan and others 2024).

    `torch.optim.Muon` takes no kernels, and works in bfloat16, which most CPUs must emulate.
    """

    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        kernels = [module.weight for module in network.modules() if isinstance(module, nn.Conv2d)]
        trunk = kernels[:-1] if recipe.arch == "detector" else kernels  # a detector's last kernel is its head
        self._kernels = trunk if recipe.optimiser == "muon" else []
        self._momenta = [torch.zeros_like(kernel) for kernel in self._kernels]
        self._others = [p for p in network.parameters() if not any(p is kernel for kernel in self._kernels)]
        self._adam = torch.optim.AdamW(self._others, weight_decay=recipe.weight_decay, fused=True)
        self._decay = recipe.weight_decay

    @torch.no_grad()
    def step(self, rate: float) -> None:
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        for kernel, momentum in zip(self._kernels, self._momenta, strict=True):
            assert kernel.grad is not None
            momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
            update = orthogonalised(kernel.grad.lerp(momentum, _MOMENTUM).flatten(1))
            size = rate * _ADAM_RMS * math.sqrt(max(update.shape))
            kernel.mul_(1 - rate * self._decay).sub_(update.view(kernel.shape), alpha=size)

    def state(self) -> Iterable[tuple[str, Tensor]]:
        for index, moments in self._adam.state_dict()["state"].items():
            yield from ((f"optimiser/{index}/{name}", value) for name, value in moments.items())
        yield from ((f"muon/{index}", momentum) for index, momentum in enumerate(self._momenta))

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        # The fused optimiser walks a parameter and its moments in memory order, so they must share one layout.
        moments = {
            index: {"step": tensors[f"optimiser/{index}/step"]}
            | {
                name: torch.empty_like(p).copy_(tensors[f"optimiser/{index}/{name}"])
                for name in ("exp_avg", "exp_avg_sq")
            }
            for index, p in enumerate(self._others)
        }
        self._adam.load_state_dict({"state": moments, "param_groups": self._adam.state_dict()["param_groups"]})
        for index, momentum in enumerate(self._momenta):
            momentum.copy_(tensors[f"muon/{index}"])
