"""Encoding a master's frames into a file, by a recipe."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import compress, islice
from typing import IO, Any

import av
import av.filter
from av.container import OutputContainer
from av.video.frame import PictureType

from deepvque.encoding.master import UNTAGGED, Master, Reading
from deepvque.encoding.opening import open_encoder
from deepvque.encoding.recipe import Filter, Recipe
from deepvque.errors import InputError
from deepvque.video.frame import Orientation
from deepvque.video.read.unpacking import is_planar

_FIELD_ORDERS = {None: 1, True: 4, False: 5}  # FFmpeg's numbers, by whether the top field comes first
_KEPT_TRACK_TAGS = ("language", "title", "timecode")  # others, such as a track's bitrate, would no longer be true
_TURNING = ("transpose", "cclock_flip"), ("hflip", ""), ("vflip", "")  # the steps of an `Orientation`
_UNORDERED_FRAMES = 2  # so few need no reordering, and x265 leaves their decoding times undefined
_LARGEST_ASPECT_TERM = 65_535  # in H.264 and HEVC


class Writer:
    """A video stream of a container. It counts what it has been given and what it has written."""

    def __init__(self, container: OutputContainer, master: Master, library: str, filters: Sequence[Filter]) -> None:
        self.frames = 0
        self.seconds = 0.0
        self.packet_bytes = array("q")  # in the order of coding
        self._container = container
        self._master = master
        self._filters = _Filters(master, filters)
        self._first_pts: int | None = None
        self.stream: Any = container.add_stream(library, master.rate)
        self.context: Any = self.stream.codec_context
        context: Any = self.context
        like = self._filters(master.first_frame)
        context.width, context.height, context.pix_fmt = like.width, like.height, like.format.name
        for tag in UNTAGGED:
            setattr(context, tag, getattr(like, tag))
        if hasattr(like, "chroma_location"):  # not in PyAV 18
            context.chroma_sample_location = like.chroma_location
        context.time_base = self.stream.time_base = master.time_base
        context.field_order = _FIELD_ORDERS[master.format.top_field_first]
        context.thread_type = "AUTO"  # PyAV's default would make x264 cut each frame into slices

    def set_pixel_aspect(self, aspect: Fraction | None) -> None:
        if aspect:
            aspect = aspect.limit_denominator(_LARGEST_ASPECT_TERM)
            self.context.sample_aspect_ratio = aspect

    def add(self, frame: av.VideoFrame) -> None:
        assert frame.pts is not None
        if self._first_pts is None:
            self._first_pts = frame.pts
        self.frames += 1
        self.seconds = float((frame.pts + frame.duration - self._first_pts) * self._master.time_base)
        frame = self._filters(frame)
        frame.pict_type = PictureType.NONE  # or the encoder would copy the source's choice of keyframes
        self._write(self.stream.encode(frame))

    def finish(self) -> None:
        self._write(self.stream.encode())

    def _write(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            if self.frames <= _UNORDERED_FRAMES:
                packet.dts = packet.pts
            self.packet_bytes.append(packet.size)
            self._container.mux(packet)


@contextmanager
def encoding(file: IO[bytes], recipe: Recipe, crf: float, muxer: str = "matroska") -> Iterator[Writer]:
    filters = [*recipe.tagging, *recipe.trimming, *recipe.converting]
    with _container(file, muxer, recipe.master) as container:
        writer = Writer(container, recipe.master, recipe.encoder.library, filters)
        writer.set_pixel_aspect(recipe.pixel_aspect)
        if any(recipe.master.format.orientation):
            writer.stream.set_display_matrix(_display_matrix(recipe.master.format.orientation))
        if recipe.codec_tag and muxer == recipe.muxer:
            writer.context.codec_tag = recipe.codec_tag
        quiet = {"log-level": "error"} if recipe.encoder.name == "x265" else {}
        writer.context.options = recipe.options(crf, **quiet)
        open_encoder(writer.context, recipe.encoder.name)
        yield writer
        writer.finish()


@contextmanager
def copying(file: IO[bytes], recipe: Recipe) -> Iterator[Writer]:
    """Uncompressed, for the scorer: the pictures that the recipe encodes, in the source's size and format.

    Only NUT holds every format uncompressed, and it has no tags for colour or rotation.
    """
    form = recipe.master.format
    pix_fmt = form.pix_fmt.replace("yuvj", "yuv")
    if not is_planar(pix_fmt):
        pix_fmt = ("gbrp" if form.family == "rgb" else "yuv444p") + ("16le" if form.bits > 8 else "")
    scaling = "{}:{}:flags=bicubic".format(*recipe.trimmed_size) + (":out_range=pc" if form.range == "full" else "")
    filters = [*recipe.tagging, *recipe.trimming, ("scale", scaling), ("format", pix_fmt)]
    filters += compress(_TURNING, form.orientation)
    aspect = 1 / form.pixel_aspect if form.pixel_aspect and form.orientation.transpose else form.pixel_aspect
    with _container(file, "nut", recipe.master) as container:
        writer = Writer(container, recipe.master, "rawvideo", filters)
        writer.set_pixel_aspect(aspect)
        yield writer
        writer.finish()


def write_encode(
    file: IO[bytes], recipe: Recipe, crf: float, on_frame: Callable[[], None], most_frames: int | None = None
) -> Writer:
    """The master from its start, with its tags and, if the recipe has an output, its sound."""
    with recipe.master.opened() as reading, encoding(file, recipe, crf, recipe.muxer) as writer:
        container = writer.stream.container
        _copy_tags(reading, container, writer.stream)
        copies = _add_sound(reading, container, recipe) if recipe.has_sound and recipe.is_kept else {}

        def copy_sound(packet: av.Packet) -> None:
            packet.stream = copies[packet.stream_index]
            container.mux(packet)

        for frame in islice(reading.frames(copy_sound if copies else None), most_frames):
            writer.add(frame)
            on_frame()
    return writer


def _copy_tags(reading: Reading, container: OutputContainer, video: av.VideoStream) -> None:
    container.metadata.update(reading.container.metadata)
    container.set_chapters(reading.container.chapters())
    video.metadata.update(_kept_tags(reading.video))


def _kept_tags(stream: Any) -> dict[str, str]:
    return {name: value for name, value in stream.metadata.items() if name.lower() in _KEPT_TRACK_TAGS}


def _add_sound(reading: Reading, container: OutputContainer, recipe: Recipe) -> dict[int, av.AudioStream]:
    copies = {}
    try:
        for sound in reading.container.streams.audio:
            copies[sound.index] = copy = container.add_stream_from_template(sound)
            copy.metadata.update(_kept_tags(sound))
            copy.disposition = sound.disposition
        container.start_encoding()
    except (ValueError, av.FFmpegError):
        codecs = ", ".join(dict.fromkeys(recipe.master.sound_codecs))
        other = ".mov" if recipe.muxer == "matroska" else ".mkv"
        raise InputError(
            f"{recipe.output} cannot hold the sound of {recipe.master.name} ({codecs}); try {other}, or --no-audio"
        ) from None
    return copies


@contextmanager
def _container(file: IO[bytes], muxer: str, master: Master) -> Iterator[OutputContainer]:
    container = av.open(file, "w", format=muxer)
    try:
        yield container
        container.close()
    except av.FFmpegError as error:
        raise InputError(f"cannot encode {master.name} ({error.strerror}); try other settings") from error
    finally:
        with suppress(av.FFmpegError, OSError):  # the first failure is the one to report
            container.close()
    file.seek(0)


class _Filters:
    """One frame in, one out. They are built again when the source changes its size or format."""

    def __init__(self, master: Master, filters: Sequence[Filter]) -> None:
        left, top, right, bottom = margins = master.format.margins
        # The ffmpeg program applies the container's crop unasked.
        cropping = [("crop", f"iw-{left + right}:ih-{top + bottom}:{left}:{top}")] if any(margins) else []
        self._filters = [*cropping, *filters]
        self._master = master
        self._input = ""

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        shape = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}"
        described = f"{shape}:colorspace={frame.colorspace}:range={frame.color_range}"
        if described != self._input:
            self._input = described
            self._graph = graph = av.filter.Graph()
            graph.threads = self._master.threads
            source = graph.add("buffer", f"{described}:time_base={self._master.time_base}")
            filters = [graph.add(name, arguments) for name, arguments in self._filters]
            graph.link_nodes(source, *filters, graph.add("buffersink")).configure()
        self._graph.vpush(frame)
        return self._graph.vpull()


def _display_matrix(orientation: Orientation) -> list[int]:
    """In FFmpeg's fixed point: 16 bits after the point, and 30 in the last column."""
    x = -(1 << 16) if orientation.flip_x else 1 << 16
    y = -(1 << 16) if orientation.flip_y else 1 << 16
    a, b, c, d = (0, y, x, 0) if orientation.transpose else (x, 0, 0, y)
    return [a, b, 0, c, d, 0, 0, 0, 1 << 30]
