"""Everything that the default model learns from, as sampled cells with labels."""

import dataclasses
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
from train.data import constructed
from train.data.cache import fill_unless_current
from train.data.cells import Sample, Sampler
from train.data.constructed import Case, planes_of
from train.data.damage import ENCODES
from train.data.labelled import CLIPS, STILLS, Clip, seeded

_SCREEN_ROWS = 1080
_ENCODES_TO_ENHANCE = 2  # of a scene's at full size, and as many of its upscaled ones


@dataclass(frozen=True)
class Example:
    """`kind` says which label it has.

    A human-scored set's name: `quality`. "clips" and "stills": `teachers`, VMAF's score and the other teacher's.
    "bounded": `bounds`, the least and most that it may score. "worse": `gap`, the least and most points by which it
    lies under the example named `plain`. "plain": none.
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
    bounds: tuple[float, float] = (0.0, 100.0)
    gap: tuple[float, float] = (0.0, 100.0)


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


def for_part_of_screen(model: Model, rows: int) -> Model:
    """The model as it has to run on some of a screen's rows."""
    architecture = model.description.architecture.for_part_of_screen(rows, _SCREEN_ROWS)
    return Model(replace(model.description, architecture=architecture), model.weights)


def picture_examples(dataset: Dataset, quality: np.ndarray, encoder: Model) -> Iterator[Example]:
    sampler = Sampler(encoder)
    for item, target in zip(dataset.items, quality, strict=True):
        with PairedVideos(item.reference, item.distorted) as pairs:
            (pair,) = pairs
        name = item.distorted.name
        sample = sampler([pair.reference], [pair.distorted], seeded(name))
        yield Example(dataset.name, name, item.content, item.distortion or "", sample, quality=float(target))


def labelled_examples(kind: str, clips: list[Clip], folder: Path, encoder: Model) -> Iterator[Example]:
    sampler = Sampler(for_part_of_screen(encoder, {"clips": CLIPS, "stills": STILLS}[kind].height))
    for reference, group in groupby(clips, key=lambda clip: clip.reference):
        source = list(read_pictures(folder / reference))
        for clip in group:
            sample = sampler(source, list(read_pictures(folder / clip.distorted)), seeded(clip.distorted))
            name = f"{kind} {clip.distorted}"
            yield Example(kind, name, clip.content, clip.distortion, sample, teachers=clip.labels, scene=reference)


def constructed_examples(clips: list[Clip], folder: Path, encoder: Model) -> Iterator[Example]:
    """Changes to the clips and to their references whose effect is known."""
    sampler = Sampler(for_part_of_screen(encoder, CLIPS.height))
    for reference, group in groupby(clips, key=lambda clip: clip.reference):
        encodes = [clip for clip in group if clip.distortion in ENCODES]
        random = seeded(reference)
        source = planes_of(list(read_pictures(folder / reference)))
        # One at full size and one upscaled, where the scene has both.
        trials = [
            constructed.of_encode(source, planes_of(list(read_pictures(folder / encode.distorted))), random)
            for encode in _to_enhance(encodes)
        ]
        for number, cases in enumerate([*trials, *constructed.of_source(source, random)]):
            yield from _examples_of(cases, f"{reference} {number}", encodes[0].content, sampler)


def _to_enhance(encodes: list[Clip]) -> list[Clip]:
    """Noise does mend lost grain, and sharpening does mend soft text or a very blurred upscale."""
    ordinary = [clip for clip in encodes if clip.look == "plain"]
    full_size = [clip for clip in ordinary if clip.shrink_factor == 1]
    upscaled = [clip for clip in ordinary if 1 < clip.shrink_factor <= 2]
    return full_size[:_ENCODES_TO_ENHANCE] + upscaled[:_ENCODES_TO_ENHANCE]


def _examples_of(cases: Iterable[Case], trial: str, content: str, sampler: Sampler) -> Iterator[Example]:
    for case in cases:
        random = None if case.is_slight else seeded(trial)
        sample = sampler(constructed.as_pictures(case.reference), constructed.as_pictures(case.distorted), random)
        example = Example("plain", f"{trial} {case.name}", content, case.name, sample)
        if case.bounds:
            example = dataclasses.replace(example, kind="bounded", bounds=case.bounds)
        if case.worse_than:
            example = dataclasses.replace(example, kind="worse", plain=f"{trial} {case.worse_than}", gap=case.gap)
        yield example
