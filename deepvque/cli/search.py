"""`deepvque search`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from deepvque.cli import options, outputs
from deepvque.cli.figures import table
from deepvque.files import STDOUT, check_outputs

if TYPE_CHECKING:
    from deepvque.encoding.search import Search
    from deepvque.encoding.trials import Trial

UNREACHABLE = 4
_ROW = "{:<5}  {:>5}  {:>6}  {:>11}  {:>7}  {:>8}  {}"
_CLEAR_LINE = "\r\033[K"


@click.command(short_help="Find the highest CRF that reaches a score.")
@click.argument("source")
@click.option("--codec", required=True, metavar="x264|x265|av1|vp9", help="The encoder; av1 is SVT-AV1.")
@click.option("--target", required=True, type=float, metavar="X", help="The score to reach.")
@click.option("--scene-target", type=float, metavar="Y", help="A floor for the worst scene. It needs whole encodes.")
@click.option("--preset", metavar="P", help="The encoder's speed.  [default: medium; 8 for av1; 2 for vp9]")
@click.option("--encode-size", metavar="WxH|720p", help="Scale the encode.  [default: the source's]")
@click.option("--encode-pix-fmt", metavar="NAME", help="Its pixel format.  [default: the nearest to the source's]")
@click.option(
    "-x",
    "--encoder-option",
    "pairs",
    multiple=True,
    metavar="NAME=VALUE",
    help="By FFmpeg's name or the encoder's own, such as tune=grain; repeatable.",
)
@click.option("-o", "--output", metavar="ENCODE", help="Make the whole encode, as .mp4, .mkv, .mov or .webm.")
@click.option("--no-audio", is_flag=True, help="Leave the source's sound out.")
@options.json_path
@options.model
@options.viewing_distance
@options.threads
@options.device
def search(source: str, pairs: tuple[str, ...], no_audio: bool, json_path: str | None, **chosen: Any) -> None:
    """Find the highest CRF at which an encode of SOURCE reaches a score, and print the ffmpeg command for it.

    It exits with 4 if no CRF does.
    """
    check_outputs([chosen["output"], json_path], [source, *outputs.model_files(chosen["model"])])
    from deepvque.encoding import search as searching
    from deepvque.encoding.encoders import parse_pairs

    settings = options.given(**chosen, encoder_options=parse_pairs(pairs))
    rows = _TrialRows(to_stderr=json_path == STDOUT)
    try:
        with outputs.progress_bar("frames") as progress:
            found = searching.search(source, audio=not no_audio, progress=progress, on_trial=rows.add, **settings)
    except searching.UnreachableError as error:
        line = error.to_json() + "\n"
        outputs.write_results("", {json_path: lambda: line}, [str(error)])
        raise click.exceptions.Exit(UNREACHABLE) from None
    outputs.write_results(_summary(found), {json_path: lambda: found.to_json() + "\n"}, found.warnings)


class _TrialRows:
    """Printed as they come, since a trial may take minutes."""

    def __init__(self, *, to_stderr: bool) -> None:
        self._to_stderr = to_stderr
        self._count = 0

    def add(self, trial: "Trial") -> None:
        if sys.stderr.isatty():  # the progress bar is there
            click.echo(_CLEAR_LINE, err=True, nl=False)
        if not self._count:
            self._print("Trial", "CRF", "Score", "Worst scene", "kb/s", "MB", "From")
        self._count += 1
        worst = "-" if trial.worst_scene is None else f"{trial.worst_scene:.2f}"
        amounts = f"{trial.bitrate / 1000:.0f}", f"{trial.size_bytes / 1e6:.2f}"
        basis = f"{trial.samples} samples" if trial.samples else "all frames"
        self._print(str(self._count), f"{trial.crf:g}", f"{trial.score:.2f}", worst, *amounts, basis)

    def _print(self, *cells: str) -> None:
        click.echo(_ROW.format(*cells), err=self._to_stderr)


def _summary(found: "Search") -> str:
    how = ", predicted" if found.samples else ""
    settings = f"{found.codec}, preset {found.preset}, {found.width}x{found.height} {found.pix_fmt}"
    rows = [
        ("CRF", f"{found.crf:g}  ({settings})"),
        ("Score", f"{found.score:.2f}{how}" + (f"  {found.result.meaning()}" if found.result else "")),
        *([("Worst scene", f"{found.worst_scene:.2f}")] if found.worst_scene is not None else []),
        ("Video", f"{found.size_bytes / 1e6:.2f} MB at {found.bitrate / 1000:.0f} kb/s{how}"),
        *([("Written to", found.output)] if found.output else []),
    ]
    return f"\n{table(rows)}\n{found.command}\n"
