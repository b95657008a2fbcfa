"""The model-labelled footage: scenes that are cut out, damaged, and scored by VMAF v1 and one other teacher.

A clip stands for a quarter of a 1080p screen three picture heights away, which makes it four times cheaper to
encode, label and learn from. The stills are squares of that screen. They add what the clips lack: sharp photographs,
picture codecs, and texture that was smoothed away or drawn anew. A stopped run continues where it was.
"""

import zlib
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import av
import click
import msgspec
import numpy as np

from deepvque.peers.vmaf import VERSIONS, VmafPeer
from deepvque.video import read_pictures
from train.data import teachers
from train.data.cache import fill_unless_current, key_of
from train.data.damage import ENCODES, FAULTS, FPS, PICTURE_DAMAGE, Damage, Frames, Random, resized

_REFERENCE_FILE, _LABELS_FILE = "reference.y4m", "clips.json"
_FAULTS_PER_SCENE = 5
_KONVID_STEP_FOR_STILLS = 4  # its clips are soft, and have little texture to lose
_FRAMES_TO_CUT_FROM = 100  # bounds the memory of holding them
_ZOOMS = (1, 1, 1, 1, 1.5, 2, 3)  # a choice that is listed twice is drawn twice as often


@dataclass(frozen=True)
class Scene:
    name: str
    content: str
    footage: Path


@dataclass(frozen=True)
class Clip:
    """A damaged copy of a scene, of one frame or several."""

    content: str
    reference: str
    distorted: str
    distortion: str
    settings: str
    is_upscaled_encode: bool
    labels: tuple[float, float]  # VMAF's, and the other teacher's


@dataclass(frozen=True)
class Plan:
    """How scenes are cut, damaged and labelled."""

    width: int
    height: int
    damaged_frames: int
    kept_frames: int  # the last ones, because the first flatter an encoder
    cuts_per_source: int
    seed_prefix: str
    damages: Callable[[Random], list[tuple[str, Damage]]]
    teacher: Callable[[np.ndarray, Sequence[np.ndarray]], list[float]]


def _video_damages(random: Random) -> list[tuple[str, Damage]]:
    faults = random.choice(list(FAULTS), _FAULTS_PER_SCENE, replace=False).tolist()
    return [(name, (ENCODES | FAULTS)[name]) for name in ("x264", *ENCODES, *ENCODES, *faults)]


def _picture_damages(_: Random) -> list[tuple[str, Damage]]:
    return [(damage.__name__, damage) for damage in PICTURE_DAMAGE]


CLIPS = Plan(
    width=960,
    height=540,
    damaged_frames=16,
    kept_frames=8,
    cuts_per_source=3,
    seed_prefix="",
    damages=_video_damages,
    teacher=teachers.colour_video_vdp,
)
STILLS = Plan(
    width=384,
    height=384,
    damaged_frames=1,
    kept_frames=1,
    cuts_per_source=2,
    seed_prefix="still ",
    damages=_picture_damages,
    teacher=teachers.dists,
)


def seeded(name: str) -> Random:
    return np.random.default_rng(zlib.crc32(name.encode()))


def labelled_clips(data: Path, folder: Path) -> list[Clip]:
    return _labelled(CLIPS, _clean_footage(data), _konvid(data), folder)


def labelled_stills(data: Path, folder: Path, photographs: dict[str, Path]) -> list[Clip]:
    """`photographs` is more footage, by the name of its content."""
    return _labelled(STILLS, photographs | _clean_footage(data), _konvid(data)[::_KONVID_STEP_FOR_STILLS], folder)


def _clean_footage(data: Path) -> dict[str, Path]:
    return {path.stem: path for path in (data / "sources").iterdir() if path.suffix != ".csv"}


def _konvid(data: Path) -> list[Path]:
    return sorted((data / "konvid").glob("*.mp4"))


def _labelled(plan: Plan, sources: dict[str, Path], konvid: list[Path], folder: Path) -> list[Clip]:
    scenes = [Scene(path.stem, path.stem, path) for path in konvid]
    for content, path in sources.items():
        scenes += [Scene(f"{content}_{cut}", content, path) for cut in range(plan.cuts_per_source)]
    clips = []
    for scene in sorted(scenes, key=lambda scene: scene.name):
        fill_unless_current(folder / scene.name, key_of(_label, scene), partial(_label, plan, scene))
        clips += msgspec.json.decode((folder / scene.name / _LABELS_FILE).read_bytes(), type=list[Clip])
    return clips


