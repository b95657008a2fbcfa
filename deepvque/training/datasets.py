"""Finding a dataset by its name or its manifest, and the videos to pretrain on."""

from pathlib import Path

from deepvque.errors import InputError
from deepvque.files import files_below
from deepvque.training.catalogue import Entry, read_catalogue
from deepvque.training.items import Dataset, Item
from deepvque.training.layouts import read_pairs, read_videos
from deepvque.training.manifest import read_manifest

__all__ = ["Dataset", "Item", "list_videos", "load_dataset"]

_VIDEO_SUFFIXES = frozenset(
    ".264 .265 .3gp .avi .flv .h264 .h265 .hevc .ivf .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .webm "  # noqa: SIM905
    ".wmv .y4m".split()
)


def load_dataset(name_or_manifest: str | Path, *, root: Path | None = None, catalogue: Path | None = None) -> Dataset:
    """Read a dataset and check every row of it, without decoding any video.

    A string that is a name in the catalogue means that entry; anything else is the path of a manifest.
    """
    entries = read_catalogue(catalogue)
    if name_or_manifest not in entries:
        path = Path(name_or_manifest)
        manifest = path / "manifest.csv" if path.is_dir() else path
        if not manifest.exists():
            raise InputError(f"{manifest} is neither a manifest nor one of the datasets {', '.join(entries)}")
        return read_manifest(manifest, root=root)
    entry = entries[str(name_or_manifest)]
    if not entry.has_references:
        raise InputError(f"{entry.name} has no reference videos, so it serves for pretraining only")
    folder = _root_of(entry, root)
    if isinstance(entry.source, Path):
        items = read_manifest(folder / entry.source, scale=entry.scale, options=entry.options).items
    else:
        items = read_pairs(entry.source, folder, entry.options)
    return Dataset(entry.name, items, entry.scale, entry.higher_is_better, entry.credit)


def list_videos(folder_or_name: str | Path, *, root: Path | None = None, catalogue: Path | None = None) -> list[Path]:
    """The videos at any depth in a folder, or all those of a named set without references; sorted."""
    entries = read_catalogue(catalogue)
    names = [name for name, entry in entries.items() if not entry.has_references]
    if folder_or_name in names:
        entry = entries[str(folder_or_name)]
        assert not isinstance(entry.source, Path)
        return read_videos(entry.source, _root_of(entry, root))
    folder = (root or Path()) / folder_or_name
    if not folder.is_dir():
        raise InputError(f"{folder} is neither a folder nor a dataset to pretrain on ({', '.join(names)})")
    videos = [path for path in files_below(folder) if path.suffix.lower() in _VIDEO_SUFFIXES]
    if not videos:
        raise InputError(f"{folder} has no videos; the endings looked for are {' '.join(sorted(_VIDEO_SUFFIXES))}")
    return videos


def _root_of(entry: Entry, root: Path | None) -> Path:
    if folder := root or entry.root:
        return folder
    source = f" (get it from {entry.url})" if entry.url else ""
    raise InputError(f"give the folder that holds {entry.name} with --root{source}")
