"""The reader's flags, shared by every command. Imports nothing heavy, so that --help is instant."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

_FLAGS = [
    click.option("--shortest", is_flag=True, help="Score the common part of videos of different lengths."),
]


def video_options(command: Command) -> Command:
    """Add one flag for each key of `deepvque.video.VideoOptions`."""
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command
