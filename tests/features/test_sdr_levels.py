"""HDR and wide gamuts score as the same colours do in SDR. The curves here are BT.2100's, for coding."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import deepvque
from deepvque.features.cpu.sdr_levels import on_sdr_levels
from deepvque.model import Model, save_model
from deepvque.peers import Peers
from deepvque.scoring.measuring import measure
from deepvque.video.convert.primaries import to_rgb
from deepvque.video.picture import Picture, Plane
from deepvque.video.tags import Colour
from tests.clips import add_noise, ffmpeg, moving_frames, write_clip

TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])  # BT.2087
LUMA = {"bt709": np.array([0.2126, 0.7152, 0.0722]), "bt2020": np.array([0.2627, 0.6780, 0.0593])}
TAGS = {"pq": "smpte2084", "hlg": "arib-std-b67", "sdr": "bt709"}


def nits_of(rgb):
    return 203 * rgb**2.4 @ TO_BT2020.T


def coded(nits, transfer):
    if transfer == "sdr":
        return (nits / 203) ** (1 / 2.4)
    if transfer == "pq":
        power = (nits / 10000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    scene = nits / 1000 * np.maximum(nits @ LUMA["bt2020"] / 1000, 1e-12)[..., None] ** (-0.2 / 1.2)
    logarithmic = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene < 1 / 12, np.sqrt(3 * scene), logarithmic)


def levels_of(rgb, matrix):
    red, _, blue = LUMA[matrix]
    luma = rgb @ LUMA[matrix]
    chroma = (rgb[..., 2] - luma) / (1 - blue), (rgb[..., 0] - luma) / (1 - red)
    return np.stack([16 + 219 * luma, *(128 + 112 * one for one in chroma)])


def converted(nits, transfer, bits=16, across=1, down=1):
    """The levels of (rows, columns, 3) of BT.2020 light, once it is coded and converted."""
    gain = 2.0 ** (8 - bits)
    y, u, v = np.rint(levels_of(coded(nits, transfer), "bt2020") / gain).astype(np.uint16)
    chroma = (Plane(one[::down, ::across].copy(), one[0, ::across].size, gain) for one in (u, v))
    padded = Plane(np.pad(y, ((0, 0), (0, 5))), y.shape[1], gain)
    picture = on_sdr_levels(Picture(padded, *chroma, colour=Colour("bt2020", "bt2020", transfer)))
    return [plane.levels() for plane in picture.planes]


@pytest.fixture(scope="module")
def model():
    default = deepvque.load_model("default")
    architecture = replace(default.description.architecture, sdr_levels=True)
    return Model(replace(default.description, architecture=architecture), default.weights)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdr")
    frames = moving_frames(4, 320, 180)
    source = write_clip(folder / "source.mkv", frames)
    return {
        "source": source,
        "encode": write_clip(folder / "encode.mkv", frames, crf=33),
        "noise": write_clip(folder / "noise.mkv", add_noise(frames, 6)),
        "hue": ffmpeg("-i", source, "-vf", "hue=h=15:s=0.7", "-c:v", "ffv1", folder / "hue.mkv"),
    }


def by_zscale(clip, transfer, pix_fmt="yuv420p10le", levels="tv", primaries="bt2020"):
    scale = (
        f"zscale=tin=bt709:pin=bt709:min=bt709:rin=tv:t={TAGS[transfer]}:p={primaries}:m=bt2020nc:r={levels}:npl=203"
    )
    copy = clip.with_stem(f"{clip.stem}-{transfer}-{pix_fmt}-{primaries}")
    return copy if copy.exists() else ffmpeg("-i", clip, "-vf", f"{scale},format={pix_fmt}", "-c:v", "ffv1", copy)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    rgb=st.tuples(*[st.floats(0.16, 1)] * 3),
    transfer=st.sampled_from(list(TAGS)),
    size=st.tuples(st.integers(16, 21), st.integers(16, 21)),
    sampling=st.sampled_from([(1, 1), (2, 1), (2, 2), (1, 2), (4, 1)]),
)
def test_a_colour_gets_its_sdr_levels(rgb, transfer, size, sampling):
    planes = converted(nits_of(np.full((*size, 3), rgb)), transfer, 16, *sampling)
    assert planes[0].shape == size
    for plane, wanted in zip(planes, levels_of(np.array(rgb), "bt709"), strict=True):
        assert abs(plane - wanted).max() < 0.3


@pytest.mark.parametrize("transfer", TAGS)
def test_each_pixel_of_a_grey_picture_keeps_its_level(transfer):
    greys = np.random.default_rng(0).random((31, 33, 1)).repeat(3, axis=2)
    luma, *_ = converted(nits_of(greys), transfer, 16, 2, 2)
    assert abs(luma - levels_of(greys, "bt709")[0]).max() < 0.06


@pytest.mark.parametrize("transfer", ["pq", "hlg"])
def test_every_step_of_12_bits_rises_from_below_black_to_above_the_peak(transfer):
    ramp = np.arange(4096, dtype=np.uint16)[None].repeat(2, axis=0)
    neutral = Plane(np.full((1, 2048), 2048, np.uint16), 2048, 1 / 16)
    picture = Picture(Plane(ramp, 4096, 1 / 16), neutral, neutral, colour=Colour("bt2020", "bt2020", transfer))
    luma = on_sdr_levels(picture).y.levels()[0]
    assert np.diff(luma).min() > 0
    assert np.diff(luma[260:]).max() < 0.3  # PQ's own step is 0.22 at white; a jump would look like banding


@pytest.mark.parametrize("primary", range(3))
def test_colours_outside_the_gamut_stay_apart(primary):
    purity = np.linspace(0.8, 1, 16)[:, None, None]
    nits = np.linspace(20, 1000, 16)[:, None] * (purity * np.eye(3)[primary] + (1 - purity) / 3)
    luma, u, v = converted(nits, "pq")
    assert np.diff(luma, axis=1).min() > 0
    assert np.diff(np.hypot(u - 128, v - 128), axis=0).min() > 0


@pytest.mark.parametrize(
    "coding",
    [("pq",), ("hlg",), ("sdr",), ("pq", "yuv422p12le", "pc"), ("pq", "yuv444p10le", "tv", "smpte432")],
    ids=" ".join,
)
def test_the_same_colours_score_alike(model, clips, coding):
    for damage in "encode", "noise", "hue":
        pair = clips["source"], clips[damage]
        result = deepvque.score(*(by_zscale(clip, *coding) for clip in pair), model=model)
        as_sdr = deepvque.score(*pair, model=model, reference_matrix="bt709")
        assert result.score == pytest.approx(as_sdr.score, abs=2.5), damage
        assert not result.warnings
        assert "scored as the same colours in SDR BT.709" in result.conversions[-1]


def test_damage_in_highlights_counts(model, tmp_path):
    def written(name, frames):
        nits = 250 + 1500 * (frames / 255) ** 2.4  # every channel of every pixel is above white
        samples = np.rint(4 * levels_of(coded(nits, "pq"), "bt2020")).astype("<u2")
        samples.swapaxes(0, 1).tofile(tmp_path / name)
        return tmp_path / name

    frames = moving_frames(4)
    raw = {"size": "176x144", "pix_fmt": "yuv444p10le", "reference_transfer": "pq", "distorted_transfer": "pq"}
    copies = [written(f"{sigma}.yuv", add_noise(frames, sigma)) for sigma in (0, 3, 20)]
    same, slight, heavy = (deepvque.score(copies[0], copy, model=model, **raw).score for copy in copies)
    assert 100 == same > slight > heavy + 10


def test_a_heatmap_shows_highlights_apart():
    nits = np.full((16, 16, 3), np.geomspace(1, 10000, 16)[:, None])
    samples = np.rint(4 * levels_of(coded(nits, "pq"), "bt2020")).astype(np.uint16)
    picture = Picture(*(Plane(plane, 16, 1 / 4) for plane in samples), colour=Colour("bt2020", "bt2020", "pq"))
    greys = 255 * to_rgb(on_sdr_levels(picture))[0, :, 1]
    assert np.diff(greys).min() > 4


def test_the_peers_see_the_coded_values(model, clips):
    pair = [by_zscale(clips[name], "pq") for name in ("source", "encode")]
    beside, alone = (measure(*pair, one, peers=Peers(("psnr_y",))).peer_mean("psnr_y") for one in (model, None))
    assert beside == alone


def test_converting_on_many_threads_changes_nothing(model, clips):
    pair = [by_zscale(clips[name], "pq") for name in ("source", "encode")]
    one, many = (measure(*pair, model, threads=threads).inputs for threads in (1, 16))
    np.testing.assert_array_equal(one, many)


def test_a_ladder_scores_as_its_pairs_do(model, clips):
    source, *encodes = (by_zscale(clips[name], "pq") for name in ("source", "encode", "hue"))
    alone = [deepvque.score(source, encode, model=model).score for encode in encodes]
    assert [rung.result.score for rung in deepvque.score_ladder(source, encodes, model=model)] == alone


@pytest.mark.torch
def test_the_torch_path_converts_too(model, clips):
    pair = [by_zscale(clips[name], "pq") for name in ("source", "encode")]
    on_cpu, on_torch = (deepvque.score(*pair, model=model, device=device).score for device in ("cpu", "torch-cpu"))
    assert on_torch == pytest.approx(on_cpu, abs=0.01)


def test_other_models_still_say_that_they_score_coded_values(clips):
    result = deepvque.score(*(by_zscale(clips[name], "hlg") for name in ("source", "encode")), model="paper")
    assert result.warnings == ("HDR (HLG) is scored on its coded values; the scale is calibrated for SDR",)


def test_sdr_loads_nothing_for_it(model, clips, tmp_path):
    save_model(model, tmp_path)
    program = "import sys, deepvque; deepvque.score(*sys.argv[1:3], model=sys.argv[3]); print(*sys.modules)"
    command = [sys.executable, "-c", program, clips["source"], clips["encode"], tmp_path]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not {"deepvque.features.cpu.sdr_levels", "deepvque.video.colour_spaces"} & set(loaded)
