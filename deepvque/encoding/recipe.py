"""How a master becomes an encode, in FFmpeg's terms. Our own encodes and the printed command both follow it."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path

import av

from deepvque.encoding.encoders import Encoder, chroma_steps, depth_of
from deepvque.encoding.hdr_metadata import hdr_params
from deepvque.encoding.master import UNTAGGED, Master
from deepvque.errors import InputError
from deepvque.video.frame import check_size
from deepvque.video.options import OPTIONS

Filter = tuple[str, str]  # its name and arguments

# Each of these holds timestamps, colour tags and rotation.
MUXERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_CODECS_IN = {"mov": ("x264", "x265"), "webm": ("av1", "vp9")}  # the others hold all four
TAGS_ASPECT_IN_MATROSKA = int(av.__version__.partition(".")[0]) >= 19  # H.264 and HEVC carry it themselves
_UNSEEN_STRETCH = 0.005
_TAG_OPTIONS = {"color_range": "range"}  # where the setparams filter has its own name


class Recipe:
    """All but the CRF. `trimming` gives the picture that is encoded, and `converting` its new size and format."""

    def __init__(
        self,
        master: Master,
        encoder: Encoder,
        *,
        preset: str | int | None = None,
        size: str | tuple[int, int] | None = None,
        pix_fmt: str | None = None,
        encoder_options: Mapping[str, object] | None = None,
        threads: int | None = None,
        output: Path | None = None,
        audio: bool = True,
    ) -> None:
        self.master = master
        self.encoder = encoder
        self.output = output or Path(f"{master.path.stem}-{encoder.name}.mkv")
        self.is_kept = output is not None
        self.muxer = _muxer(self.output, encoder)
        self.has_sound = audio and bool(master.sound_codecs)
        self.preset = encoder.checked_preset(preset)
        self.pix_fmt = encoder.checked_pix_fmt(pix_fmt, master.format)
        self.warnings: list[str] = []
        self._plan_size(size)
        self._plan_options(encoder_options or {}, threads)
        self._warn_of_losses(is_format_chosen=pix_fmt is not None)

    def _plan_size(self, size: str | tuple[int, int] | None) -> None:
        form = self.master.format
        if form.height > self.master.first_frame.height:  # the reader has woven them
            raise InputError(f"{self.master.name} stores each field as a picture; weave or deinterlace it first")
        across, down = chroma_steps(self.pix_fmt)
        if self.codes_fields:
            down *= 2
        self.trimming: list[Filter] = []
        self.trimmed_size = form.width, form.height
        if size is not None:
            self.size = self._stored_size(size, across, down)
        elif self.encoder.name in ("x264", "x265"):
            self.size = self.trimmed_size = form.width - form.width % across, form.height - form.height % down
        else:
            self.size = self.trimmed_size
        width, height = self.trimmed_size
        if (width, height) != (form.width, form.height):  # scaling would blur every pixel
            self.trimming.append(("crop", f"iw-{form.width - width}:ih-{form.height - height}:0:0"))
            self.warnings.append(
                f"{self.encoder.name} cannot encode {form.width}x{form.height} as {self.pix_fmt}, "
                f"so the edge is cropped to {width}x{height}"
            )
        stretch = Fraction(width * self.size[1], height * self.size[0])
        self.pixel_aspect = form.pixel_aspect and form.pixel_aspect * stretch
        if stretch != 1 and not form.pixel_aspect:
            self.trimming.append(("setsar", "1"))  # or the scaler would not tag the new shape of its pixels
            self.pixel_aspect = stretch
        is_square = abs(float(self.pixel_aspect or 1) - 1) < _UNSEEN_STRETCH
        if not (is_square or self.encoder.name in ("x264", "x265") or TAGS_ASPECT_IN_MATROSKA):
            raise InputError(f"to keep pixels that are not square, {self.encoder.name} needs PyAV 19; upgrade av")

    def _stored_size(self, size: str | tuple[int, int], across: int, down: int) -> tuple[int, int]:
        """`size` is of the upright picture: WIDTHxHEIGHT, or the shorter side, as in 720p."""
        form = self.master.format
        if isinstance(size, str) and re.fullmatch(r"[0-9]{1,5}p", size):
            zoom = int(size[:-1]) / min(form.width, form.height)
            width, height = 2 * round(form.width * zoom / 2), 2 * round(form.height * zoom / 2)
        else:
            try:
                width, height = OPTIONS["size"].kind.parse(size)
            except (TypeError, ValueError):
                raise InputError(f"--encode-size must be WIDTHxHEIGHT, or such as 720p, not {size!r}") from None
            if form.orientation.transpose:
                width, height = height, width
        check_size("the encode", width, height)
        if width % across or height % down:
            raise InputError(
                f"--encode-size must be a multiple of {across}x{down} for {self.pix_fmt}, and {size} is not"
            )
        return width, height

    def _plan_options(self, given: Mapping[str, object], threads: int | None) -> None:
        encoder = self.encoder
        options, params = encoder.sorted_options(given)
        for_threads, params_for_threads = encoder.thread_options(threads)
        for_hdr, warnings = hdr_params(self.master, encoder)
        self.warnings += warnings
        self._options = {encoder.preset_option: self.preset} | for_threads | options
        self._params = params_for_threads | for_hdr | params
        if self.codes_fields:
            self._options["flags"] = "+ildct+ilme"

    def _warn_of_losses(self, *, is_format_chosen: bool) -> None:
        name, form = self.master.name, self.master.format
        if form.interlaced and not self.codes_fields:
            self.warnings.append(
                f"{name} is interlaced, and {self.encoder.name} encodes its frames as they are, with their combs; "
                "deinterlace it first, or use x264"
            )
        if form.bits > depth_of(self.pix_fmt) and not is_format_chosen:
            self.warnings.append(
                f"{name} has {form.bits} bits, and this {self.encoder.name} at most {depth_of(self.pix_fmt)}"
            )
        if form.has_alpha:
            self.warnings.append(f"the encode leaves out any transparency of {name}")
        if self.master.has_subtitles:
            self.warnings.append(f"the encode leaves out the subtitles of {name}")

    @property
    def codes_fields(self) -> bool:
        return self.master.format.interlaced and self.encoder.name == "x264"

    @property
    def source_crop(self) -> tuple[int, int, int, int] | None:
        """What is left of an odd size, as the scorer takes it. In a turned picture, the scorer finds it alone."""
        form = self.master.format
        is_trimmed = self.trimmed_size != (form.width, form.height)
        return (*self.trimmed_size, 0, 0) if is_trimmed and not any(form.orientation) else None

    @property
    def codec_tag(self) -> str | None:
        """Apple's players refuse HEVC under FFmpeg's usual tag."""
        return "hvc1" if self.encoder.name == "x265" and self.muxer in ("mp4", "mov") else None

    @property
    def tagging(self) -> list[Filter]:
        """For colour tags that only the source's container has."""
        first = self.master.first_frame
        lost = [
            f"{_TAG_OPTIONS.get(tag, tag)}={value}"
            for tag, value in self.master.container_tags.items()
            if value != UNTAGGED[tag] == getattr(first, tag)
        ]
        return [("setparams", ":".join(lost))] if lost else []

    @property
    def converting(self) -> list[Filter]:
        form = self.master.format
        scaling = "{}:{}:flags=bicubic".format(*self.size)
        if form.interlaced:
            scaling += ":interl=1"
        if form.family == "rgb":
            scaling += ":out_color_matrix=bt709:out_range=tv"
        elif form.range == "full":
            scaling += ":out_range=pc"
        return [("scale", scaling), ("format", self.pix_fmt)]

    def options(self, crf: float, **params: str) -> dict[str, str]:
        return self.encoder.options_at(crf, self._options, self._params | params)

    def command(self, crf: float) -> str:
        """For the ffmpeg program, quoted for the shell."""
        master = self.master
        filters = [*self.tagging, *self.trimming]
        if (self.size, self.pix_fmt) != (self.trimmed_size, master.format.pix_fmt):
            filters += self.converting
        words = ["ffmpeg"]
        if any(master.format.orientation):
            words.append("-noautorotate")
        words += "-i", _as_file(master.path), "-map", f"0:v:{master.track_number}"
        if self.has_sound:
            words += "-map", "0:a", "-c:a", "copy"
        if filters:
            words += "-vf", ",".join(f"{name}={arguments}" for name, arguments in filters)
        words += "-fps_mode", "passthrough", "-enc_time_base:v", "demux", "-c:v", self.encoder.library
        for name, value in self.options(crf).items():
            words += f"-{name}:v" if name in ("b", "flags", "profile", "level") else f"-{name}", value
        if self.codec_tag:
            words += "-tag:v", self.codec_tag
        if self.output.suffix.lower() == ".m4v":
            words += "-f", self.muxer
        return shell_line([*words, _as_file(self.output)])


def _muxer(output: Path, encoder: Encoder) -> str:
    suffixes = [suffix for suffix, muxer in MUXERS.items() if encoder.name in _CODECS_IN.get(muxer, [encoder.name])]
    if output.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {encoder.name} to {output}: end its name in one of {', '.join(suffixes)}")
    return MUXERS[output.suffix.lower()]


def _as_file(path: Path) -> str:
    """FFmpeg would take a leading dash for an option, and what comes before a colon for a protocol."""
    name = str(path)
    return f"./{name}" if not path.is_absolute() and (name.startswith("-") or ":" in name) else name


def shell_line(words: Sequence[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    """Line breaks, a terminal's control codes and bytes that are not UTF-8 are spelt out."""
    if word.isprintable():
        return shlex.quote(word)
    spelt = (chr(byte) if re.match(rb"[\w ./-]", bytes([byte])) else f"\\{byte:03o}" for byte in os.fsencode(word))
    return f"$'{''.join(spelt)}'"
