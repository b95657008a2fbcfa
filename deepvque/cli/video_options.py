"""The reader's flags, shared by every command that pairs videos. Imports nothing heavy, so that --help is instant."""

from collections.abc import Callable
from typing import Any, TypeVar, get_type_hints

import click

from deepvque.video.options import OPTIONS, SWITCH, VideoOptions, flag_of

Callback = TypeVar("Callback", bound=Callable[..., Any])

_TYPES = get_type_hints(VideoOptions)


class VideoFlag(click.Option):
    """Listed under a heading of its own, by `VideoCommand`."""


class VideoCommand(click.Command):
    """Its help keeps the command's own few options apart from the reader's many."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        flags = [one for one in self.get_params(ctx) if isinstance(one, click.Option)]
        for heading, is_video in ("Options", False), ("Reading and pairing the videos", True):
            records = (one.get_help_record(ctx) for one in flags if isinstance(one, VideoFlag) == is_video)
            with formatter.section(heading):
                formatter.write_dl([record for record in records if record])


def video_options(command: Callback, *, with_frames: bool = True) -> Callback:
    """Add a flag for each video option that has one. `pooling` has a --frames of its own.

    The reader checks the values, so that the command line and Python refuse the same things in the same words.
    """
    for name, option in reversed(OPTIONS.items()):
        if option.help is None or (name == "frames" and not with_frames):
            continue
        if option.kind is SWITCH:
            add = click.option(flag_of(name), cls=VideoFlag, help=option.help, is_flag=True)
        else:
            value_type = int if _TYPES[name] is int else str
            add = click.option(
                flag_of(name), cls=VideoFlag, help=option.help, type=value_type, metavar=option.kind.metavar
            )
        command = add(command)
    return command
