"""Playback and pooling, on viewing tests left out of their fit: python -m eval.accuracy.playback --data FOLDER"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from deepvque.cli import figures
from deepvque.cli.options import EXISTING_FOLDER
from deepvque.model.timing import Playback
from deepvque.scoring.playback import OPENING_SHARE, as_a_pause, judder_factor, waiting_factor
from deepvque.scoring.pooling import Setting, parse_rule
from train.fit.playback import (
    PoolingChoice,
    StreamScores,
    fit_judder,
    fit_opening_share,
    fit_waiting,
    rate_scores,
    srocc_by_test,
    with_bad_seconds,
)
from train.fit.viewing_tests import RatedRate, Stream, load_viewing_tests

_LENGTHS_SECONDS = {"2 s": 2, "5 s": 5, "10 s": 10, "1 min": 60, "2 h": 7200}
_STALLS_SECONDS = {"1 of 0.2 s": [0.2], "1 of 1 s": [1.0], "1 of 5 s": [5.0], "5 of 1 s": [1.0] * 5}
_OPENINGS_SECONDS = 1, 5
_RATES = (120, 60), (60, 30), (60, 24), (30, 15), (30, 10), (30, 5), (30, 1)
_MOTIONS = {"slow": 4, "moderate": 40, "fast": 400}  # missed, in squared 8-bit levels
Rows = Iterator[list[str]]


def _numbers(*values: float | np.ndarray) -> list[str]:
    return [figures.number(float(value)) for value in values]


def judder_rows(rates: list[RatedRate]) -> Rows:
    yield ["Lower rates, SROCC", "Videos", "Pictures alone", "With judder", "Factor of 30 fps from 60"]
    for test in dict.fromkeys(rate.test for rate in rates):
        own = [rate for rate in rates if rate.test == test]
        judder = fit_judder([rate for rate in rates if rate.test != test])
        srocc = srocc_by_test(np.array([[rate.pictures for rate in own], rate_scores(judder, own)]), own)[test]
        halved = judder_factor(judder, 1 / 60, 1 / 30, _MOTIONS["fast"])
        yield [test, str(len(own)), *_numbers(*srocc, halved)]


def stream_rows(streams: list[Stream], choice: PoolingChoice) -> Rows:
    yield ["Streams, SROCC", "Videos", "Mean", "Pooled", "With stalls", "Factor of 1 s in 5 s", "Rule"]
    for test in dict.fromkeys(stream.test for stream in streams):
        own = [stream for stream in streams if stream.test == test]
        rule = choice.best(left_out=test)
        waiting = fit_waiting([stream for stream in streams if stream.test != test], rule)
        scores = StreamScores(own, rule)
        means = StreamScores(own, parse_rule("mean")).pictures
        srocc = srocc_by_test(np.array([means, scores.pictures, scores(waiting)]), own)[test]
        yield [test, str(len(own)), *_numbers(*srocc, waiting_factor(waiting, np.ones(1), 5)), str(rule)]


def pooling_rows(choice: PoolingChoice) -> Rows:
    """The chosen setting, and each rule at its best. The shift is of the median ordinary encode, from its mean."""
    yield ["Without stalls, SROCC", *choice.srocc, "Mean", "Shift", "Lawful"]
    srocc = np.column_stack(list(choice.srocc.values()))
    best: dict[str, int] = {}
    for row in np.argsort(-srocc.mean(axis=1), kind="stable"):
        best.setdefault(choice.settings[row].rule.name, int(row))
    for row in dict.fromkeys([choice.settings.index(choice.best()), *best.values()]):
        shift = f"{choice.ordinary_shift[row]:+.1f}"
        is_lawful = "yes" if choice.is_lawful[row] else "no"
        yield [str(choice.settings[row]), *_numbers(*srocc[row], srocc[row].mean()), shift, is_lawful]


def rate_factor_rows(playback: Playback) -> Rows:
    yield ["Factor, by motion", *_MOTIONS]
    for source_fps, fps in _RATES:
        factors = judder_factor(playback.judder, 1 / source_fps, 1 / fps, np.array(list(_MOTIONS.values())))
        yield [f"{fps} fps from {source_fps}", *_numbers(*factors)]


def length_rows(playback: Playback, rule: Setting) -> Rows:
    yield ["By the video's length", *_LENGTHS_SECONDS]
    lengths = np.array(list(_LENGTHS_SECONDS.values()))
    for name, stalls in _STALLS_SECONDS.items():
        yield [f"Factor of stalls: {name}", *_numbers(*waiting_factor(playback.waiting, np.array(stalls), lengths))]
    for seconds in _OPENINGS_SECONDS:
        factors = waiting_factor(playback.waiting, as_a_pause(np.array([seconds])), lengths, OPENING_SHARE)
        yield [f"Factor of an opening wait of {seconds} s", *_numbers(*factors)]
    scores = [with_bad_seconds([rule], seconds).max() for seconds in lengths]
    yield ["Pictures of 95, with 2 s of 20", *(f"{score:.2f}" for score in scores)]


@click.command()
@click.option("--data", required=True, type=EXISTING_FOLDER, help="Has the folders viewing_tests and traces.")
def main(data: Path) -> None:
    streams, rates = load_viewing_tests(data)
    choice = PoolingChoice(streams)
    rule = choice.best()
    playback = Playback(fit_judder(rates), fit_waiting(streams, rule))
    click.echo(f"Fitted on every test: {playback}, {rule}")
    share = fit_opening_share(streams, rule)
    click.echo(f"An opening wait costs their viewers {share:.2f} of a later stall; {OPENING_SHARE} is charged.\n")
    for rows in rate_factor_rows(playback), length_rows(playback, rule), pooling_rows(choice):
        click.echo(figures.table(list(rows)))
    click.echo("Each test below is left out of the fit that it is scored with.\n")
    for rows in judder_rows(rates), stream_rows(streams, choice):
        click.echo(figures.table(list(rows)))


if __name__ == "__main__":
    main()
