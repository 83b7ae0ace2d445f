"""`eval --against`"""

import json
from pathlib import Path

import pytest

from edgecaps import evaluate_model, export_model
from edgecaps.evaluation.comparison import Case, Comparison
from tests.support import KEEP_RIGHT, NO_ENTRY, STOP, class_folders, edgecaps, save, scene

THREE_SIGNS = Path(__file__).parents[1] / "released/0.1.0"


def cases(gains, losses, origins):
    answers = [("stop", None)] * gains + [(None, "stop")] * losses
    return Comparison([Case(Path(), None, "stop", *pair, str(at % origins)) for at, pair in enumerate(answers)])


@pytest.mark.parametrize(
    ("gains", "losses", "origins", "verdict"),
    [
        (4, 0, 4, "no clear difference"),
        (12, 1, 13, "better"),
        (1, 12, 13, "worse"),
        (30, 20, 50, "no clear difference"),
        (60, 0, 2, "no clear difference"),
    ],
)
def test_a_difference_counts_only_beyond_chance_and_one_sign_s_frames_count_once(gains, losses, origins, verdict):
    assert cases(gains, losses, origins).verdict == verdict


def test_a_model_that_refuses_everything_is_worse_and_the_page_shows_what_it_lost(tmp_path):
    for number in range(8):
        save(tmp_path / f"scenes/{number:05d}.png", scene([(STOP, 40 + 9 * number, 50, 60)]))
    rows = (f"{n:05d}.png;{40 + 9 * n};50;{99 + 9 * n};109;{STOP}\n" for n in range(8))
    (tmp_path / "scenes/gt.txt").write_text("".join(rows))
    strict = export_model(output=tmp_path / "strict", threshold=1, engines=False).path
    options = ("--model", strict, "--against", "builtin", "--html", tmp_path / "page.html", "--json")
    result = json.loads(edgecaps("eval", "--data", tmp_path / "scenes", *options).stdout)
    assert (result["new_mistakes"], result["old_mistakes"], result["verdict"]) == (8, 0, "worse")
    assert (tmp_path / "page.html").read_text().count("data:image/") >= len(result["lost"]) == 8


def test_only_the_classes_that_both_know_are_compared(tmp_path):
    crops = class_folders(tmp_path, {"stop": STOP, "no entry": NO_ENTRY, "keep right": KEEP_RIGHT}, tracks=2, frames=2)
    result = evaluate_model(data=crops, against=THREE_SIGNS)
    assert (result.signs, result.left_out) == (4, 8)
