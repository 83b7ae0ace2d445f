import numpy as np
import pytest

from edgecaps.core.model.folder import open_detector
from edgecaps.export.gate import is_at_chance, judge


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


def test_many_changed_answers_fail_though_top1_holds(built_in):
    targets = np.arange(4300) % 43
    source, candidate = (np.eye(43)[targets] * 0.5 + np.eye(43)[(targets + 1) % 43] * 0.49 for _ in range(2))
    for scores, wrong in ((source, np.arange(430)), (candidate, np.arange(430, 860))):
        scores[wrong, (targets[wrong] + 1) % 43] = 0.51
    verdict = judge(source, candidate, targets, built_in.card, "int8")
    assert verdict.top1 == verdict.source_top1
    assert verdict.faults == ("20% of the answers change, where 5% may",)


def test_a_class_with_too_few_examples_does_not_count_as_tested(built_in):
    targets = np.array([0] * 9 + [1] * 2)
    scores = np.eye(43)[targets] * 0.9
    assert judge(scores, scores, targets, built_in.card, "int8").tested == {0}


@pytest.mark.parametrize(("right", "expected"), [(0, True), (10, True), (100, False)])
def test_a_model_is_at_chance_until_it_clearly_beats_the_most_frequent_class(right, expected):
    targets = np.arange(200) % 4
    scores = np.random.default_rng(0).random((200, 4))
    scores[np.arange(right), targets[:right]] = 2
    assert is_at_chance(scores, targets) == expected
