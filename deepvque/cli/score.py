"""`deepvque score`."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deepvque.cli import gates, options, outputs
from deepvque.cli.figures import ladder_table, summary
from deepvque.cli.outputs import progress_bar, warn
from deepvque.files import check_outputs

if TYPE_CHECKING:
    from deepvque.encoding.comparison import Comparison
    from deepvque.encoding.ladder import Rung
    from deepvque.scoring.result import Result

GATE_FAILED = 3
_NAME_FIELD = "{name}"

_Files = dict[str | None, Callable[[], str | bytes]]


def _groups(_context: click.Context, _parameter: click.Parameter, texts: Sequence[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for text in texts:
        name, _, pattern = text.partition("=")
        if not name or not pattern:
            raise click.BadParameter(f"it takes NAME=PATTERN, such as 'slow=*_slow.mp4', not {text!r}")
        groups.setdefault(name, []).append(pattern)
    return groups


@click.command(cls=options.VideoCommand, short_help="Score one or more encodes against their source.")
@click.argument("reference")
@click.argument("distorted", nargs=-1, required=True)
@options.model
@options.viewing_distance
@options.metrics
@options.json_path
@click.option("--csv", "csv_path", metavar="PATH|-", help="Write a row for each frame.")
@click.option("--vmaf-log", metavar="PATH", help="Write a .json, .xml or .csv as libvmaf does. {name} is the encode's.")
@click.option(
    "--plot", metavar="PATH", help="Draw the score over time, or several against bitrate, as .png, .svg, .pdf or .html."
)
@click.option("--report", metavar="PAGE.html", callback=options.html_name, help="Write the heatmap's page as well.")
@click.option(
    "--group",
    "groups",
    multiple=True,
    callback=_groups,
    metavar="NAME=PATTERN",
    help="Compare these groups of encodes with the first, in place of codecs. Repeatable.",
)
@options.pool
@gates.limits
@options.threads
@options.device
@options.video_options
def score(
    reference: str,
    distorted: tuple[str, ...],
    model: str,
    json_path: str | None,
    csv_path: str | None,
    vmaf_log: str | None,
    plot: str | None,
    report: str | None,
    groups: dict[str, list[str]],
    limits: dict[str, float],
    **chosen: Any,
) -> None:
    """Score DISTORTED against its source, REFERENCE.

    Several encodes share one pass over it, and give a table, with the BD-rate between their codecs.
    """
    from deepvque.video.read.sources import files_behind

    _check_request(distorted, plot, report, groups)
    logs = _log_paths(vmaf_log, distorted) if vmaf_log is not None else []
    inputs = [*files_behind(reference, *distorted), *outputs.model_files(model)]
    check_outputs([json_path, csv_path, plot, report, *logs], inputs)
    from deepvque.encoding.ladder import score_ladder
    from deepvque.encoding.wording import problems
    from deepvque.model import load_model

    loaded = load_model(model)
    gate = gates.Gates.of(limits, model, loaded.description.scale.higher_is_better)
    files: _Files = {}
    started = time.perf_counter()
    with progress_bar("frames") as progress:
        keywords = options.given(model=loaded, progress=progress, **chosen)
        if report is not None:
            rung, page = _with_page(reference, distorted[0], keywords)
            rungs = [rung]
            files[report] = lambda: page
        else:
            rungs = score_ladder(reference, distorted, **keywords)
    files |= _log_files(logs, rungs, time.perf_counter() - started)
    is_ladder = len(rungs) > 1
    for problem in problems(rungs, needs_bitrates=is_ladder and bool(plot or groups)):
        warn(problem)
    is_whole = not any(rung.error for rung in rungs)
    if is_ladder and any(rung.result for rung in rungs):
        is_whole &= _write_ladder(rungs, groups, json_path, csv_path, plot, files)
    elif only := rungs[0].result:
        files |= {json_path: lambda: only.to_json() + "\n", csv_path: only.to_csv, plot: partial(_drawn, only, plot)}
        outputs.write_results(summary(only), files)
    failures = [
        line for rung in rungs if rung.result for line in gate.failures(rung.result, rung.name if is_ladder else None)
    ]
    for failure in failures:
        warn(failure)
    if not is_whole:
        raise click.exceptions.Exit(1)
    if failures:
        raise click.exceptions.Exit(GATE_FAILED)


def _check_request(encodes: Sequence[str], plot: str | None, report: str | None, groups: dict[str, list[str]]) -> None:
    if report and len(encodes) > 1:
        raise click.UsageError(f"--report is the page of one encode, and there are {len(encodes)}")
    if groups and len(encodes) == 1:
        raise click.UsageError("--group compares several encodes, and there is one")
    if groups:
        from deepvque.encoding.comparison import named_groups
        from deepvque.video.read.sources import name_of

        named_groups([name_of(encode, "distorted") for encode in encodes], groups)
    if plot is not None:
        from deepvque.encoding.plots import check_plot_name

        check_plot_name(Path(plot))


def _log_paths(pattern: str, encodes: Sequence[str]) -> list[str]:
    from deepvque.scoring.vmaf_log import layout_of

    layout_of(pattern)
    if len(encodes) > 1 and _NAME_FIELD not in pattern:
        raise click.UsageError(f"a log holds one encode: put {_NAME_FIELD} into --vmaf-log, as in {_NAME_FIELD}.json")
    return [pattern.replace(_NAME_FIELD, Path(encode).stem) for encode in encodes]


def _log_files(paths: Sequence[str], rungs: Sequence["Rung"], seconds: float) -> _Files:
    if not paths:
        return {}
    from deepvque.scoring.vmaf_log import layout_of

    return {
        path: partial(rung.result.to_vmaf_log, layout_of(path), frames_a_second=rung.result.frames / seconds)
        for path, rung in zip(paths, rungs, strict=True)
        if rung.result
    }


def _with_page(reference: str, distorted: str, keywords: dict[str, Any]) -> tuple["Rung", bytes]:
    """The page is handed back, so that it is written with the other outputs or not at all."""
    from tempfile import TemporaryDirectory

    from deepvque.encoding.ladder import Rung
    from deepvque.localisation.heatmap import heatmap

    with TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        result = heatmap(reference, distorted, output=page, **keywords).result
        return Rung(result.distorted.name, result, None, None), page.read_bytes()


def _write_ladder(
    rungs: list["Rung"],
    groups: dict[str, list[str]],
    json_path: str | None,
    csv_path: str | None,
    plot: str | None,
    other_files: _Files,
) -> bool:
    """Whether all that was asked for could be written."""
    from deepvque.encoding.comparison import compare
    from deepvque.encoding.ladder import frames_csv

    comparison = compare(rungs, groups)
    files: _Files = {json_path: comparison.to_json, csv_path: partial(frames_csv, rungs)}
    if comparison.curves:
        files[plot] = partial(_drawn, comparison, plot)
    outputs.write_results(ladder_table(comparison), other_files | files)
    return not plot or plot in files


def _drawn(scored: "Result | Comparison", path: str | None) -> bytes:
    from deepvque.encoding.plots import plot_bytes

    assert path
    return plot_bytes(scored, Path(path))
