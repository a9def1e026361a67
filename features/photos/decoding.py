"""The one decoder, for training and for prediction."""

import warnings
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from features.errors import InputError

Box = tuple[int, int, int, int]
Method = Literal["area", "bilinear"]

MAX_PIXELS = 250_000_000

# Pillow knows many more formats, one of which hands the file to Ghostscript.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "HEIF", "WEBP", "TIFF", "AVIF")
_INTERPOLATION = {"area": cv2.INTER_AREA, "bilinear": cv2.INTER_LINEAR}
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener(thumbnails=False)
# Pillow refuses past twice this figure; its default would turn away a 200-megapixel phone.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", module=r"PIL\.(Tiff|Jpeg)ImagePlugin")  # about damaged EXIF


class UnreadablePhoto(InputError):
    """A file that gives no pixels. `reason` is the message without the file's name."""

    def __init__(self, file: Path, reason: str) -> None:
        super().__init__(file, reason)
        self.file, self.reason = file, reason

    def __str__(self) -> str:
        return f"{self.file}: {self.reason}"


def decode(file: Path, box: Box | None = None) -> np.ndarray:
    """The photo as upright RGB, uint8 `[height, width, 3]`, cropped to `box` = (x0, y0, x1, y1)."""
    return decode_with_camera(file, box)[0]


def decode_with_camera(file: Path, box: Box | None = None) -> tuple[np.ndarray, str]:
    """As `decode`, with the camera's make and model, or "" where the file names none."""
    try:
        with Image.open(file, formats=_FORMATS) as image:
            image.load()
            tags = _tags(image)
            turn = _UPRIGHT.get(tags.get(ExifTags.Base.Orientation, 1))
            pixels = _rgb(image if turn is None else image.transpose(turn))
    # On damaged files Pillow's decoders raise nearly every built-in error.
    except Exception as error:
        raise UnreadablePhoto(file, _reason(error)) from error
    if box is not None:
        height, width = pixels.shape[:2]
        x0, y0, x1, y1 = (max(edge, 0) for edge in box)
        pixels = np.ascontiguousarray(pixels[y0:y1, x0:x1])
        if not pixels.size:
            raise UnreadablePhoto(file, f"the box {box} is outside its {width}×{height} pixels")
    names = (tags.get(ExifTags.Base.Make, ""), tags.get(ExifTags.Base.Model, ""))
    return pixels, " ".join(map(str, names)).replace("\0", "").strip()


def shrink(pixels: np.ndarray, size: int, method: str = "area") -> np.ndarray:
    """Stretch a photo to `size` × `size`. "bilinear" does no antialiasing, like phones."""
    return cv2.resize(pixels, (size, size), interpolation=_INTERPOLATION[method])


def is_photo(file: Path) -> bool:
    """Whether the file starts like a photo, whatever its name."""
    try:
        Image.open(file, formats=_FORMATS).close()
    except Exception as error:
        return isinstance(error, Image.DecompressionBombError)
    return True


def _tags(image: Image.Image) -> dict:
    wanted = (ExifTags.Base.Orientation, ExifTags.Base.Make, ExifTags.Base.Model)
    try:
        exif = image.getexif()
        return {tag: exif[tag] for tag in wanted if tag in exif}
    except Exception:
        # Viewers show a photo whose EXIF is damaged as it is stored.
        return {}


def _rgb(image: Image.Image) -> np.ndarray:
    if image.mode == "F":
        raise ValueError("floating-point pixels have no agreed scale; save it with 8 or 16 bits")
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit grey to white.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _reason(error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return f"larger than the limit of {MAX_PIXELS // 10**6} megapixels; shrink it"
    if isinstance(error, UnidentifiedImageError):
        return "not a JPEG, PNG, WebP, BMP, TIFF, GIF, HEIC or AVIF photo"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"cannot be decoded ({str(error).strip() or type(error).__name__})"
