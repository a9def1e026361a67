"""The views of a photo that a backbone can be shown: plain, or denoised by a transform."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from features.errors import InputError
from features.shearlet import shearlet_denoise, shearlet_detail
from features.wavelet import wavelet_denoise, wavelet_detail

ViewName = Literal["plain", "shearlet", "wavelet"]
_DENOISE = {"shearlet": shearlet_denoise, "wavelet": wavelet_denoise}
_DETAIL = {"shearlet": shearlet_detail, "wavelet": wavelet_detail}
_MEDIAN_OF_UNIT_NOISE = 0.6745
_PHOTOS_FOR_SIGMA = 48


@dataclass(frozen=True)
class View:
    """A view with its noise deviation `sigma` fixed, as a share of the range 0 to 255.

    With a `sigma` of 0 a transform is undone exactly, as in the scab paper's own description.
    """

    name: ViewName = "plain"
    sigma: float = 0.0

    def __post_init__(self) -> None:
        if self.name not in get_args(ViewName):
            names = ", ".join(get_args(ViewName))
            raise InputError(f"a view must be one of {names}, got {self.name!r}")
        if not 0 <= self.sigma <= 1:
            raise InputError(f"a view's sigma must be from 0 to 1, got {self.sigma}")

    @property
    def threshold(self) -> float:
        """Three deviations of the noise, in grey levels; 0 if the view changes nothing."""
        return 0.0 if self.name == "plain" else 3 * 255 * float(self.sigma)

    def __call__(self, pixels: ArrayLike) -> NDArray[np.float32]:
        """View a photo [H, W, 3] or photos [N, H, W, 3]; float32 from 0 to 255, in that shape."""
        viewed = np.array(pixels, dtype=np.float32)
        if viewed.ndim not in (3, 4):
            raise InputError(f"a view takes [H, W, 3] or [N, H, W, 3], got {list(viewed.shape)}")
        if self.threshold:
            for photo in viewed if viewed.ndim == 4 else [viewed]:
                np.clip(_DENOISE[self.name](photo, self.threshold), 0, 255, out=photo)
        return viewed


def fit_view(
    name: ViewName, pixels: NDArray[Any], train: ArrayLike, sigma: float | None = None
) -> View:
    """Fix a view's `sigma`, unless given, from up to 48 of the photos `pixels[train]`."""
    view = View(name, sigma or 0.0)
    if name == "plain":
        return View()
    if sigma is not None:
        return view
    photos = np.asarray(train)
    if not len(photos):
        raise InputError("a view needs at least one training photo, or a sigma")
    spread = np.linspace(0, len(photos) - 1, min(len(photos), _PHOTOS_FOR_SIGMA)).astype(int)
    details = [_DETAIL[name](pixels[photo].astype(np.float32)) for photo in photos[spread]]
    # Rounded so that the last bits of an FFT, which differ between machines, change no cache key.
    return View(name, round(float(np.median(details)) / _MEDIAN_OF_UNIT_NOISE / 255, 5))
