"""Signals of DBC files as manufacturers and hobbyists write them."""

import math

import pytest

from edgecaps.core.errors import InputError
from edgecaps.runtime import Motion
from edgecaps.runtime.drive.motion.live.base import LiveMotion
from edgecaps.runtime.drive.motion.live.dbc import SPEED, YAW_RATE, DbcSignal
from tests.adapters import cantools

can = pytest.importorskip("can")
CCVS1 = 0x18FEF1FE


def read(raw, wanted="M.S", quantity=SPEED, unit="km/h", bounds="0|0", scaling="0.01,0", names="", ids=(0x100, 0x100)):
    """`ids` are the file's identifier and the frame's."""
    is_extended = ids[0] > 0x7FF
    number = ids[0] | is_extended << 31
    text = f'VERSION ""\nBS_:\nBU_: E\nBO_ {number} M: 8 E\n SG_ S : 0|16@1+ ({scaling}) [{bounds}] "{unit}" E\n'
    database = cantools.database.load_string(text + (f"VAL_ {number} S {names} ;\n" if names else ""), strict=False)
    frame = can.Message(arbitration_id=ids[1], is_extended_id=is_extended, data=raw.to_bytes(8, "little"))
    return DbcSignal(database, wanted, quantity).value_in(frame)


@pytest.mark.parametrize(
    ("quantity", "units", "expected"),
    [
        (SPEED, ["", "km/h", "KPH", "kmh", "kmph", "km/hr", "Unit_KiloMeterPerHour"], 10),
        (SPEED, ["m/s", "mps", "Unit_MeterPerSecon"], 36),
        (SPEED, ["MPH"], 16.09344),
        (YAW_RATE, ["", "deg/s", "deg/sec", "degrees/s", "°/s", "dps", "grad/s", "Unit_DegreOfArcPerSecon"], 10),
        (YAW_RATE, ["rad/s", "Rad/sec"], math.degrees(10)),
    ],
)
def test_units(quantity, units, expected):
    assert [read(1000, quantity=quantity, unit=unit) for unit in units] == pytest.approx([expected] * len(units))


def test_the_user_can_state_the_unit_and_the_sign():
    with pytest.raises(InputError, match=r"M\.S:km/h"):
        read(1000, unit="counts")
    assert [read(1000, wanted, unit="counts") for wanted in ("M.S:m/s", "m.s:-km/h")] == [36, -10]
    assert read(1000, "M.S:-", YAW_RATE, unit="deg/s") == -10


def test_a_value_outside_the_range_or_with_a_name_is_no_measurement():
    assert [read(raw, scaling="0.00390625,0", bounds="0|250.996") for raw in (0xFFFF, 0x3200)] == [None, 50]
    assert [read(raw, names='0 "standing" 30000 "Init"') for raw in (0, 5000, 30000)] == [0, 50, None]
    assert read(0, names='0 "not available"') is None


def test_a_range_that_is_a_placeholder_is_not_believed():
    assert read(5000, bounds="0|1") == 50
    assert read(10000, quantity=YAW_RATE, unit="deg/s", scaling="0.01,-125", bounds="0|65535") == -25


@pytest.mark.parametrize(
    ("ids", "expected"),
    [((CCVS1, 0x18FEF100), 50), ((CCVS1, 0x0CFEF117), 50), ((CCVS1, 0x18FEF200), None), ((0x102140, 0x102141), None)],
)
def test_j1939_frames_are_matched_by_their_group_and_others_by_their_whole_identifier(ids, expected):
    assert read(5000, ids=ids) == expected


def test_a_yaw_rate_that_cannot_be_one_does_not_cost_the_speed():
    class Wheels(LiveMotion):
        def close(self):
            return

    (wheels := Wheels()).add(1, Motion(50, 900))
    assert (list(wheels.take()), "yaw rate" in wheels.take_problem()) == ([(1, Motion(50), None, None)], True)
