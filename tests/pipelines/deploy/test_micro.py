import re
import shutil
import subprocess

import numpy as np
import pytest

from features.errors import InputError
from nas.anatomy import Anatomy
from nas.genome import Genome, Layout, Ranges
from nas.network import build_network
from pipelines.deploy.card import Card, sketch_of
from pipelines.deploy.conversion import convert
from pipelines.deploy.inference import Classifier
from pipelines.deploy.metadata import add_metadata
from pipelines.deploy.micro import arena_bytes, c_header

runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")

PROGRAM = """
#include <stdio.h>
#include <string.h>
#include "model.h"
static void put(const char *name, const void *data, size_t size) {
  FILE *file = fopen(name, "wb"); fwrite(data, 1, size, file); fclose(file);
}
int main(void) {
  put("model", orchard_model, sizeof orchard_model);
  put("input", orchard_test_input, sizeof orchard_test_input);
  put("output", orchard_test_output, sizeof orchard_test_output);
  printf("%d\\n%d\\n", ORCHARD_ARENA_BYTES, ORCHARD_TEST_CLASS);
  for (int i = 0; i < ORCHARD_CLASS_COUNT; i++) puts(orchard_labels[i]);
  return 0;
}
"""


def on_micro(interpreter, photos):
    answers = []
    for photo in photos:
        interpreter.set_input(np.array(photo[None]), 0)
        interpreter.invoke()
        answers.append(interpreter.get_output(0)[0].copy())
    return np.array(answers)


def measured_arena(interpreter, capfd):
    interpreter.print_allocations()
    return int(re.search(r"allocation total (\d+)", capfd.readouterr().err)[1])


def test_the_shipped_model_gives_the_same_answers(shipped):
    classifier, photos = Classifier(shipped.run), shipped.photos.pixels(32)[shipped.split.test]
    arena = shipped.result["model"]["arena_bytes"]
    found = on_micro(runtime.Interpreter.from_bytes(classifier.content, arena_size=arena), photos)
    expected = classifier.probabilities(photos)
    assert np.abs(found - expected).mean() < 0.01
    decided = np.diff(np.sort(expected)[:, -2:]).ravel() > 0.1
    assert (found.argmax(axis=1) == expected.argmax(axis=1))[decided].all()


@pytest.mark.parametrize("seed", range(10))
def test_the_arena_suffices_and_is_within_15_percent(seed, capfd):
    rng = np.random.default_rng(seed)
    genome = Genome.from_genes(rng.choice(values) for values in Ranges().values())
    layout = Layout(batch_norm=False, head="flatten" if seed % 3 == 2 else "pooled")
    photos = rng.integers(0, 256, (2, 32, 32, 3), dtype=np.uint8)
    model = build_network(genome, layout, 3, 32)
    content = convert(model, "float32" if seed % 5 == 4 else "int8", photos)
    interpreter = runtime.Interpreter.from_bytes(content, arena_size=arena_bytes(content))
    expected = Classifier(content).probabilities(photos)
    assert on_micro(interpreter, photos) == pytest.approx(expected, abs=0.02)
    measured = measured_arena(interpreter, capfd)
    assert measured <= arena_bytes(content) <= 1.15 * measured
    assert "(resolver).AddSoftmax();" in c_header(content, photos[0])


@pytest.mark.parametrize("seed", range(12))
def test_the_search_s_arithmetic_predicts_the_arena_and_the_file(seed, capfd):
    rng = np.random.default_rng(100 + seed)
    genome = Genome.from_genes(rng.choice(values) for values in Ranges().values())
    layout = Layout(False, "flatten", "valid", 2) if seed % 4 == 3 else Layout(batch_norm=False)
    model = build_network(genome, layout, 4, 48)
    # Fresh biases are all zero, and would be left out of the file.
    model.set_weights([each + rng.normal(0, 0.02, each.shape) for each in model.get_weights()])
    classes = tuple(f"variety number {index}" for index in range(4))
    card = Card(classes, True, sketch_of(rng.bytes(32).hex() for _ in range(50)))
    photos = rng.integers(0, 256, (2, 48, 48, 3), dtype=np.uint8)
    content = add_metadata(convert(model, "int8", photos), card)
    measured = measured_arena(runtime.Interpreter.from_bytes(content, arena_size=2**21), capfd)
    estimate = Anatomy(genome, layout, 4, 48)
    assert measured <= estimate.ram_bytes <= 1.15 * measured
    assert len(content) <= estimate.file_bytes <= len(content) + 1000


@pytest.mark.parametrize("compiler", ["gcc -std=c11", "g++ -std=c++11"])
def test_the_header_compiles_and_its_known_answer_holds(shipped, tmp_path, compiler):
    if not shutil.which(compiler.split()[0]):
        pytest.skip("needs a compiler")
    content = (shipped.run / "model.tflite").read_bytes()
    (tmp_path / "model.h").write_text(c_header(content, shipped.photos.pixels(32)[0]))
    (tmp_path / "main.c").write_text(PROGRAM)
    flags = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
    subprocess.run([*compiler.split(), *flags, "main.c"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(["./a.out"], cwd=tmp_path, encoding="utf-8")
    arena, answer, *labels = printed.splitlines()
    assert tuple(labels) == shipped.photos.classes
    assert (tmp_path / "model").read_bytes() == content
    photo = np.fromfile(tmp_path / "input", np.uint8).reshape(1, 32, 32, 3)
    (found,) = on_micro(runtime.Interpreter.from_bytes(content, arena_size=int(arena)), photo)
    assert found.argmax() == int(answer)
    assert found == pytest.approx(np.fromfile(tmp_path / "output", np.float32), abs=0.05)


def test_float16_has_no_c_array(shipped):
    photos = shipped.photos.pixels(32)[:1]
    with pytest.raises(InputError, match="int8 or float32"):
        c_header(convert(shipped.winner.model, "float16", photos), photos[0])
