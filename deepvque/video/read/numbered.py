"""Numbered pictures as a video: a folder of them, or a pattern such as frames/%04d.png."""

import os
import re
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

from deepvque.errors import InputError
from deepvque.video.frame import Frame, Header
from deepvque.video.options import InputSettings
from deepvque.video.read.bytestream import open_bytes, printable
from deepvque.video.read.decoding import decode
from deepvque.video.read.own_folder import OwnFolder
from deepvque.video.workers import FrameWorkers

_PICTURE_SUFFIXES = re.compile(
    r"\.(png|jpe?g|tiff?|bmp|webp|avif|hei[cf]|exr|dpx|tga|p[bgpna]m|jp2|j2[ck]|qoi|gif|sgi)"
)
_NUMBER = re.compile(r"[0-9]+")


def _folder_of(path: Path) -> Path:
    return path if os.path.isdir(path) else path.parent  # noqa: PTH112


def pictures_in(path: Path) -> list[Path]:
    """In the order of their numbers. Hidden files, such as macOS's `._0001.png`, are left out."""
    folder = _folder_of(path)
    files = [file for file in folder.iterdir() if not file.name.startswith(".") or path.name.startswith(".")]
    if folder == path:
        pictures = [file for file in files if _PICTURE_SUFFIXES.fullmatch(file.suffix.lower())]
        chosen = [file for file in pictures if _numbers(file)]
    else:
        pattern = _as_regex(path.name)
        chosen = [file for file in files if pattern.fullmatch(file.name)]
    return sorted(chosen, key=lambda file: (_numbers(file), file.name))


def numbered_frames(path: Path, header: Header, settings: InputSettings, threads: int, first: int) -> Generator[Frame]:
    folder = OwnFolder(_folder_of(path), header.name)
    pictures = pictures_in(path)
    if not pictures:
        problem = "is a folder without numbered pictures" if path == _folder_of(path) else "matches no file"
        raise folder.error(f"{problem}; give a video, a picture, or numbered pictures such as frames/%04d.png")
    step = _step(pictures, folder)
    files = [folder.admit(picture) for picture in pictures]
    header.frames = len(files)
    header.is_picture_format = True
    if len(files) > 1:
        in_steps = f", in steps of {step}" if step > 1 else ""
        header.note(f"{len(files)} pictures read, {pictures[0].name!r} to {pictures[-1].name!r}{in_steps}")

    def read(picture: Path, file: Path) -> tuple[Frame, Header]:
        own_header = Header(printable(picture))
        with open_bytes(file, own_header.name) as stream, closing(decode(stream, own_header, settings, 1)) as own:
            frames = list(islice(own, 2))
        if len(frames) != 1:
            problem = "holds several frames" if frames else "cannot be decoded"
            raise folder.error(f"needs {picture.name!r}, which {problem}; replace it with one whole picture")
        return frames[0], own_header

    with closing(FrameWorkers(threads)) as workers:
        begun = (workers.begin(partial(read, *names)) for names in zip(pictures[first:], files[first:], strict=True))
        for frame, own_header in workers.in_order(begun):
            header.is_raw = own_header.is_raw
            for note in own_header.notes:
                header.note(note)
            yield replace(frame, timestamp=None, duration=0)


def _as_regex(pattern: str) -> re.Pattern[str]:
    """%04d means at least four digits, %d any number of them, and %% a percent sign."""
    pieces = []
    for index, piece in enumerate(re.split(r"(%%|%\d{0,2}d)", pattern)):
        if piece == "%%":
            pieces.append("%")
        elif index % 2:  # the split puts what it matched at odd places
            digits = int(piece[1:-1] or 0)
            pieces.append(f"(?:[0-9]{{{digits}}}|[1-9][0-9]{{{digits},}})" if digits else "[0-9]+")
        else:
            pieces.append(re.escape(piece))
    return re.compile("".join(pieces))


def _numbers(file: Path) -> list[int]:
    return [int(digits) for digits in _NUMBER.findall(_without_suffix(file))]


def _without_suffix(file: Path) -> str:
    return file.name if file.suffix[1:].isdigit() else file.stem


def _step(pictures: list[Path], folder: OwnFolder) -> int:
    """By how much the counter rises. The pictures must be one series without a gap: ffmpeg would stop at one."""
    forms = [(_NUMBER.sub("0", _without_suffix(picture)), _NUMBER.sub("0", picture.suffix)) for picture in pictures]
    for picture, form in zip(pictures, forms, strict=True):
        if form != forms[0]:
            raise _several_series(pictures[0], picture, folder)
    # Other numbers in the names, such as a time, may change too; the counter is the first one that does.
    columns = zip(*map(_numbers, pictures), strict=True)
    counter = next((column for column in columns if len(set(column)) > 1), (0,) * len(pictures))
    steps = [later - earlier for earlier, later in pairwise(counter)]
    if 0 in steps:
        twin = steps.index(0)
        raise _several_series(pictures[twin], pictures[twin + 1], folder)
    # Two pictures cannot show that a step is regular.
    step = min(steps) if len(steps) > 1 else 1
    for (earlier, later), found in zip(pairwise(pictures), steps, strict=True):
        if found != step:
            raise folder.error(
                f"has a gap between {earlier.name!r} and {later.name!r}; restore the missing pictures, or renumber them"
            )
    return step


def _several_series(one: Path, other: Path, folder: OwnFolder) -> InputError:
    return folder.error(
        f"holds more than one series, such as {one.name!r} and {other.name!r}; choose one with a pattern like a%04d.png"
    )
