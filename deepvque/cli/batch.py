"""`deepvque batch`."""

from pathlib import Path
from typing import Any

import click

from deepvque.cli import common
from deepvque.cli.video_options import video_options


@click.command()
@click.argument("manifest")
@click.option("-o", "--output", required=True, metavar="OUT.csv|OUT.jsonl", help="The rows, with score and error.")
@click.option(
    "--root",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder that the paths start from, if it is not the manifest's.",
)
@click.option("--dry-run", is_flag=True, help="Check the rows and that their files exist, and score nothing.")
@common.model_option
@common.viewing_option
@common.pool_option
@common.threads_option
@common.device_option
@common.scheduler_option
@video_options
def batch(manifest: str, output: str, dry_run: bool, **options: Any) -> None:
    """Score every row of MANIFEST, a table with the columns reference and distorted.

    Run it again to resume, or to score only what has changed. The exit code is 1 if any row failed.
    """
    common.check_outputs([output], [manifest])
    from deepvque.batch import score_batch

    with common.progress_bar("pairs") as progress:
        report = score_batch(
            manifest, output, dry_run=dry_run, progress=progress, warn=common.warn, **common.given(options)
        )
    new = f"{report.rows - report.reused - report.failed} {'to score' if dry_run else 'scored'}"
    common.warn(f"{report.rows} row(s): {new}, {report.reused} kept from earlier runs, {report.failed} failed")
    if report.failed:
        raise click.exceptions.Exit(1)
