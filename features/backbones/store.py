"""Features remembered by the content of each photo, whatever set or order it comes in."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from features.cache import load_array, save_array

_KEY_BYTES = 16
_MAX_BYTES = 256 << 20


def content_key(pixels: NDArray[np.uint8]) -> bytes:
    """The key under which a photo's features are kept."""
    return hashlib.sha256(np.ascontiguousarray(pixels).data).digest()[:_KEY_BYTES]


class FeatureStore:
    """One cache entry with a row for each photo that an extractor has seen, the newest kept.

    `identity` must hold all that the features depend on besides the pixels.
    """

    def __init__(self, identity: str) -> None:
        self._name = f"features-{hashlib.sha256(identity.encode()).hexdigest()[:32]}"
        self._rows = self._load()
        self._added: dict[bytes, NDArray[np.float32]] = {}

    def __contains__(self, key: bytes) -> bool:
        return key in self._rows

    def __getitem__(self, key: bytes) -> NDArray[np.float32]:
        return self._rows[key]

    def add(self, keys: Sequence[bytes], features: NDArray[np.float32]) -> None:
        """Hold these rows in memory until `save`."""
        rows = dict(zip(keys, np.array(features, np.float32), strict=True))
        self._rows |= rows
        self._added |= rows

    def save(self) -> None:
        """Write the added rows to the cache, beside any that another process has written."""
        if not self._added:
            return
        rows = list((self._load() | self._added).items())
        newest = rows[-max(1, _MAX_BYTES // rows[0][1].nbytes) :]
        table = b"".join(key + row.tobytes() for key, row in newest)
        save_array(self._name, np.frombuffer(table, np.uint8).reshape(len(newest), -1))
        self._added = {}

    def _load(self) -> dict[bytes, NDArray[np.float32]]:
        table = load_array(self._name)
        if table is None:
            return {}
        features = np.array(table[:, _KEY_BYTES:]).view(np.float32)
        return dict(zip(map(bytes, table[:, :_KEY_BYTES]), features, strict=True))
