"""Viewers' scores of videos that play badly or change in quality, with a stand-in for the score of their pictures."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deepvque.scoring.moments import STEPS_A_MOMENT
from deepvque.study.inputs import FrameScores, Sources
from deepvque.study.videos import Video
from deepvque.tables import Row, read_table

MOMENT_SECONDS = 0.5  # holds a whole cycle of flicker that strikes one frame in eight, from 16 fps up
STEPS_A_SECOND = round(STEPS_A_MOMENT / MOMENT_SECONDS)
ORDINARY_TEST = "AVT-VQDB-UHD-1"  # of plain encodes; the other streams were made to change in quality
_LOWEST_OF_FIVE = 1  # the other tests' scales begin at 0
_PEAK_LEVEL = 255
_CYCLE_FRAMES = 20  # after which the pictures of 15, 24 and 30 fps all meet those of 60 fps again
_FULL_MOTION = 1e9  # for tests that say nothing of their sources' motion; they chose sources that move


@dataclass(frozen=True)
class Stream:
    """A video at its source's rate. VMAF stands in for the score of each moment."""

    test: str
    session: str  # each has viewers, and so a scale, of its own
    video: Video
    vmaf: FrameScores
    stalls: tuple[float, ...]  # the seconds of each
    opening_seconds: float = 0.0  # of waiting before the first picture, which is not among the stalls

    @property
    def mos(self) -> float:
        return self.video.row.number("mos")

    @property
    def waits(self) -> bool:
        return bool(self.stalls or self.opening_seconds)


class RatedRate(NamedTuple):
    """A video that may be at a lower rate than its source."""

    test: str
    mos: float
    pictures: float  # the MOS of like pictures at the source's rate
    source_fps: float
    fps: float
    motion: float = _FULL_MOTION  # the mean squared change of the source that a picture misses before the next
    session: str = ""


class ViewingTests(NamedTuple):
    streams: list[Stream]
    rates: list[RatedRate]


def load_viewing_tests(data: Path) -> ViewingTests:
    tables = data / "viewing_tests"
    sessions = list(_sessions(tables))
    avt = list(_traced(data / "traces" / "avt_uhd1", "scene_in_test"))
    streams = [*_waterloo_streams(sessions), *_netflix_streams(data / "traces" / "live_nflx"), *_avt_streams(avt)]
    rates = [*_live_hfr_rates(tables), *_etri_rates(tables), *_waterloo_rates(sessions), *_avt_rates(avt)]
    return ViewingTests(streams, rates)


class _Session(NamedTuple):
    row: Row
    chunks: list[Row]


class _Traced(NamedTuple):
    video: Video
    vmaf: FrameScores
    psnr: FrameScores


def _sessions(tables: Path) -> Iterator[_Session]:
    rows = {row.text("session"): row for row in read_table(tables / "streaming_sessions.csv", required=["mos"])}
    chunks = read_table(tables / "streaming_chunks.csv.gz", required=["session", "vmaf"])
    for name, its_chunks in groupby(chunks, key=lambda chunk: chunk.text("session")):
        yield _Session(rows[name], list(its_chunks))


def _traced(folder: Path, scene_column: str) -> Iterator[_Traced]:
    sources = Sources(folder / "videos.csv", frames=folder / "frames.csv.gz", scene_column=scene_column)
    inputs = sources.load(metrics=["vmaf", "psnr"])
    return map(_Traced, inputs.videos, *(metric.traces for metric in inputs.metrics))


def _in_moments(trace: FrameScores) -> FrameScores:
    frames = round(MOMENT_SECONDS * trace.fps)
    sliding = np.convolve(trace.scores, np.ones(frames) / frames, "valid")
    centres = np.arange(0, len(trace.scores), trace.fps / STEPS_A_SECOND)
    return FrameScores(np.interp(centres - frames / 2, np.arange(len(sliding)), sliding), STEPS_A_SECOND)


def _source_rates(sessions: Iterable[_Session]) -> dict[tuple[str, str], float]:
    rates: dict[tuple[str, str], float] = defaultdict(float)
    for row, chunks in sessions:
        source = row.text("test"), row.text("content")
        rates[source] = max(rates[source], *(chunk.number("framerate") for chunk in chunks))
    return rates


def _waterloo_streams(sessions: list[_Session]) -> Iterator[Stream]:
    """Without those that drop to a lower rate, whose VMAF is not of their pictures alone."""
    source_rates = _source_rates(sessions)
    for row, chunks in sessions:
        test, device, content = row.text("test"), row.text("device"), row.text("content")
        if any(chunk.number("framerate") < source_rates[test, content] for chunk in chunks):
            continue
        steps = [round(chunk.number("chunk_duration") * STEPS_A_SECOND) for chunk in chunks]
        vmaf = FrameScores(np.repeat([chunk.number("vmaf") for chunk in chunks], steps), STEPS_A_SECOND)
        opening_seconds, *waits = (chunk.number("rebuffering_duration") for chunk in chunks)
        video = Video(row.text("session"), f"{test} {device} {content}", content, None, row.number("mos"), None, row)
        yield Stream(f"Waterloo SQoE-{test}", device, video, vmaf, tuple(filter(None, waits)), opening_seconds)


