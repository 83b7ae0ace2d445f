"""The state machine of the limit in force, and its files of rules."""

import functools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgecaps.core.errors import InputError
from edgecaps.runtime.limit.machine import Forgetting, Limit, PassedSign, Passing, step
from edgecaps.runtime.limit.rules import NO_RULES, load_rules

GERMANY = load_rules("de")
BOARDS = ("town", "town_end", "motorway", "motorway_end", "play_street", "play_street_end")
numbers = st.sampled_from([20, 30, 60, 80, 130])
signs = st.one_of(
    st.builds(PassedSign, st.just("limit"), numbers, st.booleans(), st.booleans()),
    st.builds(PassedSign, st.just("end"), st.none() | numbers, st.booleans(), st.booleans()),
    st.builds(PassedSign, st.sampled_from([*BOARDS, "other", "unreadable"])),
)
passings = st.lists(signs, min_size=1, max_size=3).map(tuple).map(Passing)
histories = st.lists(passings | st.sampled_from([Forgetting("camera_fault"), Forgetting("timeout")]), max_size=8)
any_rules = st.sampled_from([NO_RULES, GERMANY])
thoroughly = settings(max_examples=200)


def after(history, rules):
    happenings = (Passing((one,)) if isinstance(one, PassedSign) else one for one in history)
    return functools.reduce(lambda limit, happening: step(limit, happening, rules), happenings, Limit())


def limit(kmh, **mounting):
    return PassedSign("limit", kmh, **mounting)


@thoroughly
@given(histories, any_rules)
def test_a_number_was_passed_since_the_last_fault_or_is_in_the_rules(history, rules):
    posted = {implied.kmh for implied in rules.limits.values()}
    for happening in reversed(history):
        if isinstance(happening, Forgetting):
            break
        posted |= {sign.kmh for sign in happening.signs if sign.kind == "limit" and not sign.plate}
    result = after(history, rules)
    assert (result.state == "limit") == (result.kmh is not None)
    assert result.state == "unknown" or result.kmh in posted


@thoroughly
@given(histories, numbers, any_rules)
def test_a_plain_limit_sets_the_limit_and_one_with_a_plate_leaves_it_alone(history, kmh, rules):
    before = after(history, rules)
    assert after([*history, limit(kmh)], rules).value == ("limit", kmh, None)
    assert after([*history, limit(kmh, plate=True)], rules).value == (before.state, before.kmh, kmh)


@thoroughly
@given(histories, passings, any_rules)
def test_the_order_on_a_pole_and_a_copy_across_the_road_change_nothing(history, passing, rules):
    expected = after([*history, passing], rules).value
    assert after([*history, Passing(passing.signs[::-1])], rules).value == expected
    assert after([*history, Passing(passing.signs * 2)], rules).value == expected


@thoroughly
@given(histories, any_rules)
def test_doubt_gives_unknown_and_other_signs_change_nothing(history, rules):
    for doubt in (Passing((limit(60), limit(80))), PassedSign("unreadable"), Forgetting("camera_fault")):
        assert after([*history, doubt], rules).value == ("unknown", None, None)
    assert after([*history, PassedSign("other")], rules) == after(history, rules)


@given(histories)
def test_without_rules_nothing_is_known_after_an_end_or_a_board(history):
    for kind in ("end", *BOARDS):
        assert after([*history, PassedSign(kind)], NO_RULES).state == "unknown"


TOWN, END = PassedSign("town"), PassedSign("end")


@pytest.mark.parametrize(
    ("history", "state", "kmh"),
    [
        ([limit(70), END], "unknown", None),
        ([TOWN], "limit", 50),
        ([Passing((limit(30), TOWN))], "limit", 30),
        ([TOWN, limit(70), END], "limit", 50),
        ([TOWN, limit(30), PassedSign("town_end")], "limit", 100),
        ([PassedSign("motorway"), limit(120), END], "unlimited", None),
        ([PassedSign("motorway"), Forgetting("camera_fault"), limit(120), END], "unknown", None),
        ([limit(30, zone=True), PassedSign("play_street")], "limit", 7),
        ([limit(30, zone=True), PassedSign("play_street"), PassedSign("play_street_end")], "limit", 30),
        ([limit(30, zone=True), PassedSign("end", 30, zone=True)], "limit", 50),
        ([limit(100), limit(60, plate=True), PassedSign("end", 60)], "limit", 100),
    ],
)
def test_germany(history, state, kmh):
    assert after(history, GERMANY).value == (state, kmh, None)


def test_a_file_of_rules_is_used_and_a_bad_one_is_explained(tmp_path):
    path = tmp_path / "rules.json"
    path.write_text(json.dumps({"limits": {"motorway": {"kmh": 130}}}), encoding="utf-8-sig")
    assert after([PassedSign("motorway")], load_rules(path)).kmh == 130
    assert after([TOWN], load_rules(path)).state == "unknown"
    for rules, message in (({"limits": {"town": {}}}, r"limits\.town\.kmh"), ({"limit": {}}, "limit")):
        path.write_text(json.dumps(rules))
        with pytest.raises(InputError, match=message):
            load_rules(path)
    with pytest.raises(InputError, match="no rules for XX"):
        load_rules("XX")
