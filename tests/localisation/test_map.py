import subprocess
import sys
import tracemalloc

import msgspec
import numpy as np
import pytest

import deepvque
from deepvque.localisation.grid import LocalDistance
from deepvque.model import Model
from deepvque.model.regressor import RbfRegressor
from eval.accuracy.localisation import KINDS, as_y4m, judged, plant
from tests.clips import add_noise, ffmpeg, moving_frames, write_clip

CLEAN = moving_frames(16, 320, 180)


def damaged(frames=slice(8, 12), rows=slice(20, 70), columns=slice(200, 280), onto=CLEAN, sigma=25):
    clip = onto.copy()
    clip[frames, rows, columns] = add_noise(clip[frames, rows, columns], sigma)
    return clip


def box_of(region):
    return region.x, region.y, region.x + region.width, region.y + region.height


def with_changes(name, **changes):
    model = deepvque.load_model(name)
    return Model(msgspec.structs.replace(model.description, **changes), model.weights)


@pytest.mark.parametrize("model", ["default", "paper"])
def test_identical_input_gives_zeros(model):
    found = deepvque.heatmap(CLEAN, CLEAN, model=model)
    assert found.distortion.shape == (len(found.frame), len(found.y), len(found.x))
    assert not found.distortion.any()
    assert found.regions == ()


def test_planted_defects_are_found():
    frames, rng = moving_frames(24, 640, 360, seed=5), np.random.default_rng(5)
    clip = [frames[..., 1], frames[:, ::2, ::2, 0], frames[:, ::2, ::2, 2]]
    outcomes = []
    for kind in KINDS:
        other, defect = plant(clip, kind, rng)
        found = deepvque.heatmap(as_y4m(clip), as_y4m(other), offset=0)
        outcomes.append(judged(found.distortion, found.frame, found.y, found.x, defect))
    inside, overlaps = zip(*outcomes, strict=True)
    assert sum(inside) >= len(KINDS) - 1
    assert np.median(overlaps) >= 0.5


def test_the_result_is_the_score_on_any_threads():
    one, four = (deepvque.heatmap(CLEAN, damaged(), viewing_distance=5, threads=threads) for threads in (1, 4))
    assert one.result.to_json() == deepvque.score(CLEAN, damaged(), viewing_distance=5).to_json()
    np.testing.assert_array_equal(one.distortion, four.distortion)
    assert one.distortion.max() < deepvque.heatmap(CLEAN, damaged()).distortion.max()


def test_paper_windows_overlap_by_70_pixels_and_not_in_time():
    found = deepvque.heatmap(CLEAN, damaged(), model="paper")
    assert (found.window, found.overlap) == (96, 70)
    assert found.frame.tolist() == [3.5, 11.5]
    assert found.y.tolist() == [47.5, 73.5, 99.5, 125.5, 141.5]  # the edge cuts the last window to rows 104-179


def test_paper_volumes_average_to_the_feature_distance():
    clean = moving_frames(8, 288, 192)
    found = deepvque.heatmap(clean, damaged(slice(8), onto=clean), model="paper", overlap=0)
    assert found.distortion.mean() == pytest.approx(found.result.feature_distance, rel=1e-5)


@pytest.mark.parametrize(("top", "left"), [(0, 0), (0, 277), (139, 0), (139, 277)])
def test_corners_of_an_odd_size(top, left):
    clean = CLEAN[:6, :179, :317]
    clip = damaged(slice(4, 6), slice(top, top + 40), slice(left, left + 40), onto=clean)
    found = deepvque.heatmap(clean, clip)
    assert found.frame.tolist() == [1.5, 4.5]
    assert box_of(found.regions[0]) == pytest.approx((left, top, left + 40, top + 40), abs=6)
    assert found.x[-1] <= 316 and found.y[-1] <= 178


def test_coordinates_are_the_references_after_crop_and_start():
    found = deepvque.heatmap(CLEAN, damaged(), crop="160:120:150:10", start=4)
    region = found.regions[0]
    assert box_of(region) == pytest.approx((200, 20, 280, 70), abs=6)
    assert (region.first_frame, region.last_frame) == (8, 11)
    moment, row, column = np.unravel_index(found.distortion.argmax(), found.distortion.shape)
    assert (found.frame[moment], int(found.y[row]), int(found.x[column])) == (9.5, region.peak.y, region.peak.x)


