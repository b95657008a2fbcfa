"""Everything that the default model learns from, as sampled cells with labels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from deepvque.model import Model
from deepvque.training.datasets import Dataset
from deepvque.video import PairedVideos, read_pictures
from train.data.cache import fill_unless_current
from train.data.cells import Sample, Sampler
from train.data.constructed import (
    Planes,
    enhancements,
    gross_faults,
    lower_frame_rate,
    pictures_of,
    planes_of,
    rounded_again,
    stains,
)
from train.data.damage import ENCODES, Random
from train.data.labelled import CLIPS, STILLS, Clip, seeded

_SCREEN_ROWS = 1080
_ENCODES_TO_CHANGE = 2  # of a scene's at full size, and as many of its upscaled ones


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


def cached(folder: Path, key: str, examples: Iterable[Example]) -> list[Example]:
    """From `folder` if it was filled under this key; `examples` is only consumed otherwise."""

    def write(draft: Path) -> None:
        (draft / "examples").write_bytes(msgspec.msgpack.encode(list(examples), enc_hook=_array_parts))

    fill_unless_current(folder, key, write)
    return msgspec.msgpack.decode((folder / "examples").read_bytes(), type=list[Example], dec_hook=_array_of)


def _array_parts(array: np.ndarray) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _array_of(_: type, parts: tuple[str, tuple[int, ...], bytes]) -> np.ndarray:
    dtype, shape, content = parts
    return np.frombuffer(content, dtype).reshape(shape)


def for_part_of_screen(model: Model, rows: int, zoom: float = 1.0) -> Model:
    """The model as it has to run on some of a screen's rows, or on them seen `zoom` times as large."""
    architecture = model.description.architecture
    architecture = replace(architecture, lines=round(architecture.lines * rows / _SCREEN_ROWS * zoom))
    return Model(replace(model.description, architecture=architecture), model.weights)


def picture_examples(dataset: Dataset, quality: np.ndarray, encoder: Model) -> Iterator[Example]:
    rated = sorted(zip(dataset.items, quality, strict=True), key=lambda pair: pair[0].reference)
    for _, group in groupby(rated, key=lambda pair: pair[0].reference):
        sampler = None
        for item, target in group:
            with PairedVideos(item.reference, item.distorted) as pairs:
                (pair,) = pairs
            sampler = sampler or Sampler(encoder, [pair.reference])
            name = item.distorted.name
            sample = sampler([pair.distorted], seeded(name))
            yield Example(dataset.name, name, item.content, item.distortion or "", sample, quality=float(target))


def still_examples(stills: list[Clip], folder: Path, encoder: Model) -> Iterator[Example]:
    for reference, group in groupby(stills, key=lambda still: still.reference):
        sampler = Sampler(for_part_of_screen(encoder, STILLS.height), list(read_pictures(folder / reference)))
        for still in group:
            sample = sampler(list(read_pictures(folder / still.distorted)), seeded(still.distorted))
            name = f"still {still.distorted}"
            yield Example(
                "stills", name, still.content, still.distortion, sample, teachers=still.labels, scene=reference
            )


def clip_examples(clips: list[Clip], folder: Path, encoder: Model) -> Iterator[Example]:
    """The labelled clips, and the changes to them and to their references whose effect is known."""
    for reference, group in groupby(clips, key=lambda clip: clip.reference):
        scene = list(group)
        random = seeded(reference)
        source = list(read_pictures(folder / reference))
        sampler = Sampler(for_part_of_screen(encoder, CLIPS.height), source)
        encodes = [clip for clip in scene if clip.distortion in ENCODES]
        full_size = [clip for clip in encodes if not clip.is_upscaled_encode][:_ENCODES_TO_CHANGE]
        upscaled = [clip for clip in encodes if clip.is_upscaled_encode][:_ENCODES_TO_CHANGE]
        for clip in scene:
            pictures = list(read_pictures(folder / clip.distorted))
            sample = sampler(pictures, seeded(clip.distorted))
            yield Example("clips", clip.distorted, clip.content, clip.distortion, sample, teachers=clip.labels)
            if clip in full_size + upscaled:
                yield from _changed_encodes(clip, planes_of(pictures), sampler, random)
        yield from _changed_sources(reference, scene[0].content, planes_of(source), sampler, random)


def _changed_encodes(clip: Clip, encode: Planes, sampler: Sampler, random: Random) -> Iterator[Example]:
    """Each is sampled with the encode's own draw, so that their differences are not sampling noise."""
    name = clip.distorted
    for change, planes in enhancements(encode, random):
        sample = sampler(pictures_of(planes), seeded(name))
        yield Example("no better", f"{name} {change}", clip.content, change, sample, plain=name)
    if not clip.is_upscaled_encode:
        planes, shares = lower_frame_rate(encode, random)
        sample = sampler(pictures_of(planes), seeded(name))
        yield Example("held", f"{name} held", clip.content, "held", sample, plain=name, shares=shares)


def _changed_sources(name: str, content: str, source: Planes, sampler: Sampler, random: Random) -> Iterator[Example]:
    sample = sampler(rounded_again(source, seeded(content)), seeded(content))
    yield Example("invisible", f"{name} rounded", content, "rounded", sample)
    for fault, planes, ceiling in gross_faults(source, random):
        sample = sampler(pictures_of(planes), random)
        yield Example("ceiling", f"{name} {fault}", content, fault, sample, ceiling=ceiling)
    brief, lasting = (sampler(pictures_of(planes), random) for planes in stains(source, random))
    yield Example("plain", f"{name} mild stain", content, "stain", brief)
    yield Example("no better", f"{name} stain", content, "stain", lasting, plain=f"{name} mild stain")
