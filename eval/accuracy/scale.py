"""What viewers say of the scale's scores, near and far: python -m eval.accuracy.scale DATA"""

from pathlib import Path

import click
import numpy as np
import pandas as pd

from deepvque.cli import figures
from deepvque.cli.options import EXISTING_FOLDER
from train.fit.scale import LOWEST_MOS, grade_floors, just_noticeable_score, rated_encodes, viewers_scale
from train.fit.viewing import DistanceTest

_EXAMPLE_SCORES = np.array([30.0, 60.0, 80.0, 95.0])


def floors_table(data: Path) -> str:
    floors = grade_floors(data)
    floors.loc["median"] = floors.median()
    rows = [[study, *(f"{floor:.1f}" for floor in row)] for study, row in floors.iterrows()]
    return figures.table([["VMAF where a grade begins", *LOWEST_MOS], *rows])


def bands_table(data: Path) -> str:
    scale = viewers_scale(data)
    encodes = rated_encodes(data)
    band_of = encodes["vmaf"].map(scale.band)
    rows = [["From", "Words", "Encodes", "Median MOS (quartiles)"]]
    for band in scale.bands:
        mos = encodes["mos"][[one == band for one in band_of]]
        quartiles = "{:.1f} ({:.1f} to {:.1f})".format(*mos.quantile([0.5, 0.25, 0.75]))
        rows.append([f"{band.lowest:g}", f"{band.grade}: {band.words}", str(len(mos)), quartiles])
    return figures.table(rows)


def distance_table(test: DistanceTest) -> str:
    """Each content is predicted from the others."""
    rows = [["Content left out", "Fading of the rest", "RMS miss in MOS", "With no fading"]]
    misses = []
    for content in pd.unique(test.content):
        own, rest = test.subset(test.content == content), test.subset(test.content != content)
        fading = rest.fading()
        misses.append([own.misses(one, rest.mos_per_point) for one in (fading, 0)])
        rows.append([content, f"{fading:.2f}", *map(_rms, misses[-1])])
    rows.append(["all", f"{test.fading():.2f}", *map(_rms, np.concatenate(misses, axis=1))])
    return figures.table(rows)


def gains_table(test: DistanceTest) -> str:
    fading = test.fading()
    fitted = test.mos_per_point * test.scores(fading)
    examples = DistanceTest(np.empty(0), _EXAMPLE_SCORES, test.picture_heights, np.empty(0)).scores(fading)
    rows = [["Times as far", *(f"{times:g}" for times in test.picture_heights / test.picture_heights[0])]]
    for name, mos in ("Viewers' mean gain in MOS", test.mos), ("Fitted gain", fitted):
        rows.append([name, *(f"{gain:.2f}" for gain in (mos - mos[:, :1]).mean(axis=0))])
    rows += [["Score", *(f"{score:.1f}" for score in scores)] for scores in examples]
    return figures.table(rows)


def _rms(misses: np.ndarray) -> str:
    return figures.number(float(np.sqrt(np.square(misses).mean())))


@click.command()
@click.argument("data", type=EXISTING_FOLDER)
def main(data: Path) -> None:
    click.echo(floors_table(data))
    click.echo(f"One just-noticeable difference scores {just_noticeable_score(data):.1f}\n")
    click.echo(bands_table(data))
    test = DistanceTest.read(data)
    click.echo(distance_table(test))
    click.echo(gains_table(test), nl=False)


if __name__ == "__main__":
    main()