def test_coordinates_of_a_rotated_and_rescaled_encode(tmp_path):
    reference = write_clip(tmp_path / "reference.mp4", CLEAN)
    sideways = write_clip(tmp_path / "sideways.mp4", np.rot90(damaged(), 1, (1, 2)).repeat(2, 1).repeat(2, 2))
    tagged = ffmpeg("-display_rotation", "-90", "-i", sideways, "-c", "copy", tmp_path / "tagged.mp4")
    assert box_of(deepvque.heatmap(reference, tagged).regions[0]) == pytest.approx((200, 20, 280, 70), abs=8)


def test_separate_defects_are_separate_events_worst_first():
    clip = damaged(slice(0, 12), slice(110, 160), slice(20, 80), onto=damaged(sigma=40), sigma=10)
    strong, weak, *_ = deepvque.heatmap(CLEAN, clip).regions
    assert (strong.first_frame, strong.last_frame, weak.first_frame, weak.last_frame) == (8, 11, 0, 11)
    assert box_of(weak) == pytest.approx((20, 110, 80, 160), abs=8)


def test_one_damaged_frame_is_the_one_shown():
    assert deepvque.heatmap(CLEAN, damaged(slice(10, 11))).regions[0].peak.frame == 10


def test_the_colour_limit_follows_the_model_and_not_the_video():
    def limit(regressor):
        own = Model(with_changes("paper", regressor=regressor).description, halved)
        return deepvque.heatmap(CLEAN[:8], CLEAN[:8], model=own).colour_limit

    halved = {name: array / 2 for name, array in deepvque.load_model("paper").weights.items()}
    plain = msgspec.structs.replace(deepvque.load_model("paper").description.regressor, powers=(1.0, 0.5))
    assert limit(msgspec.structs.replace(plain, weights=(0.0, 2.0))) == 0.25
    assert limit(msgspec.structs.replace(plain, weights=(1.0, 0.0))) == 1
    assert limit(RbfRegressor((1.0, 0.5), (1.0, 0.1), ((0.0, 1.0), (0.0, 3.0)), (1.0, 1.0), 0.0)) == 0.09
    assert deepvque.heatmap(CLEAN, damaged()).colour_limit == deepvque.heatmap(CLEAN, CLEAN).colour_limit


def test_a_model_trained_on_a_shipped_encoder_keeps_its_colour_scale():
    shipped = deepvque.load_model("default").description.regressor
    one_layer = msgspec.structs.replace(shipped, weights=(0.0, 50.0, *[0.0] * (shipped.input_count - 2)))
    models = "default", with_changes("default", regressor=one_layer)
    assert len({deepvque.heatmap(CLEAN[:4], CLEAN[:4], model=model).colour_limit for model in models}) == 1


def test_a_backbone_is_refused():
    paper = deepvque.load_model("paper").description.architecture
    model = with_changes("paper", architecture=msgspec.structs.replace(paper, streams=(), backbone="c3d"))
    with pytest.raises(deepvque.ModelError, match="c3d, which sees too coarsely"):
        LocalDistance(model, 3.0, None, None)


def test_the_map_is_not_held_in_memory(tmp_path):
    def held_bytes(repeats):
        videos = (frame for _ in range(repeats) for frame in CLEAN), (frame for _ in range(repeats) for frame in noisy)
        tracemalloc.start()
        found = deepvque.heatmap(*videos, output=tmp_path / "map.npz", model="paper", window=2, threads=1, offset=0)
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return held, found.distortion.nbytes

    noisy = damaged()
    _, (short, small), (long, large) = held_bytes(1), held_bytes(2), held_bytes(20)
    assert long - short < (large - small) / 4


def test_heatmap_stays_a_function_and_needs_no_extra(tmp_path):
    script = f"""
import sys, numpy, deepvque, deepvque.localisation.heatmap, deepvque.cli.heatmap
clip = numpy.random.default_rng(0).integers(0, 255, (1, 16, 16, 3), "uint8")
deepvque.heatmap(clip, clip // 2, output=[{str(tmp_path)!r} + "/a." + kind for kind in ("npz", "mp4", "png", "html")])
assert not {{"torch", "matplotlib", "pandas", "sklearn"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len(list(tmp_path.iterdir())) == 4
