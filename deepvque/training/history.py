"""Which contents a model has seen scores of, recorded so that they are recognised under other names.

In a model's `training`, `fitted_on` lists the sets behind its regressor, and `encoder_fitted_on` those behind the
weights that a new regressor would inherit.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np
from scipy.fft import dctn

from deepvque.datasets.items import RAW_ONLY_OPTIONS, Dataset
from deepvque.errors import ModelError, joined
from deepvque.jobs.runner import Pair
from deepvque.jobs.store import Cache, key_of
from deepvque.model import Model
from deepvque.tables import fold
from deepvque.video import VideoOptions, read_pictures
from deepvque.video.read.sources import is_raw

Record = dict[str, Any]

_FREQUENCIES = 16  # a side; a fingerprint has a bit for each
_MAX_DIFFERING_BITS = 48  # of 256; unrelated pictures differ in about half
_MIN_CONTRAST_LEVELS = 4.0  # standard deviation, of 255; in a flatter frame the signs are those of its noise
_MAX_BLANK_FRAMES = 100  # about four seconds, which outlasts a fade from black


class _Set(msgspec.Struct):
    dataset: str
    contents: list[str] = []
    fingerprints: list[str] = []


@dataclass(frozen=True)
class Overlap:
    """Contents under test that a model has seen scores of. Those `by_name_only` may be namesakes, or other crops."""

    datasets: tuple[str, ...]
    contents: tuple[str, ...]
    by_name_only: tuple[str, ...]

    def __str__(self) -> str:
        doubt = f" ({len(self.by_name_only)} matched by name only)" if self.by_name_only else ""
        return f"{len(self.contents)} of these contents{doubt}, in {joined(self.datasets)}"


def fitted_on(dataset: Dataset, cache: Cache | None = None) -> Record:
    """The entry for `dataset` in a model's `fitted_on`."""
    prints = _fingerprints(dataset, cache)
    return {"dataset": dataset.name, "contents": sorted(prints), "fingerprints": sorted(set().union(*prints.values()))}


def encoder_history(model: Model) -> list[Record]:
    if "encoder_fitted_on" in model.description.training:
        return _records(model, "encoder_fitted_on")
    # Unless the model says otherwise, a learned distance saw what its regressor saw, and a plain one saw no scores.
    is_learned = model.description.architecture.distance == "masked"
    return _records(model, "fitted_on") if is_learned else []


def model_history(model: Model) -> list[Record]:
    return [*_records(model, "fitted_on"), *encoder_history(model)]


def _records(model: Model, key: str) -> list[Record]:
    """No checksum covers them, because people may edit a model's `training`."""
    records = model.description.training.get(key, [])
    _parsed(records)
    return records


def _parsed(history: Sequence[Record]) -> list[tuple[_Set, list[int]]]:
    """Each set, with its fingerprints as numbers."""
    try:
        return [(seen, [int(text, 16) for text in seen.fingerprints]) for seen in msgspec.convert(history, list[_Set])]
    except (ValueError, msgspec.ValidationError) as error:
        raise ModelError(f"a model's record of what it was fitted on is damaged: {error}") from error


def overlap(history: Sequence[Record], dataset: Dataset, cache: Cache | None = None) -> Overlap | None:
    sets = _parsed(history)
    if not sets:
        return None
    datasets = set()
    by_picture = set()
    by_name = set()
    for content, prints in _fingerprints(dataset, cache).items():
        for seen, known in sets:
            if any((int(ours, 16) ^ theirs).bit_count() <= _MAX_DIFFERING_BITS for ours in prints for theirs in known):
                by_picture.add(content)
            elif fold(content) in map(fold, seen.contents):
                by_name.add(content)
            else:
                continue
            datasets.add(seen.dataset)
    if not datasets:
        return None
    return Overlap(tuple(sorted(datasets)), tuple(sorted(by_picture | by_name)), tuple(sorted(by_name - by_picture)))


def _fingerprints(dataset: Dataset, cache: Cache | None) -> dict[str, set[str]]:
    prints: dict[str, set[str]] = {}
    for item in {item.reference: item for item in dataset.items}.values():
        wanted = RAW_ONLY_OPTIONS if is_raw(item.reference) else ()
        options = {name: value for name, value in item.options.items() if name in wanted}
        bits = _kept_fingerprint(item.reference, cast(VideoOptions, options), cache)
        prints.setdefault(item.content, set()).update([bits.hex()] if bits else [])
    return prints


def _kept_fingerprint(reference: Path, options: VideoOptions, cache: Cache | None) -> bytes:
    if not cache:
        return _fingerprint(reference, options)
    key = key_of("content", Pair(reference, reference, options).identity)
    bits = cache.get(key)
    if bits is None:
        bits = _fingerprint(reference, options)
        cache.put({key: bits})
    return bits


def _fingerprint(reference: Path, options: VideoOptions) -> bytes:
    """The signs of the lowest frequencies of the first frame that is not blank: they survive scaling and encoding.

    Empty if the video stays blank.
    """
    with closing(read_pictures(reference, **options)) as pictures:  # type: ignore[type-var]
        for picture in islice(pictures, _MAX_BLANK_FRAMES):
            levels = picture.y.levels()
            if levels.std() >= _MIN_CONTRAST_LEVELS:
                return np.packbits(dctn(levels)[:_FREQUENCIES, :_FREQUENCIES] > 0).tobytes()
    return b""
