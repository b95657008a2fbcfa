"""The encoders that a search can drive: their CRFs, presets, pixel formats and options."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import av

from deepvque.errors import InputError
from deepvque.video.frame import Format

_X26X_PRESETS = (
    *("ultrafast", "superfast", "veryfast", "faster", "fast"),
    *("medium", "slow", "slower", "veryslow", "placebo"),
)
_PLANAR_YUV = re.compile(r"yuv(420|422|444)p(10le|12le)?")
_OPTION_NAME = re.compile(r"\w[\w-]*")
# With any of these, the CRF would no longer decide the quality.
_RATE_CONTROLS = {"crf", "qp", "q", "b", "b:v", "bitrate", "tbr", "rc", "pass", "lossless", "cqp", "x264opts"}
_SVT_MOST_PARALLELISM = 6


@dataclass(frozen=True)
class Encoder:
    name: str
    library: str  # FFmpeg's name for it
    highest_crf: int
    steps_a_crf: int
    presets: tuple[str, ...]
    usual_preset: str
    preset_option: str
    params_option: str | None  # hands options on to the library, by the library's own names
    general_options: tuple[str, ...]  # FFmpeg takes many more for any encoder, and this one ignores those
    # Only for a first guess: the CRF that scores about 90, and how many more CRFs double the points that are lost.
    usual_crf: float
    doubling_crfs: float

    lowest_crf = 1  # to x264, 0 means lossless, which few players decode; to SVT-AV1, it means no CRF

    def checked_preset(self, preset: str | int | None) -> str:
        name = self.usual_preset if preset is None else str(preset)
        if name not in self.presets:
            raise InputError(f"{self.name} has no preset {name!r}; choose from {', '.join(self.presets)}")
        return name

    @property
    def pix_fmts(self) -> list[str]:
        names = (form.name for form in av.Codec(self.library, "w").video_formats or ())
        return [name for name in names if _PLANAR_YUV.fullmatch(name)]

    def checked_pix_fmt(self, pix_fmt: str | None, source: Format) -> str:
        """Unless one is named, the one that loses least of the source, and then the smallest."""
        if pix_fmt is None:
            return min(self.pix_fmts, key=lambda name: _misfit(name, source))
        if pix_fmt not in self.pix_fmts:
            raise InputError(f"{self.name} cannot encode {pix_fmt!r} here; choose from {', '.join(self.pix_fmts)}")
        return pix_fmt

    def sorted_options(self, given: Mapping[str, object]) -> tuple[dict[str, str], dict[str, str]]:
        """Those that FFmpeg knows, and those that it hands on. Only opening the encoder can check the latter."""
        own = av.CodecContext.create(self.library, "w").supported_options.private
        known = {*(option.name for option in own), *self.general_options}
        options: dict[str, str] = {}
        params: dict[str, str] = {}
        for name, value in given.items():
            text = str(int(value) if isinstance(value, bool) else value)
            if name == self.params_option:
                params |= parse_pairs(re.split(r"(?<!\\):", text))
            elif name in known:
                options[name] = text
            else:
                params[name] = text
        for name in (*options, *params):
            if name in _RATE_CONTROLS:
                raise InputError(f"the encoder option {name} would overrule the CRF that is sought; leave it out")
            if name in ("preset", self.preset_option):
                raise InputError(f"give the encoder option {name} as --preset")
            if not _OPTION_NAME.fullmatch(name) or (name in params and not self.params_option):
                raise InputError(f"{self.name} has no option {name!r}")
        return options, {name: value.replace("\\:", ":") for name, value in params.items()}

    def thread_options(self, threads: int | None) -> tuple[dict[str, str], dict[str, str]]:
        """As `sorted_options` gives them."""
        if threads and self.name == "x265":
            return {}, {"pools": str(threads)}
        if threads and self.name == "av1":
            return {}, {"lp": str(min(threads, _SVT_MOST_PARALLELISM))}
        return {"threads": str(threads)} if threads else {}, {}

    def options_at(self, crf: float, options: Mapping[str, str], params: Mapping[str, str]) -> dict[str, str]:
        """All of them, as FFmpeg takes them."""
        rate = {"crf": f"{crf:g}"}
        if self.name == "vp9":
            rate["b"] = "0"  # or older FFmpegs cap the bitrate
        if self.name == "av1" and crf % 1:  # FFmpeg's own option takes whole numbers, and the library's overrules it
            params = {**params, **rate}
            rate = {"crf": str(int(crf))}
        joined = ":".join(f"{name}={_escaped(value)}" for name, value in params.items())
        return {**rate, **options} | ({self.params_option: joined} if self.params_option and params else {})


_CAPS = "g", "maxrate", "bufsize", "qmin", "qmax"
_X26X_GENERAL = *_CAPS, "keyint_min", "bf", "refs"
_NUMBERS = tuple(map(str, range(14)))
ENCODERS = {
    encoder.name: encoder
    for encoder in (
        Encoder("x264", "libx264", 51, 10, _X26X_PRESETS, "medium", "preset", "x264-params", _X26X_GENERAL, 21, 6),
        Encoder("x265", "libx265", 51, 10, _X26X_PRESETS, "medium", "preset", "x265-params", _X26X_GENERAL, 21, 6),
        Encoder("av1", "libsvtav1", 63, 4, _NUMBERS, "8", "preset", "svtav1-params", _CAPS, 26, 22),
        Encoder("vp9", "libvpx-vp9", 63, 1, _NUMBERS[:9], "2", "cpu-used", None, ("g", "keyint_min"), 26, 20),
    )
}


_BY_CODEC = {"h264": "x264", "h265": "x265", "hevc": "x265"}  # as a ladder's table and people call them
_OTHER_NAMES = _BY_CODEC | {encoder.library: name for name, encoder in ENCODERS.items()}


def encoder_named(name: str) -> Encoder:
    encoder = ENCODERS.get(_OTHER_NAMES.get(name, name))
    if encoder is None:
        raise InputError(f"no codec is called {name!r}; choose from {', '.join(ENCODERS)}")
    if encoder.library not in av.codecs_available:
        raise InputError(f"this PyAV was built without {encoder.library}; the one from PyPI has it")
    return encoder


def parse_pairs(pairs: list[str] | tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise InputError(f"an encoder option is NAME=VALUE, such as g=240, not {pair!r}")
    return dict(pair.split("=", 1) for pair in pairs)


def chroma_steps(pix_fmt: str) -> tuple[int, int]:
    """The pixels across and down that share a sample of colour."""
    side = 64
    form = av.VideoFormat(pix_fmt, side, side)
    return side // form.chroma_width(), side // form.chroma_height()


def depth_of(pix_fmt: str) -> int:
    return av.VideoFormat(pix_fmt).components[0].bits


def _misfit(pix_fmt: str, source: Format) -> tuple[int, ...]:
    across, down = chroma_steps("yuv420p" if source.family == "grey" else source.pix_fmt)
    own_across, own_down = chroma_steps(pix_fmt)
    missing_bits = max(source.bits - depth_of(pix_fmt), 0)
    return missing_bits, own_across > across or own_down > down, depth_of(pix_fmt), -own_across * own_down


def _escaped(value: str) -> str:
    return re.sub(r"([\\:='])", r"\\\1", value)
