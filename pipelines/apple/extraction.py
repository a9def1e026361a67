"""Feature extraction spread over Ray, a chunk of photos at a time, and remembered by content."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from features.augment import Pixels
from features.backbones.store import FeatureStore, content_key
from pipelines.apple.sources import Source
from pipelines.run.progress import stage
from pipelines.run.session import Run

Features = NDArray[np.float32]

_CHUNK_BYTES = 12_000_000
_SAVE_SECONDS = 60
_extractors: dict[str, Any] = {}
"""On a worker: the networks of the extraction in hand, so that each is built once."""


def extract(
    run: Run[Any], sources: Sequence[Source], photos: Iterable[Pixels], count: int
) -> list[Features]:
    """For each source, the features [count, width] of all its stages, in the order of `photos`."""
    stores = [FeatureStore(source.identity) for source in sources]
    keys: list[bytes] = []
    sent: list[list[bytes]] = []

    def unknown() -> Iterator[tuple[Pixels, list[int]]]:
        for chunk in _chunks(_unseen(photos, stores, keys)):
            sent.append(list(chunk))
            lacking = [n for n, store in enumerate(stores) if not all(k in store for k in chunk)]
            yield np.stack(list(chunk.values())), lacking

    saved = time.monotonic()
    with stage("Extracting features") as update:
        try:
            # With everything in the cache, Ray need not even start.
            first = next(jobs := unknown(), None)
            results = run.stream(_extract_chunk, chain([first], jobs), sources, gpu=True)
            for place, found in results if first else ():
                for number, features in found.items():
                    stores[number].add(sent[place], features)
                update(len(keys) / count, f"{len(keys):,} of {count:,} photos")
                if time.monotonic() - saved > _SAVE_SECONDS:
                    saved = _save(stores)
        finally:
            _save(stores)
    return [np.stack([store[key] for key in keys]) for store in stores]


def _unseen(
    photos: Iterable[Pixels], stores: Sequence[FeatureStore], keys: list[bytes]
) -> Iterator[tuple[bytes, Pixels]]:
    """The distinct photos that some store lacks. Every photo's key is added to `keys`."""
    given = set()
    for photo in photos:
        keys.append(key := content_key(photo))
        if key not in given and not all(key in store for store in stores):
            given.add(key)
            yield key, photo


def _chunks(photos: Iterable[tuple[bytes, Pixels]]) -> Iterator[dict[bytes, Pixels]]:
    chunk = {}
    for key, photo in photos:
        chunk[key] = photo
        if len(chunk) >= min(128, _CHUNK_BYTES // photo.nbytes):
            yield chunk
            chunk = {}
    if chunk:
        yield chunk


def _save(stores: Sequence[FeatureStore]) -> float:
    for store in stores:
        store.save()
    return time.monotonic()


def _extract_chunk(sources: Sequence[Source], job: tuple[Pixels, list[int]]) -> dict[int, Features]:
    from features.backbones import Extractor

    for stale in _extractors.keys() - {source.identity for source in sources}:
        del _extractors[stale]
    pixels, numbers = job
    viewed = cache(lambda view: view(pixels))
    found = {}
    for number in numbers:
        source = sources[number]
        if source.identity not in _extractors:
            _extractors[source.identity] = Extractor(
                source.backbone, source.size, len(source.stages), source.precision, threads=1
            )
        found[number] = _extractors[source.identity](viewed(source.view))
    return found
