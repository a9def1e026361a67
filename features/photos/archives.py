"""Unpacking a zip of photos, from disk or from a URL, into the cache."""

import shutil
import tempfile
import uuid
import zipfile
import zlib
from pathlib import Path, PurePosixPath, PureWindowsPath
from urllib.parse import urlsplit

from features.cache import cached_folder
from features.errors import InputError
from features.photos.listing import check_photo_count, is_junk
from features.secrets import redacted

MAX_UNPACKED_BYTES = 200 * 10**9
# Photos barely compress, so a large zip that swells this much holds something else.
_MAX_SWELLING, _SWELLING_FROM_BYTES = 100, 10**9
_TIMEOUT_SECONDS = 20


def is_url(source: str | Path) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def public_name(source: str | Path) -> str:
    """The source as it may be shown: a URL loses its password and its query, which may sign it."""
    return redacted(str(source)) if is_url(source) else str(source)


def unpack(archive: Path) -> Path:
    """The folder that holds the zip's files."""
    stat = archive.stat()
    key = f"zip {archive.resolve()} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
    return cached_folder(key, lambda folder: _extract(archive, folder, str(archive)))


def download(url: str) -> Path:
    """The folder that holds the files of the zip at `url`. It is fetched again once it changes."""
    import requests

    name = public_name(url)

    def fill(folder: Path) -> None:
        _check_size(int(response.headers.get("Content-Length", 0)), folder, name)
        with tempfile.NamedTemporaryFile(dir=folder) as file:
            for block in response.iter_content(1 << 20):
                file.write(block)
                if file.tell() > MAX_UNPACKED_BYTES:
                    _check_size(file.tell(), folder, name)
            file.flush()
            _extract(Path(file.name), folder, name)

    try:
        with requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            response.raise_for_status()
            headers = response.headers
            version = headers.get("ETag") or headers.get("Last-Modified") or uuid.uuid4()
            return cached_folder(f"url {url} {version} {headers.get('Content-Length')}", fill)
    except requests.RequestException as error:
        # The error's own text repeats the URL, secrets and all.
        is_status = isinstance(error, requests.HTTPError)
        cause = f"HTTP {response.status_code}" if is_status else type(error).__name__
        raise InputError(
            f"{name} could not be downloaded ({cause}). Check that {urlsplit(name).netloc} serves "
            "it without a login, or download it yourself and give the file."
        ) from None


def _extract(archive: Path, folder: Path, name: str) -> None:
    try:
        # macOS and Linux write UTF-8 names without saying so.
        with zipfile.ZipFile(archive, metadata_encoding="utf-8") as zipped:
            members = _members(zipped, name)
            size = sum(member.file_size for member in members.values())
            _check_size(size, folder, name)
            if size > max(_SWELLING_FROM_BYTES, _MAX_SWELLING * archive.stat().st_size):
                raise InputError(
                    f"{name} would swell more than {_MAX_SWELLING}-fold, to {size / 1e9:.1f} GB. "
                    "If it does hold photos, unpack it yourself and give the folder."
                )
            for path, member in members.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                # zipfile stops at a member's declared size, so the sum above is a true bound.
                with zipped.open(member) as packed, (folder / path).open("wb") as file:
                    shutil.copyfileobj(packed, file)
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} has file names that are not UTF-8. Unpack it yourself and give the folder."
        ) from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        cause = "it needs a password" if "password" in str(error) else error
        raise InputError(
            f"{name} cannot be read as a zip ({cause}). "
            "Fetch it again, or unpack it yourself and give the folder."
        ) from error


def _members(zipped: zipfile.ZipFile, name: str) -> dict[PurePosixPath, zipfile.ZipInfo]:
    members = {}
    for member in zipped.infolist():
        written = member.filename.replace("\\", "/")
        if written.endswith("/"):
            continue
        path = PurePosixPath(written)
        if path.is_absolute() or ".." in path.parts or PureWindowsPath(written).drive:
            raise InputError(
                f"{name} holds {member.filename!r}, which points outside the zip. "
                "Make the zip again from inside the photos' folder."
            )
        if path.parts and not any(map(is_junk, path.parts)):
            members[path] = member
    check_photo_count(len(members), name)
    return members


def _check_size(size: int, folder: Path, name: str) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{name} holds {size / 1e9:.0f} GB, past the limit of "
            f"{MAX_UNPACKED_BYTES / 1e9:.0f} GB for a zip. Unpack it yourself and give the folder."
        )
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{name} needs {size / 1e9:.1f} GB and the cache's disk has {free / 1e9:.1f} GB free. "
            "Set ORCHARD_CACHE to a folder on a larger disk."
        )
