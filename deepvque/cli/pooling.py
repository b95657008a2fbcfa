"""`deepvque pooling`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from deepvque.cli import options, outputs, rated
from deepvque.cli.figures import study_summary
from deepvque.files import STDOUT, check_outputs

if TYPE_CHECKING:
    from deepvque.study.inputs import Inputs, Sources
    from deepvque.video import VideoOptions


_tables = options.group(
    "tables",
    click.option(
        "--videos",
        required=True,
        type=options.EXISTING_FILE,
        help="A table of video, scene and fps, and optionally shot, mos or dmos, and ci; "
        "or reference and distorted, to score them.",
    ),
    click.option(
        "--frames",
        type=click.Path(exists=True, path_type=Path),
        help="A table of video, frame and a column for each metric; "
        "or a folder of the logs of libvmaf, ffmpeg, ffmpeg-quality-metrics or deepvque.",
    ),
    click.option(
        "--ratings",
        type=options.EXISTING_FILE,
        help="Raw ratings, in place of the mos column: a long or wide table, a matrix, or sureal's JSON.",
    ),
    rated.score_range,
    click.option(
        "--scene-column",
        metavar="NAME",
        help="The column that groups the videos.  [default: scene, else content, else reference]",
    ),
    click.option("--only", multiple=True, metavar="COLUMN=VALUE", help="Study only these videos. Repeatable."),
    options.root,
)
_selection = options.group(
    "selection",
    options.metrics,
    click.option("--lower-is-better", multiple=True, metavar="NAME", help="A metric that measures damage. Repeatable."),
    click.option("--screening", metavar="bt500|correlation|p910|none", help="Of participants.  [default: bt500]"),
)
_analysis = options.group(
    "analysis",
    click.option("--tune-on", metavar="SCENE", help="The scene to tune on.  [default: the one with the most videos]"),
    click.option(
        "--resamples", type=click.IntRange(100, 100_000), default=2000, metavar="N", help="Of each bootstrap."
    ),
    options.seed,
)
_scoring = options.group(
    "scoring",
    options.model,
    options.viewing_distance,
    click.option(
        "--cvvdp-display", default="standard_4k", metavar="NAME", help="The display that ColorVideoVDP assumes."
    ),
)


@click.command(cls=options.VideoCommand)
@_tables
@options.page
@options.json_path
@click.option("--csv-dir", type=options.FOLDER, metavar="DIR", help="Write every table as CSV.")
@_selection
@_analysis
@_scoring
@options.running
@options.group("reading", partial(options.video_options, with_frames=False))
def pooling(
    tables: dict[str, Any],
    output: str | None,
    json_path: str | None,
    csv_dir: Path | None,
    selection: dict[str, Any],
    analysis: dict[str, Any],
    scoring: dict[str, Any],
    running: dict[str, Any],
    reading: "VideoOptions",
) -> None:
    """Compare temporal pooling rules against a viewing test.

    The scores of each frame come from --frames. Without it, the pairs that --videos names are scored first, and
    running it again resumes.
    """
    if "screening" in selection and "ratings" not in tables:
        raise click.UsageError("--screening needs --ratings")
    if str(csv_dir) == STDOUT:
        raise click.UsageError("--csv-dir takes a folder; for standard output, use --json -")
    has_frames = "frames" in tables
    if has_frames:
        _refuse_scoring_flags(["root", *scoring, "device", "scheduler", "cache", *reading])
    from deepvque.study import report
    from deepvque.study.inputs import Sources
    from deepvque.study.study import check_tuning_scene, run_study

    sources = Sources(**tables)
    check_tuning_scene(analysis.get("tune_on"), [video.scene for video in sources.videos])
    table_paths = []
    if csv_dir:
        outputs.make_folder(csv_dir)
        names = report.TABLE_FILES if has_frames else (*report.TABLE_FILES, report.FRAMES_FILE)
        table_paths = [csv_dir / name for name in names]
    check_outputs([output, json_path, *table_paths], [*sources.files(), *outputs.model_files(scoring["model"])])
    inputs = sources.load(**selection) if has_frames else _scored(sources, selection, scoring, running, reading)
    study = run_study(inputs, **analysis)
    data_set = report.data_set_name(tables["videos"], tables.get("only", ()))
    files = {output: partial(report.to_html, study, inputs, data_set), json_path: partial(outputs.json_line, study)}
    files |= {str(path): partial(report.to_csv, path.name, study, inputs) for path in table_paths}
    outputs.write_results(study_summary(study), files, study.notes)


def _refuse_scoring_flags(names: list[str]) -> None:
    for name in names:
        if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name.replace('_', '-')} is for scoring videos, and --frames holds their scores")


def _scored(
    sources: "Sources",
    selection: dict[str, Any],
    scoring: dict[str, Any],
    running: dict[str, Any],
    reading: "VideoOptions",
) -> "Inputs":
    from deepvque.jobs.runner import Runner
    from deepvque.study.computing import Computing

    with outputs.progress_bar("videos") as progress:
        runner = Runner(progress=progress, warn=outputs.warn, **running)
        return sources.load(**selection, computing=Computing(runner=runner, options=reading, **scoring))
