import json
import weakref
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import deepvque
from deepvque.features.cpu.extractor import CpuExtractor
from deepvque.features.extractor import Measurement
from deepvque.scoring import measuring, volumes
from deepvque.video import FramePair, Picture, Plane, paired
from tests.clips import add_noise, ffmpeg, moving_frames, write_clip

FRAMES = moving_frames(40, 96, 64)
PAPER = deepvque.load_model("paper")


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ladder")
    write_clip(folder / "source.mp4", FRAMES)
    write_clip(folder / "good.mp4", FRAMES, crf=18)
    write_clip(folder / "bad.mp4", FRAMES, crf=40)
    write_clip(folder / "small.mp4", FRAMES[:, ::2, ::2], crf=25)
    write_clip(folder / "slow.mp4", FRAMES[::2], crf=25, fps=12.5)
    write_clip(folder / "late.mp4", FRAMES[5:], crf=25)
    write_clip(folder / "short.mp4", FRAMES[:9], crf=25)
    whole = ffmpeg("-i", folder / "good.mp4", folder / "cut.y4m").read_bytes()
    (folder / "cut.y4m").write_bytes(whole[: len(whole) // 2])
    (folder / "text.mp4").write_text("not a video")
    return folder


def alone(reference, distorted, **options):
    try:
        return deepvque.score(reference, distorted, **options).to_json()
    except deepvque.InputError as error:
        return str(error)


@pytest.mark.parametrize(("threads", "at_once", "model"), [(1, 12, "default"), (8, 3, "paper")])
def test_each_rung_is_what_its_pair_gives_alone(clips, monkeypatch, threads, at_once, model):
    monkeypatch.setattr(measuring, "ENCODES_AT_ONCE", at_once)
    names = "good.mp4", "cut.y4m", "small.mp4", "text.mp4", "slow.mp4", "short.mp4", "late.mp4", "missing.mp4"
    encodes = [clips / name for name in names]
    rungs = deepvque.score_ladder(clips / "source.mp4", encodes, threads=threads, model=model)
    assert [bool(rung.result) for rung in rungs] == [True, False] * 4
    assert rungs[6].result.alignment.offset == -5
    wanted = [alone(clips / "source.mp4", encode, model=model) for encode in encodes]
    assert [rung.error or rung.result.to_json() for rung in rungs] == wanted


def test_a_reference_that_each_encode_converts_differently_is_not_confused(tmp_path):
    encodes = [write_clip(tmp_path / f"{tag}.mp4", FRAMES[:8], options={"colorspace": tag}) for tag in ("bt709", "fcc")]
    rungs = deepvque.score_ladder(FRAMES[:8], encodes)
    assert rungs[0].result.conversions != rungs[1].result.conversions
    assert [rung.result.to_json() for rung in rungs] == [alone(FRAMES[:8], encode) for encode in encodes]


def test_the_reference_is_decoded_and_encoded_once(clips, monkeypatch):
    opened, encoded = [], []
    read, encode = paired.read_frames, CpuExtractor.encode_reference
    monkeypatch.setattr(paired, "read_frames", lambda *given: opened.append(given[0].name) or read(*given))
    monkeypatch.setattr(CpuExtractor, "encode_reference", lambda *given: encoded.append(1) or encode(*given))
    deepvque.score_ladder(clips / "source.mp4", [clips / "good.mp4", clips / "bad.mp4"] * 2, model=PAPER)
    assert opened.count("source.mp4") == 1
    assert len(encoded) == len(FRAMES) / PAPER.description.architecture.volume_frames


def test_a_fast_encode_cannot_run_far_ahead_of_a_slow_one():
    read, leads = {"reference": 0, "slow": 0}, []

    def counted(name):
        for frame in moving_frames(200, 32, 32):
            read[name] += 1
            leads.append(read["reference"] - read["slow"])
            yield frame

    deepvque.score_ladder(counted("reference"), [counted("slow"), moving_frames(3, 32, 32)], model=PAPER)
    assert read["reference"] == 200
    assert max(leads) < 30


def test_large_frames_are_not_queued_for_measuring():
    class Samples(np.ndarray):
        nbytes = 2_500_000

    alive, counts = [], []

    def pairs():
        for index in range(24):
            plane = Plane(np.zeros((16, 16), np.uint8).view(Samples), 16)
            alive.append(weakref.ref(plane.samples))
            counts.append(sum(reference() is not None for reference in alive))
            yield FramePair(*[Picture(plane, plane, plane)] * 2, index, 0, index)

    class Stalled:
        """A pool whose work is done only when it is waited for."""

        def submit(self, *task):
            return self

        def done(self):
            return False

        def result(self):
            return [Measurement(np.ones(4), np.zeros(1), [], (16, 16))]

    volumes.Meter(list, 4, volumes.ONE_VOLUME, Stalled(), ahead=4).run(pairs(), [])
    assert max(counts) == 8  # two volumes of 60 MB, though the pool would take five


@settings(max_examples=60, derandomize=True)
@given(weights=st.lists(st.sampled_from([0.5, 1, 1, 3, 9]), min_size=1, max_size=20), length=st.integers(1, 8))
def test_observers_see_each_pair_once_with_its_own_measurement(weights, length):
    plane = Plane(np.zeros((16, 16), np.uint8), 16)
    picture = Picture(plane, plane, plane)
    pairs = [FramePair(picture, picture, index, 0, index, weight=weight) for index, weight in enumerate(weights)]
    seen = []

    def numbered(batch):
        return [Measurement(np.array([pair.index for pair in volume]), np.zeros(1), [], (16, 16)) for volume in batch]

    def observe(volume, measurement):
        seen.extend(zip((pair.index for pair in volume), measurement.ms_ssim, strict=True))

    volumes.Meter(numbered, length, volumes.ONE_VOLUME, None, ahead=0).run(pairs, [observe])
    assert seen == [(index, index) for index in range(len(weights))]


def test_the_command_prints_a_table_and_goes_on_after_a_bad_file(clips, command, tmp_path):
    odd = tmp_path / "$a_b$ <i>&.mp4"
    odd.write_bytes((clips / "bad.mp4").read_bytes())
    outputs = "--json", tmp_path / "o.json", "--csv", tmp_path / "o.csv", "--plot", tmp_path / "o.svg"
    encodes = clips / "small.mp4", clips / "text.mp4", odd
    code, printed, errors = command("score", clips / "source.mp4", *encodes, "--model", "paper", *outputs)
    lines = [json.loads(line) for line in (tmp_path / "o.json").read_text().splitlines()]
    _, small, text, _ = map(str.split, printed.splitlines())
    assert (code, errors.count("\n"), text[4]) == (1, 1, "failed")
    assert (small[1], small[4]) == ("48x32", f"{lines[0]['score']:.2f}")
    assert lines[1]["error"] in errors
    assert len((tmp_path / "o.csv").read_text().splitlines()) == 1 + 2 * len(FRAMES)
    assert {odd.name, "h264 48x32", "h264 96x64"} <= set(ElementTree.parse(tmp_path / "o.svg").getroot().itertext())


@pytest.mark.parametrize(("name", "start"), [("p.png", b"\x89PNG"), ("p.html", b"<!doctype html>")])
def test_the_gate_names_the_encode_that_fails_it(clips, command, tmp_path, name, start):
    encodes = clips / "source.mp4", clips / "bad.mp4"
    code, _, errors = command(
        "score", encodes[0], *encodes, "--model=paper", "--fail-below=99", "--plot", tmp_path / name
    )
    assert (code, "bad.mp4 is below 99" in errors, "source.mp4" in errors) == (3, True, False)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_the_bitrate_leaves_out_the_sound(clips, tmp_path):
    noisy = write_clip(tmp_path / "noisy.mp4", add_noise(FRAMES, 20))
    loud = ffmpeg(
        "-i", noisy, "-f", "lavfi", "-i", "sine=d=1.6", "-c:v", "copy", "-c:a", "pcm_f64le", tmp_path / "a.mkv"
    )
    for rung in deepvque.score_ladder(clips / "source.mp4", [noisy, loud], model=PAPER, frames=2):
        assert rung.bitrate == pytest.approx(8 * noisy.stat().st_size / 1.6, rel=0.02)


def test_raw_and_coded_encodes_share_a_ladder(clips):
    source, coded = clips / "source.mp4", clips / "good.mp4"
    raw = ffmpeg("-i", coded, clips / "good.yuv")
    one, other = deepvque.score_ladder(source, [coded, raw], size="96x64", frames=4)
    assert one.result.score == other.result.score
    assert all("not raw" in rung.error for rung in deepvque.score_ladder(source, [coded, coded], size="96x64"))
