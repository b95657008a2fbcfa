"""Facts about a source that need no pass over its pixels. A pipe or an array has none: a look would use it up."""

import os
from contextlib import closing, suppress
from pathlib import Path

import av

from deepvque.errors import InputError
from deepvque.video.frame import Header
from deepvque.video.options import parse_options
from deepvque.video.read.bytestream import ByteStream, open_bytes
from deepvque.video.read.containers import is_animated_webp, shown_track
from deepvque.video.read.demuxing import open_container
from deepvque.video.read.raw import RAW_SUFFIXES
from deepvque.video.read.sources import Source, is_numbered, is_playlist_file, name_of, path_of, read_frames


def regular_file(source: Source) -> Path | None:
    path = path_of(source)
    return path if path and os.path.isfile(path) else None  # noqa: PTH113


def is_on_disk(source: Source) -> bool:
    """Whether it can be read again."""
    path = path_of(source)
    return bool(path and (regular_file(path) or is_numbered(path)))


def is_raw(path: Path) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES


def files_behind(*sources: Source) -> list[Path]:
    """The files that reading these depends on: numbered pictures, a playlist and its segments, or the file named.

    It raises nothing. A faulty source gives the files found so far, at least its own path, and fails when it is read.
    """
    return [file for path in map(path_of, sources) if path for file in _files_behind(path)]


def _files_behind(path: Path) -> list[Path]:
    with suppress(OSError):
        if is_numbered(path):
            from deepvque.video.read.numbered import pictures_in

            return pictures_in(path) or [path]
        if is_playlist_file(path):
            from deepvque.video.read.playlists import files_listed

            return [path, *files_listed(path)]
    return [path]


def declared_frames(source: Source) -> int:
    """As the header estimates them; 0 if it cannot."""
    header = Header(name_of(source, "input"))
    if is_on_disk(source):
        with suppress(InputError), closing(read_frames(source, header, parse_options({}).distorted, 1)) as frames:
            next(frames, None)
    return header.frames or 0


def bitrate(path: Path) -> float | None:
    """Bits a second of the whole video stream. None without a rate, as for pictures and raw video."""
    if is_raw(path):
        return None
    try:
        if is_playlist_file(path):
            from deepvque.video.read.playlists import read_playlist

            parts = [_bits_and_seconds(stream, path.name) for stream in read_playlist(path, path.name).streams()]
        else:
            with open_bytes(path, path.name) as stream:
                parts = [_bits_and_seconds(stream, path.name)]
    except (InputError, OSError, av.FFmpegError):
        return None
    total_seconds = sum(seconds for _, seconds in parts)
    return sum(bits for bits, _ in parts) / total_seconds if total_seconds else None


def _bits_and_seconds(stream: ByteStream, name: str) -> tuple[int, float]:
    """Of the video alone, without sound or container. A picture, or video without a rate, lasts 0 seconds."""
    if is_animated_webp(stream.head):
        from deepvque.video.read.picture_formats import webp_bits_and_seconds

        return webp_bits_and_seconds(stream, name)
    with open_container(stream, name) as container:
        track = shown_track(container, stream, name)
        video = track.video
        total_bytes = frames = 0
        times = []
        for packet in container.demux(track.streams):
            total_bytes += packet.size
            if packet.stream is video and packet.size:
                frames += 1
                if packet.pts is not None and video.time_base:
                    times.append(float(packet.pts * video.time_base))
        span_seconds = max(times) - min(times) if len(times) == frames > 1 else 0
        fps = (frames - 1) / span_seconds if span_seconds else video.guessed_rate
    return 8 * total_bytes, frames / float(fps) if fps and frames > 1 else 0
