"""The model-labelled footage: scenes that are cut out, damaged, and scored by VMAF v1 and one other teacher.

A clip stands for a quarter of a 1080p screen three picture heights away, which makes it four times cheaper to
encode, label and learn from. The stills are squares of that screen. They add what the clips lack: sharp photographs,
picture codecs, and texture that was smoothed away or drawn anew. A stopped run continues where it was.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import av
import click
import msgspec
import numpy as np

from train.data import looks, teachers
from train.data.cache import fill_unless_current, key_of
from train.data.damage import ENCODES, FAULTS, FPS, PICTURE_DAMAGE, Damage, Frames, Random, frame_of, resized, shrunk

_REFERENCE_FILE, _LABELS_FILE = "reference.y4m", "clips.json"
_FAULTS_PER_SCENE = 3
# Clips: plain, and with another look. KoNViD is compressed already, so the few clean sources are cut more often.
_CUTS_OF_SOURCES, _CUTS_OF_KONVID = (10, 4), (1, 1)
_STILLS_OF_A_SOURCE = 2
_KONVID_STEP_FOR_STILLS = 4  # its clips are soft, and have little texture to lose
_FRAMES_TO_CUT_FROM = 100  # bounds the memory of holding them


@dataclass(frozen=True)
class Scene:
    name: str
    content: str
    footage: Path
    look: str


@dataclass(frozen=True)
class Clip:
    """A damaged copy of a scene, of one frame or several."""

    content: str
    look: str
    reference: str
    distorted: str
    distortion: str
    settings: str
    shrink_factor: float
    labels: tuple[float, float]  # VMAF's, and the other teacher's


@dataclass(frozen=True)
class Plan:
    """How scenes are cut, damaged and labelled."""

    width: int
    height: int
    damaged_frames: int
    kept_frames: int  # the last ones, because the first flatter an encoder
    zooms: tuple[float, ...]  # from the footage to the screen; one that is listed twice is drawn twice as often
    seed_prefix: str
    damages: Callable[[Random], list[tuple[str, Damage]]]
    teacher: Callable[[Path, Sequence[Path]], list[float]]


def _video_damages(random: Random) -> list[tuple[str, Damage]]:
    faults = random.choice(list(FAULTS), _FAULTS_PER_SCENE, replace=False).tolist()
    return [(name, (ENCODES | FAULTS)[name]) for name in ("x264", "x264", "x264", *ENCODES, *faults)]


def _picture_damages(_: Random) -> list[tuple[str, Damage]]:
    return [(damage.__name__, damage) for damage in PICTURE_DAMAGE]


CLIPS = Plan(
    width=960,
    height=540,
    damaged_frames=30,
    kept_frames=12,
    zooms=(0.5, 0.75, 1, 1, 1, 1, 1.5, 2, 3),
    seed_prefix="",
    damages=_video_damages,
    teacher=partial(teachers.vmaf, teachers.VMAF_NEG),
)
STILLS = Plan(
    width=384,
    height=384,
    damaged_frames=1,
    kept_frames=1,
    zooms=(1, 1, 1, 1, 1.5, 2, 3),
    seed_prefix="still ",
    damages=_picture_damages,
    teacher=teachers.dists,
)


def seeded(name: str) -> Random:
    return np.random.default_rng(zlib.crc32(name.encode()))


def labelled_clips(data: Path, folder: Path) -> list[Clip]:
    """Each content is cut plain, and with one look or more."""
    other_looks = cycle(looks.LOOKS)
    scenes = []
    for content, path in (_clean_footage(data) | _konvid(data)).items():
        plain_cuts, other_cuts = _CUTS_OF_KONVID if path.parent.name == "konvid" else _CUTS_OF_SOURCES
        scenes += _scenes(content, path, ["plain"] * plain_cuts + list(islice(other_looks, other_cuts)))
    return _labelled(CLIPS, scenes, folder)


def labelled_stills(data: Path, folder: Path, photographs: dict[str, Path]) -> list[Clip]:
    """`photographs` is more footage, by the name of its content."""
    scenes = []
    for content, path in (photographs | _clean_footage(data)).items():
        scenes += _scenes(content, path, ["plain"] * _STILLS_OF_A_SOURCE)
    for content, path in list(_konvid(data).items())[::_KONVID_STEP_FOR_STILLS]:
        scenes += _scenes(content, path, ["plain"])
    return _labelled(STILLS, scenes, folder)


def _scenes(content: str, footage: Path, its_looks: list[str]) -> list[Scene]:
    return [Scene(f"{content}_{cut}", content, footage, look) for cut, look in enumerate(its_looks)]


def _clean_footage(data: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted((data / "sources").iterdir()) if path.suffix != ".csv"}


def _konvid(data: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted((data / "konvid").glob("*.mp4"))}


def _labelled(plan: Plan, scenes: list[Scene], folder: Path) -> list[Clip]:
    clips = []
    for scene in sorted(scenes, key=lambda scene: scene.name):
        fill_unless_current(folder / scene.name, key_of(_label, scene), partial(_label, plan, scene))
        clips += msgspec.json.decode((folder / scene.name / _LABELS_FILE).read_bytes(), type=list[Clip])
    return clips


def _label(plan: Plan, scene: Scene, folder: Path) -> None:
    """Write the scene, its damaged copies and their labels."""
    random = seeded(plan.seed_prefix + scene.name)
    original = _cut(scene, plan, random)
    reference = folder / _REFERENCE_FILE
    _save(original, plan, reference)
    copies = [(name, damage(original, random)) for name, damage in plan.damages(random)]
    paths = [folder / f"{number}_{name}.y4m" for number, (name, _) in enumerate(copies)]
    for (_, copy), path in zip(copies, paths, strict=True):
        _save(copy.frames, plan, path)
    labels = zip(teachers.vmaf(teachers.VMAF_V1, reference, paths), plan.teacher(reference, paths), strict=True)
    clips = [
        Clip(
            content=scene.content,
            look=scene.look,
            reference=f"{scene.name}/{_REFERENCE_FILE}",
            distorted=f"{scene.name}/{path.name}",
            distortion=name,
            settings=copy.settings,
            shrink_factor=copy.shrink_factor,
            labels=its_labels,
        )
        for (name, copy), path, its_labels in zip(copies, paths, labels, strict=True)
    ]
    (folder / _LABELS_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(clips)))
    click.echo(f"labelled {scene.name}", err=True)


def _cut(scene: Scene, plan: Plan, random: Random) -> Frames:
    """A random stretch and region. Small footage, and some other, is cut smaller, to be shown enlarged.

    Large footage may be shrunk, which gives the sharpness of a master.
    """
    with av.open(scene.footage) as container:
        frames = list(islice(container.decode(video=0), _FRAMES_TO_CUT_FROM))
    start = random.integers(len(frames) - plan.damaged_frames + 1)
    whole = frames[0]
    fits = [zoom for zoom in plan.zooms if plan.width / zoom <= whole.width and plan.height / zoom <= whole.height]
    zoom = random.choice(fits[:-1] or fits)  # the largest only where no other will do
    frames = frames[start : start + plan.damaged_frames]
    if zoom < 1:
        frames = shrunk(frames, 1 / zoom)
        zoom = 1
    width, height = int(plan.width / zoom), int(plan.height / zoom)
    left, top = 2 * random.integers([(frames[0].width - width) // 2 + 1, (frames[0].height - height) // 2 + 1])
    regions = [frame.to_ndarray(format="yuv444p")[:, top : top + height, left : left + width] for frame in frames]
    look = looks.LOOKS.get(scene.look, looks.plain)
    return [frame_of(planes) for planes in look(np.stack(regions).astype(np.float32), random)]


def _save(frames: Frames, plan: Plan, path: Path) -> None:
    """Write the kept frames as shown on the screen."""
    shown = [frame.to_ndarray() for frame in resized(frames[-plan.kept_frames :], plan.width, plan.height)]
    header = f"YUV4MPEG2 W{plan.width} H{plan.height} F{FPS}:1 Ip A1:1 C420jpeg\n".encode()
    path.write_bytes(header + b"".join(b"FRAME\n" + samples.tobytes() for samples in shown))
