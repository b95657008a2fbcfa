"""`deepvque score`."""

import math
from typing import Any

import click

from deepvque.cli import common
from deepvque.cli.summary import summary
from deepvque.cli.video_options import video_options

GATE_FAILED = 3


def _finite(_context: click.Context, _parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter(f"{value} is not a finite number")
    return value


@click.command()
@click.argument("reference")
@click.argument("distorted")
@common.model_option
@common.viewing_option
@common.json_option
@click.option("--csv", "csv_path", metavar="PATH|-", help="Write a row for each frame.")
@click.option("--pool", metavar="RULE[:P=V]", help="Pool the frames' scores by a rule, such as percentile:p=10.")
@click.option("--fail-below", type=float, callback=_finite, metavar="X", help="Exit with 3 if the score is below X.")
@click.option(
    "--fail-above", type=float, callback=_finite, metavar="X", help="The same, for a model that predicts DMOS."
)
@common.threads_option
@video_options
def score(
    reference: str,
    distorted: str,
    model: str,
    json_path: str | None,
    csv_path: str | None,
    fail_below: float | None,
    fail_above: float | None,
    **options: Any,
) -> None:
    """Score DISTORTED against its source, REFERENCE."""
    common.check_outputs([json_path, csv_path], [reference, distorted])
    from deepvque import scoring
    from deepvque.model import load_model

    loaded = load_model(model)
    higher_is_better = loaded.description.scale.higher_is_better
    if (fail_above if higher_is_better else fail_below) is not None:
        better, gate = ("higher", "--fail-below") if higher_is_better else ("lower", "--fail-above")
        raise click.UsageError(f"{better} is better for the model {model}, so its gate is {gate}")
    with common.progress_bar("frames") as progress:
        result = scoring.score(reference, distorted, model=loaded, progress=progress, **common.given(options))
    for warning in result.warnings:
        common.warn(warning)
    texts = {common.STDOUT: summary(result)}
    if json_path:
        texts[json_path] = result.to_json() + "\n"
    if csv_path:
        texts[csv_path] = result.to_csv()
    common.write_outputs(texts)
    if fail_below is not None and result.score < fail_below:
        common.warn(f"the score {result.score:.4f} is below {fail_below:g}")
    elif fail_above is not None and result.score > fail_above:
        common.warn(f"the score {result.score:.4f} is above {fail_above:g}")
    else:
        return
    raise click.exceptions.Exit(GATE_FAILED)
