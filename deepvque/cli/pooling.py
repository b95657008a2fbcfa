"""`deepvque pooling`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click
from click.core import ParameterSource

from deepvque.cli import options, outputs, rated
from deepvque.cli.figures import study_summary
from deepvque.cli.outputs import progress_bar
from deepvque.cli.video_options import VideoCommand, video_options
from deepvque.files import STDOUT, check_outputs

if TYPE_CHECKING:
    from deepvque.tables.human_scores import ScoreRange
    from deepvque.video import VideoOptions


@click.command(cls=VideoCommand)
@click.option(
    "--videos",
    required=True,
    type=options.EXISTING_FILE,
    help="A table of video, scene and fps, and optionally shot, mos and ci; or reference and distorted, to score them.",
)
@click.option(
    "--frames",
    type=click.Path(exists=True, path_type=Path),
    help="A table of video, frame and a column for each metric; or a folder of libvmaf, ffmpeg or deepvque logs.",
)
@click.option("--ratings", type=options.EXISTING_FILE, help="Raw ratings, long or wide, in place of the mos column.")
@rated.score_range
@options.page
@options.json_path
@click.option("--csv-dir", type=options.FOLDER, metavar="DIR", help="Write every table as CSV.")
@click.option("--metric", "metrics", multiple=True, metavar="NAME", help="Study only these metrics. Repeatable.")
@click.option("--lower-is-better", multiple=True, metavar="NAME", help="A metric that measures damage. Repeatable.")
@click.option("--scene-column", default="scene", metavar="NAME", help="The column that groups the videos.")
@click.option("--only", multiple=True, metavar="COLUMN=VALUE", help="Study only these videos. Repeatable.")
@click.option("--screening", metavar="bt500|correlation|p910|none", help="Of participants.  [default: bt500]")
@click.option("--tune-on", metavar="SCENE", help="The scene to tune on.  [default: the one with the most videos]")
@click.option("--resamples", type=click.IntRange(100, 100_000), default=2000, metavar="N", help="Of each bootstrap.")
@options.seed
@options.root
@options.model
@options.viewing_distance
@options.threads
@options.device
@click.option("--cvvdp-display", default="standard_4k", metavar="NAME", help="The display that ColorVideoVDP assumes.")
@partial(video_options, with_frames=False)
def pooling(
    videos: Path,
    frames: Path | None,
    ratings: Path | None,
    score_range: "ScoreRange | None",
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
    root: Path | None,
    model: str,
    viewing_distance: float | None,
    threads: int | None,
    device: str,
    cvvdp_display: str,
    **chosen: Any,
) -> None:
    """Compare temporal pooling rules against a viewing test.

    The scores of each frame come from --frames. Without it, the pairs that --videos names are scored first.
    """
    if screening and not ratings:
        raise click.UsageError("--screening needs --ratings")
    if str(csv_dir) == STDOUT:
        raise click.UsageError("--csv-dir takes a folder; for standard output, use --json -")
    context = click.get_current_context()
    for name in ("root", "model", "viewing_distance", "device", "cvvdp_display", *chosen):
        if frames and context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name.replace('_', '-')} is for scoring videos, and --frames holds their scores")
    from deepvque.study import exports, report
    from deepvque.study.inputs import Sources
    from deepvque.study.study import check_tuning_scene, run_study

    sources = Sources(
        videos, frames=frames, ratings=ratings, root=root, scene_column=scene_column, only=only, score_range=score_range
    )
    check_tuning_scene(tune_on, [video.scene for video in sources.videos])
    table_paths = []
    if csv_dir:
        outputs.make_folder(csv_dir)
        table_paths = [csv_dir / name for name in (*exports.TABLE_FILES, *([] if frames else [exports.FRAMES_FILE]))]
    check_outputs([output, json_path, *table_paths], [*sources.files(), *outputs.model_files(model)])
    with progress_bar("videos") as progress:
        computing = None
        if not frames:
            from deepvque.study.computing import Computing

            computing = Computing(
                model,
                threads,
                device,
                cvvdp_display=cvvdp_display,
                progress=progress,
                options=cast("VideoOptions", options.given(**chosen)),
                **options.given(viewing_distance=viewing_distance),
            )
        inputs = sources.load(
            metrics=metrics, lower_is_better=lower_is_better, screening=screening or "bt500", computing=computing
        )
    study = run_study(inputs, tune_on=tune_on, resamples=resamples, seed=seed)
    files = {output: partial(report.to_html, study), json_path: partial(outputs.json_line, study)}
    files |= {str(path): partial(exports.to_csv, path.name, study, inputs) for path in table_paths}
    outputs.write_results(study_summary(study), files, study.notes)
