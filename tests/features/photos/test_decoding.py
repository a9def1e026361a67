import io
import pickle
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from features.photos.decoding import UnreadablePhoto, decode, decode_with_camera, shrink

RGB = np.dstack(np.broadcast_arrays(np.arange(60)[None] * 4, np.arange(40)[:, None] * 6, 90))
RGB = RGB.astype(np.uint8)
# How a camera held each way stores the upright picture, from the EXIF standard.
STORED = {
    1: RGB,
    2: RGB[:, ::-1],
    3: RGB[::-1, ::-1],
    4: RGB[::-1],
    5: RGB.transpose(1, 0, 2),
    6: np.rot90(RGB),
    7: RGB[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(RGB, -1),
}


def assert_close(pixels, expected):
    assert (pixels.shape, pixels.dtype) == (expected.shape, np.uint8)
    assert np.abs(pixels - expected.astype(int)).mean() < 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "HEIF", "AVIF", "GIF"])
def test_content_decides_the_format(tmp_path, kind):
    Image.fromarray(RGB).save(tmp_path / "photo.jpg", kind, quality=95 if kind != "TIFF" else None)
    assert_close(decode(tmp_path / "photo.jpg"), RGB)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_photos_come_out_upright(tmp_path, kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(STORED[orientation]).save(tmp_path / "photo", kind, exif=exif.tobytes())
    assert_close(decode(tmp_path / "photo"), RGB)
    assert_close(decode(tmp_path / "photo", (10, 5, 50, 25)), RGB[5:25, 10:50])


@pytest.mark.parametrize(
    ("mode", "kind"), [("P", "PNG"), ("CMYK", "JPEG"), ("CMYK", "TIFF"), ("RGBA", "PNG")]
)
def test_colour_modes(tmp_path, mode, kind):
    Image.fromarray(RGB).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / "p", kind)
    assert_close(decode(tmp_path / "p"), RGB)


@pytest.mark.parametrize(
    ("dtype", "kind"), [("u1", "PNG"), ("<u2", "PNG"), ("<u2", "TIFF"), (">u2", "TIFF")]
)
def test_grey_of_8_and_16_bits(tmp_path, dtype, kind):
    grey = RGB[..., 0].astype(int) * (np.iinfo(dtype).max // 255)
    Image.fromarray(grey.astype(dtype)).save(tmp_path / "p", kind)
    assert np.array_equal(decode(tmp_path / "p"), RGB[..., [0, 0, 0]])


@pytest.mark.parametrize("name", ["p.png", "p.tif"])
def test_colour_of_16_bits(tmp_path, name):
    import cv2

    cv2.imwrite(str(tmp_path / name), RGB[..., ::-1].astype(np.uint16) * 257)
    assert np.array_equal(decode(tmp_path / name), RGB)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_what_lies_under_transparency_stays_hidden(tmp_path, mode):
    pixels = np.dstack([RGB, np.zeros((40, 60), np.uint8)])
    Image.fromarray(pixels).convert(mode).save(tmp_path / "p.png")
    assert (decode(tmp_path / "p.png") == 255).all()


def test_fifty_megapixels(tmp_path):
    Image.new("RGB", (8688, 5792), (200, 120, 40)).save(tmp_path / "p.jpg")
    assert_close(shrink(decode(tmp_path / "p.jpg"), 8), np.full((8, 8, 3), (200, 120, 40)))


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 20_000, 20_000, 8, 2, 0, 0, 0))
    (tmp_path / "p.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    with pytest.raises(UnreadablePhoto, match="250 megapixels"):
        decode(tmp_path / "p.png")


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_damaged_exif_is_no_obstacle_and_the_camera_is_read(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "bad.jpg", exif=b"Exif\0\0II*\0\xff\xff\0\0junk")
    assert_close(decode(tmp_path / "bad.jpg"), RGB)
    exif = Image.Exif()
    exif.update({ExifTags.Base.Make: "Acme", ExifTags.Base.Model: "One"})
    Image.fromarray(RGB).save(tmp_path / "good.jpg", exif=exif)
    assert decode_with_camera(tmp_path / "good.jpg")[1] == "Acme One"


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "BMP", "HEIF"])
def test_cut_files_are_unreadable_and_corrupt_ones_never_crash(tmp_path, kind):
    buffer, file, rng = io.BytesIO(), tmp_path / "p.jpg", np.random.default_rng(0)
    Image.fromarray(RGB).save(buffer, kind)
    whole = np.frombuffer(buffer.getvalue(), np.uint8)
    for length in (0, 10, len(whole) * 3 // 4):
        file.write_bytes(whole[:length])
        with pytest.raises(UnreadablePhoto, match=r"p\.jpg") as caught:
            decode(file)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    for _ in range(20):
        damaged = whole.copy()
        damaged[rng.integers(len(whole) // 2, len(whole), 3)] = rng.integers(256)
        file.write_bytes(damaged)
        try:
            assert decode(file).shape[2] == 3
        except UnreadablePhoto as error:
            assert error.reason


def test_a_box_is_cut_to_the_photo_or_refused(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "p.png")
    assert np.array_equal(decode(tmp_path / "p.png", (-5, -5, 10, 99)), RGB[:, :10])
    with pytest.raises(UnreadablePhoto, match="outside"):
        decode(tmp_path / "p.png", (70, 0, 90, 10))


def test_bilinear_samples_where_area_averages():
    stripes = np.zeros((48, 48, 3), np.uint8)
    stripes[:, 1::3] = 255
    assert (shrink(stripes, 16, "area") == 85).all()
    assert (shrink(stripes, 16, "bilinear") == 255).all()
