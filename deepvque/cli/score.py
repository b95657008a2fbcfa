"""`deepvque score`."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deepvque.cli import options, outputs
from deepvque.cli.figures import ladder_table, summary
from deepvque.cli.outputs import progress_bar, warn
from deepvque.files import check_outputs

if TYPE_CHECKING:
    from deepvque.encoding.ladder import Rung

GATE_FAILED = 3


def _finite(_context: click.Context, _parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter(f"{value} is not a finite number")
    return value


@click.command(cls=options.VideoCommand, short_help="Score one or more encodes against their source.")
@click.argument("reference")
@click.argument("distorted", nargs=-1, required=True)
@options.model
@options.viewing_distance
@options.json_path
@click.option("--csv", "csv_path", metavar="PATH|-", help="Write a row for each frame.")
@click.option("--plot", type=Path, metavar="PATH", help="Draw score against bitrate, as .png, .svg, .pdf or .html.")
@options.pool
@click.option("--fail-below", type=float, callback=_finite, metavar="X", help="Exit with 3 if a score is below X.")
@click.option(
    "--fail-above", type=float, callback=_finite, metavar="X", help="The same, for a model that predicts DMOS."
)
@options.threads
@options.device
@options.video_options
def score(
    reference: str,
    distorted: tuple[str, ...],
    model: str,
    json_path: str | None,
    csv_path: str | None,
    plot: Path | None,
    fail_below: float | None,
    fail_above: float | None,
    **chosen: Any,
) -> None:
    """Score DISTORTED against its source, REFERENCE. Several encodes share one pass over it, and give a table."""
    from deepvque.video.read.sources import files_behind

    check_outputs([json_path, csv_path, plot], [*files_behind(reference, *distorted), *outputs.model_files(model)])
    from deepvque.encoding import ladder
    from deepvque.model import load_model

    if plot:
        ladder.check_plot_name(plot)
    loaded = load_model(model)
    higher_is_better = loaded.description.scale.higher_is_better
    if higher_is_better and fail_above is not None:
        raise click.UsageError(f"higher is better for the model {model}, so its gate is --fail-below")
    if not higher_is_better and fail_below is not None:
        raise click.UsageError(f"lower is better for the model {model}, so its gate is --fail-above")
    with progress_bar("frames") as progress:
        rungs = ladder.score_ladder(reference, distorted, model=loaded, progress=progress, **options.given(**chosen))
    _report_problems(rungs, plot)
    if any(rung.result for rung in rungs):
        only = rungs[0].result if len(rungs) == 1 else None
        files: dict[str | None, Callable[[], str | bytes]] = {
            json_path: lambda: "".join(rung.to_json() + "\n" for rung in rungs),
            csv_path: lambda: only.to_csv() if only else ladder.frames_csv(rungs),
        }
        if plot and any(rung.bitrate for rung in rungs):
            files[str(plot)] = lambda: ladder.plot_bytes(rungs, plot)
        outputs.write_results(summary(only) if only else ladder_table(rungs), files)
    has_passed = _passes_gate(rungs, fail_below, fail_above)
    if any(rung.error for rung in rungs) or (plot and not any(rung.bitrate for rung in rungs)):
        raise click.exceptions.Exit(1)
    if not has_passed:
        raise click.exceptions.Exit(GATE_FAILED)


def _report_problems(rungs: list["Rung"], plot: Path | None) -> None:
    lines: list[str] = []
    for rung in rungs:
        lines += rung.result.warnings if rung.result else []
        if rung.error:
            is_clear = rung.name in rung.error or all(other.error == rung.error for other in rungs)
            lines.append(rung.error if is_clear else f"{rung.name}: {rung.error}")
        if plot and rung.result and not rung.bitrate:
            lines.append(f"{rung.name} has no bitrate to plot: only an encoded video file has one")
    for line in dict.fromkeys(lines):  # what is wrong with the reference is said once
        warn(line)


def _passes_gate(rungs: list["Rung"], below: float | None, above: float | None) -> bool:
    failures = []
    for rung in rungs:
        if not rung.result:
            continue
        value = rung.result.score
        subject = f"the score {value:.4f} of {rung.name}" if len(rungs) > 1 else f"the score {value:.4f}"
        if below is not None and value < below:
            failures.append(f"{subject} is below {below:g}")
        if above is not None and value > above:
            failures.append(f"{subject} is above {above:g}")
    for failure in failures:
        warn(failure)
    return not failures
