"""The model-labelled clips: short damaged scenes, each scored by VMAF v1 and ColorVideoVDP.

A clip stands for a quarter of a 1080p screen three picture heights away, which makes it four times cheaper to
encode, label and learn from.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from train.data.damage import ENCODES, FAULTS, FPS
from train.data.scenes import REFERENCE, Clip, Scene, clean_footage, cut, labelled, save, seeded, vmaf_of

WIDTH, HEIGHT = 960, 540
_ENCODED_FRAMES, _KEPT_FRAMES = 16, 8  # the first frames flatter an encoder, so they are dropped
_CUTS_PER_SOURCE = 3
_FAULTS_PER_SCENE = 5
# ColorVideoVDP sees the clips halved. That is four times faster and leaves out only what is above 14 cycles a degree.
_HALVED_PIXELS_PER_DEGREE = 28.3


def labelled_clips(data: Path, folder: Path) -> list[Clip]:
    scenes = [
        Scene(f"{path.stem}_{n}", path.stem, path) for path in clean_footage(data) for n in range(_CUTS_PER_SOURCE)
    ]
    scenes += [Scene(path.stem, path.stem, path) for path in (data / "konvid").glob("*.mp4")]
    return labelled(folder, scenes, _damaged)


def _damaged(scene: Scene, folder: Path) -> Iterator[Clip]:
    random = seeded(scene.name)
    original = cut(scene.footage, WIDTH, HEIGHT, _ENCODED_FRAMES, random)
    reference = save(original[-_KEPT_FRAMES:], WIDTH, HEIGHT, folder / REFERENCE)
    kinds = ["x264", *ENCODES, *ENCODES, *random.choice(list(FAULTS), _FAULTS_PER_SCENE, replace=False)]
    for number, kind in enumerate(kinds):
        damaged, recipe = (ENCODES | FAULTS)[kind](original, random)
        path = folder / f"{number}_{kind}.y4m"
        shown = save(damaged[-_KEPT_FRAMES:], WIDTH, HEIGHT, path)
        jod, _ = _colour_video_vdp().predict(shown, reference, dim_order="FHWC", frames_per_second=FPS)
        vmaf = vmaf_of(path)[1:].mean()  # VMAF sees no motion in a first frame
        names = f"{scene.name}/{REFERENCE}", f"{scene.name}/{path.name}"
        yield Clip(scene.content, *names, str(kind), recipe, vmaf, cvvdp=float(jod))


@cache
def _colour_video_vdp() -> Any:
    import pycvvdp
    import torch

    geometry = pycvvdp.vvdp_display_geometry((WIDTH // 2, HEIGHT // 2), ppd=_HALVED_PIXELS_PER_DEGREE)
    return pycvvdp.cvvdp("standard_fhd", display_geometry=geometry, quiet=True, device=torch.device("cpu"))
