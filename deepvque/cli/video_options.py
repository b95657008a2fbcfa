"""The reader's flags, shared by every command. Imports nothing heavy, so that --help is instant."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

_PER_INPUT = {
    "fps": ("RATE", "Play the {} at this rate, whatever its timestamps say."),
    "range": ("limited|full", "Range of the {}, in place of its tag."),
    "matrix": ("NAME", "Matrix of the {}: bt601, bt709, bt2020, smpte240m or fcc."),
    "transfer": ("sdr|pq|hlg", "Transfer of the {}, in place of its tag."),
}
_FRAMES = click.option("--frames", type=int, metavar="N", help="Score exactly this many frames.")
# The reader checks the values, so that the command line and Python refuse the same things in the same words.
_FLAGS = [
    click.option("--shortest", is_flag=True, help="Score the common part of videos of different lengths."),
    click.option(
        "--offset",
        type=int,
        metavar="N",
        help="The distorted video has N extra frames at its start, or lacks -N. 0 turns the search off.",
    ),
    click.option("--pair-by", metavar="order|time", help="Pair frames this way, instead of choosing."),
    click.option("--start", type=int, metavar="N", help="First reference frame to score, from 0."),
    _FRAMES,
    click.option("--crop", metavar="W:H:X:Y", help="Score only this area of the reference."),
    click.option("--crop-distorted", metavar="W:H:X:Y", help="Use only this area of the distorted video."),
    click.option("--size", metavar="WxH", help="Frame size of raw video."),
    click.option("--pix-fmt", metavar="NAME", help="Pixel format of raw video.  [default: yuv420p]"),
    click.option("--fps", metavar="RATE", help="Frame rate of input without timestamps, such as 30000/1001."),
    click.option("--distorted-size", metavar="WxH", help="Frame size of a raw distorted video, if it differs."),
    click.option("--distorted-pix-fmt", metavar="NAME", help="Pixel format of a raw distorted video, if it differs."),
    *(
        click.option(f"--{role}-{name}", metavar=metavar, help=text.format(noun))
        for name, (metavar, text) in _PER_INPUT.items()
        for role, noun in (("reference", "reference"), ("distorted", "distorted video"))
    ),
    click.option("--no-film-grain", is_flag=True, help="Decode without synthetic film grain."),
]


def video_options(command: Command, *, with_frames: bool = True) -> Command:
    """Add one flag for each key of `deepvque.video.VideoOptions`."""
    for flag in reversed(_FLAGS):
        if with_frames or flag is not _FRAMES:
            command = flag(command)
    return command
