"""Fetching GTSRB's official archives."""

import re
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pooch

from edgecaps.core.errors import InputError

GTSRB_URL = "https://sid.erda.dk/public/archives/daaeac0d7ce1152aea9b61d9f1e19370/"
MAX_UNPACKED_BYTES = 2 * 2**30
MAX_MEMBERS = 200_000


@dataclass(frozen=True)
class Archive:
    name: str
    digest: str
    unpacks_to: str


GTSRB_ARCHIVES = (
    Archive("GTSRB_Final_Test_GT.zip", "md5:fe31e9c9270bbcd7b84b7f21a9d9d9e5", "GT-final_test.csv"),
    Archive("GTSRB_Final_Test_Images.zip", "md5:c7e4e6327067d32654124b0fe9e82185", "GTSRB/Final_Test"),
    Archive("GTSRB_Final_Training_Images.zip", "md5:f33fd80ac59bff73c82d25ab499e03a3", "GTSRB/Final_Training"),
)


def download(folder: Path, base_url: str, archives: Sequence[Archive]) -> None:
    """Each part appears whole or not at all. Parts that are there are left alone, and so is a zip put there by hand."""
    if not re.match(r"https?://[^/\s]", base_url, re.IGNORECASE):
        raise InputError(
            "--mirror is not a web address. Start it with http:// or https://. "
            f"Zips that you already have go into {folder} itself."
        )
    pooch.get_logger().setLevel("ERROR")
    for archive in archives:
        if (folder / archive.unpacks_to).exists():
            continue
        url, was_there = f"{base_url.rstrip('/')}/{archive.name}", (folder / archive.name).exists()
        try:
            downloader = pooch.HTTPDownloader(progressbar=True, timeout=30, chunk_size=2**16)
            path = Path(pooch.retrieve(url, archive.digest, archive.name, folder, downloader=downloader))
        except OSError as error:  # first, since the errors for a malformed address are ValueErrors too
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"HTTP {status}" if status else error.strerror or type(error).__name__
            raise InputError(
                f"Cannot fetch {archive.name} from {base_url} ({cause}). Check the address, the network and the free "
                f"space, give --mirror, or put the file in {folder} and run this again."
            ) from error
        except ValueError as error:
            if "hash of downloaded file" not in str(error):  # pooch has no type of its own for a wrong checksum
                raise InputError("--mirror is not a valid web address. Check it for typing errors.") from error
            raise InputError(
                f"{archive.name} from {base_url} does not have GTSRB's checksum, so it was discarded. "
                "Try again, or give --mirror."
            ) from error
        _unpack(path, folder, archive.unpacks_to)
        if not was_there:
            path.unlink()


def _unpack(path: Path, folder: Path, part: str) -> None:
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory(dir=folder, prefix=".unpacking-") as scratch:
        members = archive.infolist()
        names = [PurePosixPath(member.filename.replace("\\", "/")) for member in members]
        if any(name.is_absolute() or ".." in name.parts for name in names):
            raise InputError(f"{path} has entries that lead out of its folder, so it was not unpacked. Delete it.")
        if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path} would unpack to over {MAX_UNPACKED_BYTES // 2**30} GB or {MAX_MEMBERS:,} files. Delete it."
            )
        archive.extractall(scratch)
        (folder / part).parent.mkdir(parents=True, exist_ok=True)
        (Path(scratch) / part).rename(folder / part)
