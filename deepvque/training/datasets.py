"""Finding a dataset by its name or its manifest."""

from pathlib import Path

from deepvque.errors import InputError
from deepvque.training.items import Dataset, Item
from deepvque.training.manifest import read_manifest

__all__ = ["Dataset", "Item", "list_videos", "load_dataset"]

VIDEO_SUFFIXES = frozenset(
    ".3gp .avi .flv .ivf .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .webm .wmv .y4m".split()  # noqa: SIM905
)


def load_dataset(name_or_manifest: str | Path, *, root: Path | None = None, catalogue: Path | None = None) -> Dataset:
    """Read a dataset and check every row of it, without decoding any video."""
    return read_manifest(Path(name_or_manifest), root=root)


def list_videos(folder_or_name: str | Path, *, root: Path | None = None, catalogue: Path | None = None) -> list[Path]:
    """The videos at any depth in a folder, sorted."""
    folder = Path(folder_or_name)
    videos = sorted(path for path in folder.rglob("*") if path.suffix.lower() in VIDEO_SUFFIXES)
    if not videos:
        raise InputError(f"{folder} has no videos")
    return videos
