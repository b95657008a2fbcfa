"""Finding a dataset by its name or its manifest, and the videos to pretrain on."""

from pathlib import Path
from typing import Unpack

from deepvque.datasets.catalogue import Entry, read_catalogue
from deepvque.datasets.items import Dataset, Item
from deepvque.datasets.layouts import read_pairs, read_videos, score_files
from deepvque.datasets.manifest import read_manifest
from deepvque.errors import InputError
from deepvque.files import files_below
from deepvque.tables.human_scores import parse_score_range
from deepvque.video import VideoOptions
from deepvque.video.options import parsed_values

__all__ = ["Dataset", "Item", "list_videos", "load_dataset", "tables_of"]

_VIDEO_SUFFIXES = frozenset(
    ".264 .265 .3gp .avi .flv .h264 .h265 .hevc .ivf .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .webm "  # noqa: SIM905
    ".wmv .y4m".split()
)


def load_dataset(
    name_or_manifest: str | Path,
    *,
    root: str | Path | None = None,
    catalogue: str | Path | None = None,
    score_range: str | tuple[float, float] | None = None,
    **options: Unpack[VideoOptions],
) -> Dataset:
    """Read a dataset and check every row of it, without decoding any video.

    A string that is a name in the catalogue means that entry; anything else is the path of a manifest.
    `score_range` has the ends of the human scale, unless the entry does; without it, a stray score is refused.
    `options` say how to read and pair the videos, wherever a row or a rule of the entry does not.
    """
    root = None if root is None else Path(root)
    entries = read_catalogue(None if catalogue is None else Path(catalogue))
    options = parsed_values(options)
    ends = None if score_range is None else parse_score_range(score_range)
    if name_or_manifest not in entries:
        manifest = _manifest_at(Path(name_or_manifest))
        if not manifest.exists() and manifest.suffix:
            raise InputError(f"{manifest} does not exist")
        if not manifest.exists():
            raise InputError(f"{manifest} is neither a manifest nor one of the datasets {', '.join(entries)}")
        return read_manifest(manifest, root=root, score_range=ends, options=options)
    name = str(name_or_manifest)
    entry = entries[name]
    if not entry.has_references:
        raise InputError(f"{name} has no reference videos, so it serves for pretraining only")
    folder = _root_of(name, entry, root)
    options = entry.options.given() | options
    ends = entry.score_range or ends
    if entry.manifest:
        items = read_manifest(folder / entry.manifest, scale=entry.scale, score_range=ends, options=options).items
    else:
        items = read_pairs(entry, folder, options, ends)
    return Dataset(name, items, entry.scale, entry.rises_with_quality, entry.credit)


def list_videos(folder_or_name: str | Path, *, root: Path | None = None, catalogue: Path | None = None) -> list[Path]:
    """The videos at any depth in a folder, or all those of a named set without references; sorted."""
    entries = read_catalogue(catalogue)
    names = [name for name, entry in entries.items() if not entry.has_references]
    if folder_or_name in names:
        name = str(folder_or_name)
        return read_videos(entries[name], _root_of(name, entries[name], root))
    folder = (root or Path()) / folder_or_name
    if not folder.is_dir():
        raise InputError(f"{folder} is neither a folder nor a dataset to pretrain on ({', '.join(names)})")
    videos = [path for path in files_below(folder) if path.suffix.lower() in _VIDEO_SUFFIXES]
    if not videos:
        raise InputError(f"{folder} has no videos; the endings looked for are {' '.join(sorted(_VIDEO_SUFFIXES))}")
    return videos


def tables_of(source: str, *, root: Path | None, catalogue: Path | None) -> list[Path]:
    """The files, other than videos, that `load_dataset` or `list_videos` reads."""
    own = [catalogue] if catalogue else []
    entry = read_catalogue(catalogue).get(source)
    folder = root or (entry.root if entry else None)
    if not entry or not folder:
        return [*own, _manifest_at(Path(source))]
    return [*own, folder / entry.manifest] if entry.manifest else [*own, *score_files(entry, folder)]


def _manifest_at(path: Path) -> Path:
    return path / "manifest.csv" if path.is_dir() else path


def _root_of(name: str, entry: Entry, root: Path | None) -> Path:
    if folder := root or entry.root:
        return folder
    source = f" (get it from {entry.url})" if entry.url else ""
    raise InputError(f"give the folder that holds {name} with --root{source}")
