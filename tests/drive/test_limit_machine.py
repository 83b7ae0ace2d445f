"""The state machine of the limit in force, for every country and class, and its files of rules."""

import functools
import itertools
import json
import math
import random
from pathlib import Path
from typing import get_args

import pytest

from edgecaps.core.errors import InputError
from edgecaps.core.model.folder import open_classifier
from edgecaps.runtime.drive.limit.machine import Forgetting, Limit, PassedSign, Passing, Turn, step
from edgecaps.runtime.drive.limit.rules import Vehicle, countries, load_rules

NO_RULES, GERMANY = load_rules(None), load_rules("de")
VEHICLES = get_args(Vehicle)
BOARDS = ("town", "town_end", "motorway", "motorway_end", "play_street", "play_street_end")
NUMBERS = (20, 30, 60, 80, 130)
PLATES = (None, None, None, "other", "lorries", "arrow", "wet", "hours")
FAULT, UNREADABLE = Forgetting("camera_fault"), PassedSign("unreadable")
TOWN, MOTORWAY, END, PLAY_STREET = map(PassedSign, ("town", "motorway", "end", "play_street"))
every_country = pytest.mark.parametrize("country", [None, *countries()])


def after(history, rules):
    happenings = (Passing((one,)) if isinstance(one, PassedSign) else one for one in history)
    return functools.reduce(lambda limit, happening: step(limit, happening, rules), happenings, Limit())


def limit(kmh, **more):
    return PassedSign("limit", kmh, **more)


def any_passing(rng):
    def sign():
        kind = rng.choice(["limit", "limit", "limit", "end", *BOARDS, "other", "unreadable"])
        numbered = (rng.choice(NUMBERS), rng.random() < 0.2, rng.choice(PLATES)) if kind in ("limit", "end") else ()
        return PassedSign(kind, *numbered, has_vanished=rng.random() < 0.1)

    return Passing(tuple(sign() for _ in range(rng.choice([1, 1, 2, 3]))))


def cases(country):
    """Yield the rules for each class, with seeded histories."""
    rng = random.Random(str(country))
    for vehicle, _ in itertools.product(VEHICLES, range(25)):
        others = [FAULT, Forgetting("timeout"), Turn()]
        history = [any_passing(rng) if rng.random() < 0.8 else rng.choice(others) for _ in range(rng.randrange(8))]
        yield load_rules(country, vehicle), history, rng


def rank(result):
    return math.inf if result.state == "unlimited" else result.kmh


@every_country
def test_a_number_was_passed_since_the_last_fault_or_is_in_the_rules(country):
    for rules, history, _ in cases(country):
        possible = {speed.kmh for speed in rules.implied.values()}
        for happening in itertools.takewhile(lambda one: not isinstance(one, Forgetting), reversed(history)):
            posted = [sign.posted for sign in getattr(happening, "signs", ()) if sign.kind == "limit"]
            possible |= {rules.speed_after(number, area).kmh for number in posted for area in ("town", "motorway")}
        result = after(history, rules)
        assert (result.state == "limit") == (result.kmh is not None)
        assert result.state == "unknown" or result.kmh in possible, history
        assert result.state == "unknown" or rank(result) <= rules.highest_kmh


@every_country
def test_no_gap_turn_or_doubtful_sign_ever_raises_the_limit(country):
    for rules, history, rng in cases(country):
        before = after(history, rules)
        if before.state == "unknown":
            continue
        number = rng.choice(NUMBERS)
        vanished = [PassedSign(kind, has_vanished=True) for kind in (*BOARDS, "end")]
        plated = [limit(number, plate_kind=kind) for kind in ("other", "arrow", "wet", "hours")]
        doubts = [FAULT, Turn(), UNREADABLE, limit(number, has_vanished=True), *vanished, *plated]
        for some in [*([one] for one in doubts), *(rng.choices(doubts, k=3) for _ in range(5))]:
            result = after([*history, *some], rules)
            assert result.state == "unknown" or rank(result) <= rank(before), (history, some)


