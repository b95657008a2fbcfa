"""The words for scores on VMAF's scale, from what viewers said of encodes with those scores."""

from pathlib import Path

import numpy as np
import pandas as pd

from deepvque.model import Scale
from deepvque.model.regressor import Band, Grade

# A mean opinion score counts as the grade that is nearest to it, from 5 for excellent to 1 for bad.
LOWEST_MOS: dict[Grade, float] = {"excellent": 4.5, "good": 3.5, "fair": 2.5, "poor": 1.5}
_WORDS: dict[Grade, str] = {
    "excellent": "slight differences",
    "good": "visible differences, not annoying",
    "fair": "slightly annoying",
    "poor": "annoying",
    "bad": "very annoying",
}
_TESTS = ("appeal", "hdr", "viewing_distance")  # the table's others are for reporting only
_STEP = 5  # points that a band's floor is rounded to; studies differ by far more
_IDENTICAL_STILL = 97.43  # VMAF v0.6.1 of a picture against itself, where VMAF v1 and our scale say 100
_NEAR_ONE_JND = (0.5, 1.5)  # in this stretch VMAF falls in a straight line


def viewers_scale(data: Path) -> Scale:
    floors = grade_floors(data).median()  # so that no study counts for more than another
    bands = [Band(round(just_noticeable_score(data)), "excellent", "hard to tell from the source")]
    bands += [Band(_STEP * round(floors[grade] / _STEP), grade, _WORDS[grade]) for grade in LOWEST_MOS]
    return Scale("0-100", higher_is_better=True, bands=(*bands, Band(0, "bad", _WORDS["bad"])))


def grade_floors(data: Path) -> pd.DataFrame:
    """The VMAF at which each grade begins, for the median content of each study.

    A median, because VMAF is far too low on a few contents, whatever their encode.
    """
    by_content = rated_encodes(data).groupby(["study", "content"]).apply(_floors_of_content)
    return by_content.groupby("study").median()


def _floors_of_content(encodes: pd.DataFrame) -> pd.Series:
    """As many encodes lie under each floor as viewers rated under its grade. NaN if none or all were."""
    mos, vmaf = np.sort(encodes["mos"]), np.sort(encodes["vmaf"])
    return pd.Series(np.interp(list(LOWEST_MOS.values()), mos, vmaf, left=np.nan, right=np.nan), list(LOWEST_MOS))


def rated_encodes(data: Path) -> pd.DataFrame:
    """With a study, content, MOS and VMAF: those at their source's frame rate, seen from as close as VMAF assumes."""
    encodes = pd.read_csv(data / "viewing_tests" / "encodes.csv")
    is_farther = encodes["picture_heights"] > encodes["picture_heights"].min()
    encodes = encodes[encodes["test"].isin(_TESTS) & ~is_farther]
    traces = data / "traces" / "avt_uhd1"
    vmaf = pd.read_csv(traces / "frames.csv.gz").groupby("video")["vmaf"].mean()
    videos = pd.read_csv(traces / "videos.csv").query("coded_fps == fps").join(vmaf, on="video")
    studies = encodes.assign(study=encodes["test"]), videos.assign(study=traces.name, content=videos["scene_in_test"])
    return pd.concat(studies, ignore_index=True)[["study", "content", "mos", "vmaf"]]


def just_noticeable_score(data: Path) -> float:
    """That of a picture one just-noticeable difference from its source: half of the viewers who look for it see it."""
    pictures = pd.read_csv(data / "viewing_tests" / "just_noticeable.csv")
    near = pictures[pictures["jnd"].between(*_NEAR_ONE_JND)]
    line = np.polynomial.Polynomial.fit(near["jnd"], near["VMAF-neg"], deg=1)
    return float(line(1.0)) + 100 - _IDENTICAL_STILL
