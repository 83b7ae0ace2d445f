"""A satellite receiver's tracks, from their files to a map of the signs."""

import cmath
import json
import math
from datetime import datetime, timedelta, timezone

import numpy as np
import pynmea2
import pytest

from edgecaps import InputError, PassedEvent
from edgecaps.runtime.drive.motion.earth import moved, way_between
from edgecaps.runtime.drive.motion.odometer import Odometer
from edgecaps.runtime.drive.motion.receiver import Fix, LiveReceiver, reports_of
from edgecaps.runtime.drive.motion.recorded.track import MotionTrack
from edgecaps.runtime.drive.motion.reports import Report
from edgecaps.runtime.events import LatLon, Motion
from edgecaps.synthetic.demo.drive import DrawnDrive, Post
from tests.journeys import Journey, limit
from tests.support import edgecaps, records, save_video

HOME = LatLon(49.01, 8.41)
NOON = datetime(2026, 5, 4, 12, tzinfo=timezone.utc)
DRIVE = DrawnDrive([Post("speed limit 30", 30, 3), Post("stop", 400, 3)])
M_S = 12


def northwards(seconds, every_s=1):
    return [(NOON + timedelta(seconds=s), moved(HOME, M_S * s * 1j)) for s in range(0, seconds + 1, every_s)]


def gpx(points):
    body = "".join(f'<trkpt lat="{lat}" lon="{lon}"><time>{at.isoformat()}</time></trkpt>' for at, (lat, lon) in points)
    return f'<?xml version="1.0"?><gpx version="1.1"><trk><name>Süd</name><trkseg>{body}</trkseg></trk></gpx>'


def nmea(points, kind="RMC", mark="", talker="GN"):
    lines = []
    for at, place in points:
        lat, lon = (f"{int(degrees) * 100 + degrees % 1 * 60:010.5f}" for degrees in place)
        where = (lat, "N", lon, "E")
        rmc = (f"{at:%H%M%S}.00", "A", *where, f"{M_S * 3600 / 1852:.2f}", "", f"{at:%d%m%y}", "", "")
        gga = (f"{at:%H%M%S}", *where, "1", "08", "1.0", "110", "M", "", "M", "", "")
        lines += [
            "$GSENS,1,2,3",
            "$PASHR",
            mark + str(getattr(pynmea2, kind)(talker, kind, rmc if kind == "RMC" else gga)),
        ]
    return "\r\n".join([*lines, "$GPRMC,120059,V,,,,,,,040526,,", "$GPRMC,1201"])


def table(points, time=lambda at: at.isoformat(), row="{},{},{}"):
    rows = [("Timestamp", "Lat", "Lon"), *((time(at), *place) for at, place in points)]
    return "\n".join(row.format(*cells) for cells in rows)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.gpx", gpx(northwards(20))),
        ("a.GPX", gpx(northwards(20, every_s=2))),
        ("a.nmea", nmea(northwards(20))),
        ("a.gps", nmea(northwards(20), mark="[1777896000123]")),
        ("a.log", nmea(northwards(20), "GGA").partition("$GPRMC")[0]),
        ("a.txt", nmea(northwards(20), talker="IN").partition("$GPRMC")[0]),
        ("a.csv", table(northwards(20))),
        ("a.csv", table(northwards(20)).replace("49.01,8.41", "NaN,NaN")),
        ("a.csv", table(northwards(20), lambda at: int(at.timestamp() * 1000), "{};{};{}").replace(".", ",")),
    ],
    ids=lambda value: value[:6],
)
def test_a_track_reads_the_same_in_any_format(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8-sig" if name == "a.csv" else "latin-1")
    track = MotionTrack.read(tmp_path / name)
    start_s = track.time_at_start("clip", NOON.timestamp() + 7200)
    for report in track.reports:
        assert report.motion == pytest.approx((M_S * 3.6, 0), abs=0.2)
        assert abs(way_between(HOME, report.position) - (report.time_s - start_s) * M_S * 1j) < 0.5
    assert np.diff([report.time_s for report in track.reports]).max() <= 1


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.gpx", gpx(northwards(9))[:-30], "cut short"),
        ("a.gpx", gpx(northwards(90, every_s=10)), "each second or two"),
        ("a.nmea", "nothing", "0 RMC or GGA"),
        ("a.nmea", nmea(northwards(20), "GGA"), "0 RMC or GGA"),  # its RMC says that there is no fix
        ("a.csv", table(northwards(9), lambda at: at.timestamp() / 86400 + 25569), "Give time_s in seconds"),
        ("a.csv", "time_s,lat,lon\n0,490100000,84100000", "line 2.*degrees"),
    ],
    ids=["cut", "sparse", "empty", "void", "days", "scaled"],
)
def test_a_track_that_gives_no_motion_is_explained(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        MotionTrack.read(tmp_path / name)


def turns_in(reports):
    odometer = Odometer()
    return sum(odometer.report(report.time_s, report.motion) for report in reports)


def noisy(ways_m, seed, noise_m):
    rng = np.random.default_rng(seed)
    return [Fix(at, moved(HOME, way + complex(*rng.normal(0, noise_m, 2)))) for at, way in enumerate(ways_m)]


def live(fixes):
    return list(filter(None, map(LiveReceiver().report, fixes)))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("read", "noise_m"), [(reports_of, 0.5), (reports_of, 2), (live, 0.3)])
