import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import parse_rows, read_lines

COLUMNS = {"file": ("Filename",), "class": ("ClassId",)}


def read(lines):
    return [(row.text("file"), row.whole_number("class")) for row in parse_rows(lines, "t.csv", COLUMNS)]


@given(
    delimiter=st.sampled_from(";,\t|"),
    case=st.sampled_from([str, str.upper, str.lower]),
    quote=st.sampled_from(["", '"']),
    title=st.sampled_from([[], ["Test labels", ""], ["sep=;"], ["Labels;;;"]]),
    number=st.sampled_from(["{}", "{}.0", " {} ", "0{}"]),
    swapped=st.booleans(),
)
def test_a_table_reads_the_same_however_it_was_saved(delimiter, case, quote, title, number, swapped):
    rows = [[case("Filename"), "Width", case("ClassId")], ["a.ppm", "5", number.format(16)], ["", "", ""]]
    rows += [["b c.ppm", "7", number.format(0)]]
    lines = [delimiter.join(quote + cell + quote for cell in (row[::-1] if swapped else row)) for row in rows]
    assert read([*title, *lines, ""]) == [("a.ppm", 16), ("b c.ppm", 0)]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["Filename;Width", "a;3"], "no header line with the columns Filename, ClassId"),
        (["Filename;ClassId", "a;stop"], "line 2: class is 'stop'"),
        (["Filename;ClassId", "a;1.5"], "whole number"),
        (["Filename;ClassId", "a;1,234"], "reads two ways"),
        (["Filename;ClassId", "a;1.000"], "reads two ways"),
        (["Filename;ClassId", "a"], "line 2 has no value for class"),
    ],
)
def test_what_cannot_be_read_is_named(lines, message):
    with pytest.raises(InputError, match=message):
        read(lines)


def test_a_byte_order_mark_is_dropped_and_utf16_is_named(tmp_path):
    (path := tmp_path / "t.csv").write_text("a\r\nb", encoding="utf-8-sig")
    assert read_lines(path) == ["a", "b"]
    path.write_text("a", encoding="utf-16")
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_lines(path)
