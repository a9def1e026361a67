"""Finding a backbone's weights and reading them, in every format, into one form."""

import hashlib
import pickle
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from features.backbones.catalogue import Entry, look_up
from features.errors import InputError

Tensors = Mapping[str, NDArray[np.float32]]

_CLASSIFIERS = ("fc.", "head.", "pre_logits.", "classifier.")
_PICKLES = (".pth", ".pt", ".bin")
HEAD = "hidden"
"""The name of the dense layer that fine-tuning puts after the last stage."""
OUTPUT = "output"
"""The name of fine-tuning's own classifier."""


class MissingWeights(InputError):
    """A backbone's trained weights could not be found or fetched."""


@dataclass(frozen=True)
class Backbone:
    """A backbone with its weights: plain arrays, so that it can be sent to another machine."""

    name: str
    tensors: Tensors = field(repr=False, compare=False)
    """Named as in the weight file, with kernels in Keras's order of axes."""
    digest: str
    """The SHA-256 of the weight file, or of the tensors once fine-tuned."""

    @property
    def widths(self) -> tuple[int, ...]:
        """The features of each stage. A fine-tuned hidden layer counts as one more stage."""
        head = self.tensors.get(f"{HEAD}.bias")
        return look_up(self.name).widths + (() if head is None else (len(head),))

    def logits(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        """A fine-tuned network's own answers, from features that end with its last stage."""
        kernel = self.tensors[f"{OUTPUT}.weight"]
        return features[:, -len(kernel) :] @ kernel + self.tensors[f"{OUTPUT}.bias"]


def load_backbone(name: str, file: str | Path | None = None) -> Backbone:
    """A backbone with ImageNet weights from their publisher, or with those in `file`."""
    entry = look_up(name)
    path = locate_weights(name, file)
    tensors = _read(name, path)
    values = sum(tensor.size for tensor in tensors.values())
    if values != entry.values:
        raise InputError(
            f"{path} does not hold {entry.title}: it has {values:,} weights before the "
            f"classifier, not {entry.values:,}. Give a file laid out like {_address(entry)}"
        )
    return Backbone(name, tensors, _hash_file(path, "sha256"))


def missing_weights(
    names: Iterable[str], files: Mapping[str, str | Path] | None = None
) -> dict[str, str]:
    """Fetch these backbones' weights; for each that is out of reach, give the cause and cure."""
    missing = {}
    for name in dict.fromkeys(names):
        try:
            locate_weights(name, (files or {}).get(name))
        except MissingWeights as error:
            missing[name] = str(error)
    return missing


def locate_weights(name: str, file: str | Path | None = None) -> Path:
    """The weight file on this machine, downloaded the first time unless `file` names it."""
    entry = look_up(name)
    if Path(file or entry.source).suffix in _PICKLES and find_spec("torch") is None:
        raise MissingWeights(
            f"{entry.title}'s weights ({file or entry.source}) are a PyTorch file. Install "
            "PyTorch with `pip install '.[alexnet]'`, or give them as .safetensors"
        )
    if file is not None:
        path = Path(file).expanduser()
        if not path.is_file():
            raise MissingWeights(
                f"{entry.title}'s weight file {path} does not exist. It is at {_address(entry)}"
            )
        return path
    try:
        return _download(entry) if "://" in entry.source else _from_hub(entry)
    # Each client has its own errors for no network, a refusal and a broken download.
    except Exception as error:
        raise MissingWeights(
            f"{entry.title}'s weights could not be fetched ({type(error).__name__}). Download "
            f"{_address(entry)} and give its path with --set features.weights.{name}=FILE"
        ) from error


def _address(entry: Entry) -> str:
    if "://" in entry.source:
        return entry.source
    return f"https://huggingface.co/{entry.source}/resolve/main/model.safetensors"


def _from_hub(entry: Entry) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # A copy on disk is used without asking the hub, so a run needs no network and never changes.
    cached = try_to_load_from_cache(entry.source, "model.safetensors")
    if isinstance(cached, str):
        return Path(cached)
    return Path(hf_hub_download(entry.source, "model.safetensors"))


def _download(entry: Entry) -> Path:
    import pooch

    folder = pooch.os_cache("orchard-weights")
    path = Path(pooch.retrieve(entry.source, known_hash=None, path=folder))
    # PyTorch publishes only the start of a hash, which pooch cannot check.
    if entry.checksum is not None:
        algorithm, start = entry.checksum.split(":")
        if not _hash_file(path, algorithm).startswith(start):
            path.unlink()
            raise ValueError(f"the download does not match {entry.checksum}")
    return path


def _hash_file(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def _read(name: str, path: Path) -> Tensors:
    from safetensors import SafetensorError

    entry = look_up(name)
    try:
        if entry.source.endswith(".h5"):
            from features.backbones.applications import read_application

            return read_application(name, path)
        state = _read_pickle(path) if path.suffix in _PICKLES else _read_safetensors(path)
    except (
        SafetensorError,
        pickle.UnpicklingError,
        EOFError,
        OSError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(
            f"{path} cannot be read as {entry.title}'s weights ({str(error).splitlines()[0]}). "
            f"Give a copy of {_address(entry)}"
        ) from error
    return {
        key: np.ascontiguousarray(
            tensor.transpose(2, 3, 1, 0) if tensor.ndim == 4 else tensor, dtype=np.float32
        )
        for key, tensor in state.items()
    }


def _wanted(key: str) -> bool:
    return not key.startswith(_CLASSIFIERS) and not key.endswith("num_batches_tracked")


def _read_safetensors(path: Path) -> Tensors:
    from safetensors import safe_open

    with safe_open(path, "np") as file:
        return {key: file.get_tensor(key) for key in filter(_wanted, file.keys())}


def _read_pickle(path: Path) -> Tensors:
    import torch

    state = torch.load(path, map_location="cpu", weights_only=True)
    if not isinstance(state, Mapping) or not all(map(torch.is_tensor, state.values())):
        raise ValueError("it is not a state dict")
    return {key: state[key].detach().float().numpy() for key in filter(_wanted, state)}