@every_country
def test_the_order_on_a_pole_a_copy_across_the_road_and_other_signs_change_nothing(country):
    for rules, history, rng in cases(country):
        signs = any_passing(rng).signs
        expected = after([*history, Passing(signs)], rules).value
        for same in (signs[::-1], signs * 2, (*signs, PassedSign("other"))):
            assert after([*history, Passing(same)], rules).value == expected, (history, signs)


@every_country
def test_a_plain_limit_holds_and_a_conflict_or_an_unread_one_gives_unknown(country):
    for rules, history, _ in cases(country):
        assert after([*history, limit(20)], rules).value == ("limit", 32 if country == "GB" else 20, None)
        for doubt in (Passing((limit(60), limit(80))), UNREADABLE, FAULT):
            assert after([*history, doubt], rules).value == ("unknown", None, None)


def test_without_rules_nothing_is_known_after_an_end_or_a_board():
    for (_, history, _), kind in itertools.product(cases(None), ("end", *BOARDS)):
        assert after([*history, PassedSign(kind)], NO_RULES).state == "unknown"


@pytest.mark.parametrize(
    ("history", "value"),
    [
        ([limit(70), END], ("unknown", None, None)),
        ([TOWN], ("limit", 50, None)),
        ([Passing((limit(30), TOWN))], ("limit", 30, None)),
        ([TOWN, limit(70), END], ("limit", 50, None)),
        ([TOWN, limit(30), PassedSign("town_end")], ("limit", 100, None)),
        ([MOTORWAY, limit(120), END], ("unlimited", None, None)),
        ([MOTORWAY, FAULT, limit(120), END], ("unknown", None, None)),
        ([limit(30, zone=True), PLAY_STREET], ("limit", 5, None)),
        ([limit(30, zone=True), UNREADABLE, PLAY_STREET, PassedSign("play_street_end")], ("limit", 30, None)),
        ([limit(30, zone=True), PassedSign("end", 30, zone=True)], ("limit", 50, None)),
        ([MOTORWAY, PLAY_STREET, PassedSign("play_street_end")], ("limit", 50, None)),
        ([limit(100), limit(60, plate_kind="wet")], ("limit", 100, 60)),
        ([limit(100), limit(60, plate_kind="lorries"), PassedSign("end", 60)], ("limit", 100, None)),
        ([limit(50), limit(30, plate_kind="other")], ("limit", 30, None)),
        ([limit(50), FAULT, limit(70, plate_kind="other")], ("unknown", None, None)),
        ([limit(70, plate_kind="other")], ("limit", 70, None)),
        ([limit(70, has_vanished=True)], ("unknown", None, None)),
        ([TOWN, MOTORWAY, PassedSign("motorway_end")], ("unknown", None, None)),
        ([PassedSign("town_end"), MOTORWAY, PassedSign("motorway_end")], ("limit", 100, None)),
        ([MOTORWAY, limit(60, plate_kind="other")], ("limit", 60, None)),
    ],
)
def test_a_car_in_germany(history, value):
    assert after(history, GERMANY).value == value


@every_country
def test_a_doubtful_lower_sign_never_leaves_the_higher_limit(country):
    for rules, history, rng in cases(country):
        doubt = rng.choice([limit(20, has_vanished=True), limit(20, plate_kind="other")])
        assert after([*history, limit(60), doubt], rules).kmh in (None, rules.speed_after(20, None).kmh)


@every_country
def test_a_number_that_is_not_listed_gives_no_more_than_the_next_that_is(country):
    for rules in (load_rules(country, vehicle) for vehicle in VEHICLES):
        listed = {number for number, _ in rules.by_number}
        for number in set(range(5, max(listed, default=0), 5)) - listed:
            next_listed = min(other for other in listed if other > number)
            assert after([limit(number)], rules).kmh <= after([limit(next_listed)], rules).kmh


def test_the_end_of_a_rural_zone_is_not_taken_for_a_town():
    zone = [limit(60, zone=True), PassedSign("end", 60, zone=True)]
    assert after(zone, load_rules("NL")).state == "unknown"
    assert after([PassedSign("town_end"), *zone], load_rules("NL")).kmh == 80


