"""`default` on encodes: beside VMAF v1's scale, and an estimate of its agreement with the viewers of codec tests.

    python -m eval.accuracy.encodes --data FOLDER --work FOLDER

Those tests publish libvmaf's features, and no video. A score is regressed on the same features over our own encodes,
the regression is applied to the tests, and its output is correlated with their viewers' scores. The same done to VMAF,
whose true figure is known, is the control. The estimate cannot credit a score for what those features miss.
"""

from collections.abc import Sequence
from contextlib import closing
from itertools import islice, pairwise
from pathlib import Path

import click
import msgspec
import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from deepvque.cli import figures
from deepvque.model import load_model
from deepvque.peers.vmaf import VERSIONS, VmafPeer
from deepvque.scoring.measuring import measure
from deepvque.scoring.score import regressor_of
from deepvque.stats.correlation import spearman
from deepvque.video import read_pictures
from train.data.cache import fill_unless_current, key_of
from train.data.damage import ENCODES
from train.data.examples import for_part_of_screen
from train.data.labelled import CLIPS, Clip, Plan, labelled_clips
from train.default import is_test_clip
from train.fit.recipe import folder_options

_MOTION, _PSNR = "integer_motion2", "psnr_y"
_OF_VMAF = [*(f"integer_{name}_scale{scale}" for name in ("adm", "vif") for scale in range(4)), _MOTION]
_OTHERS = [_PSNR, "float_ssim", "float_ms_ssim"]
_FRAMES, _EVERY = 10, 4  # libvmaf's MS-SSIM is slow, so it reads three frames, of which the first shows no motion
# libvmaf's SSIM first shrinks a picture to about 256 lines: the tests' 4K by 8. Our clips have as many pixels to a
# degree, so they must be shrunk as much, or the feature would be of other detail than the tests'.
_SSIM_SCALE = 8
_LEAST_LOSS = 1e-3  # keeps a logarithm finite where a feature reaches 1 or passes it
_TOP_SCORE = 103  # just past the end of the scale, likewise
_BANDS = (20, 40, 60, 80, 90, 97)  # of VMAF v1
_OLD_THRESHOLDS = (95, 90, 85, 80, 75, 70, 66, 60, 50)
_REPORT_ONLY = ("neural_codecs", "upscalers")
_DISAGREEMENTS = 3  # that are listed, each way
MODELS = ("default", "default-0.1")


def scores_of(name: str, plan: Plan, clips: Sequence[Clip], folder: Path) -> np.ndarray:
    model = for_part_of_screen(load_model(name), plan.height)
    pairs = ((folder / clip.reference, folder / clip.distorted) for clip in clips)
    inputs = [model.average(measure(*pair, model, offset=0, shift=(0, 0)).inputs) for pair in pairs]
    return regressor_of(model).predict(np.array(inputs))


def libvmaf_features(clip: Clip, folder: Path, ssim_scale: int) -> dict[str, float]:
    features = "psnr", f"float_ssim:scale={ssim_scale}", "float_ms_ssim"
    with closing(VmafPeer(f"version={VERSIONS['vmaf_v0.6.1']}", _EVERY, features)) as peer:
        pairs = zip(read_pictures(folder / clip.reference), read_pictures(folder / clip.distorted), strict=True)
        for pair in islice(pairs, _FRAMES):
            peer.add(*pair)
        return {name: float(values[1:].mean()) for name, values in peer.finish_all().items()}


def logarithms(table: pd.DataFrame) -> pd.DataFrame:
    """Of what each similarity lacks of 1, and of the motion. PSNR is one already."""
    logs = np.log((1 - table).clip(lower=0) + _LEAST_LOSS)
    for name, logarithm in (_MOTION, np.log1p), (_PSNR, np.positive), ("vmaf", harm):
        if name in table:
            logs[name] = logarithm(table[name])
    return logs


def harm(scores: np.ndarray) -> np.ndarray:
    return np.log(_TOP_SCORE - scores)


def _ridge() -> Pipeline:
    return make_pipeline(StandardScaler(), RidgeCV(np.logspace(-1, 2, 7)))


def estimate(ours: pd.DataFrame, scores: np.ndarray, test: pd.DataFrame, columns: list[str]) -> float:
    """The SROCC with a test's viewers of what `scores`, of our encodes, would be on its encodes."""
    regression = _ridge().fit(logarithms(ours[columns]), harm(scores))
    return float(spearman(-regression.predict(logarithms(test[columns])), test["mos"].to_numpy()))


def viewing_tests(data: Path) -> dict[str, pd.DataFrame]:
    """Each at the viewing distance that VMAF assumes."""
    table = pd.read_csv(data / "viewing_tests" / "encodes.csv")
    is_farther = table["picture_heights"] > table["picture_heights"].min()
    tests = {str(name): test for name, test in table[~is_farther].groupby("test")}
    traces = data / "traces" / "avt_uhd1"
    means = pd.read_csv(traces / "frames.csv.gz").groupby("video").mean()
    means = means.rename(columns={"psnr": _PSNR, "ssim": "float_ssim", "ms_ssim": "float_ms_ssim"})
    videos = pd.read_csv(traces / "videos.csv").query("coded_fps == fps")  # lower rates are playback's to judge
    return tests | {traces.name: videos.join(means, on="video")}


