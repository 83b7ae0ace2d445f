"""The drive report and the pages of mistakes, in a real browser."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from edgecaps import Frames, InputError, Pipeline, evaluate_model
from edgecaps.reports.drive_page import DriveReport
from edgecaps.runtime.outputs.fan_out import Outputs
from edgecaps.synthetic.demo.drive import DrawnDrive, Post
from tests.pages import SCREENS, assert_nothing_is_cut, resize, text
from tests.support import (
    KEEP_RIGHT,
    NO_ENTRY,
    PRIORITY,
    STOP,
    crop,
    edgecaps,
    save,
    save_video,
    scene,
    start,
    wait_until,
)

DRIVE = DrawnDrive([Post("speed limit 30", 30, 3), Post("stop", 400, 3)])


def open_everywhere(browser, page):
    browser.get(page.as_uri())
    for width, height in SCREENS:
        resize(browser, width, height)
        assert_nothing_is_cut(browser, width)
    assert not browser.find_elements("css selector", "body i:not(.key i), script")
    return browser.find_element("tag name", "body").text


def test_the_demo_s_report_names_the_cause_of_each_change_with_its_picture(browser, tmp_path):
    edgecaps("run", "--demo", "--country", "DE", "--html", tmp_path / "drive.html")
    open_everywhere(browser, tmp_path / "drive.html")
    cards = browser.execute_script("return [...document.querySelectorAll('#stretches img')].map(image => image.alt)")
    assert [re.sub(r" \(.*", "", card) for card in cards] == [
        *("speed limit 50", "speed limit 130", "town", "speed limit 30, a zone", "end of speed limit 30, a zone"),
        *("end of town", "end of town", "speed limit 80", "end of all restrictions"),
    ]
    assert "speed limit 100not reached" in browser.execute_script("return signs.textContent")


def test_a_folder_s_report_names_the_damaged_clip(browser, tmp_path):
    (clips := tmp_path / "clips").mkdir()
    save_video(clips / "<i>first.avi", [DRIVE.frame(n) for n in range(0, 100, 3)])
    (clips / "<i>second.mp4").write_bytes(b"damaged")
    edgecaps("run", clips, "--html", tmp_path / "drive.html", status=1)
    shown = open_everywhere(browser, tmp_path / "drive.html")
    assert (
        "<i>first.avi" in text(browser, "stretches") and "<i>second.mp4" in shown.partition("Faults and bad clips")[2]
    )


def test_a_scored_drive_shows_the_truth_the_speed_and_the_shares_of_distance(browser, tmp_path):
    video = save_video(tmp_path / "a.avi", [DRIVE.frame(n) for n in range(0, 240, 3)])
    (tmp_path / "truth.csv").write_text("time_s,sign,limit\n2.5,speed limit 30,30\n4,,20\n")
    (tmp_path / "motion.csv").write_text("time_s,speed_kmh\n" + "".join(f"{n},43.2\n" for n in range(9)))
    score = evaluate_model(
        drive=video, truth=tmp_path / "truth.csv", motion=tmp_path / "motion.csv", html=tmp_path / "d.html"
    )
    assert score.by_distance.total == pytest.approx(12 * 5.4, abs=1)
    assert (score.by_distance.too_high, score.by_distance.too_low) == (pytest.approx(1.9 / 5.4, abs=0.02), 0)
    assert "too high" in open_everywhere(browser, tmp_path / "d.html")
    assert all(browser.find_elements("css selector", f"svg .{part}") for part in ("limit", "truth", "speed", "over"))


def test_a_drive_of_clips_has_their_own_times_a_gap_a_route_and_totals(browser, tmp_path):
    (clips := tmp_path / "clips").mkdir()
    for number, name in enumerate(("20260504_120000", "20260504_150000")):
        save_video(clips / f"{name}.avi", [DRIVE.frame(n) for n in range(0, 150, 3)])
        rows = (f"{at},{49 + number / 500 + at * 12 / 111_195},8\n" for at in range(6))
        (clips / f"{name}.csv").write_text("time_s,latitude,longitude\n" + "".join(rows))
    edgecaps("run", clips, "--one-drive", "--motion", "gps", "--html", tmp_path / "d.html")
    open_everywhere(browser, tmp_path / "d.html")
    assert re.fullmatch(r"Of 0:10 recorded, .* unknown for 0:05, .* over it for 0:05\.", text(browser, "totals"))
    assert "150000.avi, 0:00.0 to 0:02." in text(browser, "stretches") and "180:" not in text(browser, "stretches")
    assert [name.text for name in browser.find_elements("css selector", ".chart .clip")][1] == "20260504_150000.avi"
    counts = [len(browser.find_elements("css selector", f"svg .{part}")) for part in ("gap", "way", "post")]
    assert counts == [1, 4, 2]
    browser.find_elements("css selector", ".chart a rect")[-1].click()
    assert "30 km/h" in browser.find_element("css selector", ".card:target").text


def test_a_run_that_fails_says_so_and_a_recovery_is_no_fault(recogniser, tmp_path):
    def frames():
        yield from (DRIVE.frame(n) * (not 9 < n < 24) for n in range(30))
        raise InputError("The card was pulled.")

    pipeline = Pipeline(Frames(frames(), fps=10), recogniser)
    with pytest.raises(InputError), Outputs([DriveReport(tmp_path / "d.html", pipeline)]) as outputs:
        for event in pipeline:
            outputs.write(event)
    page = (tmp_path / "d.html").read_text()
    assert "The run failed, so this page ends early. The card was pulled." in page and "There were none" not in page
    assert ">1 fault<" in page and "covered or blinded, for 0." in page


def test_the_terminal_and_the_report_give_the_same_reasons_with_the_class_and_the_country(tmp_path):
    said = edgecaps("run", "--demo", "--country", "DE", "--vehicle", "N3", "--html", tmp_path / "d.html").stdout
    reasons = re.findall(r"in force: [^:]*: (.*)", said)
    assert any("130\u201d, which means 80 km/h for class N3 by the rules of DE" in reason for reason in reasons)
    assert all(reason in (tmp_path / "d.html").read_text() for reason in reasons)


def test_the_table_of_thresholds_for_crops_says_what_a_run_with_each_gives(tmp_path):
    rng = np.random.default_rng(0)
    for at in range(120):  # two signs in one crop, so that classes have rivals
        first, second = (crop(int(class_id)).astype(float) for class_id in rng.choice([18, 19, 20, 26, 27, 4, 5], 2))
        save(tmp_path / f"set/danger/{at}.png", ((first + second) / 2).astype(np.uint8))
    evaluate_model(data=tmp_path / "set", html=tmp_path / "e.html")
    for threshold in (0.3, 0.6):
        run = evaluate_model(data=tmp_path / "set", threshold=threshold).as_json()
        row = f"{threshold:.2f}<td>{run['accepted']:.2%}<td>{run['wrong_and_accepted']}\n"
        assert row in (tmp_path / "e.html").read_text()


def test_a_run_that_is_stopped_writes_its_report(tmp_path):
    with start("run", "--demo", "--loop", "--html", tmp_path / "drive.html") as process:
        wait_until(lambda: "in force" in process.stdout.readline(), "a limit")
        process.terminate()
        process.communicate()
    assert "<b>50 km/h</b>" in (tmp_path / "drive.html").read_text()


def test_each_mistake_in_scenes_has_one_cause_and_opens_to_its_scene(browser, tmp_path):
    save(tmp_path / "set/<i>a.png", scene([(STOP, 40, 50, 60), (KEEP_RIGHT, 200, 100, 80)]))
    save(tmp_path / "set/b.png", scene([(NO_ENTRY, 40, 50, 60), (PRIORITY, 200, 100, 60)]))
    rows = ("<i>a.png;40;50;99;109;17", "<i>a.png;200;100;225;179;38", "b.png;40;50;99;109;17", "b.png;150;9;160;19;17")
    (tmp_path / "set/gt.txt").write_text("\n".join(rows))
    result = json.loads(edgecaps("eval", "--data", tmp_path / "set", "--json", "--html", tmp_path / "e.html").stdout)
    assert [(one["cause"], one["true_label"], one["read_as"]) for one in result["mistakes"]] == [
        ("misread", "no entry", "stop"),
        ("badly_boxed", "keep right", "keep right"),
        ("no_box", "no entry", None),
        ("unlabelled_class", None, "priority road"),
    ]
    assert result["by_size"]["under 16 px"] == {"found": 0, "signs": 1}
    shown = open_everywhere(browser, tmp_path / "e.html")
    assert "<i>a.png" in shown and re.search(r"joint score is 0\.\d{3} or more", shown)
    browser.find_element("css selector", "figure a").click()
    assert browser.find_element("id", "scene-0").is_displayed()


def test_a_set_without_signs_or_reports_has_no_percentages(tmp_path):
    save(tmp_path / "set/a.png", scene([]))
    (tmp_path / "set/gt.txt").touch()
    result = evaluate_model(data=tmp_path / "set", html=tmp_path / "e.html")
    assert (result.recall, result.precision_at_iou50, "0.0%" in (tmp_path / "e.html").read_text()) == (
        None,
        None,
        False,
    )


def test_on_sicily_every_miss_is_shown_and_each_threshold_does_what_the_page_says(data, tmp_path):
    options = {
        "data": data / "Sicily",
        "names": Path(__file__).parents[2] / "recipes/sicily-names.csv",
        "precision": "int8",
    }
    result = evaluate_model(**options, html=tmp_path / "e.html")
    page, misses = (tmp_path / "e.html").read_text(), [one for one in result.mistakes if one.true_label]
    assert len(misses) == result.signs - result.by_threshold[result.threshold].right
    assert page.count('<figure><a href="#scene-') == len(result.mistakes)
    pattern = r'<a href="#(\w+)"><b>[^<]*</b></a>: \d+\.\s*<code>--threshold (\S+)</code>'
    pattern += r" finds (\d+) of these, and gives (\d+)"
    remedies = re.findall(pattern, page)
    lowered = {threshold: evaluate_model(**options, threshold=float(threshold)) for _, threshold, _, _ in remedies}
    assert remedies
    for cause, threshold, finds, costs in remedies:
        still = {(one.path, one.true_box_xyxy) for one in lowered[threshold].mistakes}
        assert sum(one.cause == cause and (one.path, one.true_box_xyxy) not in still for one in misses) == int(finds)
        wrong = lowered[threshold].by_threshold[float(threshold)].wrong
        assert wrong - result.by_threshold[result.threshold].wrong == int(costs)
