"""Tiny stand-ins for the viewing tests that playback and pooling are fitted to."""

from itertools import product

import numpy as np
import pandas as pd

from deepvque.model.timing import Judder, Waiting
from deepvque.scoring.playback import OPENING_SHARE, as_a_pause, judder_factor, waiting_factor

JUDDER = Judder(weight=3, exponent=0.7, half_motion=8)
WAITING = Waiting(weight=4, onset_seconds=2, added_seconds=120)
FAST = 1e4  # a motion at which judder costs in full
QUALITIES = (10, 30, 55, 75, 95)


def write_rated_playback(folder):
    """It replaces `traces/avt_uhd1` with one that also serves `write_rated_encodes`, so call it after that."""
    tests = folder / "viewing_tests"
    tests.mkdir(parents=True, exist_ok=True)
    _write_rates(tests)
    _write_sessions(tests)
    _write_avt(folder / "traces" / "avt_uhd1")
    _write_netflix(folder / "traces" / "live_nflx")


def _judder(source_fps, fps):
    return judder_factor(JUDDER, 1 / source_fps, 1 / fps, FAST)


def _write_rates(tests):
    hfr = [("run", 100 - vmaf, fps, vmaf * _judder(120, fps)) for vmaf, fps in product(QUALITIES, (24, 60, 120))]
    pd.DataFrame(hfr, columns=["content", "crf", "fps", "mos"]).to_csv(tests / "frame_rate_live_hfr.csv")
    etri = [
        (f"a_q_{100 - vmaf}", ratio, vmaf * _judder(60, 60 * ratio)) for vmaf, ratio in product(QUALITIES, (0.5, 1))
    ]
    table = pd.DataFrame(etri, columns=["name", "processedFrameRateRatio", "mos"])
    table = table.assign(content="a", sourceFrameRate=60, processedSpatialResolution=1080)
    table.to_csv(tests / "frame_rate_etri_live.csv")


def _write_sessions(tests):
    """Two chunks of four seconds each. Test I has stalls, and test II lower rates."""
    kinds = [("I", 30, stalls) for stalls in ((0, 0), (0, 1), (0, 6), (1, 1))] + [
        ("II", fps, (0, 0)) for fps in (5, 30)
    ]
    sessions, chunks = [], []
    for number, (vmaf, (test, fps, stalls)) in enumerate(product(QUALITIES, kinds)):
        pauses = np.array([as_a_pause(stalls[0]), stalls[1]])
        mos = vmaf * _judder(30, fps) * waiting_factor(WAITING, pauses, 8, np.array([OPENING_SHARE, 1]))
        sessions.append((number, test, "hdtv", vmaf, mos))
        chunks += [(number, chunk, 4, stall, fps, vmaf, mos) for chunk, stall in enumerate(stalls)]
    columns = ["session", "test", "device", "content", "mos"]
    pd.DataFrame(sessions, columns=columns).to_csv(tests / "streaming_sessions.csv")
    columns = ["session", "chunk", "chunk_duration", "rebuffering_duration", "framerate", "vmaf", "chunk_mos"]
    pd.DataFrame(chunks, columns=columns).to_csv(tests / "streaming_chunks.csv.gz")


def _write_avt(folder):
    videos, traces = [], []
    for vmaf, (test, fps) in product(QUALITIES, [(1, 60), (4, 60), (4, 15)]):
        mos = 1 + vmaf / 24 * _judder(60, fps)
        videos.append({"test": test, "coded_fps": fps, "condition": f"{vmaf}kbps_720p", "mos": mos})
        is_held = np.arange(40) % (60 // fps) > 0
        traces.append({"vmaf": vmaf, "psnr": np.where(is_held, 8, 40)})
    table = pd.DataFrame(videos)
    _write_traces(folder, table.assign(fps=60, scene_in_test=table["test"]), traces)


def _write_netflix(folder):
    videos, traces = [], []
    for vmaf, count in product(QUALITIES, (0, 1, 2)):
        mos = vmaf * waiting_factor(WAITING, np.full(count, 3.0), 10)
        videos.append({"n_stalls": count, "stall_s": 3 * count, "mos": mos})
        traces.append({"vmaf": vmaf, "psnr": np.full(40, 40)})
    _write_traces(folder, pd.DataFrame(videos).assign(fps=4, scene="park"), traces)


def _write_traces(folder, videos, traces):
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"v{number}" for number in videos.index]
    videos.assign(video=names).to_csv(folder / "videos.csv", index=False)
    frames = [
        pd.DataFrame(trace).assign(video=name, frame=range(40)) for name, trace in zip(names, traces, strict=True)
    ]
    pd.concat(frames).to_csv(folder / "frames.csv.gz", index=False)
