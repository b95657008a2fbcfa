"""Everything that the default model learns from, as sampled cells with labels."""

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
from train.data.cells import Sample, Sampler
from train.data.constructed import (
    enhancements,
    gross_faults,
    lower_frame_rate,
    pictures_of,
    planes_of,
    rounded_again,
    stains,
)
from train.data.damage import ENCODES
from train.data.labelled_clips import HEIGHT
from train.data.labelled_stills import SIDE
from train.data.scenes import Clip, for_part_of_screen, seeded


@dataclass(frozen=True)
class Example:
    """`kind` says which label it has.

    A human-scored set's name: `quality`. "clips" and "stills": `teachers`, VMAF's score and the other teacher's.
    "ceiling": `ceiling`. "no better" and "held": `shares`, the least and most that it may keep of the score of the
    example named `plain`. "invisible" and "plain": none.
    """

    kind: str
    name: str
    content: str
    distortion: str
    sample: Sample
    quality: float = np.nan
    teachers: tuple[float, float] = (np.nan, np.nan)
    scene: str = ""
    plain: str = ""
    shares: tuple[float, float] = (0.0, 1.0)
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


def picture_examples(dataset: Dataset, quality: np.ndarray, encoder: Model) -> Iterator[Example]:
    rated = sorted(zip(dataset.items, quality, strict=True), key=lambda pair: pair[0].reference)
    for _, group in groupby(rated, key=lambda pair: pair[0].reference):
        sampler = None
        for item, target in group:
            with PairedVideos(item.reference, item.distorted) as pairs:
                (pair,) = pairs
            sampler, name = sampler or Sampler(encoder, [pair.reference]), item.distorted.name
            sample = sampler([pair.distorted], seeded(name))
            yield Example(dataset.name, name, item.content, item.distortion or "", sample, quality=float(target))


def still_examples(stills: list[Clip], folder: Path, encoder: Model) -> Iterator[Example]:
    for reference, group in groupby(stills, key=lambda still: still.reference):
        sampler = Sampler(for_part_of_screen(encoder, SIDE), list(read_pictures(folder / reference)))
        for still in group:
            sample = sampler(list(read_pictures(folder / still.distorted)), seeded(still.distorted))
            about = f"still {still.distorted}", still.content, still.distortion
            yield Example("stills", *about, sample, teachers=(still.vmaf_v1, still.dists), scene=reference)


def clip_examples(clips: list[Clip], folder: Path, encoder: Model) -> Iterator[Example]:
    """The labelled clips, and the changes to them and to their references whose effect is known."""
    for reference, group in groupby(clips, key=lambda clip: clip.reference):
        scene, random, source = list(group), seeded(reference), list(read_pictures(folder / reference))
        sampler, content = Sampler(for_part_of_screen(encoder, HEIGHT), source), scene[0].content
        encodes = [clip for clip in scene if clip.distortion in ENCODES]
        full_size = [clip for clip in encodes if " 1/1 " in clip.recipe][:2]
        upscaled = [clip for clip in encodes if " 1/1 " not in clip.recipe][:2]
        for clip in scene:
            pictures, name = list(read_pictures(folder / clip.distorted)), clip.distorted
            # One draw for a clip and its variants, so that their differences are not sampling noise.
            sample = sampler(pictures, seeded(name))
            yield Example("clips", name, content, clip.distortion, sample, teachers=(clip.vmaf_v1, clip.cvvdp))
            for change, planes in enhancements(planes_of(pictures), random) if clip in full_size + upscaled else ():
                sample = sampler(pictures_of(planes), seeded(name))
                yield Example("no better", f"{name} {change}", content, change, sample, plain=name)
            if clip in full_size:
                planes, shares = lower_frame_rate(planes_of(pictures), random)
                sample = sampler(pictures_of(planes), seeded(name))
                yield Example("held", f"{name} held", content, "held", sample, plain=name, shares=shares)
        original = planes_of(source)
        sample = sampler(rounded_again(original, seeded(content)), seeded(content))
        yield Example("invisible", f"{reference} rounded", content, "rounded", sample)
        for fault, planes, ceiling in gross_faults(original, random):
            sample = sampler(pictures_of(planes), random)
            yield Example("ceiling", f"{reference} {fault}", content, fault, sample, ceiling=ceiling)
        brief, lasting = (sampler(pictures_of(planes), random) for planes in stains(original, random))
        yield Example("plain", f"{reference} mild stain", content, "stain", brief)
        yield Example("no better", f"{reference} stain", content, "stain", lasting, plain=f"{reference} mild stain")
