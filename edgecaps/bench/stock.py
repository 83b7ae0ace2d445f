"""What a user would do without edgecaps: capsules written the usual way, through plain `torch.onnx.export`."""

import logging
import tempfile
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from edgecaps.core.model.architecture import CapsuleHead
from edgecaps.models import variants
from edgecaps.models.capsules import squash
from edgecaps.models.network import Network


class StockNetwork(nn.Module):
    """The same weights and results as `network`, with one broadcast matmul for the votes, then multiply and sum."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        head = network.architecture.head
        assert isinstance(head, CapsuleHead)
        self.network, self.rounds = network, head.rounds
        # (capsule, class, class value, primary value)
        self.weight = nn.Parameter(network.get_parameter("head.weight").detach().permute(0, 2, 3, 1).contiguous())

    def forward(self, pixels: Tensor) -> Tensor:
        capsules, _, _, values = self.weight.shape
        primary = squash(self.network.forward_features(pixels).reshape(-1, capsules, values))
        votes = torch.matmul(self.weight, primary[:, :, None, :, None]).squeeze(-1)  # (batch, capsule, class, value)
        logits = torch.zeros_like(votes[..., :1])
        for number in range(self.rounds):
            parents = squash((logits.softmax(2) * votes).sum(1, keepdim=True))
            if number < self.rounds - 1:
                logits = logits + (votes * parents).sum(-1, keepdim=True)
        return parents.square().sum(-1).sqrt().squeeze(1)


def stock_graph(network: Network) -> bytes:
    """For a batch of one, taking float pixels."""
    example = torch.zeros(1, *network.architecture.input_hw, 3)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = Path(scratch) / "stock.onnx"
        torch.onnx.export(
            StockNetwork(network).eval(), (example,), path, input_names=["pixels"], external_data=False, verbose=False
        )
        return path.read_bytes()


def baseline_network() -> Network:
    """The yardstick for every speed ratio: the paper's network with three rounds. Weights do not affect its time."""
    return Network(variants.classifier("multiscale", classes=43, rounds=3)).eval()
