"""Pictures and playback, judged apart, and pooled by moments. The model is the default with known constants."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import deepvque
from deepvque.jobs.runner import Pair, Runner, Wanted
from deepvque.model import Model, Scale, save_model
from deepvque.model.timing import Judder, Playback, Pooling, Waiting
from deepvque.peers import Peers
from deepvque.scoring.measuring import measure
from deepvque.scoring.moments import pooled_moments
from deepvque.scoring.playback import Played
from deepvque.training.datasets import load_dataset
from deepvque.training.extraction import Extraction
from deepvque.training.train import train
from deepvque.video.picture import Showing
from tests.clips import add_noise, ffmpeg, moving_frames, write_clip
from tests.video.test_alignment import quiet_shot

PLAYBACK = Playback(Judder(1.83, 0.564, 8.0), Waiting(4.19, 4.28, 120.0))
POOLING = Pooling(0.5, "minkowski:p=1.5")
SIZE = {"width": 96, "height": 64}


def changed(model, **fields):
    return Model(replace(model.description, **fields), model.weights)


@pytest.fixture(scope="module")
def model():
    """It sees small pictures at their own size, which is quick."""
    default = deepvque.load_model("default")
    architecture = replace(default.description.architecture, enlarge=False)
    return changed(default, architecture=architecture, playback=PLAYBACK, pooling=POOLING)


@pytest.fixture(scope="module")
def frames():
    return moving_frames(125, **SIZE)


@pytest.fixture
def score(model):
    return lambda reference, distorted, **options: deepvque.score(
        reference, distorted, **{"model": model, "fps": 25} | options
    )


def stalled(frames, *stalls):
    """Each stall is a frame, and how many times more it is shown."""
    counts = np.ones(len(frames), int)
    for frame, more in stalls:
        counts[frame] += more
    return frames.repeat(counts, axis=0)


def frozen(frames, first, count):
    shown = frames.copy()
    shown[first : first + count] = frames[first - 1]
    return shown


def test_only_the_source_itself_scores_100(score, frames):
    clip = frames[:40]
    same = score(clip, clip)
    assert (same.score, same.picture_score, same.playback, same.interruptions) == (100, 100, 1, ())
    swapped = clip[[*range(20), 21, 20, *range(22, 40)]]
    for distorted in stalled(clip, (20, 1)), frozen(clip, 20, 1), swapped:
        result = score(clip, distorted)
        assert result.picture_score == 100
        assert 97 < result.score < 100


def test_a_stall_costs_the_same_on_any_content_and_in_any_place(score):
    scores = []
    for seed, speed, frame in (0, 0.3, 20), (1, 2, 60), (2, 6, 100):
        source = moving_frames(125, **SIZE, seed=seed, speed=speed)
        result = score(source, stalled(source, (frame, 25)))
        (stall,) = result.interruptions
        assert (stall.kind, stall.seconds) == ("stall", pytest.approx(1, abs=0.05))
        assert abs(stall.frame - frame) <= 3
        assert (result.worst.frame, stall.time) == (stall.frame, pytest.approx(stall.frame / 25))
        assert result.score == pytest.approx(result.picture_score * result.playback)
        scores.append(result.score)
    assert 55 < min(scores) <= max(scores) < min(92, min(scores) + 1)


@pytest.mark.parametrize("frame", [0, 1, 2, 4, 5, 20])
def test_a_gap_in_the_timestamps_costs_what_repeats_do_however_early(score, frames, tmp_path, frame):
    source, numbers = frames[:60], np.arange(60)
    gap = write_clip(tmp_path / "gap.mp4", source, times=(numbers + 25 * (numbers > frame)) / 25)
    result = score(write_clip(tmp_path / "source.mp4", source), gap, fps=None)
    repeated = score(source, stalled(source, (frame, 25)))
    assert result.score == pytest.approx(repeated.score, abs=0.5)
    assert [(one.kind, one.frame) for one in result.interruptions] == [("stall", frame)]


def test_longer_or_more_stalls_score_lower_though_they_hold_the_best_picture(score, frames):
    source = frames[:60]
    distorted = np.concatenate([add_noise(source[:15], 30), source[15:]])
    stalls = [], [(30, 5)], [(30, 25)], [(30, 50)], [(25, 25), (40, 25)]
    results = [score(source, stalled(distorted, *some)) for some in stalls]
    assert (np.diff([result.score for result in results]) < -1).all()
    assert max(result.picture_score for result in results) < results[0].picture_score + 0.5


def test_another_picture_in_a_stall_counts_among_the_pictures(score, frames):
    source = frames[:50]
    waiting = stalled(source, (20, 20))
    plain = score(source, waiting)
    advert = moving_frames(1, **SIZE, seed=7)
    for picture in 0, advert, add_noise(source[20], 20):
        waiting[21:41] = picture
        result = score(source, waiting)
        assert result.picture_score < 95
        assert result.playback == pytest.approx(plain.playback)


@pytest.mark.parametrize("frame", [18, 19, 20, 21])
def test_an_inserted_picture_costs_what_one_in_place_of_a_frame_does(score, frames, frame):
    source = frames[:40]
    inserted, replaced = stalled(source, (frame, 1)), source.copy()
    inserted[frame + 1] = replaced[frame] = 0
    results = score(source, inserted), score(source, replaced)
    assert results[0].picture_score == pytest.approx(results[1].picture_score, abs=2)
    assert (results[0].worst.frame, results[0].interruptions, results[1].interruptions) == (frame, (), ())


def covered(frames, first, count, look):
    shown = frames.copy()
    for step, frame in enumerate(shown[first : first + count]):
        frame //= {"spinner": 1, "dimmed": 2, "black": 255}[look]
        frame[22:42, 36 + 2 * (step % 8) :][:, :10] = 255
    return shown


@pytest.mark.parametrize("look", ["spinner", "dimmed", "black"])
def test_a_cover_neither_hides_a_freeze_nor_makes_one(score, look):
    source = quiet_shot(70)
    plain = score(source, frozen(source, 25, 25))
    result = score(source, covered(frozen(source, 25, 25), 25, 25, look))
    (freeze,) = result.interruptions
    assert (freeze.kind, freeze.seconds) == ("freeze", pytest.approx(1, abs=0.15))
    assert result.playback == pytest.approx(plain.playback, abs=0.05)
    assert result.score < plain.score if look == "black" else result.score == pytest.approx(plain.score, abs=0.5)
    assert look == "black" or score(source, covered(source, 25, 25, look)).playback == 1


@pytest.mark.parametrize("look", ["spinner", "dimmed"])
@pytest.mark.parametrize("delay", [0, 8])
def test_a_cover_adds_nothing_to_the_cost_of_a_pause(score, frames, tmp_path, look, delay):
    source = frames[:60]
    reference = write_clip(tmp_path / "source.mp4", source)
    for pause in lambda clip: stalled(clip, (19, 25)), lambda clip: frozen(clip, 20, 25):
        for picture, crf, points in (source, 0, 0.5), (add_noise(source, 6), 10, 2):
            videos = pause(picture), covered(pause(picture), 20 + delay, 25 - delay, look)
            plain, result = (score(reference, write_clip(tmp_path / "x.mp4", one, crf=crf), fps=None) for one in videos)
            assert result.score == pytest.approx(plain.score, abs=points)
            assert crf or result.picture_score == 100


@pytest.mark.parametrize("fps", [10, 24, 25, 30, 60])
def test_a_covered_freeze_spares_the_pictures_wherever_it_begins(score, frames, fps):
    source = frames[:50]
    for first in range(15, 20):
        assert score(source, covered(frozen(source, first, 20), first, 20, "spinner"), fps=fps).picture_score == 100


@pytest.mark.parametrize("look", ["spinner", "dimmed"])
def test_a_cover_counts_in_a_hitch_and_once_the_video_goes_on(score, frames, look):
    source = frames[:60]
    for hitch in stalled(source, (19, 1)), frozen(source, 20, 1):
        assert score(source, covered(hitch, 20, 1, look)).picture_score < 99
    waiting = stalled(source, (19, 25))
    result = score(source, covered(waiting, 20, 65, look))
    assert result.picture_score < 90
    assert result.per_frame["score"][20:].max() < 90


def test_a_drop_to_a_picture_too_coarse_for_the_motion_is_no_cover(score, frames):
    scene = frames[[0] * 40]
    source = np.clip(scene + (frames[:40, ::-1] - 128.0) / 8, 0, 255).astype(np.uint8)
    coarse = scene[:, 8::16, 8::16].repeat(16, axis=1).repeat(16, axis=2)
    assert score(source, np.concatenate([source[:10], coarse[10:]])).interruptions == ()


def test_a_wait_that_ends_with_a_skip_is_one_pause(score, frames):
    source = frames[:70]

    def factor(waited, skipped):
        return score(source, source[np.r_[0:20, [19] * waited, 20 + skipped : 70]]).playback

    assert factor(30, 0) > factor(30, 15) > 1.05 * factor(15, 0) * factor(15, 15)


@pytest.mark.parametrize("frame", [0, 20])
def test_a_recording_as_long_as_the_source_may_lack_what_a_stall_put_off(score, frames, frame):
    source = frames[:70]
    recording = stalled(source, (frame, 20))
    result = score(source, recording[:70])
    assert (result.frames, result.picture_score) == (50, 100)
    assert [one.seconds for one in result.interruptions] == pytest.approx([0.8])
    assert "never shows the last 0.80 s" in "".join(result.warnings)
    with pytest.raises(deepvque.InputError, match="lengths differ"):
        score(source, recording[:60])


@pytest.mark.parametrize("look", ["held", "black", "dimmed"])
def test_an_opening_wait_is_free_for_a_few_frames_and_then_costs_by_its_length(score, frames, look):
    source = frames[:30]
    picture = source[:1] // {"held": 1, "dimmed": 2}[look] if look != "black" else np.zeros_like(source[:1])
    lengths = 3, 12, 18, 25, 26, 75
    results = [score(source, np.concatenate([picture.repeat(length, axis=0), source])) for length in lengths]
    for result, length in zip(results[:2], lengths, strict=False):
        assert (result.score, result.alignment.offset, result.interruptions) == (100, length, ())
    for result, length in zip(results[2:], lengths[2:], strict=True):
        (stall,) = result.interruptions
        assert (stall.kind, stall.frame, stall.seconds) == ("stall", 0, pytest.approx(length / 25))
    scores = [result.score for result in results[1:]]
    assert (np.diff(scores) < 0).all()
    assert scores == pytest.approx([100, 94.7, 90.3, 89.9, 84.0], abs=0.1)


def test_a_lead_in_that_plays_or_is_given_is_no_wait(score, frames):
    assert score(frames[20:50], frames[:50]).score == 100
    assert score(frames[:30], stalled(frames[:30], (0, 50)), offset=50).score == 100


def test_a_very_poor_picture_that_skips_fine_motion_is_no_freeze(score, frames):
    scene = frames[[0] * 40]
    source = np.clip(scene + (frames[:40, ::-1] - 128.0) / 8, 0, 255).astype(np.uint8)
    coarse = scene[:, 8::16, 8::16].repeat(16, axis=1).repeat(16, axis=2)
    result = score(source, coarse)
    assert (result.interruptions, result.playback) == ((), pytest.approx(1, abs=0.03))
    assert score(source, source[[0] * 40]).playback < 0.7


def test_a_stall_in_a_still_scene_costs_only_if_it_shows(score, frames):
    source = frames[np.arange(60).clip(0, 29)]
    waiting = stalled(source, (59, 25))
    assert score(source, waiting).score == 100
    for step in range(25):
        waiting[60 + step, 28:36, 40 + 2 * (step % 4) :][:, :4] = 255
    assert score(source, waiting).playback < 0.9


def test_half_the_rate_costs_the_same_by_timestamps_and_by_doubled_frames(score, frames, tmp_path):
    source = write_clip(tmp_path / "source.mp4", frames[:60], fps=60)
    for crf, points in (0, 1e-6), (20, 2):
        halved = score(source, write_clip(tmp_path / "30.mp4", frames[:60:2], fps=30, crf=crf), fps=None)
        doubled = write_clip(tmp_path / "60.mp4", frames[:60:2].repeat(2, axis=0), fps=60, crf=crf)
        doubled = score(source, doubled, fps=None)
        assert 0.8 < halved.playback < 0.98
        assert doubled.playback == pytest.approx(halved.playback, abs=points / 200)
        assert crf or doubled.score == pytest.approx(halved.score, abs=points)
        assert crf or halved.picture_score == 100
        assert crf or halved.pooled["mean"] == pytest.approx(halved.score)
        assert halved.frames == doubled.frames == 60


def test_a_lower_rate_always_scores_lower(score, frames):
    results = [score(frames[:100], frames[:100:step].repeat(step, axis=0)) for step in (1, 2, 4, 5, 10, 25, 50)]
    assert (np.diff([result.score for result in results]) < -1).all()
    assert {(result.picture_score, result.interruptions) for result in results} == {(100, ())}


def test_repeats_cost_nothing_where_nothing_moves(score, frames, tmp_path):
    on_twos = frames[:20].repeat(2, axis=0)
    for source in on_twos, frames[[0] * 40]:
        paths = write_clip(tmp_path / "60.mp4", source, fps=60), write_clip(tmp_path / "30.mp4", source[::2], fps=30)
        assert score(*paths, fps=None).score == 100
    grainy = add_noise(frames[[0] * 40], 4)
    assert 99.9 < score(grainy, grainy[::2].repeat(2, axis=0)).score < 100


def test_a_held_picture_misses_a_change_that_leaves_the_thumbnails_alone(score, frames):
    still = frames[[0] * 20] // 2
    fading = still + np.arange(20, dtype=np.uint8)[:, None, None, None] * 3
    assert score(fading, still).picture_score < 90


def test_damage_in_a_repeat_counts(score, frames):
    doubled = add_noise(frames[:40:2], 2).repeat(2, axis=0)
    stained = doubled.copy()
    stained[1::2, 20:30, 20:30, 2] = 255
    assert score(frames[:40], stained).picture_score < score(frames[:40], doubled).picture_score - 1


def test_a_held_picture_is_measured_once_and_each_frame_keeps_its_row(model, frames, tmp_path):
    source = write_clip(tmp_path / "source.mp4", frames[:50])
    distorted = write_clip(tmp_path / "frozen.mp4", frozen(frames[:50], 20, 15), crf=23)
    seen = []
    features = measure(source, distorted, model, observers=[lambda volume, _: seen.extend(volume)])
    assert features.frame.tolist() == list(range(50))
    assert sum(pair.weight for pair in seen) == pytest.approx(50)
    assert len(seen) < 40
    assert {pair.reference_key for pair in seen if 19 <= pair.index < 35} == {19}


def test_a_freeze_is_found_in_the_frames_and_in_the_heatmap(model, frames, tmp_path):
    source = frames[:60]
    outputs = [tmp_path / "map.mp4", tmp_path / "map.png"]
    found = deepvque.heatmap(source, frozen(source, 22, 20), model=model, fps=25, output=outputs)
    result = found.result
    (freeze,) = result.interruptions
    assert (freeze.kind, freeze.frame, freeze.seconds) == ("freeze", 22, pytest.approx(0.8))
    assert (result.picture_score, result.worst.frame) == (100, 22)
    assert np.flatnonzero(result.per_frame["score"] < 50).tolist() == list(range(22, 42))
    assert (found.regions[0].first_frame, found.regions[0].last_frame) == (22, 41)
    assert (np.diff(found.time) > 0).all()
    assert found.frame[found.distortion.any(axis=(1, 2))].tolist() == [31.5]


def test_a_range_that_starts_in_a_freeze_has_the_right_source(score, frames):
    result = score(frames[:60], frozen(frames[:60], 22, 20), start=30)
    assert result.picture_score == 100
    assert result.playback < 0.8


def test_peers_and_models_without_playback_keep_their_pairs(model, frames, tmp_path):
    source = write_clip(tmp_path / "source.mp4", frames[:50])
    distorted = write_clip(tmp_path / "bad.mp4", stalled(frozen(frames[:50], 10, 8), (30, 12)), crf=30)
    peers = Peers(("psnr_y",))
    plain = changed(model, playback=None, pooling=None)
    runner = Runner(threads=1, cache=tmp_path / "cache")
    for one in model, plain:  # the second finds the peer in the cache, but not the other's inputs
        (features,) = runner.run([Pair(source, distorted, {})], Wanted(one, peers=peers), lambda features: features)
        np.testing.assert_array_equal(features.inputs, measure(source, distorted, one).inputs)
        np.testing.assert_array_equal(
            features.peers["psnr_y"], measure(source, distorted, None, peers=peers).peers["psnr_y"]
        )
    result = deepvque.score(source, distorted, model=plain)
    assert (result.picture_score, result.playback, result.interruptions) == (result.score, 1, ())


def test_the_commands_report_both_parts(model, frames, command, tmp_path):
    save_model(model, tmp_path / "model")
    assert deepvque.load_model(tmp_path / "model").hash == model.hash != changed(model, pooling=None).hash
    write_clip(tmp_path / "a.mp4", frames[:40])
    write_clip(tmp_path / "b.mp4", stalled(frames[:40], (20, 25)))
    _, summary, _ = command("score", tmp_path / "a.mp4", tmp_path / "b.mp4", "--model", tmp_path / "model")
    assert "Pictures          100.00\nPlayback          keeps 84.0% of that: 1 stall (1.00 s)\n" in summary
    (tmp_path / "pairs.csv").write_text("reference,distorted\na.mp4,b.mp4\n")
    command("batch", tmp_path / "pairs.csv", "-o", tmp_path / "out.jsonl", "--model", tmp_path / "model")
    row = json.loads((tmp_path / "out.jsonl").read_text())
    assert (row["picture_score"], row["playback"]) == (100, pytest.approx(row["score"] / 100))


def test_playback_raises_a_score_where_lower_is_better(model, score, frames):
    regressor = replace(model.description.regressor, best=0, worst=80)
    dmos = changed(model, regressor=regressor, scale=Scale("DMOS", False), playback=replace(PLAYBACK, worst_score=80))
    result = score(frames[:40], stalled(frames[:40], (20, 25)), model=dmos)
    assert (result.picture_score, result.worst.frame) == (0, 20)
    assert result.score == pytest.approx(80 * (1 - result.playback))
    assert result.describe_playback() == "keeps 84.0% of their lead over the worst score: 1 stall (1.00 s)"


@pytest.mark.parametrize("column", ["mos", "dmos"])
def test_a_trained_model_keeps_playback_and_scores_what_was_fitted(model, tmp_path, column):
    rows = [f"reference,distorted,{column},content"]
    for content in range(3):
        source = moving_frames(20, **SIZE, seed=content)
        write_clip(tmp_path / f"{content}.mp4", source)
        for sigma, stall_frames in (2, 0), (8, 0), (25, 0), (2, 25):
            distorted = stalled(add_noise(source, np.linspace(0, sigma, 20)[:, None, None, None]), (10, stall_frames))
            path = write_clip(tmp_path / f"{content}-{sigma}-{stall_frames}.mp4", distorted)
            harm = sigma + stall_frames / 5
            rows.append(f"{content}.mp4,{path.name},{harm if column == 'dmos' else 50 - harm},{content}")
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    dataset, extraction = load_dataset(tmp_path / "manifest.csv"), Extraction(threads=1)
    report = train(dataset, tmp_path / "own", encoder=model, splits=1, extraction=extraction)
    own = deepvque.load_model(tmp_path / "own")
    assert (own.description.playback.judder, own.description.pooling) == (PLAYBACK.judder, None)
    results = [deepvque.score(item.reference, item.distorted, model=own) for item in dataset.items[:4]]
    assert [result.score for result in results] == pytest.approx([row.predicted for row in report.predictions[:4]])
    assert results[3].score == pytest.approx(dataset.items[3].human_score, abs=2)
    assert abs(results[3].score - results[0].score) > 2
    evaluated, _ = extraction.scores(dataset.items[:4], model, 3)
    assert evaluated[3] == deepvque.score(dataset.items[3].reference, dataset.items[3].distorted, model=model).score


def test_a_model_with_an_unknown_rule_is_refused(model, score, frames):
    with pytest.raises(deepvque.ModelError, match="cannot pool its scores: no pooling rule is called 'vote'"):
        score(frames, frames, model=changed(model, pooling=Pooling(0.5, "vote")))


def factor_of(holds, stalls=()):
    """`holds` has the frames for which each picture stays, at 25 fps, and `stalls` the seconds of each."""
    rows = np.tile(np.array(Showing(0.04, True, False, 300)), (sum(holds), 1))
    starts = np.cumsum(holds) - holds
    rows[starts] = Showing(0.04)
    for start, seconds in zip(starts, stalls, strict=False):
        rows = np.insert(rows, len(rows) - 2 * start, Showing(seconds, True, True, 300), axis=0)
    return Played(rows).factor(PLAYBACK)


@given(st.lists(st.floats(0.02, 30), min_size=1, max_size=6), st.floats(0.02, 5), st.integers(50, 2000))
def test_any_longer_stall_and_any_further_one_lower_the_factor(stalls, more, frames):
    factor = factor_of([1] * frames, stalls)
    assert 0 < factor_of([1] * frames, [stalls[0] + more, *stalls[1:]]) < factor < 1
    assert factor_of([1] * frames, [*stalls, more]) < factor


def test_an_uneven_rate_beats_a_lower_even_one():
    assert factor_of([1, 1, 1, 1, 1, 1, 1, 3] * 100) > factor_of([1, 2, 2] * 200)  # 20 and 15 fps


def test_any_longer_freeze_lowers_the_factor():
    factors = [factor_of([1] * (100 - count) + [count]) for count in range(1, 99)]
    assert (np.diff(factors) < 0).all()
    assert factors[-1] < 0.1


def test_a_film_minds_how_often_it_stalls():
    film = [1] * 180_000
    assert 0.995 < factor_of(film, [1]) < 1
    assert 0.6 < factor_of(film, [1] * 120) < 0.85


def pooled(model, damage, fps=25):
    """`damage` has a number for each frame: 0 is none, and 1 scores 20."""
    regressor = model.description.regressor
    sizes = np.geomspace(1e-6, 1e3, 2000)[:, None] * np.ones(regressor.input_count)
    bad = sizes[np.abs(regressor.predict(sizes) - 20).argmin()]
    inputs = np.outer(damage, bad)
    whole = float(regressor.predict(model.average(inputs)))
    return pooled_moments(model, regressor, inputs, np.full(len(inputs), 1 / fps)), whole


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_a_clip_within_a_moment_is_averaged_as_in_training(model, damage):
    score, whole = pooled(model, damage)
    assert score == pytest.approx(whole)


@given(st.lists(st.sampled_from([0, 0.01, 0.3, 1]), min_size=1, max_size=200), st.data())
def test_more_damage_in_any_frame_pools_lower(model, damage, data):
    worse = np.array(damage, float)
    worse[data.draw(st.integers(0, len(damage) - 1))] += 0.5
    assert pooled(model, worse)[0] < pooled(model, damage)[0] <= pooled(model, [0] * len(damage))[0] == 100


def test_flicker_counts_alike_at_every_phase(model):
    scores = [pooled(model, np.arange(250) % 8 == phase)[0] for phase in range(8)]
    assert max(scores) < min(80, min(scores) + 1)


def test_ruined_seconds_spoil_a_short_clip_and_not_a_film(model):
    for start in 0, 100, 200:
        damage = np.zeros(250)
        damage[start : start + 50] = 1
        assert pooled(model, damage)[0] < 80
    assert 99.5 < pooled(model, np.pad(damage, (0, 180_000)))[0] < 100


def test_skipping_a_frame_that_the_source_all_but_repeats_is_no_judder(score, frames):
    source = stalled(frames[:40], (20, 1))
    distorted = stalled(add_noise(frames[:40], 10), (20, 1))
    source[21] = add_noise(source[21], 0.7)
    assert score(source, distorted).playback == 1


def test_a_poor_encode_may_skip_a_frame_now_and_then_but_not_all_the_time(score, frames):
    source = np.clip(frames[[0] * 60] + (frames[:60, ::-1] - 128.0) / 8, 0, 255).astype(np.uint8)
    poor = add_noise(source, 30)
    skipping = frozen(frozen(frozen(poor, 10, 1), 20, 2), 45, 4)
    assert score(source, skipping).playback == 1
    assert score(source, poor[::2].repeat(2, axis=0)).playback < 0.97
    assert score(source, frozen(source, 10, 1)).playback < 1


def test_a_picture_that_mends_while_the_source_rests_is_judged_anew(model, frames, tmp_path):
    steady = stalled(frames[:20], (9, 50))
    damaged = steady.copy()
    damaged[15:30], damaged[30:60] = add_noise(frames[9], 12), add_noise(frames[9], 4)
    source = write_clip(tmp_path / "steady.mkv", frames[:20], codec="ffv1", fps=25)
    resting = ffmpeg(
        "-i",
        source,
        "-vf",
        "setpts=(N+50*gte(N\\,10))/25/TB",
        "-fps_mode",
        "vfr",
        "-c:v",
        "ffv1",
        tmp_path / "rests.mkv",
    )
    encode = write_clip(tmp_path / "encode.mkv", damaged, codec="ffv1", fps=25)
    features = measure(resting, encode, model)
    assert features.weight[features.inputs[:, 0] == features.inputs[:, 0].max()].sum() == pytest.approx(15)
