import os
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from features.errors import InputError
from features.photos import archives, load_photos


def pack(folder, archive, rename=lambda path: f"set/{path}", extra=()):
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        for file in sorted(folder.glob("*/*"), reverse=True):
            zipped.writestr(rename(file.relative_to(folder).as_posix()), file.read_bytes())
        for name, content in extra:
            zipped.writestr(name, content)
    return archive


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.mark.parametrize("rename", [str, "set/{}".format, lambda path: path.replace("/", "\\")])
def test_a_zip_is_like_its_folder(clean, tmp_path, assert_like_clean, rename):
    junk = [("__MACOSX/set/scab/._a.jpg", "fork"), ("empty/", "")]
    assert_like_clean(pack(clean, tmp_path / "photos.ZIP", rename, junk))


def test_utf8_names_need_no_flag(clean, tmp_path):
    archive = pack(clean, tmp_path / "p.zip", lambda path: path.replace("scab/", "gQQle/"))
    unflagged = archive.read_bytes()
    archive.write_bytes(unflagged.replace(b"gQQle/", "gâle/".encode()))
    assert load_photos(archive).classes == ("gâle", "healthy")
    archive.write_bytes(unflagged.replace(b"gQQle/", b"g\x83ale/"))
    with pytest.raises(InputError, match=r"not UTF-8\. Unpack it yourself"):
        load_photos(archive)


def test_a_url_is_fetched_again_once_it_changes(folder, tmp_path, server, assert_like_clean):
    archive = pack(folder, tmp_path / "p.zip")
    url = f"http://me:secret@{server}/p.zip?signature=secret"
    assert assert_like_clean(url).source == f"http://{server}/p.zip"
    unpacked = archives.download(url)
    assert archives.download(url) == unpacked
    (folder / "scab/scab_000.jpg").unlink()
    os.utime(pack(folder, archive), (0, 0))
    assert len(load_photos(url)) == 29


@pytest.mark.parametrize(("name", "message"), [("absent.zip", "HTTP 404"), ("", "as a zip")])
def test_a_failed_download_gives_the_cause_and_no_secret(server, name, message):
    with pytest.raises(InputError, match=message) as caught:
        load_photos(f"http://me:secret@{server}/{name}?key=secret")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    "name", ["../../../escaped.jpg", "a\\..\\..\\escaped.jpg", "{}/escaped.jpg"]
)
def test_a_zip_never_writes_outside_its_folder(clean, tmp_path, monkeypatch, name):
    monkeypatch.setenv("ORCHARD_CACHE", str(tmp_path / "cache"))
    with pytest.raises(InputError, match="outside the zip"):
        load_photos(pack(clean, tmp_path / "p.zip", extra=[(name.format(tmp_path), "x")]))
    assert not list(tmp_path.rglob("*.jpg"))


@pytest.mark.parametrize(
    ("limit", "message"),
    [("MAX_UNPACKED_BYTES", "past the limit"), ("_SWELLING_FROM_BYTES", "swell")],
)
def test_oversized_zips_are_refused(clean, tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(archives, limit, 10**6)
    with pytest.raises(InputError, match=message):
        load_photos(pack(clean, tmp_path / "p.zip", extra=[("a/b.jpg", bytes(30 * 10**6))]))


def test_a_cut_zip_is_refused(clean, tmp_path):
    archive = pack(clean, tmp_path / "p.zip")
    archive.write_bytes(archive.read_bytes()[:5000])
    with pytest.raises(InputError, match="Fetch it again"):
        load_photos(archive)
