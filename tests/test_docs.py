"""The manual's Python runs, its links lead somewhere, and it names every setting."""

import re
import shutil
from pathlib import Path

import pytest

from features.photos import draw_sample
from pipelines import almond_nas
from pipelines.almond.settings import AlmondSettings
from pipelines.apple.settings import LeafSettings, ScabSettings
from pipelines.run.configuration import flattened

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def desk(tmp_path_factory, cluster):
    """A folder with what the examples take for granted: photos, and a finished run."""
    desk = tmp_path_factory.mktemp("desk")
    shutil.copytree(draw_sample("almonds"), desk / "photos")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(desk)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{desk}/mlflow.db")
        genome = "3 8 relu max 2, 3 16 relu max 2, 3 16 relu max 2, 16"
        search = {"image_sizes": 32, "final_steps": 200}
        almond_nas.run(
            AlmondSettings.load(data="photos", out="runs/almond_nas", genome=genome, search=search)
        )
        yield desk


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, desk, capsys):
    capsys.readouterr()
    names = {"__name__": "example"}
    for example in examples(page):
        exec(compile(example, str(page), "exec"), names)
    assert bool(capsys.readouterr().out) >= any("\nprint(" in each for each in examples(page))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("kind", [AlmondSettings, ScabSettings, LeafSettings])
def test_every_setting_is_in_the_manual(kind):
    named = set(
        re.findall(
            r"\w+", " ".join(re.findall(r"`([^`\n]+)`", "".join(map(Path.read_text, PAGES))))
        )
    )
    assert [
        key for key in flattened(kind.load().model_dump()) if key.split(".")[-1] not in named
    ] == []
