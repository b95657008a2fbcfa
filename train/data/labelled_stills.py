"""The model-labelled stills: damaged squares of a 1080p screen, each scored by VMAF v1 and DISTS.

They add what the clips lack: sharp photographs, picture codecs, and texture that was smoothed away or drawn anew.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from deepvque.training.datasets import Dataset
from train.data.dists import Dists
from train.data.picture_damage import PICTURE_DAMAGE
from train.data.scenes import REFERENCE, Clip, Scene, clean_footage, cut, labelled, save, seeded, vmaf_of

SIDE = 384
_CUTS = 2
_KONVID_STEP = 4  # its clips are soft, and have little texture to lose

_dists = cache(Dists)


def labelled_stills(data: Path, folder: Path, rated: Iterable[Dataset]) -> list[Clip]:
    """The references of the `rated` sets are footage too, under the same names of contents."""
    footage = {item.content: item.reference for dataset in rated for item in dataset.items}
    footage |= {path.stem: path for path in clean_footage(data)}
    scenes = [Scene(f"{content}_{n}", content, path) for content, path in footage.items() for n in range(_CUTS)]
    scenes += [Scene(path.stem, path.stem, path) for path in sorted((data / "konvid").glob("*.mp4"))[::_KONVID_STEP]]
    return labelled(folder, scenes, _damaged)


def _damaged(scene: Scene, folder: Path) -> Iterator[Clip]:
    random = seeded(f"still {scene.name}")
    original = cut(scene.footage, SIDE, SIDE, 1, random)
    reference = save(original, SIDE, SIDE, folder / REFERENCE)
    paths = [folder / f"{number}_{damage.__name__}.y4m" for number, damage in enumerate(PICTURE_DAMAGE)]
    damaged, recipes = zip(*(damage(original, random) for damage in PICTURE_DAMAGE), strict=True)
    shown = np.concatenate([save(frames, SIDE, SIDE, path) for frames, path in zip(damaged, paths, strict=True)])
    for damage, path, recipe, distance in zip(PICTURE_DAMAGE, paths, recipes, _dists()(reference, shown), strict=True):
        names = f"{scene.name}/{REFERENCE}", f"{scene.name}/{path.name}"
        yield Clip(scene.content, *names, damage.__name__, recipe, vmaf_of(path)[0], dists=distance)