def _label(plan: Plan, scene: Scene, folder: Path) -> None:
    """Write the scene, its damaged copies and their labels."""
    random = seeded(plan.seed_prefix + scene.name)
    original = _cut(scene.footage, plan, random)
    reference_rgb = _save(original, plan, folder / _REFERENCE_FILE)
    copies = [(name, damage(original, random)) for name, damage in plan.damages(random)]
    paths = [folder / f"{number}_{name}.y4m" for number, (name, _) in enumerate(copies)]
    copies_rgb = [_save(copy.frames, plan, path) for (_, copy), path in zip(copies, paths, strict=True)]
    clips = [
        Clip(
            content=scene.content,
            reference=f"{scene.name}/{_REFERENCE_FILE}",
            distorted=f"{scene.name}/{path.name}",
            distortion=name,
            settings=copy.settings,
            is_upscaled_encode=copy.is_upscaled_encode,
            labels=(_vmaf(folder / _REFERENCE_FILE, path), label),
        )
        for (name, copy), path, label in zip(copies, paths, plan.teacher(reference_rgb, copies_rgb), strict=True)
    ]
    (folder / _LABELS_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(clips)))
    click.echo(f"labelled {scene.name}", err=True)


def _cut(footage: Path, plan: Plan, random: Random) -> Frames:
    """A random stretch and region. Small footage, and some other, is cut smaller, to be shown enlarged."""
    with av.open(footage) as container:
        frames = list(islice(container.decode(video=0), _FRAMES_TO_CUT_FROM))
    start = random.integers(len(frames) - plan.damaged_frames + 1)
    whole = frames[0]
    fits = [zoom for zoom in _ZOOMS if plan.width / zoom <= whole.width and plan.height / zoom <= whole.height]
    zoom = random.choice(fits[:-1] or fits)  # the largest only where no other will do
    width, height = int(plan.width / zoom), int(plan.height / zoom)
    left, top = 2 * random.integers([(whole.width - width) // 2 + 1, (whole.height - height) // 2 + 1])
    regions = [
        frame.to_ndarray(format="yuv444p")[:, top : top + height, left : left + width]
        for frame in frames[start : start + plan.damaged_frames]
    ]
    return [av.VideoFrame.from_ndarray(region.copy(), "yuv444p").reformat(format="yuv420p") for region in regions]


def _save(frames: Frames, plan: Plan, path: Path) -> np.ndarray:
    """Write the kept frames as shown on the screen. Returns them as a teacher takes them."""
    shown = [frame.to_ndarray() for frame in resized(frames[-plan.kept_frames :], plan.width, plan.height)]
    header = f"YUV4MPEG2 W{plan.width} H{plan.height} F{FPS}:1 Ip A1:1 C420jpeg\n".encode()
    path.write_bytes(header + b"".join(b"FRAME\n" + samples.tobytes() for samples in shown))
    return _halved_rgb(np.stack(shown).astype(np.float32), plan.width, plan.height)


def _halved_rgb(planes: np.ndarray, width: int, height: int) -> np.ndarray:
    """From 4:2:0 in BT.709's limited range, with the chroma planes below the luma, to 0..1 at the chroma's size."""
    y = (planes[:, :height].reshape(-1, height // 2, 2, width // 2, 2).sum(axis=2).sum(axis=3) / 4 - 16) / 219
    u, v = (planes[:, height:].reshape(-1, 2, height // 2, width // 2).swapaxes(0, 1) - 128) / 224
    return np.stack([y + 1.5748 * v, y - 0.1873 * u - 0.4681 * v, y + 1.8556 * u], axis=-1).clip(0, 1)


def _vmaf(reference: Path, distorted: Path) -> float:
    """Always the 1080p model, with CAMBI at the size that is shown, as for the shipped model's labels."""
    with closing(VmafPeer(f"version={VERSIONS['vmaf_v1']}")) as vmaf:
        for pair in zip(read_pictures(reference), read_pictures(distorted), strict=True):
            vmaf.add(*pair)
        scores = vmaf.finish()
    return float(scores[1:].mean() if len(scores) > 1 else scores[0])  # VMAF sees no motion in a first frame
