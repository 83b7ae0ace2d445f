from unittest.mock import Mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from edgecaps.bench.stock import StockNetwork
from edgecaps.core.model.architecture import CapsuleHead
from edgecaps.models import fourier, variants
from edgecaps.models.capsules import ClassCapsules, couplings, squash
from edgecaps.models.network import Network
from edgecaps.training.classifier.losses import NO_CLASS, margin_loss
from tests.support import lively_network


def routed_by_the_equations(primary, weight, rounds):
    def squashed(s):
        return s @ s / (1 + s @ s) * s / np.linalg.norm(s)

    capsules, _, classes, _ = weight.shape
    u_hat = [[weight[i, :, j].T @ squashed(primary[i]) for j in range(classes)] for i in range(capsules)]
    b = np.zeros((capsules, classes))
    for _ in range(rounds):
        c = [np.exp(b[i]) / np.exp(b[i]).sum() for i in range(capsules)]
        v = [squashed(sum(c[i][j] * u_hat[i][j] for i in range(capsules))) for j in range(classes)]
        for i in range(capsules):
            for j in range(classes):
                b[i, j] += u_hat[i][j] @ v[j]
    return [np.linalg.norm(parent) for parent in v]


@given(capsules=st.integers(1, 6), classes=st.integers(2, 7), rounds=st.integers(1, 5), seed=st.integers(0, 99))
def test_routing_follows_the_equations_for_each_image_alone(capsules, classes, rounds, seed):
    torch.manual_seed(seed)
    layer = ClassCapsules(capsules * 4, CapsuleHead(classes=classes, primary_values=4, class_values=3, rounds=rounds))
    weight, primary = layer.weight.data.normal_(0, 1.5), torch.randn(3, capsules, 4)
    expected = [routed_by_the_equations(image.double().numpy(), weight.double().numpy(), rounds) for image in primary]
    np.testing.assert_allclose(layer(primary.flatten(1)).detach(), expected, atol=1e-4)


def test_each_capsule_shares_itself_out_among_the_classes():
    torch.manual_seed(0)
    shares = couplings(torch.randn(2, 3, 7), torch.randn(5, 3 * 7, 4), rounds=3)
    torch.testing.assert_close(shares.sum(0), torch.ones(2, 7))
    assert shares.std() > 0.05


@given(kernel=st.integers(1, 9), stride=st.integers(1, 3), taller=st.integers(0, 9), wider=st.integers(0, 9))
def test_fourier_convolution_gives_the_maps_and_gradients_of_the_direct_one(kernel, stride, taller, wider):
    torch.manual_seed(0)
    shapes = ((2, 3, kernel + taller, kernel + wider), (4, 3, kernel, kernel), (4,))
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    ours, direct = fourier.convolve(*inputs, stride), torch.conv2d(*inputs, stride)
    torch.testing.assert_close(ours, direct, atol=1e-4, rtol=1e-4)
    upstream = torch.randn_like(direct)
    gradients = [torch.autograd.grad(maps, inputs, upstream) for maps in (ours, direct)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_a_full_width_network_scores_a_batch_through_spectra_as_it_does_one_image_directly(monkeypatch):
    torch.manual_seed(0)
    network, pixels = Network(variants.classifier("multiscale", 43)).eval(), torch.randint(256, (32, 28, 28, 3))
    monkeypatch.setattr(fourier, "convolve", convolve := Mock(wraps=fourier.convolve))
    with torch.no_grad():
        torch.testing.assert_close(network(pixels)[:1], network(pixels[:1]), atol=1e-4, rtol=1e-3)
    assert convolve.call_count == 4


def test_squash_is_finite_at_zero_and_so_is_its_gradient():
    zero = torch.zeros(2, 8, requires_grad=True)
    squash(zero).sum().backward()
    assert squash(zero).eq(0).all()
    assert zero.grad.isfinite().all()


def test_margin_loss_by_hand():
    lengths = torch.tensor([[0.5, 0.3, 0.05]])
    assert margin_loss(lengths, torch.tensor([0])).item() == pytest.approx(0.4**2 + 0.5 * 0.2**2)
    assert margin_loss(lengths, torch.tensor([NO_CLASS])).item() == pytest.approx(0.5 * (0.4**2 + 0.2**2))


def test_the_papers_networks_have_the_papers_sizes():
    multiscale, baseline = variants.classifier("multiscale", 43), variants.classifier("baseline", 43)
    assert [multiscale.shapes()[name] for name in ("a2", "b1", "c3")] == [(128, 20, 20)] * 3
    assert baseline.shapes()["features"] == (256, 20, 20)
    for architecture in (multiscale, baseline):
        assert Network(architecture).head.weight.shape == (1152, 8, 43, 16)
    assert round(sum(p.numel() for p in Network(multiscale).parameters()) / 1e5) == 157
    assert multiscale.macs() == pytest.approx(883e6, rel=0.01)


def test_the_stock_form_computes_the_same_scores():
    network = lively_network(variants.classifier("multiscale", 5, width=0.1))
    pixels = torch.rand(3, 28, 28, 3) * 255
    torch.testing.assert_close(StockNetwork(network)(pixels), network(pixels), atol=1e-4, rtol=0)


def test_coloured_light_only_shifts_each_channel_of_the_small_classifier_s_input():
    network = Network(variants.classifier("edge", classes=5, width=0.25))
    offset = network.architecture.log_offset
    by_day = torch.rand(2, 40, 40, 3, generator=torch.Generator().manual_seed(0)) * 60 + 150
    under_sodium = (by_day + offset) * torch.tensor([0.1, 0.4, 0.9]) - offset
    change = network.normalise(under_sodium) - network.normalise(by_day)
    assert change.std((1, 2)).max() < 1e-3
    assert (change[..., 2] > change[..., 0] + 2).all()