def feature_table(encodes: list[Clip], work: Path, ssim_scale: int) -> pd.DataFrame:
    def write(draft: Path) -> None:
        rows = [libvmaf_features(clip, work / "clips", ssim_scale) for clip in encodes]
        (draft / "features.json").write_bytes(msgspec.json.encode(rows))

    folder = work / "libvmaf" / str(ssim_scale)
    fill_unless_current(folder, key_of(VmafPeer, encodes, _FRAMES, _EVERY), write)
    return pd.DataFrame(msgspec.json.decode((folder / "features.json").read_bytes()))


def estimate_rows(ours: pd.DataFrame, scores: dict[str, np.ndarray], tests: dict[str, pd.DataFrame]) -> list[list[str]]:
    rows = [["SROCC with viewers", "features", "VMAF v0.6.1, true", *scores]]
    for name, test in tests.items():
        known = [column for column in (*_OF_VMAF, *_OTHERS) if column in test and test[column].notna().all()]
        columns = known if _MOTION in known else ["vmaf", *known]
        found = (
            float(spearman(test["vmaf"].to_numpy(), test["mos"].to_numpy())),
            *(estimate(ours, one, test, columns) for one in scores.values()),
        )
        rows.append(
            [name + (" (report only)" if name in _REPORT_ONLY else ""), str(len(columns)), *map(figures.number, found)]
        )
    return rows


def held_out_fit(ours: pd.DataFrame, scores: np.ndarray, contents: list[str]) -> float:
    """How well the regression on all the features ranks the encodes of contents that it did not see."""
    features = logarithms(ours[[*_OF_VMAF, *_OTHERS]])
    return float(
        spearman(-cross_val_predict(_ridge(), features, harm(scores), groups=contents, cv=GroupKFold()), scores)
    )


def scale_rows(scores: dict[str, np.ndarray], vmaf: np.ndarray) -> list[list[str]]:
    rows = [["VMAF v1", "encodes", *(f"{name}: median difference (absolute)" for name in scores)]]
    for low, high in pairwise(_BANDS):
        inside = (low <= vmaf) & (vmaf < high)
        differences = [(values - vmaf)[inside] for values in scores.values()]
        cells = (f"{np.median(one):+.1f} ({np.median(abs(one)):.1f})" for one in differences)
        rows.append([f"{low} to {high}", str(inside.sum()), *cells])
    return [
        *rows,
        ["SROCC", str(len(vmaf)), *(figures.number(float(spearman(values, vmaf))) for values in scores.values())],
    ]


def threshold_rows(new: np.ndarray, old: np.ndarray) -> list[list[str]]:
    """For each old threshold, the new one that fails as many of the encodes."""
    alike = np.interp(_OLD_THRESHOLDS, np.sort(old), np.sort(new))
    return [[MODELS[1], *map(str, _OLD_THRESHOLDS)], [MODELS[0], *(f"{score:.0f}" for score in alike)]]


@click.command()
@folder_options
@click.option("--ssim-scale", default=_SSIM_SCALE, help="By which SSIM shrinks our clips. With 0, libvmaf chooses.")
def main(data: Path, work: Path, ssim_scale: int) -> None:
    encodes = [clip for clip in labelled_clips(data, work / "clips") if clip.distortion in ENCODES]
    contents = [clip.content for clip in encodes]
    scores = {name: scores_of(name, CLIPS, encodes, work / "clips") for name in MODELS}
    vmaf = np.array([clip.labels[0] for clip in encodes])
    unseen = np.flatnonzero([is_test_clip(content) for content in contents])
    click.echo(f"On {len({contents[row] for row in unseen})} contents that nothing was trained on")
    click.echo(figures.table(scale_rows({name: values[unseen] for name, values in scores.items()}, vmaf[unseen])))
    click.echo(figures.table(threshold_rows(*(scores[name][unseen] for name in MODELS))))
    by_difference = unseen[np.argsort((scores["default"] - vmaf)[unseen])]
    for row in (*by_difference[:_DISAGREEMENTS], *by_difference[-_DISAGREEMENTS:]):
        clip = encodes[row]
        click.echo(
            f"{clip.distorted} ({clip.look}, {clip.settings}): {scores['default'][row]:.0f}, VMAF {vmaf[row]:.0f}"
        )

    ours = feature_table(encodes, work, ssim_scale)
    scores |= {"VMAF v0.6.1": ours["vmaf"].to_numpy(), "VMAF v1": vmaf}
    fit = [figures.number(held_out_fit(ours, values, contents)) for values in scores.values()]
    click.echo(f"\nEstimated from {len(encodes)} encodes of {len(set(contents))} contents")
    click.echo(
        figures.table([*estimate_rows(ours, scores, viewing_tests(data)), ["the regression's own", "", "", *fit]]),
        nl=False,
    )


if __name__ == "__main__":
    main()
