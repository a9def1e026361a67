"""Orchard installed as users install it, and run away from the checkout."""

import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
CHECKOUT = Path(__file__).parents[1]
GENOME = "3 8 relu max 2, 3 16 relu max 2, 3 16 relu max 2, 16"


def wheel(place):
    subprocess.run([sys.executable, "-m", "build", "--outdir", place, CHECKOUT], check=True)
    return next(place.glob("*.whl"))


def git(place):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git])
def test_an_installed_copy_runs(source, tmp_path):
    home = tmp_path / "venv"
    venv.create(home)
    python = home / "bin" / "python"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps"]
    subprocess.run([*install, source(tmp_path)], check=True)
    # The libraries are borrowed from this environment. Its link to the checkout is not.
    packages = next(home.glob("lib/*/site-packages"))
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    def run(*words):
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    assert run(python, "-c", "import nas; print(nas.__file__)").startswith(str(packages))
    brief = ["--genome", GENOME, "--set", "search.image_sizes=32", "search.final_steps=200"]
    shown = run(home / "bin" / "orchard", "almond-nas", "--out", "run", *brief)
    result = json.loads((tmp_path / "run" / "result.json").read_bytes())
    assert result["sample"] and result["test"]["accuracy"] > 0.5
    assert (
        "drawn sample" in shown and "Drawn sample" in (tmp_path / "run" / "report.html").read_text()
    )
    assert (tmp_path / "mlflow.db").exists()
