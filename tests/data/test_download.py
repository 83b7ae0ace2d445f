import functools
import hashlib
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from edgecaps.core.errors import InputError
from edgecaps.data import download as module
from edgecaps.data.download import Archive, download
from tests.support import edgecaps


@pytest.fixture
def mirror(tmp_path):
    (tmp_path / "served").mkdir()
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def publish(tmp_path, name, part, *members):
    path = tmp_path / "served" / name
    with zipfile.ZipFile(path, "w") as archive:
        for member in members:
            archive.writestr(member, "content")
    return Archive(name, f"md5:{hashlib.md5(path.read_bytes()).hexdigest()}", part)


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_parts_are_fetched_verified_unpacked_and_not_fetched_twice(tmp_path, mirror):
    archives = [
        publish(tmp_path, "a.zip", "GTSRB/Test", "GTSRB/Test/1.ppm"),
        publish(tmp_path, "b.zip", "gt.csv", "gt.csv"),
    ]
    download(tmp_path / "out", mirror, archives[:1])
    (tmp_path / "served/a.zip").unlink()
    download(tmp_path / "out", mirror, archives)
    assert files(tmp_path / "out") == ["GTSRB/Test/1.ppm", "gt.csv"]


@pytest.mark.parametrize(
    ("members", "message"), [(("x/1", "../escaped"), "lead out"), (("x/1", "x/2", "x/3"), "would unpack to over")]
)
def test_an_unsafe_archive_is_not_unpacked(tmp_path, mirror, monkeypatch, members, message):
    monkeypatch.setattr(module, "MAX_UNPACKED_BYTES", 20)
    with pytest.raises(InputError, match=message):
        download(tmp_path / "out", mirror, [publish(tmp_path, "a.zip", "x", *members)])
    assert files(tmp_path) == ["out/a.zip", "served/a.zip"]


def test_the_command_names_a_missing_file_and_discards_a_wrong_one(tmp_path, mirror):
    command = ("download", "gtsrb", tmp_path / "out", "--mirror", mirror)
    assert "Cannot fetch" in edgecaps(*command, status=1).stderr
    publish(tmp_path, "GTSRB_Final_Test_GT.zip", "GT-final_test.csv", "GT-final_test.csv")
    assert "checksum" in edgecaps(*command, status=1).stderr
    assert files(tmp_path / "out") == []


@pytest.mark.parametrize("address", ["127.0.0.1:1/gtsrb", "/data/zips", "file:///data/zips", "http://[127.0.0.1/x"])
def test_a_mirror_that_is_no_web_address_is_not_blamed_for_its_checksum(tmp_path, address):
    message = edgecaps("download", "gtsrb", tmp_path, "--mirror", address, status=1).stderr
    assert "address" in message and "checksum" not in message
