"""Everything that the default model learns from, as sampled cells with labels."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import msgspec
import numpy as np

from deepvque.files import staged
from deepvque.model import Model
from deepvque.training.datasets import Dataset
from deepvque.video import PairedVideos, read_pictures
from train.cells import Sample, Sampler
from train.constructed import enhancements, gross_faults, lower_frame_rate, pictures_of, planes_of, rounded_again
from train.damage import ENCODES
from train.labelled_clips import Clip, at_clip_size


@dataclass(frozen=True)
class Example:
    """Each has one kind of label: a human score, the teachers' scores, an example it may not beat, or a ceiling."""

    source: str  # a human-scored set's name, "teachers", "constructed" or "invisible"
    name: str
    content: str
    distortion: str
    sample: Sample
    quality: float = np.nan
    teachers: tuple[float, float] = (np.nan, np.nan)
    no_better_than: str = ""
    least_share: float = 0.0  # of the score of that other example
    ceiling: float = np.nan


def cached(path: Path, examples: Iterable[Example]) -> list[Example]:
    """From `path` if it exists; `examples` is only consumed otherwise."""
    if not path.exists():
        with staged(path) as draft:
            draft.write_bytes(
                msgspec.msgpack.encode(list(examples), enc_hook=lambda a: (a.dtype.str, a.shape, a.tobytes()))
            )
    return msgspec.msgpack.decode(
        path.read_bytes(), type=list[Example], dec_hook=lambda _, a: np.frombuffer(a[2], a[0]).reshape(a[1])
    )


def _random(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def picture_examples(dataset: Dataset, quality: np.ndarray, encoder: Model) -> Iterator[Example]:
    sampler, sampled = None, None
    for item, target in sorted(zip(dataset.items, quality, strict=True), key=lambda pair: pair[0].reference):
        with PairedVideos(item.reference, item.distorted) as pairs:
            (pair,) = pairs
        if sampler is None or item.reference != sampled:
            sampler, sampled = (
                Sampler(encoder.description.architecture, encoder.weights, [pair.reference]),
                item.reference,
            )
        name = item.distorted.name
        sample = sampler([pair.distorted], _random(name))
        yield Example(dataset.name, name, item.content, item.distortion or "", sample, quality=float(target))


def clip_examples(clips: list[Clip], folder: Path, encoder: Model) -> Iterator[Example]:
    architecture = at_clip_size(encoder).description.architecture
    for reference, group in groupby(clips, key=lambda clip: clip.reference):
        scene, random, source = list(group), _random(reference), list(read_pictures(folder / reference))
        sampler, content = Sampler(architecture, encoder.weights, source), scene[0].content
        # Sharpening an upscaled encode does restore some of the source, so only full-size ones are enhanced.
        enhanced = [clip for clip in scene if clip.distortion in ENCODES and " 1/1 " in clip.recipe][:2]
        for clip in scene:
            pictures = list(read_pictures(folder / clip.distorted))
            # One draw for a clip and its variants, so that their differences are not sampling noise.
            sample = sampler(pictures, _random(clip.distorted))
            yield Example(
                "teachers", clip.distorted, content, clip.distortion, sample, teachers=(clip.vmaf_v1, clip.cvvdp)
            )
            for kind, planes in enhancements(planes_of(pictures), random) if clip in enhanced else ():
                sample = sampler(pictures_of(planes), _random(clip.distorted))
                yield Example(
                    "constructed", f"{clip.distorted} {kind}", content, kind, sample, no_better_than=clip.distorted
                )
            if enhanced and clip is enhanced[0]:
                planes, share = lower_frame_rate(planes_of(pictures), random)
                sample, name = sampler(pictures_of(planes), random), f"{clip.distorted} held"
                yield Example(
                    "constructed", name, content, "held", sample, no_better_than=clip.distorted, least_share=share
                )
        sample = sampler(rounded_again(planes_of(source), _random(content)), _random(content))
        yield Example("invisible", f"{reference} rounded", content, "rounded", sample)
        for kind, planes, ceiling in gross_faults(planes_of(source), random):
            sample = sampler(pictures_of(planes), random)
            yield Example("constructed", f"{reference} {kind}", content, kind, sample, ceiling=ceiling)
