"""The reader's flags, shared by every command that pairs videos. Imports nothing heavy, so that --help is instant."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import click

Callback = TypeVar("Callback", bound=Callable[..., Any])


class VideoFlag(click.Option):
    """Listed under a heading of its own, by `VideoCommand`."""


class VideoCommand(click.Command):
    """Its help keeps the command's own few options apart from the reader's many."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        flags = [one for one in self.get_params(ctx) if isinstance(one, click.Option)]
        for heading, is_video in ("Options", False), ("Reading and pairing the videos", True):
            chosen = (one for one in flags if isinstance(one, VideoFlag) == is_video)
            with formatter.section(heading):
                formatter.write_dl([record for one in chosen if (record := one.get_help_record(ctx))])


_flag = partial(click.option, cls=VideoFlag)
_PER_INPUT = {
    "fps": ("RATE", "Play the {} at this rate, whatever its timestamps say."),
    "range": ("limited|full", "Range of the {}, in place of its tag."),
    "matrix": ("NAME", "Matrix of the {}: bt601, bt709, bt2020, smpte240m or fcc."),
    "transfer": ("sdr|pq|hlg", "Transfer of the {}, in place of its tag."),
    "primaries": ("NAME", "Primaries of the {}: bt709, bt2020, p3 or dci-p3."),
}
_FRAMES = _flag("--frames", type=int, metavar="N", help="Score exactly this many frames.")
# The reader checks the values, so that the command line and Python refuse the same things in the same words.
_FLAGS = [
    _flag("--shortest", is_flag=True, help="Score the common part of videos of different lengths."),
    _flag(
        "--offset",
        type=int,
        metavar="N",
        help="The distorted video has N extra frames at its start, or lacks -N. 0 turns the search off.",
    ),
    _flag("--pair-by", metavar="order|time", help="Pair frames this way, instead of choosing."),
    _flag("--start", type=int, metavar="N", help="First reference frame to score, from 0."),
    _FRAMES,
    _flag("--crop", metavar="W:H:X:Y", help="Score only this area of the reference."),
    _flag("--crop-distorted", metavar="W:H:X:Y", help="Use only this area of the distorted video."),
    _flag(
        "--shift", metavar="X:Y", help="The distorted picture lies this far right and down. 0:0 turns the search off."
    ),
    _flag(
        "--fields",
        metavar="stored|telecine|single|double",
        help="Compare frames as stored, or undo telecine, or deinterlace at that rate, instead of choosing.",
    ),
    _flag("--size", metavar="WxH", help="Frame size of raw video."),
    _flag("--pix-fmt", metavar="NAME", help="Pixel format of raw video.  [default: by its suffix, else yuv420p]"),
    _flag("--fps", metavar="RATE", help="Frame rate of input without timestamps, such as 30000/1001."),
    _flag("--distorted-size", metavar="WxH", help="Frame size of a raw distorted video, if it differs."),
    _flag("--distorted-pix-fmt", metavar="NAME", help="Pixel format of a raw distorted video, if it differs."),
    *(
        _flag(f"--{role}-{name}", metavar=metavar, help=text.format(noun))
        for name, (metavar, text) in _PER_INPUT.items()
        for role, noun in (("reference", "reference"), ("distorted", "distorted video"))
    ),
    _flag("--no-film-grain", is_flag=True, help="Decode without synthetic film grain."),
]


def video_options(command: Callback, *, with_frames: bool = True) -> Callback:
    """Add one flag for each of `VideoOptions` but those for arrays. `pooling` has a --frames of its own."""
    for flag in reversed(_FLAGS):
        if with_frames or flag is not _FRAMES:
            command = flag(command)
    return command
