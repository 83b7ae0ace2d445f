import torch

from edgecaps.models import variants
from edgecaps.models.network import Network
from edgecaps.training.loop.optimisers import Optimisers
from edgecaps.training.loop.recipe import Recipe


def nudge(network, seed):
    torch.manual_seed(seed)
    for parameter in network.parameters():
        parameter.grad = torch.randn_like(parameter)


def test_a_kernel_moves_as_under_pytorchs_muon():
    network = Network(variants.detector(0.5))
    kernel = network.get_parameter("layers.shape.conv.weight")
    start = kernel.detach().flatten(1).clone()
    matrix = start.clone()
    ours = Optimisers(network, Recipe(arch="detector", optimiser="muon"))
    theirs = torch.optim.Muon([matrix], lr=0.01, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")
    for step in range(4):
        nudge(network, step)
        matrix.grad = kernel.grad.flatten(1).clone()
        ours.step(0.01)
        theirs.step()
    assert (kernel.detach().flatten(1) - matrix).norm() < 0.05 * (matrix - start).norm()


def test_restored_optimisers_take_the_same_next_step():
    first, second = (Network(variants.detector(0.3)) for _ in range(2))
    going, resumed = (Optimisers(network, Recipe(arch="detector", optimiser="muon")) for network in (first, second))
    nudge(first, 0)
    going.step(0.01)
    second.load_state_dict(first.state_dict())
    resumed.restore({name: value.clone() for name, value in going.state()})
    for network, optimisers in ((first, going), (second, resumed)):
        nudge(network, 1)
        optimisers.step(0.01)
    assert all(torch.equal(a, b) for a, b in zip(first.parameters(), second.parameters(), strict=True))
