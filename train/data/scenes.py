"""Cutting scenes from footage, and keeping their damaged copies and labels. A stopped run continues where it was."""

import json
import zlib
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

import av
import click
import numpy as np
from msgspec.structs import replace

from deepvque.files import staged
from deepvque.model import Model
from deepvque.peers.vmaf import VERSIONS, VmafModel, VmafPeer
from deepvque.scoring.measuring import measure
from deepvque.video import read_pictures
from train.data.damage import FPS, Frames, Random, resized

REFERENCE = "reference.y4m"


@dataclass(frozen=True)
class Scene:
    name: str
    content: str
    footage: Path


@dataclass(frozen=True)
class Clip:
    """A damaged copy of a scene, with the scores of VMAF and of one other teacher."""

    content: str
    reference: str
    distorted: str
    distortion: str
    recipe: str
    vmaf_v1: float
    cvvdp: float = np.nan
    dists: float = np.nan


def seeded(name: str) -> Random:
    return np.random.default_rng(zlib.crc32(name.encode()))


def clean_footage(data: Path) -> list[Path]:
    return [path for path in (data / "sources").iterdir() if path.suffix != ".csv"]


def labelled(folder: Path, scenes: Iterable[Scene], damage: Callable[[Scene, Path], Iterable[Clip]]) -> list[Clip]:
    """The clips of every scene. `damage` fills the folder of each that has none yet."""
    folder.mkdir(parents=True, exist_ok=True)
    clips = []
    for scene in sorted(scenes, key=lambda scene: scene.name):
        if not (folder / scene.name).exists():
            with staged(folder / scene.name) as draft:
                draft.mkdir()
                rows = [asdict(clip) for clip in damage(scene, draft)]
                (draft / "clips.json").write_text(json.dumps(rows, indent=1), encoding="utf-8")
            click.echo(f"labelled {scene.name}", err=True)
        clips += [Clip(**row) for row in json.loads((folder / scene.name / "clips.json").read_text(encoding="utf-8"))]
    return clips


def for_part_of_screen(model: Model, height: int, zoom: float = 1.0) -> Model:
    """The model as it has to run on `height` of a screen's 1080 rows, or on them seen `zoom` times as large."""
    architecture = model.description.architecture
    architecture = replace(architecture, lines=round(architecture.lines * height / 1080 * zoom))
    return Model(replace(model.description, architecture=architecture), model.weights)


def inputs_of(model: Model, clips: Iterable[Clip], folder: Path) -> np.ndarray:
    """The regressor's inputs for each clip."""
    pairs = ((folder / clip.reference, folder / clip.distorted) for clip in clips)
    return np.array([model.average(measure(*pair, model, threads=1, offset=0).inputs) for pair in pairs])


def cut(footage: Path, width: int, height: int, length: int, random: Random) -> Frames:
    """A random stretch and region. Small footage, and some other, is cut smaller, to be shown enlarged."""
    with av.open(footage) as container:
        frames = list(islice(container.decode(video=0), 100))
    start, whole = random.integers(len(frames) - length + 1), frames[0]
    fits = [zoom for zoom in (1, 1, 1, 1, 1.5, 2, 3) if width / zoom <= whole.width and height / zoom <= whole.height]
    zoom = random.choice(fits[:-1] or fits)
    width, height = int(width / zoom), int(height / zoom)
    left, top = 2 * random.integers([(whole.width - width) // 2 + 1, (whole.height - height) // 2 + 1])
    regions = [
        frame.to_ndarray(format="yuv444p")[:, top : top + height, left : left + width]
        for frame in frames[start : start + length]
    ]
    return [av.VideoFrame.from_ndarray(region.copy(), "yuv444p").reformat(format="yuv420p") for region in regions]


def save(frames: Frames, width: int, height: int, path: Path) -> np.ndarray:
    """Write the frames as shown on the screen. Returns them halved, as RGB in 0..1."""
    shown = [frame.to_ndarray() for frame in resized(frames, width, height)]
    header = f"YUV4MPEG2 W{width} H{height} F{FPS}:1 Ip A1:1 C420jpeg\n".encode()
    path.write_bytes(header + b"".join(b"FRAME\n" + samples.tobytes() for samples in shown))
    planes = np.stack(shown).astype(np.float32)
    y = (planes[:, :height].reshape(-1, height // 2, 2, width // 2, 2).sum(axis=2).sum(axis=3) / 4 - 16) / 219
    u, v = (planes[:, height:].reshape(-1, 2, height // 2, width // 2).swapaxes(0, 1) - 128) / 224
    return np.stack([y + 1.5748 * v, y - 0.1873 * u - 0.4681 * v, y + 1.8556 * u], axis=-1).clip(0, 1)


def vmaf_of(distorted: Path) -> np.ndarray:
    """Of each frame, against the reference beside it."""
    pairs = zip(read_pictures(distorted.with_name(REFERENCE)), read_pictures(distorted), strict=True)
    # The plain 1080p model at 8 bits, and not the peer `vmaf_v1`, so that the labels stay those of the shipped model.
    with closing(VmafPeer(VmafModel(f"version={VERSIONS['vmaf_v1']}"))) as vmaf:
        for pair in pairs:
            vmaf.add(*pair)
        return vmaf.finish()
