"""Finding the columns of a table of ratings that no participant gave, such as a bitrate or the mean of the others.

Every matrix is [video, column], with NaN where there is no value.
"""

import re
from collections import Counter
from collections.abc import Sequence
from string import digits

import numpy as np

from deepvque.stats.correlation import pearson
from deepvque.tables import fold
from deepvque.tables.human_scores import usual_limit

_NOT_A_PERSON = re.compile(
    r"(bit|frame)?rate|[km]?bps|kbits?|mbits?|bpp|crf|fps|res|resolution|width|height|(file)?size|bytes|duration"
    r"|seconds|frames|distance|codec|quality|level|condition|content|vmaf|psnr|(ms)?ssim|lpips|deepvque"
    r"|d?mos|mean|avg|average|median|minimum|maximum|std|stde?v|stddev|stderr|deviation|variance|confidence"
    r"|count|total|votes|index|order|unnamed|video|clip|stimulus|pvs|src|hrc|scene"
)
_ALSO_INITIALS = ("qp", "cq", "br", "sd", "se", "ci")
_MIN_OTHERS = 3  # participants, to tell what is usual in a table
_MIN_ROWS = 6  # fewer can follow a formula by chance
_EDGE_COLUMNS = 4  # a table's own figures stand before or after its participants
_MEAN_ROUNDING = 0.051  # a mean has one decimal at least
_SPREAD_CORRELATION = 0.99  # a deviation and an interval are proportional, but for rounding


def named_as_figures(names: Sequence[str], *, are_headings: bool) -> list[str]:
    """Those that name a property of the video. Two letters are a person's initials, unless they head a column."""
    words_of = {name: _words(name) for name in names}
    uses = Counter(word for words in words_of.values() for word in words)
    has_extremes = uses["min"] and uses["max"]  # Max alone is a name
    found = []
    for name, words in words_of.items():
        # A word that most have, as in "MOS 1", "MOS 2" and so on, sets none apart.
        for word in (word for word in words if 2 * uses[word] <= max(len(names), 2)):
            is_short_figure = (are_headings and word in _ALSO_INITIALS) or (has_extremes and word in ("min", "max"))
            if is_short_figure or _NOT_A_PERSON.fullmatch(word):
                found.append(name)
                break
    return found


def _words(name: str) -> set[str]:
    """Digits do not part words, or every long list of random worker IDs would hold a "crf"."""
    return {word.strip(digits) for word in re.split(r"[\W_]+", fold(name))}


def computed_columns(matrix: np.ndarray) -> dict[int, str]:
    """The columns that follow from the others, or from the row's number, each with how."""
    found = {}
    count = matrix.shape[1]
    for at in (at for at in range(count) if at < _EDGE_COLUMNS or at >= count - _EDGE_COLUMNS):
        formulas = (_formula(matrix[:, at], others) for others in (matrix[:, :at], matrix[:, at + 1 :]))
        if formula := next(filter(None, formulas), None):
            found[at] = formula
    counting = np.flatnonzero((np.diff(matrix, axis=0) == 1).all(axis=0))
    if len(matrix) >= _MIN_ROWS and counting.tolist() == [0]:
        found[0] = "counts the rows"
    return found


def _formula(column: np.ndarray, others: np.ndarray) -> str | None:
    usable = ~np.isnan(column) & ((~np.isnan(others)).sum(axis=1) >= _MIN_OTHERS)
    if usable.sum() < _MIN_ROWS:
        return None
    column, others = column[usable], others[usable]
    mean, spread = np.nanmean(others, axis=1), np.nanstd(others, axis=1)
    if np.ptp(spread) <= _MEAN_ROUNDING or (others == column[:, None]).all(axis=0).any():
        return None  # where all agree alike, one of them may well be the mean
    if np.abs(column - mean).max() <= _MEAN_ROUNDING:
        return "is the mean of the others"
    if pearson(column, spread) > _SPREAD_CORRELATION and np.median(column) <= 2 * np.median(spread):
        return "is the spread of the others"
    return None


def columns_on_another_scale(matrix: np.ndarray) -> dict[int, str]:
    """The columns whose values are mostly of a kind that no other participant gives, each with that kind."""
    found = {}
    counts = (~np.isnan(matrix)).sum(axis=0)
    # Halves are left aside, since people write them and two repeats average to them.
    fractions = (matrix * 2 % 1 > 0).sum(axis=0)
    whole = (fractions == 0).sum()
    if whole >= _MIN_OTHERS and 2 * whole > len(counts) and counts[fractions == 0].sum() >= _MIN_ROWS * _MIN_OTHERS:
        for at in np.flatnonzero((2 * fractions >= counts) & (fractions > 1)):
            found[int(at)] = "has fractions where the others have whole numbers"
    largest = np.nanmax(np.abs(matrix), axis=0)
    typical_columns = np.nanmedian(np.abs(matrix), axis=0) <= usual_limit(float(np.median(largest)))
    for at in np.flatnonzero(~typical_columns & (counts > 1)):
        low, high = np.nanmin(matrix[:, at]), np.nanmax(matrix[:, at])
        if np.nanmedian(np.abs(matrix[:, at])) > usual_limit(largest[typical_columns].max()):
            found[int(at)] = f"runs from {low:g} to {high:g}, far beyond the others"
    return found
