import numpy as np
import pytest
import torch

from edgecaps.training.loop.sampler import Sampler


def shares(sampler):
    return np.bincount(sampler.draw(200_000, torch.Generator().manual_seed(0)), minlength=5) / 200_000


@pytest.fixture
def sampler():
    return Sampler([np.array([0.1, 0.1, 0.4]), np.array([0.2, 0.2])], torch.device("cpu"))


def test_before_any_loss_the_chances_are_those_given(sampler):
    np.testing.assert_allclose(shares(sampler), [0.1, 0.1, 0.4, 0.2, 0.2], atol=0.005)


def test_a_hard_crop_gains_within_bounds_and_only_from_its_own_group(sampler):
    shares(sampler)
    for _ in range(30):
        sampler.note(torch.tensor([0, 0, 1, 2]), torch.tensor([0.0, 1000.0, 0.0, 0.0]))
    np.testing.assert_allclose(shares(sampler), [0.48, 0.024, 0.096, 0.2, 0.2], atol=0.005)
