import json
import pickle

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import deepvque
from deepvque.peers import MAX_PSNR_DB, Footage, Peers
from deepvque.peers.vmaf import vmaf_model
from deepvque.scoring.measuring import measure, measure_encodes
from deepvque.scoring.rows import Features
from deepvque.scoring.score import scorer
from deepvque.video import PairedVideos, paired
from tests.clips import add_noise, ffmpeg, moving_frames, write_clip

USUAL = Peers(("psnr_y", "ssim", "ms_ssim", "vmaf", "vmaf_v1"))
FRAMES = moving_frames(8, 480, 320)
# A dark, smooth half, in which coding leaves bands for CAMBI to find.
FRAMES[:, :, :240] = np.linspace(30, 50, 240)[:, None]


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("peers")
    for fps in (25, 60):
        source = write_clip(folder / f"source{fps}.mkv", FRAMES, fps=fps)
        ffmpeg("-i", source, "-crf", 30, folder / f"full{fps}.mkv")
    source = folder / "source25.mkv"
    ffmpeg("-i", source, "-crf", 24, "-s", "240x160", folder / "half.mkv")
    ffmpeg("-i", source, "-crf", 24, "-s", "144x96", folder / "tiny.mkv")
    ffmpeg("-i", source, "-crf", 30, "-pix_fmt", "yuv420p10le", folder / "deep.mkv")
    return folder


def by_ffmpeg(reference, distorted, model, folder, pix_fmt="yuv420p10le"):
    log = folder / "vmaf.json"
    distorted = ffmpeg("-i", distorted, "-s", "480x320", "-c:v", "ffv1", folder / "shown.mkv")
    prepare = f"format={pix_fmt}"
    model = model.replace(":", r"\:")
    graph = f"[0]{prepare}[d];[1]{prepare}[r];[d][r]libvmaf=model='version={model}':log_fmt=json:log_path={log}"
    ffmpeg("-i", distorted, "-i", reference, "-lavfi", graph, "-f", "null", "-")
    return [frame["metrics"]["vmaf"] for frame in json.loads(log.read_text())["frames"]]


@pytest.mark.parametrize(
    ("source", "encode", "model"),
    [
        ("source25", "full25", "vmaf_v1.0.16_3d0h:cambi.enc_bitdepth=8"),
        ("source60", "full60", "vmaf_v1.0.16_hfr_3d0h:cambi.enc_bitdepth=8"),
        ("source25", "deep", "vmaf_v1.0.16_3d0h:cambi.enc_bitdepth=10"),
        ("source25", "half", "vmaf_v1.0.16_3d0h:cambi.enc_bitdepth=8:cambi.enc_width=240:cambi.enc_height=160"),
        ("source25", "tiny", "vmaf_v1.0.16_3d0h:cambi.enc_bitdepth=8:cambi.enc_width=225:cambi.enc_height=150"),
    ],
)
def test_vmaf_v1_is_ffmpegs_with_netflixs_options(clips, tmp_path, source, encode, model):
    pair = clips / f"{source}.mkv", clips / f"{encode}.mkv"
    found = measure(*pair, None, peers=Peers(("vmaf_v1",))).peers["vmaf_v1"]
    assert found == pytest.approx(by_ffmpeg(*pair, model, tmp_path), abs=1e-4)


def test_the_other_peers_match_ffmpeg_and_scikit_image(clips, tmp_path):
    pair = clips / "source60.mkv", clips / "full60.mkv"
    found = measure(*pair, None, peers=USUAL).peers
    with PairedVideos(*pair) as videos:
        lumas = [(frame.reference.y.levels(), frame.distorted.y.levels()) for frame in videos]
    wang = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 255}
    assert found["psnr_y"] == pytest.approx([peak_signal_noise_ratio(*two, data_range=255) for two in lumas])
    assert found["ssim"] == pytest.approx([structural_similarity(*two, **wang) for two in lumas], abs=1e-4)
    assert found["ms_ssim"] == pytest.approx(deepvque.score(*pair, model="paper").per_frame["ms_ssim"])
    assert found["vmaf"] == pytest.approx(by_ffmpeg(*pair, "vmaf_v0.6.1", tmp_path, "yuv420p"), abs=1e-4)


