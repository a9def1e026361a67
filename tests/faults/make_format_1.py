"""Make `format_1.zip`: `python -m tests.faults.make_format_1`.

Once a format is released its archive must never be made again: it stands for users' old runs.
"""

import contextlib
import os
import tempfile
import zipfile
from pathlib import Path

from PIL import Image

from features.photos.sample import draw_photos
from pipelines import almond_nas
from pipelines.almond.settings import AlmondSettings
from tests.faults.runs import PHOTOS, SETTINGS


def main():
    archive = Path(__file__).resolve().parent / "format_1.zip"
    with tempfile.TemporaryDirectory() as place, contextlib.chdir(place):
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{place}/mlflow.db"
        draw_photos(Path("photos"), *PHOTOS["almond_nas"])
        # Kept with the run, and as PNG, so that no later library draws or decodes them otherwise.
        for photo in list(Path("photos").rglob("*.jpg")):
            Image.open(photo).resize((32, 32)).save(photo.with_suffix(".png"))
            photo.unlink()
        small = {"max_kb": 12, "cluster.workers": 1, **SETTINGS["almond_nas"]}
        almond_nas.run(AlmondSettings.load(data="photos", out="run", **small))
        files = [*Path("photos").rglob("*.png"), *Path("run").rglob("[!.]*.*")]
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
            for path in sorted(files):
                if path.parent.name != "plots":
                    packed.write(path)


if __name__ == "__main__":
    main()
