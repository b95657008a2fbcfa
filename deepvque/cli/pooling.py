"""`deepvque pooling`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click
from click.core import ParameterSource

from deepvque.cli import common
from deepvque.cli.video_options import video_options
from deepvque.errors import InputError

if TYPE_CHECKING:
    from deepvque.pooling.study import Study
    from deepvque.video import VideoOptions

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.option(
    "--videos",
    required=True,
    type=_FILE,
    help="A table of video, scene and fps, and optionally shot, mos and ci; or reference and distorted, to score them.",
)
@click.option(
    "--frames",
    type=click.Path(exists=True, path_type=Path),
    help="A table of video, frame and a column for each metric; or a folder of libvmaf, ffmpeg or deepvque logs.",
)
@click.option("--ratings", type=_FILE, help="Raw ratings, long or wide, in place of the mos column.")
@common.page_option
@common.json_option
@click.option("--csv-dir", type=click.Path(file_okay=False, path_type=Path), help="Write every table as CSV.")
@click.option("--metric", "metrics", multiple=True, metavar="NAME", help="Study only these metrics. Repeatable.")
@click.option("--lower-is-better", multiple=True, metavar="NAME", help="A metric that measures damage. Repeatable.")
@click.option("--scene-column", default="scene", metavar="NAME", help="The column that groups the videos.")
@click.option("--only", multiple=True, metavar="COLUMN=VALUE", help="Study only these videos. Repeatable.")
@click.option("--screening", metavar="bt500|correlation|p910|none", help="Of participants.  [default: bt500]")
@click.option("--tune-on", metavar="SCENE", help="The scene to tune on.  [default: the one with the most videos]")
@click.option("--resamples", type=click.IntRange(100, 100_000), default=2000, metavar="N", help="Of each bootstrap.")
@common.seed_option
@common.model_option
@common.viewing_option
@common.threads_option
@common.device_option
@click.option("--cvvdp-display", default="standard_4k", metavar="NAME", help="The display that ColorVideoVDP assumes.")
@partial(video_options, with_frames=False)
def pooling(
    videos: Path,
    frames: Path | None,
    ratings: Path | None,
    output: str | None,
    json_path: str | None,
    csv_dir: Path | None,
    metrics: tuple[str, ...],
    lower_is_better: tuple[str, ...],
    scene_column: str,
    only: tuple[str, ...],
    screening: str | None,
    tune_on: str | None,
    resamples: int,
    seed: int,
    model: str,
    viewing_distance: float | None,
    threads: int | None,
    device: str,
    cvvdp_display: str,
    **options: Any,
) -> None:
    """Compare temporal pooling rules against a viewing test."""
    if screening and not ratings:
        raise click.UsageError("--screening needs --ratings")
    context = click.get_current_context()
    for name in ("model", "viewing_distance", "device", "cvvdp_display", *options):
        if frames and context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name.replace('_', '-')} is for scoring videos, and --frames holds their scores")
    from deepvque.pooling import exports, report
    from deepvque.pooling.computing import Computing
    from deepvque.pooling.inputs import Sources
    from deepvque.pooling.study import check_tuning_scene, run_study

    sources = Sources(videos, frames=frames, ratings=ratings, scene_column=scene_column, only=only)
    check_tuning_scene(tune_on, [video.scene for video in sources.videos])
    table_paths = []
    if csv_dir:
        context.with_resource(_made(csv_dir))
        table_paths = [csv_dir / name for name in (*exports.TABLE_FILES, *([] if frames else [exports.FRAMES_FILE]))]
    common.check_outputs([output, json_path, *table_paths], [*sources.files(), *common.model_files(model)])
    reading = cast("VideoOptions", common.given(options))
    with common.progress_bar("videos") as progress:
        inputs = sources.load(
            metrics=metrics,
            lower_is_better=lower_is_better,
            screening=screening or "bt500",
            computing=Computing(model, threads, device, viewing_distance, cvvdp_display, progress, reading),
        )
    study = run_study(inputs, tune_on=tune_on, resamples=resamples, seed=seed)
    for note in study.notes:
        common.warn(note)
    texts = {common.STDOUT: _summary(study)}
    if output:
        texts[output] = report.to_html(study)
    if json_path:
        texts[json_path] = exports.to_json(study) + "\n"
    if csv_dir:
        tables = exports.to_csv_tables(study) | ({} if frames else {exports.FRAMES_FILE: exports.frames_csv(inputs)})
        texts |= {str(csv_dir / name): text for name, text in tables.items()}
    common.write_outputs(texts)


@contextmanager
def _made(folder: Path) -> Iterator[None]:
    """Made early, so that the report may go there too. A new folder is removed again if nothing is written."""
    if str(folder) == common.STDOUT:
        raise InputError("--csv-dir takes a folder; for standard output, use --json -")
    is_new = not folder.exists()
    folder.mkdir(exist_ok=True)
    try:
        yield
    finally:
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


def _summary(study: "Study") -> str:
    width = max(len(row.rule) for row in study.rules)
    headings = {info.metric: f"  {info.metric:>6}" for info in study.metrics}
    cells = {(row.rule, row.metric): f"{row.srcc_weighted:.3f}".replace("nan", "-") for row in study.rules}
    lines = [study.verdict, "", f"{'SRCC within scenes':<{width}}" + "".join(headings.values())]
    for rule in dict.fromkeys(row.rule for row in study.rules):
        row = (cells.get((rule, metric), "-").rjust(len(heading)) for metric, heading in headings.items())
        lines.append(rule.ljust(width) + "".join(row))
    if study.noise_ceiling:
        lines += ["", f"Noise ceiling {study.noise_ceiling.srcc_weighted:.3f}"]
    lines += (f"Rejected {one.participant}: {one.reason}" for one in study.participants if one.rejected)
    return "\n".join(lines) + "\n"
