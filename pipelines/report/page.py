"""report.html: one page with everything inside it, so that it can be forwarded."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from features.files import write_file
from pipelines.report.mistakes import Mistake
from pipelines.report.plots import draw_plots
from pipelines.report.wording import file_size, milliseconds, percent, verdict

_THUMBNAIL = 224
_GLOW = (255, 64, 0)


def write_report(
    folder: Path,
    result: Mapping[str, Any],
    labels: NDArray[Any],
    probabilities: NDArray[Any],
    mistakes: Sequence[Mistake],
) -> None:
    """Write report.html and plots/*.png from a run's result and its answers on the test photos."""
    drawings = draw_plots(folder / "plots", result, labels, probabilities)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.ChainableUndefined,
    )
    environment.filters |= {
        "percent": percent,
        "file_size": file_size,
        "milliseconds": milliseconds,
        "count": "{:,.0f}".format,
        "thumbnail": _thumbnail,
        "glow": _glow,
    }
    page = environment.get_template("report.html.jinja").render(
        result,
        run=folder.resolve().name,
        cautions=verdict(result),
        mistakes=mistakes,
        plots={name: _data_address("image/svg+xml", svg) for name, svg in drawings.items()},
    )
    write_file(folder / "report.html", page.encode(errors="backslashreplace"))


def _thumbnail(mistake: Mistake) -> str:
    return _jpeg(_enlarged(mistake.pixels))


def _glow(mistake: Mistake) -> str:
    """The photo in grey, lit where the heat is."""
    grey = _enlarged(mistake.pixels).convert("L").convert("RGB")
    heat = _enlarged((mistake.heat * 215).astype(np.uint8)).filter(ImageFilter.GaussianBlur(10))
    return _jpeg(Image.composite(Image.new("RGB", grey.size, _GLOW), grey, heat))


def _enlarged(pixels: NDArray[np.uint8]) -> Image.Image:
    return Image.fromarray(pixels).resize((_THUMBNAIL, _THUMBNAIL), Image.Resampling.BICUBIC)


def _jpeg(image: Image.Image) -> str:
    image.save(content := io.BytesIO(), "JPEG", quality=85)
    return _data_address("image/jpeg", content.getvalue())


def _data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
