import dataclasses
import functools
import hashlib
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import h5py
import keras
import numpy as np
import pytest
from keras.src.legacy.saving import legacy_h5_format
from safetensors.numpy import load_file, save_file

from features.backbones import (
    BACKBONES,
    MissingWeights,
    build_network,
    load_backbone,
    missing_weights,
)
from features.backbones.weights import locate_weights
from features.errors import InputError


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A file of ours on loopback, in place of AlexNet's publisher."""
    (tmp_path / "w.safetensors").write_bytes(b"weights")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def publish(file, checksum):
            source = f"http://127.0.0.1:{server.server_port}/{file}"
            entry = dataclasses.replace(BACKBONES["alexnet"], source=source, checksum=checksum)
            monkeypatch.setitem(BACKBONES, "alexnet", entry)

        yield publish
        server.shutdown()


def test_a_users_copy_loads_like_the_published_file(tmp_path):
    copy = tmp_path / "my weights.safetensors"
    copy.write_bytes(locate_weights("mobilenet_v2").read_bytes())
    backbone = load_backbone("mobilenet_v2", copy)
    assert backbone.digest == hashlib.sha256(copy.read_bytes()).hexdigest()
    assert backbone.digest == load_backbone("mobilenet_v2").digest


def test_a_download_is_checked_against_the_start_of_its_hash(served):
    served("w.safetensors", "sha256:00000000")
    with pytest.raises(MissingWeights):
        locate_weights("alexnet")
    served("w.safetensors", f"sha256:{hashlib.sha256(b'weights').hexdigest()[:8]}")
    assert locate_weights("alexnet").read_bytes() == b"weights"


def test_missing_weights_say_where_to_get_them(served, tmp_path):
    served("gone.safetensors", None)
    missing = missing_weights(["mobilenet_v2", "alexnet", "vgg16"], {"vgg16": tmp_path / "none"})
    assert list(missing) == ["alexnet", "vgg16"]
    assert "gone.safetensors" in missing["alexnet"]
    assert "features.weights.alexnet" in missing["alexnet"]
    assert "huggingface.co/timm/vgg16.tv_in1k" in missing["vgg16"]


def test_wrong_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="must be one of"):
        load_backbone("resnet")
    with pytest.raises(InputError, match="does not hold ResNet-18"):
        load_backbone("resnet18", locate_weights("mobilenet_v2"))
    (tmp_path / "text").write_text("<html>Not found</html>")
    with pytest.raises(InputError, match="cannot be read"):
        load_backbone("resnet18", tmp_path / "text")
    tensors = load_file(locate_weights("mobilenet_v2"))
    tensors["stem.weight"] = tensors.pop("conv_stem.weight")
    save_file(tensors, tmp_path / "renamed")
    with pytest.raises(InputError, match="no tensor called conv_stem"):
        build_network(load_backbone("mobilenet_v2", tmp_path / "renamed"))


@pytest.mark.parametrize(
    ("name", "application"),
    [
        ("mobilenet", keras.applications.MobileNet),
        pytest.param("nasnet_mobile", keras.applications.NASNetMobile, marks=pytest.mark.slow),
    ],
)
def test_random_weights_in_the_published_hdf5_layout(name, application, tmp_path):
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    reference = application((96, 96, 3), include_top=False, weights=None, pooling="avg")
    for weight in reference.weights:
        if len(weight.shape) == 1:
            positive = weight.name in ("gamma", "moving_variance")
            weight.assign(rng.uniform(0.8, 1.2, weight.shape) - (not positive))
    with h5py.File(tmp_path / "no_top.h5", "w") as file:
        legacy_h5_format.save_weights_to_hdf5_group(file, reference)
    pixels = rng.uniform(0, 255, (2, 96, 96, 3)).astype(np.float32)
    expected = reference(pixels / 127.5 - 1).numpy()

    backbone = load_backbone(name, tmp_path / "no_top.h5")
    ours = build_network(backbone, 96)(pixels).numpy()
    assert ours.shape[1] == sum(backbone.widths)
    assert expected.std() > 1e-3
    np.testing.assert_allclose(ours[:, -backbone.widths[-1] :], expected, rtol=1e-4, atol=1e-4)