def test_italy_s_motorway_board_gives_the_main_road_s_numbers_since_its_colour_is_not_read():
    assert [after([MOTORWAY], load_rules("IT", vehicle)).kmh for vehicle in VEHICLES] == [110, 100, 80, 100, 80, 70]
    assert after([MOTORWAY, limit(130)], load_rules("IT")).kmh == 130


def test_a_lorry_in_germany():
    lorry = load_rules("DE", "n3")
    assert after([MOTORWAY, limit(100)], lorry).kmh == 80
    assert after([MOTORWAY, limit(60, plate_kind="lorries")], lorry).kmh == 60


# As Annex II of Regulation (EU) 2021/1958 has them, for M1, M2, M3, N1, N2 and N3. Of a split class, the lower.
ANNEX = {
    "EE": {90: "90 90 90 90 S S", 110: "110 S S 110 S S", "play_street": "20 " * 6, "town_end": "90 90 90 90 S S"},
    "IE": {60: "60 " * 6, 80: "80 65 65 80 80 80", 100: "100 65 65 100 80 80", 120: "120 65 65 120 S S"},
    "GR": {
        90: "90 80 80 80 S S",
        110: "110 S S 90 S S",
        "motorway": "130 S S 100 S S",
        "town_end": "90 80 80 90 80 80",
    },
    "ES": {
        100: "100 90 80 80 80 80",
        120: "120 S 90 90 S S",
        "motorway": "120 S S 90 S S",
        "town_end": "90 80 80 80 80 80",
    },
    "FR": {
        80: "80 " * 6,
        90: "90 90 90 90 S 80",
        130: "130 S S 130 S S",
        "motorway": "130 S S 110 S S",
        "town": "50 " * 6,
    },
    "HR": {
        90: "90 90 90 90 S S",
        120: "120 S S 120 S S",
        "motorway": "130 S S 130 S S",
        "town_end": "90 80 80 90 80 80",
    },
}


@pytest.mark.parametrize("country", ANNEX)
def test_the_annex_s_values_in_all_six_classes(country):
    for sign, cells in ANNEX[country].items():
        for vehicle, cell in zip(VEHICLES, cells.split(), strict=True):
            expected = {"M": 100, "N": 90}[vehicle[0]] if cell == "S" else int(cell)
            passed = limit(sign) if isinstance(sign, int) else PassedSign(sign)
            assert after([passed], load_rules(country, vehicle)).kmh == expected, (sign, vehicle)


def test_an_unlisted_number_holds_up_to_the_class_s_highest_and_a_silent_board_sets_nothing():
    assert [after([limit(kmh)], load_rules("FR", "N3")).kmh for kmh in (45, 120)] == [45, 90]
    assert after([limit(110), MOTORWAY], load_rules("EE")).kmh == 110


def test_the_open_road_is_implied_only_where_the_model_reads_the_town_boards(built_in):
    def open_roads(card):
        return [after([PassedSign("town_end")], load_rules(code, card=card)).kmh for code in ("DE", "AT", "IT")]

    assert open_roads(built_in.card) == [100, 100, None]
    assert open_roads(open_classifier(Path(__file__).parents[1] / "released/0.3.0/model").card) == [100, None, None]


def test_britain_is_in_miles_and_its_national_limit_is_the_lower_one():
    result = after([limit(30)], load_rules("gb"))
    assert (result.kmh, result.posted, result.unit) == (48, 30, "mph")
    assert after([limit(30), END], load_rules("GB")).kmh in (None, 97)


def test_a_file_of_rules_is_used_and_a_bad_one_is_explained(tmp_path):
    path = tmp_path / "rules.json"
    path.write_text(json.dumps({"limits": {"motorway": {"kmh": 130}}}), encoding="utf-8-sig")
    assert after([MOTORWAY], load_rules(path)).kmh == 130
    assert after([TOWN], load_rules(path)).state == "unknown"
    for rules, message in (({"limits": {"town": {}}}, r"limits\.town\.kmh"), ({"limit": {}}, "limit")):
        path.write_text(json.dumps(rules))
        with pytest.raises(InputError, match=message):
            load_rules(path)
    with pytest.raises(InputError, match=r"no rules for UK.*GB, GR"):
        load_rules("UK")
    with pytest.raises(InputError, match="M1, M2"):
        load_rules("DE", "lorry")
