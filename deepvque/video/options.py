"""The one table of video options. Checks, settings, flags and manifest columns all follow from it.

The command line imports it for --help, so it imports nothing heavy.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, cast, get_args, get_type_hints

from deepvque.errors import InputError
from deepvque.video.tags import LUMA_WEIGHTS, PRIMARIES_NAMES

Role = Literal["reference", "distorted"]

_LARGEST_INTEGER = 10**9  # above any count of frames or pixels, and within FFmpeg's 32 bits
_LEAST_FPS = 0.001  # a time lapse
_MOST_FPS = 10_000  # a high-speed camera


class Crop(NamedTuple):
    width: int
    height: int
    left: int
    top: int

    def __str__(self) -> str:
        return ":".join(map(str, self))


class ValueKind(NamedTuple):
    parse: Callable[[Any], Any]  # raises TypeError, ValueError or ArithmeticError
    expected: str  # completes "must be ..."
    metavar: str | None = None
    is_repeatable: bool = False


class VideoOption(NamedTuple):
    kind: ValueKind
    help: str | None  # None where it has no flag: no command takes arrays
    input_setting: str | None = None  # its field of `InputSettings`; without one, `Settings` has it by its own name
    roles: tuple[Role, ...] = ("reference", "distorted")  # the inputs that get that setting
    is_column: bool = False  # a manifest or a catalogue may give it for each row

    def only(self, role: Role) -> "VideoOption":
        """For one input, which {} in the help stands for."""
        noun = "reference" if role == "reference" else "distorted video"
        return self._replace(roles=(role,), help=self.help and self.help.format(noun))


def _integer(value: Any, least: int = -_LARGEST_INTEGER, most: int = _LARGEST_INTEGER) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral | str) or not least <= int(value) <= most:
        raise ValueError
    return int(value)


def _integers(value: Any, *least: int) -> tuple[int, ...]:
    parts = re.split("[xX:]", value) if isinstance(value, str) else value
    return tuple(_integer(part, bound) for part, bound in zip(parts, least, strict=True))


def _area(value: Any) -> Crop:
    return Crop(*_integers(value, 1, 1, 0, 0))


def _areas(value: Any) -> tuple[Crop, ...]:
    is_one = isinstance(value, str) or any(isinstance(part, Integral) for part in value)
    return tuple(map(_area, [value] if is_one else value))


def _fps(value: Any) -> float:
    from fractions import Fraction

    fps = float(Fraction(str(value)))
    if not _LEAST_FPS <= fps <= _MOST_FPS:
        raise ValueError
    return fps


def _pix_fmt(value: Any) -> str:
    import av

    return av.VideoFormat(str(value)).name


def _one_of(*choices: object, metavar: str | None = None) -> ValueKind:
    names = [str(choice) for choice in choices]
    return ValueKind(lambda value: choices[choices.index(value)], " or ".join(names), metavar or "|".join(names))


SWITCH = _one_of(True, False)
_OFFSET = ValueKind(_integer, "a whole number of reference frames", "N")
_FRAME_NUMBER = ValueKind(lambda value: _integer(value, 0), "a frame number, from 0", "N")
_FRAME_COUNT = ValueKind(lambda value: _integer(value, 1), "a number of frames, at least 1", "N")
_AREA = ValueKind(_area, "WIDTH:HEIGHT:LEFT:TOP, such as 1920:800:0:140", "W:H:X:Y")
_AREAS = ValueKind(_areas, "WIDTH:HEIGHT:LEFT:TOP, such as 240:90:1640:40", "W:H:X:Y", is_repeatable=True)
_SHIFT = ValueKind(
    lambda value: _integers(value, -_LARGEST_INTEGER, -_LARGEST_INTEGER), "RIGHT:DOWN in pixels, such as 2:0", "X:Y"
)
_SIZE = ValueKind(lambda value: _integers(value, 1, 1), "WIDTHxHEIGHT, such as 1920x1080", "WxH")
_PIX_FMT = ValueKind(_pix_fmt, "an FFmpeg pixel format, such as yuv420p10le", "NAME")
_RATE = ValueKind(_fps, "a frame rate, such as 25 or 30000/1001", "RATE")
_BITS = ValueKind(lambda value: _integer(value, 8, 16), "a number of bits from 8 to 16")

# Each input has these under a name of its own.
_FORCED_FPS = VideoOption(_RATE, "Play the {} at this rate, whatever its timestamps say.", "forced_fps")
_RANGE = VideoOption(_one_of("limited", "full"), "Range of the {}, in place of its tag.", "range")
_MATRIX = VideoOption(
    _one_of(*LUMA_WEIGHTS, metavar="NAME"), "Matrix of the {}: bt601, bt709, bt2020, smpte240m or fcc.", "matrix"
)
_TRANSFER = VideoOption(_one_of("sdr", "pq", "hlg"), "Transfer of the {}, in place of its tag.", "transfer")
_PRIMARIES = VideoOption(
    _one_of(*PRIMARIES_NAMES, metavar="NAME"), "Primaries of the {}: bt709, bt2020, p3 or dci-p3.", "primaries"
)


class VideoOptions(TypedDict, total=False):
    """Keyword options of everything that reads video. docs/inputs.md describes each.

    Where two give one setting, the later line wins.
    """

    shortest: Annotated[
        bool, VideoOption(SWITCH, "Score the common part of videos of different lengths.", is_column=True)
    ]
    offset: Annotated[
        int,
        VideoOption(
            _OFFSET, "The distorted video has N extra frames at its start, or lacks -N. 0 turns the search off."
        ),
    ]
    pair_by: Annotated[str, VideoOption(_one_of("order", "time"), "Pair frames this way, instead of choosing.")]
    start: Annotated[int, VideoOption(_FRAME_NUMBER, "First reference frame to score, from 0.")]
    frames: Annotated[int, VideoOption(_FRAME_COUNT, "Score exactly this many frames.")]
    crop: Annotated[
        str | tuple[int, int, int, int], VideoOption(_AREA, "Score only this area of the {}.", "crop").only("reference")
    ]
    crop_distorted: Annotated[
        str | tuple[int, int, int, int], VideoOption(_AREA, "Use only this area of the {}.", "crop").only("distorted")
    ]
    ignore: Annotated[
        str | tuple[int, int, int, int] | Sequence[str | tuple[int, int, int, int]],
        VideoOption(_AREAS, "Leave out this area of the reference, such as a logo or a clock. Repeatable."),
    ]
    shift: Annotated[
        str | tuple[int, int],
        VideoOption(_SHIFT, "The distorted picture lies this far right and down. 0:0 turns the search off."),
    ]
    fields: Annotated[
        str,
        VideoOption(
            _one_of("stored", "telecine", "single", "double"),
            "Compare frames as stored, or undo telecine, or deinterlace at that rate, instead of choosing.",
        ),
    ]
    size: Annotated[str | tuple[int, int], VideoOption(_SIZE, "Frame size of raw video.", "raw_size", is_column=True)]
    distorted_size: Annotated[
        str | tuple[int, int],
        VideoOption(_SIZE, "Frame size of a raw {}, if it differs.", "raw_size").only("distorted"),
    ]
    pix_fmt: Annotated[
        str,
        VideoOption(
            _PIX_FMT,
            "Pixel format of raw video.  [default: by its suffix, else yuv420p]",
            "raw_pix_fmt",
            is_column=True,
        ),
    ]
    distorted_pix_fmt: Annotated[
        str, VideoOption(_PIX_FMT, "Pixel format of a raw {}, if it differs.", "raw_pix_fmt").only("distorted")
    ]
    fps: Annotated[
        str | float,
        VideoOption(
            _RATE, "Frame rate of input without timestamps, such as 30000/1001.", "fallback_fps", is_column=True
        ),
    ]
    reference_fps: Annotated[str | float, _FORCED_FPS.only("reference")]
    distorted_fps: Annotated[str | float, _FORCED_FPS.only("distorted")]
    reference_range: Annotated[str, _RANGE.only("reference")]
    distorted_range: Annotated[str, _RANGE.only("distorted")]
    reference_matrix: Annotated[str, _MATRIX.only("reference")]
    distorted_matrix: Annotated[str, _MATRIX.only("distorted")]
    reference_transfer: Annotated[str, _TRANSFER.only("reference")]
    distorted_transfer: Annotated[str, _TRANSFER.only("distorted")]
    reference_primaries: Annotated[str, _PRIMARIES.only("reference")]
    distorted_primaries: Annotated[str, _PRIMARIES.only("distorted")]
    no_film_grain: Annotated[bool, VideoOption(SWITCH, "Decode without synthetic film grain.", "no_film_grain")]
    bit_depth: Annotated[int, VideoOption(_BITS, None, "bit_depth")]
    distorted_bit_depth: Annotated[int, VideoOption(_BITS, None, "bit_depth").only("distorted")]
    channels_first: Annotated[bool, VideoOption(SWITCH, None, "channels_first")]


OPTIONS: dict[str, VideoOption] = {
    name: get_args(hint)[1] for name, hint in get_type_hints(VideoOptions, include_extras=True).items()
}


class InputSettings(NamedTuple):
    """What the options say about one input, checked."""

    role: Role
    crop: Crop | None = None
    raw_size: tuple[int, int] | None = None
    raw_pix_fmt: str | None = None
    fallback_fps: float | None = None  # for an input without timestamps
    forced_fps: float | None = None  # replaces the timestamps
    range: str | None = None
    matrix: str | None = None
    transfer: str | None = None
    primaries: str | None = None
    no_film_grain: bool = False
    bit_depth: int | None = None
    channels_first: bool | None = None


class Settings(NamedTuple):
    """What the options say about a pair, checked."""

    reference: InputSettings
    distorted: InputSettings
    shortest: bool = False
    offset: int | None = None
    pair_by: str | None = None
    start: int | None = None
    frames: int | None = None
    shift: tuple[int, int] | None = None
    fields: str | None = None
    ignore: tuple[Crop, ...] = ()


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def parsed_values(options: Mapping[str, Any]) -> VideoOptions:
    """Checked, and in one form, so that "768x432" and (768, 432) are equal. None stands for an option left out."""
    values = {}
    for name, value in options.items():
        if name not in OPTIONS:
            raise InputError(f"unknown option {name!r}; the video options are {', '.join(OPTIONS)}")
        if value is None:
            continue
        option = OPTIONS[name]
        try:
            values[name] = option.kind.parse(value)
        except (TypeError, ValueError, ArithmeticError):
            spelt = flag_of(name) if option.help else name
            given = value[0] if isinstance(value, list) and len(value) == 1 else value  # of a repeatable flag
            raise InputError(f"{spelt} must be {option.kind.expected}, not {given!r}") from None
    return cast(VideoOptions, values)


def parse_options(options: Mapping[str, Any]) -> Settings:
    values: Mapping[str, Any] = parsed_values(options)
    of_pair = {}
    of_input: dict[Role, dict[str, Any]] = {"reference": {}, "distorted": {}}
    for name, option in OPTIONS.items():
        if name not in values:
            continue
        if option.input_setting:
            for role in option.roles:
                of_input[role][option.input_setting] = values[name]
        else:
            of_pair[name] = values[name]
    reference, distorted = (InputSettings(role, **settings) for role, settings in of_input.items())
    return Settings(reference, distorted, **of_pair)
