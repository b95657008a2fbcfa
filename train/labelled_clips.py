"""The model-labelled training set: short damaged clips, each scored by VMAF v1 and ColorVideoVDP.

A clip stands for a quarter of a 1080p screen three picture heights away, which makes it four times cheaper to
encode, label and learn from. A stopped run continues from its last finished scene.
"""

import json
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import av
import click
import numpy as np
from msgspec.structs import replace

from deepvque.files import staged
from deepvque.model import Model
from deepvque.video import read_pictures
from deepvque.vmaf import vmaf_per_frame
from train.damage import ENCODES, FAULTS, FPS, Frames, resized

WIDTH, HEIGHT = 960, 540
_CLIP_LINES = 270  # at the viewing size, since a clip is half as high as its screen
_ENCODED_FRAMES, _KEPT_FRAMES = 16, 8  # the first frames flatter an encoder, so they are dropped
_CUTS_PER_SOURCE = 3
_FAULTS_PER_SCENE = 5
# ColorVideoVDP sees the clips halved. That is four times faster and leaves out only what is above 14 cycles a degree.
_HALVED_PIXELS_PER_DEGREE = 28.3


@dataclass(frozen=True)
class Clip:
    content: str
    reference: str
    distorted: str
    distortion: str
    recipe: str
    vmaf_v1: float
    cvvdp: float


def load_clips(work: Path) -> list[Clip]:
    lists = sorted((work / "clips").glob("[!.]*/clips.json"))
    return [Clip(**row) for path in lists for row in json.loads(path.read_text(encoding="utf-8"))]


def at_clip_size(model: Model, zoom: float = 1.0) -> Model:
    """The model as it has to run on these clips, or on them seen `zoom` times as large."""
    architecture = replace(model.description.architecture, lines=round(_CLIP_LINES * zoom))
    return Model(replace(model.description, architecture=architecture), model.weights)


def build_clips(data: Path, work: Path) -> None:
    (work / "clips").mkdir(parents=True, exist_ok=True)
    judge = None
    for source, name in _scenes(data):
        if not (work / "clips" / name).exists():
            judge = judge or _colour_video_vdp()
            with staged(work / "clips" / name) as folder:
                folder.mkdir()
                clips = [asdict(clip) for clip in _damage_scene(source, name, folder, judge)]
                (folder / "clips.json").write_text(json.dumps(clips, indent=1), encoding="utf-8")
            click.echo(f"labelled {name}", err=True)


def _scenes(data: Path) -> list[tuple[Path, str]]:
    sources = [path for path in (data / "sources").iterdir() if path.suffix != ".csv"]
    scenes = [(path, f"{path.stem}_{cut}") for path in sources for cut in range(_CUTS_PER_SOURCE)]
    scenes += [(path, path.stem) for path in (data / "konvid").glob("*.mp4")]
    return sorted(scenes, key=lambda scene: zlib.crc32(scene[1].encode()))


def _cut(source: Path, random: np.random.Generator) -> Frames:
    """A random stretch and region. Small sources, and some others, are cut smaller and shown enlarged."""
    with av.open(source) as container:
        frames = list(islice(container.decode(video=0), 100))
    start = random.integers(len(frames) - _ENCODED_FRAMES + 1)
    fits = [
        zoom
        for zoom in (1, 1, 1, 1, 1.5, 2, 3)
        if WIDTH / zoom <= frames[0].width and HEIGHT / zoom <= frames[0].height
    ]
    zoom = random.choice(fits[:-1] or fits)
    width, height = int(WIDTH / zoom), int(HEIGHT / zoom)
    left, top = 2 * random.integers([(frames[0].width - width) // 2 + 1, (frames[0].height - height) // 2 + 1])
    regions = [
        frame.to_ndarray(format="yuv444p")[:, top : top + height, left : left + width]
        for frame in frames[start : start + _ENCODED_FRAMES]
    ]
    return [av.VideoFrame.from_ndarray(region.copy(), "yuv444p").reformat(format="yuv420p") for region in regions]


def _damage_scene(source: Path, name: str, folder: Path, judge: Any) -> Iterator[Clip]:
    random = np.random.default_rng(zlib.crc32(name.encode()))
    original = _cut(source, random)
    reference_rgb = _save(original, folder / "reference.y4m")
    kinds = ["x264", *ENCODES, *ENCODES, *random.choice(list(FAULTS), _FAULTS_PER_SCENE, replace=False)]
    for number, kind in enumerate(kinds):
        damaged, recipe = (ENCODES | FAULTS)[kind](original, random)
        path = folder / f"{number}_{kind}.y4m"
        jod, _ = judge.predict(_save(damaged, path), reference_rgb, dim_order="FHWC", frames_per_second=FPS)
        pairs = zip(read_pictures(folder / "reference.y4m"), read_pictures(path), strict=True)
        # VMAF sees no motion in a first frame.
        vmaf = vmaf_per_frame(pairs, ["vmaf_v1"])["vmaf_v1"][1:].mean()
        yield Clip(source.stem, f"{name}/reference.y4m", f"{name}/{path.name}", str(kind), recipe, vmaf, float(jod))


def _save(frames: Frames, path: Path) -> np.ndarray:
    """Write the frames that are kept, as shown on the screen. Returns them halved, as RGB in 0..1."""
    shown = [frame.to_ndarray() for frame in resized(frames[-_KEPT_FRAMES:], WIDTH, HEIGHT)]
    header = f"YUV4MPEG2 W{WIDTH} H{HEIGHT} F{FPS}:1 Ip A1:1 C420jpeg\n".encode()
    path.write_bytes(header + b"".join(b"FRAME\n" + samples.tobytes() for samples in shown))
    planes = np.stack(shown).astype(np.float32)
    y = (planes[:, :HEIGHT].reshape(-1, HEIGHT // 2, 2, WIDTH // 2, 2).sum(axis=2).sum(axis=3) / 4 - 16) / 219
    u, v = (planes[:, HEIGHT:].reshape(-1, 2, HEIGHT // 2, WIDTH // 2).swapaxes(0, 1) - 128) / 224
    return np.stack([y + 1.5748 * v, y - 0.1873 * u - 0.4681 * v, y + 1.8556 * u], axis=-1).clip(0, 1)


def _colour_video_vdp() -> Any:
    import pycvvdp
    import torch

    geometry = pycvvdp.vvdp_display_geometry((WIDTH // 2, HEIGHT // 2), ppd=_HALVED_PIXELS_PER_DEGREE)
    return pycvvdp.cvvdp("standard_fhd", display_geometry=geometry, quiet=True, device=torch.device("cpu"))
