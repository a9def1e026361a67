import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

from pipelines.report.metrics import score_predictions
from pipelines.report.mistakes import Mistake
from pipelines.report.page import write_report
from pipelines.report.wording import percent, verdict

NAMES = ["<script>alert(1)</script>", r"$\frac$ & co", "_黒星\x01"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def result_for(labels, chances, classes):
    search = {
        "optimizer": "red_deer",
        "evaluated": 900,
        "winner": {"trial": "2"},
        "quality_label": "Validation accuracy",
        "size_label": "Features",
        "history": [{"evaluated": 10, "best": 0.9}, {"evaluated": 900, "best": 0.95}],
        "points": [{"size": 400, "quality": 0.9}],
        "front": [{"trial": "2", "size": 30, "quality": 0.95}],
    }
    layers = [{"name": "Input", "shape": [8, 8, 3]}, {"name": "Dense", "shape": [3]}]
    model = {"bytes": 9000, "parameters": 5000, "latency_ms": 0.04, "image_size": 8}
    baseline = {"name": "ANOVA", "kept": 30, "validation": 0.9, "test": 0.875}
    return {
        "classes": classes,
        "seconds": 5,
        "test": score_predictions(labels, chances, classes),
        "model": model | {"agreement": 1, "layers": layers},
        "search": search,
        "selection": {
            "pool": 960,
            "kept": 30,
            "by_source": {"resnet18": {"pool": 960, "kept": 30}},
            "baselines": [baseline],
        },
        "data": {"counts": {part: {classes[0]: 4} for part in ("train", "val", "test")}},
        "audit": {"findings": [classes[0]], "duplicates": [["<i>a.jpg", "<video>.jpg"]]},
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classes", [NAMES, [*NAMES, *map(str, range(20))]])
def test_the_page_is_self_contained_and_names_stay_text(tmp_path, classes):
    labels = np.arange(90) % len(classes)
    chances = np.random.default_rng(0).dirichlet(np.ones(len(classes)), 90)
    photo = np.zeros((8, 8, 3), np.uint8)
    mistake = Mistake('"><video>.jpg', classes[0], classes[1], 0.9, photo, np.eye(8))
    write_report(tmp_path, result_for(labels, chances, classes), labels, chances, [mistake])
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not page.tags & {"script", "video", "link"}
    assert all(text in page.text for text in [*classes, mistake.path, "87.5%", "resnet18"])
    assert all(address.startswith("data:image/") for address in page.addresses)
    drawings = [address.partition(",")[2] for address in page.addresses if "svg" in address[:20]]
    roc, *others = (ElementTree.fromstring(base64.b64decode(each)) for each in drawings)
    assert len(others) == 3
    assert (NAMES[1] in "".join(roc.itertext())) == (len(classes) == 3)
    assert len(list((tmp_path / "plots").glob("*.png"))) == 5


def test_the_verdict_sees_through_a_high_accuracy():
    labels = (np.arange(200) < 6).astype(int)
    result = {"test": score_predictions(labels, [[0.9, 0.1]] * 200, ["healthy", "scab"])}
    cautions = " ".join(verdict(result))
    for expected in ("commonest class", "scab (0.0%)", "scab (6)", "another day or camera"):
        assert expected in cautions
    labels = np.arange(200) % 2
    sound = {"test": score_predictions(labels, np.eye(2)[labels], "ab"), "data": {"grouped": True}}
    assert verdict(sound) == []


def test_only_a_perfect_score_reads_as_perfect():
    assert [percent(share) for share in (1, 0.9999, None)] == ["100.0%", "99.9%", "–"]
