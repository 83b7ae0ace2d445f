import json

import pytest

from edgecaps.core.errors import InputError
from edgecaps.evaluation.drives import Truth, read_truth, score_drive
from edgecaps.runtime import FrameResult, Header, LimitEvent, PassedEvent, Sign
from edgecaps.synthetic.demo.drive import DrawnDrive
from tests.support import LIMIT_50, PRIORITY, STOP, crop, edgecaps, save_video


def test_each_kind_of_mistake_is_counted_once(classifier):
    def passed(time_s, class_id):
        prediction = classifier.classify([crop(class_id)])[0]
        return PassedEvent(Header("", 0, time_s), Sign((0, 0, 1, 1), prediction, 1))

    def limit(time_s, kmh):
        return LimitEvent(Header("", 0, time_s), "limit" if kmh else "unknown", kmh, None, "sign", None)

    events = [passed(10, LIMIT_50), passed(11, LIMIT_50), passed(30, STOP), passed(70, STOP)]
    events += [
        limit(10, 50),
        limit(40, 70),
        limit(50, None),
        limit(100, 50),
        FrameResult(Header("", 0, 120), *[None] * 4),
    ]
    score = score_drive(events, Truth([(10, LIMIT_50), (30, PRIORITY), (50, STOP)], [(10, 50), (90, "unknown")]))
    assert (score.right, score.doubled, score.wrong, score.missed, score.false) == (1, 1, 1, 1, 1)
    assert (score.false_per_hour, score.limit_seconds, score.changes, score.changes_in_time) == (30, 100, 2, 2)
    assert (score.limit_right, score.limit_wrong, score.limit_unknown) == (0.3, 0.3, 0.4)
    assert (score.by_time.too_high, score.by_time.too_low) == (0.3, 0)


@pytest.mark.parametrize(
    "table",
    [
        "time_s,sign,limit\n2.5,speed limit 50,50\n62,stop,\n70,,unlimited\n",
        "My drive\r\n\r\nTime_s;Sign;Limit\r\n2,5;Speed Limit 50;50\r\n;;\r\n1:02;14;\r\n70;;Unlimited\r\n",
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, built_in, table):
    (path := tmp_path / "truth.csv").write_text(table, encoding="utf-8-sig", newline="")
    assert read_truth(path, built_in.card) == Truth([(2.5, LIMIT_50), (62, STOP)], [(2.5, 50), (70, "unlimited")])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,halt,", "no sign 'halt'"),
        ("soon,stop,", "time_s is 'soon'"),
        ("1,,fast", "limit"),
        ("#VALUE!,stop,", "#VALUE!"),
    ],
)
def test_a_bad_row_is_named(tmp_path, built_in, row, message):
    (path := tmp_path / "truth.csv").write_text(f"time_s,sign,limit\n{row}\n")
    with pytest.raises(InputError, match=f"line 2.*{message}"):
        read_truth(path, built_in.card)


def test_eval_scores_a_video_against_its_table(tmp_path):
    drive, table = DrawnDrive(), tmp_path / "truth.csv"
    video = save_video(tmp_path / "drive.avi", [drive.frame(number) for number in range(0, 117, 3)])
    table.write_text("time_s,sign,limit\n2.25,speed limit 50,50\n3.5,priority road,\n4,no entry,\n")
    score = json.loads(edgecaps("eval", "--drive", video, "--truth", table, "--json").stdout)
    assert (score["right"], score["missed"], score["false"], score["limit_wrong"]) == (2, 1, 0, 0)
    assert score["limit_right"] > 0.8