def _netflix_streams(folder: Path) -> Iterator[Stream]:
    for video, vmaf, _ in _traced(folder, "scene"):
        count = int(video.row.number("n_stalls"))
        stalls = tuple(video.row.number("stall_s") / count for _ in range(count))
        yield Stream("LIVE-Netflix", "phone", video, _in_moments(vmaf), stalls)


def _is_at_lower_rate(video: Video) -> bool:
    return round(video.row.number("coded_fps")) < round(video.row.number("fps"))


def _avt_streams(traced: list[_Traced]) -> Iterator[Stream]:
    with_lower_rates = {video.row.text("test") for video, _, _ in traced if _is_at_lower_rate(video)}
    for video, vmaf, _ in traced:
        if video.row.text("test") not in with_lower_rates:
            yield Stream(ORDINARY_TEST, video.row.text("test"), video, _in_moments(vmaf), ())


class _Encode(NamedTuple):
    source: tuple[str, ...]  # what it shares with the encodes that it is compared with
    quantiser: float
    fps: float
    mos: float
    motion: float = _FULL_MOTION


def _against_the_full_rate(test: str, encodes: list[_Encode]) -> Iterator[RatedRate]:
    """Pictures are taken to be as good as those of the same quantiser at the highest rate."""
    by_source = defaultdict(list)
    for encode in sorted(encodes):
        by_source[encode.source].append(encode)
    for alike in by_source.values():
        source_fps = max(encode.fps for encode in alike)
        quantisers, scores = np.transpose([(one.quantiser, one.mos) for one in alike if one.fps == source_fps])
        for encode in alike:
            if quantisers[0] <= encode.quantiser <= quantisers[-1]:
                pictures = float(np.interp(encode.quantiser, quantisers, scores))
                yield RatedRate(test, encode.mos, pictures, source_fps, encode.fps, encode.motion)


def _avt_rates(traced: list[_Traced]) -> Iterator[RatedRate]:
    """The encodes that differ only in their rate. Their logs have every source frame, and so show what is missed."""
    by_source = defaultdict(list)
    for video, _, psnr in traced:
        bitrate, lines, *_ = video.row.text("condition").split("_")
        whole_cycles = psnr.scores[: len(psnr.scores) // _CYCLE_FRAMES * _CYCLE_FRAMES].reshape(-1, _CYCLE_FRAMES)
        error_by_phase = _PEAK_LEVEL**2 / 10 ** (np.median(whole_cycles, axis=0) / 10)
        source = video.scene, bitrate, lines
        mos = video.row.number("mos") - _LOWEST_OF_FIVE
        by_source[source].append(_Encode(source, 0, video.row.number("coded_fps"), mos, np.ptp(error_by_phase)))
    at_two_rates = [alike for alike in by_source.values() if len({encode.fps for encode in alike}) > 1]
    return _against_the_full_rate(ORDINARY_TEST, [encode for alike in at_two_rates for encode in alike])


def _live_hfr_rates(tables: Path) -> Iterator[RatedRate]:
    rows = read_table(tables / "frame_rate_live_hfr.csv", required=["content", "crf", "fps", "mos"])
    encodes = [_Encode((row.text("content"),), row.number("crf"), row.number("fps"), row.number("mos")) for row in rows]
    return _against_the_full_rate("LIVE-YT-HFR", encodes)


def _etri_rates(tables: Path) -> Iterator[RatedRate]:
    encodes = []
    for row in read_table(tables / "frame_rate_etri_live.csv", required=["name", "content", "mos"]):
        _, has_quantiser, quantiser = row.text("name").rpartition("_q_")
        if has_quantiser:  # the sources have none
            source = row.text("content"), row.text("processedspatialresolution")
            fps = row.number("sourceframerate") * row.number("processedframerateratio")
            encodes.append(_Encode(source, float(quantiser), fps, row.number("mos")))
    return _against_the_full_rate("ETRI-LIVE", encodes)


def _waterloo_rates(sessions: list[_Session]) -> Iterator[RatedRate]:
    """Test II also had each chunk rated alone. Its lower rates have the best of the three qualities."""
    best: dict[tuple[str, str, float], float] = defaultdict(float)
    for row, chunks in sessions:
        for chunk in chunks if row.text("test") == "II" else ():
            key = row.text("content"), chunk.text("chunk"), chunk.number("framerate")
            best[key] = max(best[key], chunk.number("chunk_mos"))
    encodes = [_Encode((content, chunk), 0, fps, mos) for (content, chunk, fps), mos in best.items()]
    return _against_the_full_rate("Waterloo SQoE-II", encodes)
