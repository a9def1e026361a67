"""The nine backbones: where their weights come from, and what their stages give."""

from dataclasses import dataclass

from features.errors import InputError


@dataclass(frozen=True)
class Entry:
    """What is known of a backbone without building it."""

    title: str
    family: str
    """The module of this package, and the function in it, that yields the stages."""
    source: str
    """A Hugging Face repository, or the URL of a file."""
    widths: tuple[int, ...]
    """The channels of each stage, which are its pooled features."""
    values: int
    """How many numbers the right weight file holds, its ImageNet classifier left out."""
    checksum: str | None = None
    """For a URL: the algorithm and the file's hash, or the start of it."""
    flattened: bool = False
    """Whether the fine-tuning head sees the whole last map, and not its mean."""
    depthwise: bool = False
    """Whether it has depthwise convolutions, which drift in bfloat16 and are quick in LiteRT."""


_KERAS = "https://storage.googleapis.com/tensorflow/keras-applications"

BACKBONES = {
    "alexnet": Entry(
        "AlexNet",
        "plain.alexnet",
        "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
        (64, 192, 256),
        2_469_696,
        checksum="sha256:7be5be79",
        flattened=True,
    ),
    "vgg16": Entry(
        "VGG-16",
        "plain.vgg16",
        "timm/vgg16.tv_in1k",
        (64, 128, 256, 512, 512),
        14_714_688,
        flattened=True,
    ),
    "resnet18": Entry(
        "ResNet-18", "resnet.resnet18", "timm/resnet18.a1_in1k", (64, 128, 256, 512), 11_186_112
    ),
    "mobilenet_v2": Entry(
        "MobileNetV2",
        "inverted.mobilenet_v2",
        "timm/mobilenetv2_100.ra_in1k",
        (96, 144, 192, 576, 1280),
        2_257_984,
        depthwise=True,
    ),
    "efficientnet_b0": Entry(
        "EfficientNetB0",
        "inverted.efficientnet_b0",
        "timm/efficientnet_b0.ra_in1k",
        (96, 144, 240, 672, 1280),
        4_049_564,
        depthwise=True,
    ),
    "densenet121": Entry(
        "DenseNet121",
        "densenet.densenet121",
        "timm/densenet121.ra_in1k",
        (256, 512, 1024, 1024),
        7_037_504,
    ),
    "darknet53": Entry(
        "Darknet-53",
        "darknet.darknet53",
        "timm/darknet53.c2ns_in1k",
        (64, 128, 256, 512, 1024),
        40_620_640,
    ),
    "mobilenet": Entry(
        "MobileNet",
        "applications.mobilenet",
        f"{_KERAS}/mobilenet/mobilenet_1_0_224_tf_no_top.h5",
        (64, 128, 256, 512, 1024),
        3_228_864,
        depthwise=True,
    ),
    "nasnet_mobile": Entry(
        "NASNetMobile",
        "applications.nasnet_mobile",
        f"{_KERAS}/nasnet/NASNet-mobile-no-top.h5",
        (44, 264, 528, 1056),
        4_269_716,
        checksum="md5:1ed92395b5b598bdda52abe5c0dbfd63",
        depthwise=True,
    ),
}


def look_up(name: str) -> Entry:
    """The entry of the backbone called `name`."""
    if name not in BACKBONES:
        raise InputError(f"a backbone must be one of {', '.join(BACKBONES)}, got {name!r}")
    return BACKBONES[name]
