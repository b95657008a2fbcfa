"""The options that several commands take. Each is defined once, so that it means the same in all of them.

It imports nothing heavy, so that --help is instant.
"""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, get_type_hints

import click

from deepvque.files import STDOUT
from deepvque.video.options import OPTIONS, SWITCH, VideoOptions, flag_of

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FOLDER = click.Path(file_okay=False, path_type=Path)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
MODEL_HELP = "default, paper, or a model's folder."
_TYPES = get_type_hints(VideoOptions)

model = click.option("--model", default="default", metavar="NAME|DIR", help=MODEL_HELP)
viewing_distance = click.option(
    "--viewing-distance",
    type=float,
    metavar="H",
    help="In picture heights: 3 unless set, 1.5 for a close 4K screen, 5 for a phone.",
)
threads = click.option("--threads", type=click.IntRange(1, 256), metavar="N", help="CPU cores to keep busy.")
device = click.option(
    "--device", default="auto", metavar="auto|cpu|cuda[:N]", help="auto takes a usable GPU for a long job."
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Measure on this Dask cluster.")
pool = click.option("--pool", metavar="RULE[:P=V]", help="Pool the frames' scores by a rule, such as percentile:p=10.")
metrics = click.option(
    "--metric",
    "metrics",
    multiple=True,
    metavar="NAME",
    help="A metric to report, such as psnr_y, ssim, ms_ssim, vmaf or vmaf_v1. Repeatable.",
)
seed = click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Of every random choice.")
json_path = click.option("--json", "json_path", metavar="PATH|-", help="Write the whole result as JSON.")
root = click.option(
    "--root",
    type=EXISTING_FOLDER,
    metavar="DIR",
    help="Where a table's paths start from, or a named dataset lies.",
)
catalogue = click.option("--catalogue", type=EXISTING_FILE, help="A YAML file that describes datasets of your own.")
cache = click.option(
    "--cache", type=FOLDER, metavar="DIR", help="Keep measurements here, and not in the user's cache folder."
)
model_folder = click.option("-o", "--output", required=True, type=FOLDER, metavar="DIR", help="Save the model here.")


def html_name(_context: click.Context, _parameter: click.Parameter, name: str | None) -> str | None:
    if name and name != STDOUT and not name.lower().endswith((".html", ".htm")):
        raise click.BadParameter(f"it takes a page, and {name} does not end in .html; for data, use --json")
    return name


page = click.option("-o", "--output", metavar="PAGE.html", callback=html_name, help="Write an offline page.")


def given(**values: Any) -> dict[str, Any]:
    """Those that the user set, as keywords for the function behind a command."""
    return {name: value for name, value in values.items() if value is not None and value is not False}


def group(parameter: str, *flags: Decorator) -> Decorator:
    """Add the flags to a command, which gets the values that are `given` as one dictionary, in `parameter`."""

    def with_flags(function: Callable[..., Any]) -> Callable[..., Any]:
        for flag in reversed(flags):
            function = flag(function)
        return function

    names = [option.name for option in click.command()(with_flags(lambda: None)).params if option.name]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def with_group(**values: Any) -> Any:
            members = {name: values.pop(name) for name in names}
            return command(**values, **{parameter: given(**members)})

        return with_flags(with_group)

    return decorate


running = group("running", threads, device, scheduler, cache)  # the keywords of a `Runner`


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


def _list_or_none(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    return list(values) or None


def video_options(command: Callable[..., Any], *, with_frames: bool = True) -> Callable[..., Any]:
    """Add a flag for each video option that has one. `pooling` has a --frames of its own.

    The reader checks the values, so that the command line and Python refuse the same things in the same words.
    """
    for name, option in reversed(OPTIONS.items()):
        if option.help is None or (name == "frames" and not with_frames):
            continue
        if option.kind is SWITCH:
            add = click.option(flag_of(name), cls=VideoFlag, help=option.help, is_flag=True)
        elif option.kind.is_repeatable:
            metavar = option.kind.metavar
            add = click.option(
                flag_of(name), cls=VideoFlag, help=option.help, metavar=metavar, multiple=True, callback=_list_or_none
            )
        else:
            value_type = int if _TYPES[name] is int else str
            add = click.option(
                flag_of(name), cls=VideoFlag, help=option.help, type=value_type, metavar=option.kind.metavar
            )
        command = add(command)
    return command
