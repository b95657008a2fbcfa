"""Tiny stand-ins for the viewing tests that the scale's words and the viewing distance are fitted to."""

import numpy as np
import pandas as pd

FLOORS = (85, 70, 50, 25)  # the VMAF that these viewers begin to call excellent, good, fair and poor
JUST_NOTICEABLE = 96
FADING = 0.8
VMAF = np.array([0, 10, *FLOORS[::-1], 100.0])


def write_rated_encodes(folder):
    tests, traces = folder / "viewing_tests", folder / "traces" / "avt_uhd1"
    tests.mkdir(parents=True, exist_ok=True)
    traces.mkdir(parents=True, exist_ok=True)
    graded = pd.DataFrame({"name": list("abcdefg"), "vmaf": VMAF, "mos": [1, 1.2, 1.5, 2.5, 3.5, 4.5, 5]})
    encodes = [graded.assign(test=test, content="park") for test in ("appeal", "hdr")]
    encodes += [graded.assign(test=test, content="park", vmaf=VMAF / 2) for test in ("neural_codecs", "upscalers")]
    for heights in 1.5, 3, 6:
        mos = 1 + 4 * VMAF / (VMAF + (100 - VMAF) * (1.5 / heights) ** FADING)
        test = graded.assign(test="viewing_distance", picture_heights=heights, mos=mos)
        encodes += [test.assign(content=content) for content in ("park", "city")]
    pd.concat(encodes).to_csv(tests / "encodes.csv", index=False)

    jnd = np.linspace(0, 2, 9)
    pictures = pd.DataFrame({"jnd": jnd, "VMAF-neg": 97.43 - (100 - JUST_NOTICEABLE) * jnd})
    pictures.to_csv(tests / "just_noticeable.csv", index=False)

    videos = graded.rename(columns={"name": "video"}).assign(scene_in_test="park", fps=60, coded_fps=60)
    videos.drop(columns="vmaf").to_csv(traces / "videos.csv", index=False)
    videos[["video", "vmaf"]].to_csv(traces / "frames.csv.gz", index=False)
