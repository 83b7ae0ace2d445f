import json

import pytest

from edgecaps import evaluate_model
from edgecaps.core.errors import InputError
from edgecaps.evaluation.drives.truth import Truth, read_truth
from edgecaps.synthetic.demo.drive import DrawnDrive
from tests.support import LIMIT_50, STOP, edgecaps, save_video

LABELS = {LIMIT_50: "speed limit 50", STOP: "stop"}


def score(folder, truth, seconds, limits=(), passed=(), kmh=None, header=lambda time_s: {}, unit="km/h", **options):
    """Scores a log with a frame each second. `kmh` gives the speed at a time."""
    frame = {"frame": 0, "captured_ns": 0, "dropped": 0, "latency_ms": 1, "signs": [], "rejected": []}
    lines = [("frame", at, frame | ({"speed_kmh": kmh(at)} if kmh else {})) for at in range(seconds + 1)]
    for at, number in limits:
        fields = {"state": "limit" if number else "unknown", "kmh": number, "conditional_kmh": None, "unit": unit}
        lines.append(("limit", at, fields | {"cause": "sign", "track_id": None}))
    for at, class_id in passed:
        sign = {"box_xyxy": [0, 0, 1, 1], "class_id": class_id, "label": LABELS[class_id], "score": 1, "top": []}
        lines.append(("passed", at, sign | {"track_id": int(at)}))
    with (folder / "run.jsonl").open("w") as log:
        for kind, at, fields in sorted(lines, key=lambda line: line[1]):
            start = {"type": kind, "format_version": 1, "source": "a.mp4", "time_s": at}
            print(json.dumps(start | header(at) | fields), file=log)
    (folder / "truth.csv").write_text(truth)
    return evaluate_model(drive=folder / "run.jsonl", truth=folder / "truth.csv", **options)


def test_each_kind_of_mistake_is_counted_once_and_named(tmp_path):
    truth = "time_s,sign,limit\n10,speed limit 50,50\n30,priority road,\n50,stop,\n90,,unknown\n"
    passed = [(10, LIMIT_50), (11, LIMIT_50), (30, STOP), (70, STOP)]
    result = score(tmp_path, truth, 120, [(10, 50), (40, 70), (50, None), (100, 50)], passed)
    assert (result.right, result.doubled, result.wrong, result.missed, result.false) == (1, 1, 1, 1, 1)
    assert (result.false_per_hour, result.limit_seconds, result.changes, result.changes_in_time) == (30, 100, 2, 2)
    assert (result.limit_right, result.limit_wrong, result.limit_unknown) == (0.3, 0.3, 0.4)
    assert (result.by_time.too_high, result.by_time.too_low, result.verdict) == (0.3, 0, None)
    assert "0:50.0 stop: missed" in result.mistakes_in_words()


@pytest.mark.parametrize(("kmh", "late_s", "is_in_time"), [(50, 1.9, True), (50, 2.5, False), (5, 6, True)])
def test_a_sign_is_in_time_within_two_seconds_or_ten_metres(tmp_path, kmh, late_s, is_in_time):
    result = score(tmp_path, "time_s,sign,limit\n5,stop,50\n", 20, [(0, 50)], [(5 + late_s, STOP)], lambda _: kmh)
    [outcome] = result.sign_outcomes
    assert (outcome.outcome, outcome.delay_s, outcome.is_in_time) == ("right", pytest.approx(late_s), is_in_time)


ROUTE = "time_s;sign;limit;Road;Dark\n0;;50;Urban;no\n4000;;100;non-urban;\n8000;;130;motorway;yes\n"


@pytest.mark.parametrize(
    ("limits", "seconds", "passes", "objection"),
    [
        ([(0, 50), (4000, 100), (8000, 130)], 12_000, True, None),
        ([(0, None), (1000, 50), (4000, 100), (8000, 130)], 12_000, False, None),  # 92% in all, but 75% in towns
        ([(0, 50), (4000, 100), (8000, 130)], 11_000, True, "steady enough"),
        ([(0, 50), (4000, 100), (8000, 130)], 8_500, True, "6% of it is motorway"),
    ],
)
def test_the_verdict_follows_the_regulation(tmp_path, limits, seconds, passes, objection):
    verdict = score(tmp_path, ROUTE, seconds, limits, kmh=lambda _: 120).verdict
    assert (verdict.passes, verdict.counts) == (passes, objection is None)
    assert objection is None or objection in " ".join(verdict.objections)
    assert verdict.in_darkness.total == pytest.approx((seconds - 8000) / 0.03)


@pytest.mark.parametrize("times", [range(8), [f"14:05:{second:02}" for second in range(40)]])
def test_motion_that_does_not_cover_the_drive_gives_a_fault_and_no_share_of_distance(tmp_path, times):
    (tmp_path / "speeds.csv").write_text("time_s,speed_kmh\n" + "".join(f"{time},65\n" for time in times))
    result = score(tmp_path, "time_s,sign,limit\n0,,50\n", 30, [(0, 50)], motion=tmp_path / "speeds.csv")
    assert (result.by_distance, result.verdict, "motion covers" in result.faults[0]) == (None, None, True)


@pytest.mark.parametrize("cells", [("limit", "60"), ("limit", "97"), ("limit_kmh", "97"), ("limit", "60 MPH")])
def test_a_truth_in_miles_is_read_as_the_sign_shows_it_or_in_kmh(tmp_path, cells):
    result = score(tmp_path, "time_s,sign,{}\n0,,{}\n".format(*cells), 10, [(0, 97)], unit="mph")
    assert result.limit_right == 1


def test_a_live_log_is_scored_by_the_time_of_day(tmp_path):
    def live(time_s):
        return {"time": f"2026-05-04T12:00:{time_s + 5:06.3f}+00:00"}

    truth = "time,sign,limit\n2026-05-04T14:00:25+02:00,stop,30\n"
    result = score(tmp_path, truth, 40, [(0, 50), (20, 30)], [(20, STOP)], header=live)
    assert (result.right, result.limit_right) == (1, 1)


def test_time_between_clips_is_no_part_of_the_drive(tmp_path):
    for name in ("20260504_120000.avi", "20260504_150000.avi"):
        save_video(tmp_path / name, [DrawnDrive().frame(number) for number in range(0, 117, 3)])
    (tmp_path / "truth.txt").write_text("time_s,sign,limit\n2.25,speed limit 50,50\n10802.25,speed limit 50,\n")
    result = evaluate_model(drive=tmp_path, truth=tmp_path / "truth.txt")
    assert (result.seconds, result.right) == (pytest.approx(7.6), 2)


@pytest.mark.parametrize(
    "table",
    [
        "time_s,sign,limit\n2.5,speed limit 50,50\n62,stop,\n70,,unlimited\n",
        "My drive\r\n\r\nTime_s;Sign;Limit\r\n2,5;Speed Limit 50;50\r\n;;\r\n1:02;14;\r\n70;;Unlimited\r\n",
        "time_s,sign,limit\n2.5,2.0,50.0\n62.0,14.0,\n70.0,,unlimited\n",
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, built_in, table):
    (path := tmp_path / "truth.csv").write_text(table, encoding="utf-8-sig", newline="")
    expected = Truth([(2.5, LIMIT_50), (62, STOP)], [(2.5, 50), (70, "unlimited")], [], [])
    assert read_truth(path, built_in.card) == expected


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