@pytest.mark.parametrize(
    ("size", "fps", "version"),
    [((2560, 1440), 30, "3d0h"), ((3840, 1600), 24, "1d5h_2160"), ((2160, 3840), 50, "hfr_1d5h_2160")],
)
def test_video_that_fills_a_4k_screen_gets_the_4k_model(size, fps, version):
    assert vmaf_model("vmaf_v1", Footage(size, fps, size, 8)).startswith(f"version=vmaf_v1.0.16_{version}:")


def test_a_peer_that_cannot_run_leaves_the_others():
    small = FRAMES[:2, :16, -16:]
    features = measure(small, small, None, peers=USUAL)
    assert [features.peer_mean(name) for name in USUAL.names] == [MAX_PSNR_DB, 1, 1, None, None]
    assert features.unavailable["vmaf_v1"] == "16x16 is too small for vmaf_v1"
    with pytest.raises(deepvque.InputError, match="cannot compute lpips"):
        measure(small, small, None, peers=Peers(("lpips",)))


def test_a_model_the_peers_and_several_encodes_share_one_decoding(clips, monkeypatch):
    source, model = clips / "source25.mkv", deepvque.load_model("default")
    encodes = [clips / name for name in ("full25.mkv", "missing.mkv", "half.mkv")]
    opened, read = [], paired.read_frames
    monkeypatch.setattr(paired, "read_frames", lambda *given: opened.append(given[0]) or read(*given))
    full, missing, half = measure_encodes(source, encodes, model, peers=USUAL)
    assert sorted(opened) == sorted([source, *encodes])
    assert isinstance(missing, deepvque.InputError)
    for encode, features in ((encodes[0], full), (encodes[2], half)):
        alone = measure(source, encode, None, peers=USUAL).peers
        assert all(np.array_equal(features.peers[name], alone[name]) for name in USUAL.names)
        assert scorer(model, None, 3)(features).to_json() == deepvque.score(source, encode).to_json()


def test_kept_features_give_the_same_result_under_other_settings(tmp_path):
    frames, model = moving_frames(9, 48, 32), deepvque.load_model("default")
    pair = write_clip(tmp_path / "a.mkv", frames), write_clip(tmp_path / "\udcff.mkv", frames[::2], fps=12.5, crf=30)
    features = measure(*pair, model, peers=Peers(("psnr_y", "vmaf_v1"), every=2))
    wanted = deepvque.score(*pair, pool="minimum", viewing_distance=5).to_json()
    for kept in (Features.from_bytes(features.to_bytes()), pickle.loads(pickle.dumps(features))):
        assert scorer(model, "minimum", 5)(kept).to_json() == wanted
        assert (kept.peer_mean("psnr_y"), kept.peer_mean("vmaf_v1")) == (features.peer_mean("psnr_y"), None)
    with pytest.raises(ValueError, match="not stored features"):
        Features.from_bytes(features.to_bytes()[:-9])


def test_one_frame_in_several_has_the_values_of_a_full_pass(clips):
    pair = clips / "source25.mkv", clips / "full25.mkv"
    names = "psnr_y", "vmaf", "vmaf_v1"
    whole, sampled = (measure(*pair, None, peers=Peers(names, every=every)) for every in (1, 3))
    assert all(sampled.peer_mean(name) == pytest.approx(whole.peers[name][::3].mean()) for name in names)


def test_a_frame_counts_for_its_time_on_screen(tmp_path):
    frames, times = moving_frames(6, 48, 32), [0, 0.04, 0.08, 0.12, 0.52, 0.56]
    distorted = frames.copy()
    distorted[3] = add_noise(frames[3], 9)
    pair = write_clip(tmp_path / "a.mkv", frames, times=times), write_clip(tmp_path / "b.mkv", distorted, times=times)
    features = measure(*pair, None, peers=Peers(("psnr_y",)))
    assert features.peer_mean("psnr_y") == pytest.approx((5 * MAX_PSNR_DB + 10 * features.peers["psnr_y"][3]) / 15)


@pytest.mark.parametrize("count", [1, 12])
def test_cvvdp_is_what_its_own_loop_gives(count):
    pycvvdp = pytest.importorskip("pycvvdp")
    reference = moving_frames(count, 96, 64)[..., :1].repeat(3, axis=-1)
    distorted = add_noise(reference[..., :1], 6).repeat(3, axis=-1)
    features = measure(reference, distorted, None, peers=Peers(("cvvdp",)), fps=25)
    whole, _ = pycvvdp.cvvdp(quiet=True).predict(distorted, reference, dim_order="FHWC", frames_per_second=25)
    assert features.peer_mean("cvvdp") == pytest.approx(float(whole), abs=0.02)