def test_wander_and_jumps_are_no_motion(seed, read, noise_m):
    standing = read(noisy([0] * 60 + [150] + [0] * 60, seed, noise_m))
    assert np.mean([report.motion.speed_kmh == 0 for report in standing]) > 0.97 and not turns_in(standing)
    driving = read(noisy([14 * at + 90j * (at > 30) for at in range(60)], seed, noise_m))
    assert all(abs(report.motion.speed_kmh - 50.4) < 12 for report in driving) and not turns_in(driving)


@pytest.mark.parametrize("seed", range(5))
def test_a_corner_is_one_turn_and_reversing_is_none(seed):
    headings = np.radians(np.interp(range(30), [14, 17], [0, 90]))
    assert turns_in(reports_of(noisy(np.cumsum([cmath.rect(6, to) for to in headings]), seed, 0.4))) == 1
    reports = reports_of(noisy(np.cumsum(3 * np.cos(np.arange(40) * math.tau / 40)), seed, 0.1))
    assert not turns_in(reports) and min(report.motion.speed_kmh for report in reports) < -8


def test_a_lost_fix_is_no_report():
    reports = reports_of([fix for fix in noisy(np.arange(60) * 14, 0, 0.3) if not 20 < fix.time_s < 40])
    assert not [report for report in reports if 21 < report.time_s < 40]


def test_a_long_track_in_another_time_zone_is_placed_or_refused_and_never_misplaced():
    def track(seconds):
        return MotionTrack("track", [Report(NOON.timestamp() + at, Motion(50)) for at in (0, seconds)])

    noon_s = NOON.timestamp()
    assert track(1200).time_at_start("clip", noon_s + 7200 + 600) == noon_s + 600
    assert track(1200).time_at_start("clip", None, offset_s=2) == noon_s - 2
    with pytest.raises(InputError, match="--motion-offset"):
        track(5000).time_at_start("clip", noon_s + 7200 + 600)
    assert track(5000).time_at_start("clip", noon_s + 7200 + 600, offset_s=7200) == noon_s + 600


def test_a_passed_sign_has_its_own_place(classifier):
    journey = Journey(classifier, limit(70, 60, right_m=6))
    for _ in range(6):
        journey.drive.move(journey.time_s, position=moved(HOME, journey.along_m * 1j))
        journey.go(1)
    [passed] = journey.of(PassedEvent)
    assert abs(way_between(HOME, passed.position) - (6 + 60j)) < 2


def test_each_clip_of_a_folder_takes_its_own_track_and_a_gis_library_loads_the_map(tmp_path):
    pyogrio = pytest.importorskip("pyogrio")
    (clips := tmp_path / "clips").mkdir()
    exact = "time_s,speed_kmh\n" + "".join(f"{at},{M_S * 3.6}\n" for at in range(7))
    tracks = {"a_20260504_140000.GPX": gpx(northwards(6)), "B.nmea": nmea(northwards(6)), "c.csv": exact}
    for name, text in tracks.items():
        (clips / name).write_text(text)
        save_video((clips / name.lower()).with_suffix(".avi"), [DRIVE.frame(n) for n in range(0, 150, 3)])
    save_video(clips / "d.avi", [DRIVE.frame(0)] * 2)
    outputs = ("--geojson", tmp_path / "map.geojson", "--csv", tmp_path / "signs.csv", "--jsonl", "-")
    result = edgecaps("run", clips, "--motion", "gps", *outputs, status=1)
    assert "d.avi has no motion" in result.stderr and "Skipping" not in result.stderr
    for kind in ("limit", "over_limit"):
        times_s = [line["time_s"] for line in records(result.stdout, kind) if line["kmh"] == 30]
        assert len(times_s) == 3 and np.ptp(times_s) < 0.15
    assert pyogrio.read_info(tmp_path / "map.geojson")["features"] == 8
    features = json.loads((tmp_path / "map.geojson").read_text())["features"]
    assert [feature["properties"]["type"] for feature in features[:5]] == ["passed"] * 2 + ["limit"] * 2 + [
        "over_limit"
    ]
    assert abs(way_between(HOME, LatLon(*features[0]["geometry"]["coordinates"][::-1])) - (3 + 30j)) < 4
    assert [row.split(",")[10] for row in (tmp_path / "signs.csv").read_text().split()[:1]] == ["outcome"]
    assert (tmp_path / "signs.csv").read_text().count(",passed,2.") == 3
