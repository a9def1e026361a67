"""Each port against the network it was ported from. Needs `pip install '.[parity]'`."""

import numpy as np
import pytest

from features.backbones import FineTuning, build_network, load_backbone

torch = pytest.importorskip("torch")
timm = pytest.importorskip("timm")
torchvision = pytest.importorskip("torchvision")
pytestmark = pytest.mark.slow

INVERTED = ["blocks.1.0.bn1", "blocks.2.0.bn1", "blocks.3.0.bn1", "blocks.5.0.bn1", "bn2"]
PUBLISHED = {
    "resnet18": ("resnet18.a1_in1k", ["layer1", "layer2", "layer3", "layer4"]),
    "vgg16": ("vgg16.tv_in1k", [f"features.{layer}" for layer in (4, 9, 16, 23, 30)]),
    "mobilenet_v2": ("mobilenetv2_100.ra_in1k", INVERTED),
    "efficientnet_b0": ("efficientnet_b0.ra_in1k", INVERTED),
    "densenet121": (
        "densenet121.ra_in1k",
        [*(f"features.transition{block}.norm" for block in (1, 2, 3)), "features.norm5"],
    ),
}


def assert_same_stages(backbone, reference, layers, size=224):
    pixels = np.random.default_rng(0).integers(0, 256, (2, size, size, 3)).astype(np.float32)
    pooled = []
    for layer in layers:
        reference.get_submodule(layer).register_forward_hook(
            lambda module, given, output: pooled.append(output.mean((2, 3)))
        )
    normalise = torchvision.transforms.Normalize(
        timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD
    )
    with torch.no_grad():
        reference.eval()(normalise(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255))
    expected = torch.cat(pooled, 1).numpy()
    assert expected[:, -100:].std() > 1e-3
    ours = build_network(backbone, size)(pixels).numpy()
    np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_weights_give_timms_features(name):
    source, layers = PUBLISHED[name]
    assert_same_stages(load_backbone(name), timm.create_model(source, pretrained=True), layers)


def test_darknet_with_random_weights_in_timms_file(tmp_path):
    from safetensors.torch import save_file

    torch.manual_seed(0)
    reference = timm.create_model("darknet53.c2ns_in1k", pretrained=False)
    for module in reference.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.weight.data.uniform_(0.2, 0.6)
            module.bias.data.normal_(0, 0.1)
            module.running_mean.normal_(0, 0.1)
            module.running_var.uniform_(0.5, 1.5)
    save_file(reference.state_dict(), tmp_path / "model.safetensors")
    backbone = load_backbone("darknet53", tmp_path / "model.safetensors")
    assert_same_stages(backbone, reference, [f"stages.{stage}" for stage in range(5)], size=256)


def test_alexnet_with_random_weights_in_torchvisions_file(tmp_path):
    torch.manual_seed(0)
    reference = torchvision.models.alexnet()
    torch.save(reference.state_dict(), tmp_path / "alexnet.pth")
    backbone = load_backbone("alexnet", tmp_path / "alexnet.pth")
    assert_same_stages(backbone, reference, ["features.2", "features.5", "features.12"])
    model = FineTuning(backbone, classes=2, hidden=1000).model
    assert sum(np.prod(weight.shape) for weight in model.trainable_weights) == 11_688_698
