import numpy as np
import pytest

from edgecaps.core.folder import open_detector
from edgecaps.export.gate import judge


def faults(card, count, wrong, labelled=True):
    targets = np.arange(count) % 43
    source = np.eye(43)[targets] * 0.9 + 0.02
    candidate = source.copy()
    candidate[wrong, (targets[wrong] + 1) % 43] = 0.95
    return " ".join(judge(source, candidate, targets if labelled else None, card, "int8").faults)


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize(
    ("count", "lost", "fails"), [(200, 2, False), (200, 6, True), (12630, 20, False), (12630, 40, True)]
)
def test_a_drop_fails_only_beyond_the_limit_and_the_noise(built_in, count, lost, fails, labelled):
    assert ("top-1 falls" in faults(built_in.card, count, np.arange(lost), labelled)) == fails


def test_one_collapsed_class_fails_though_top1_holds(built_in):
    targets = np.concatenate([np.zeros(12000, int), np.full(6, 14)])
    source = np.eye(43)[targets] * 0.9
    candidate = source.copy()
    candidate[-5:, 0] = 0.95
    assert judge(source, candidate, targets, built_in.card, "int8").faults == (
        "the class 'stop' collapses from 6 right to 1",
    )


@pytest.mark.parametrize(
    ("spoil", "message"), [(lambda s: s * 0.8, "scores move"), (lambda s: s * np.nan, "not finite")]
)
def test_scores_that_shift_or_overflow_fail(built_in, spoil, message):
    source = np.eye(43) * 0.9
    assert message in judge(source, spoil(source), np.arange(43), built_in.card, "int8").faults[0]


def test_a_detector_whose_boxes_move_fails(built_in):
    card, cells = open_detector().card, np.zeros((2, 28, 32, 20), np.float32)
    cells[..., ::5] = -6
    cells[:, 3, :, 0] = 4
    moved = cells + np.tile([0, 1, 0, 0, 0], 4)
    assert not judge(cells, cells + 0.01, None, card, "int8").faults
    assert "cells that hold a sign" in judge(cells, moved, None, card, "int8").faults[0]
