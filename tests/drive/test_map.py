"""The limit of the user's own map, beside that of the signs."""

import pytest

from edgecaps import InputError, LimitEvent, OverLimitEvent
from tests.journeys import Journey, Post, limit


class Mapped(Journey):
    def on(self, map_kmh, seconds, **options):
        """Drive with the map saying so each second. Returns the limit in force and its cause."""
        for _ in range(seconds):
            self.events += self.drive.move(self.time_s, map_kmh=map_kmh)
            self.go(1, **options)
        return self.drive.limit.kmh, self.drive.limit.cause


def test_it_fills_in_at_the_start_warns_and_counts_no_more_once_it_stops(classifier):
    journey = Mapped(classifier)
    assert journey.on(30, 2) == (30, "map") and journey.of(OverLimitEvent)[0].kmh == 30
    assert journey.on(80, 1) == (80, "map")
    assert journey.on(None, 3)[0] is None
    assert [event.kmh for event in journey.of(LimitEvent)] == [30, 80, None]


def test_a_sign_overrules_it_until_it_changes_to_a_lower_number(classifier):
    journey = Mapped(classifier, limit(100, 40))
    assert journey.on(70, 8) == (100, "sign")
    assert journey.on(120, 2) == (100, "sign")
    assert journey.on(60, 1) == (60, "map")
    assert journey.on(0, 1)[0] is None


def test_a_map_that_changes_just_after_a_sign_speaks_of_that_sign(classifier):
    journey = Mapped(classifier, limit(70, 40))
    journey.on(100, 4)
    assert journey.on(50, 5) == (70, "sign")


@pytest.mark.parametrize(("map_kmh", "expected"), [(70, (70, "map")), (120, (100, "town_end"))])
def test_after_an_end_the_lower_of_the_map_and_the_country_holds(classifier, map_kmh, expected):
    assert Mapped(classifier, Post("end of town", 40, width_m=0.9), country="DE").on(map_kmh, 5) == expected


def test_it_fills_in_after_a_turn(classifier):
    journey = Mapped(classifier, limit(30, 40))
    journey.on(50, 5)
    assert journey.on(50, 3, kmh=18, yaw_dps=30) == (50, "map")


@pytest.mark.parametrize("posted", [30, 70])
@pytest.mark.parametrize(("map_kmh", "expected"), [(40, 40), (60, 50)])
def test_after_a_turn_in_a_town_the_lower_of_the_map_and_the_town_holds(classifier, posted, map_kmh, expected):
    journey = Mapped(classifier, Post("town", 40, width_m=0.9), limit(posted, 110), country="DE")
    assert journey.on(map_kmh, 12) == (posted, "sign")
    assert journey.on(map_kmh, 3, kmh=18, yaw_dps=30)[0] == expected


@pytest.mark.parametrize(("map_kmh", "vehicle", "expected"), [(-1, "N3", 80), (130, "N3", 80), (-1, "M1", None)])
def test_the_vehicle_s_class_caps_it(classifier, map_kmh, vehicle, expected):
    assert Mapped(classifier, country="DE", vehicle=vehicle).on(map_kmh, 1) == (expected, "map")


def test_after_a_fault_or_a_doubtful_sign_it_gives_no_more_than_is_sure(classifier):
    journey = Mapped(classifier, limit(60, 40))
    journey.on(100, 5)
    assert journey.on(100, 3, cameras=()) == (60, "map")
    assert journey.on(100, 3) == (60, "map")
    doubted = Mapped(classifier, limit(60, 70, seen_until_m=25, width_m=1.0))
    assert doubted.on(100, 16, kmh=20)[0] == 60


@pytest.mark.parametrize("bad", [{"map_kmh": 255}, {"map_kmh": "fast"}, {"position": (491, 84)}, {"position": 49}])
def test_values_that_cannot_be_are_refused(classifier, bad):
    with pytest.raises(InputError, match="Give"):
        Journey(classifier).drive.move(0, 50, **bad)
