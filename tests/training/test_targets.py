import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from edgecaps.core.model.cells import cell_centres, decode_boxes
from edgecaps.training.detector.targets import targets_for

NOISE = torch.rand(1, 96, 96, 3, generator=torch.Generator().manual_seed(0)) * 255
UNUSED = (0, 0, 0, 0)


def targets(*boxes, patch=NOISE):
    return targets_for(patch, torch.tensor([[UNUSED, *boxes]], dtype=torch.float32), cell_px=4)


@given(x=st.floats(0, 66), y=st.floats(0, 66), width=st.floats(8, 30), height=st.floats(8, 30))
def test_a_box_that_training_encodes_is_the_box_that_the_runtime_decodes(x, y, width, height):
    box = (x, y, x + width, y + height)
    wanted = targets(box)
    rows, columns = np.nonzero((wanted.heat[0] == 1).numpy())
    cells = torch.cat([wanted.heat[..., None], wanted.offsets, wanted.log_sizes], -1)[0, rows, columns].numpy()
    assert len(cells) and wanted.is_counted.all()
    decoded = decode_boxes(cells, cell_centres(np.column_stack([columns, rows]), 4), 4)
    np.testing.assert_allclose(decoded, [box] * len(cells), atol=1e-3)


def test_each_of_two_signs_on_a_pole_gets_its_own_box():
    wanted = targets((40, 20, 52, 32), (36, 32, 56, 52))
    np.testing.assert_allclose(wanted.log_sizes[0, [6, 10], 11, 0].exp() * 16, [12, 20], rtol=1e-5)


def test_a_sign_that_is_invisible_too_small_or_half_outside_counts_neither_way():
    grey = torch.full_like(NOISE, 90)
    assert not targets((40, 40, 60, 60), patch=grey).is_counted[0, 12, 12]
    assert not targets((47, 47, 53, 53)).is_counted[0, 12, 12]
    assert not targets((-10, 40, 10, 60)).is_counted[0, 12, 0]
    assert targets().is_counted.all() and not targets().heat.any()
