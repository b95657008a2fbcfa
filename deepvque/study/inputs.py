"""Joining the videos, their traces and their ratings into what a study needs, and naming what does not match."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from deepvque.errors import InputError, listed
from deepvque.files import as_utf8
from deepvque.peers import MAX_PSNR_DB
from deepvque.stats.correlation import MIN_VIDEOS
from deepvque.study.ratings import read_ratings
from deepvque.study.screening import Opinions, screen
from deepvque.study.traces import Series, Traces, log_files, read_logs, read_long_table
from deepvque.study.videos import NameMatcher, Video, choose_videos, has_dmos, rows_by_name, usual_scene_column
from deepvque.tables import Table, column_key, read_table
from deepvque.tables.human_scores import ScoreRange, refuse_stray_scores

if TYPE_CHECKING:
    from deepvque.study.computing import Computing

_LOWER_IS_BETTER = ("cambi", "feature_distance", "msad_y", "msad_u", "msad_v", "msad_avg")


class FrameScores(NamedTuple):
    scores: np.ndarray
    fps: float  # of the scores, which is less than the video's if a log skips frames


@dataclass(frozen=True)
class MetricTraces:
    name: str
    lower_is_better: bool
    psnr: bool
    traces: list[FrameScores]  # in the order of the videos


@dataclass(frozen=True)
class LeftOut:
    video: str
    reason: str


@dataclass(frozen=True)
class Inputs:
    videos: list[Video]  # each with its fps and MOS
    metrics: list[MetricTraces]
    screening: str | None
    opinions: Opinions | None  # with a row for each of `videos`
    left_out: list[LeftOut]
    notes: list[str]


def _table_of_videos(path: Path, scene_column: str | None, *, has_frames: bool) -> Table:
    named = [scene_column] if scene_column else []
    if has_frames:
        return read_table(path, required=["video", *named, "fps"])
    with suppress(InputError):
        return read_table(path, required=["reference", "distorted", *named])
    read_table(path, required=named)  # which says why, if the file cannot be read or lacks that column
    raise InputError(f"give --frames, or the columns reference and distorted in {path.name}")


class Sources:
    """The files of a study. Opening them checks the table of videos; `load` does the long work."""

    def __init__(
        self,
        videos: Path,
        *,
        frames: Path | None = None,
        ratings: Path | None = None,
        root: Path | None = None,
        scene_column: str | None = None,
        only: Sequence[str] = (),
        score_range: ScoreRange | None = None,
    ) -> None:
        self._path = videos
        self._frames = frames
        self._ratings = ratings
        self._folder = root or videos.parent
        self._score_range = score_range
        table = _table_of_videos(videos, scene_column, has_frames=frames is not None)
        self._is_dmos = has_dmos(table) and not ratings
        if not (ratings or self._is_dmos or "mos" in table.columns):
            raise InputError(f"give --ratings, or the column mos or dmos in {videos.name}")
        self._rows = rows_by_name(table)
        self._matcher = NameMatcher(self._rows, videos)
        self.videos = choose_videos(table, self._rows.values(), scene_column or usual_scene_column(table), only)
        for video in self.videos:
            if frames and video.fps is None:
                raise video.row.error("fps is empty")
        if not ratings:
            scored = [(video.row.origin, video.mos) for video in self.videos if video.mos is not None]
            column = "dmos" if self._is_dmos else "mos"
            refuse_stray_scores([mos for _, mos in scored], lambda at: f"{scored[at][0]}: {column}", score_range)
        self._tables = [videos, *([ratings] if ratings else [])]

    def files(self) -> list[Path]:
        """Everything that will be read."""
        if self._frames is None:
            return [*self._tables, *(path for video in self.videos for path in video.files(self._folder))]
        return [*self._tables, *(log_files(self._frames) if self._frames.is_dir() else [self._frames])]

    def load(
        self,
        *,
        metrics: Sequence[str] = (),
        lower_is_better: Sequence[str] = (),
        screening: str = "bt500",
        computing: "Computing | None" = None,
    ) -> Inputs:
        self._left_out: list[LeftOut] = []
        self._notes: list[str] = []
        videos = self.videos
        opinions = None
        if self._ratings:
            opinions, row_of = self._opinions(self._ratings, screening)
            videos = self._having(videos, row_of, "without ratings")
            mos = opinions.mos.tolist()
            ci = opinions.ci.tolist()
            videos = [replace(video, mos=mos[row_of[video.name]], ci=ci[row_of[video.name]]) for video in videos]
        scored = {video.name for video in videos if video.mos is not None and not math.isnan(video.mos)}
        videos = self._having(videos, scored, "without MOS")
        if self._is_dmos:
            videos = [replace(video, mos=-video.mos) for video in videos if video.mos is not None]
            self._notes.append("MOS here is the table's dmos with its sign turned, so that higher is better.")
        wanted = list(dict.fromkeys(map(column_key, metrics)))
        flagged = set(map(column_key, lower_is_better))
        if self._frames is None:
            if flagged:
                raise InputError("--lower-is-better is for --frames: the direction of a computed metric is known")
            from deepvque.study.computing import Computing, compute_traces  # late, for it loads the video stack

            traces = compute_traces(videos, self._folder, wanted, computing or Computing())
        elif self._frames.is_dir():
            traces = read_logs(self._frames, wanted, other_inputs=self._tables)
        else:
            traces = read_long_table(self._frames, wanted)
        self._notes += traces.notes
        traces.series = self._by_video(traces)
        videos = self._having(videos, traces.series, "without frames")
        videos = [replace(video, fps=traces.fps.get(video.name, video.fps)) for video in videos]
        if opinions:
            rows = [row_of[video.name] for video in videos]
            opinions = replace(opinions, ratings=opinions.ratings[rows], weights=opinions.weights[rows])
        found = self._metrics(videos, traces, flagged)
        notes = list(dict.fromkeys(map(as_utf8, self._notes)))
        return Inputs(videos, found, screening if opinions else None, opinions, self._left_out, notes)

    def _opinions(self, path: Path, screening: str) -> tuple[Opinions, dict[str, int]]:
        """Participants are screened on every video of the table, whichever of them the study takes."""
        ratings = read_ratings(path, list(self._rows), self._score_range)
        row_of: dict[str, int] = {}
        for row, (written, name) in enumerate(self._matched(ratings.videos, "rated").items()):
            if name and row_of.setdefault(name, row) != row:
                raise InputError(f"{path.name} names one video both {ratings.videos[row_of[name]]!r} and {written!r}")
        if not row_of:
            raise InputError(f"no video of {path.name} is in {self._path.name}; it has {listed(ratings.videos)}")
        opinions = screen(ratings.of_rows(list(row_of.values())), screening)
        self._notes += ratings.notes + opinions.notes
        return opinions, {name: row for row, name in enumerate(row_of)}

    def _by_video(self, traces: Traces) -> dict[str, dict[str, Series]]:
        """Several logs may each hold some of a video's metrics."""
        merged: dict[str, dict[str, Series]] = {}
        first_with: dict[tuple[str, str], str] = {}
        for written, name in self._matched(traces.series, "with frames").items():
            if name is None:
                continue
            for metric, series in traces.series[written].items():
                first = first_with.setdefault((name, metric), written)
                if first != written:
                    raise InputError(f"{first} and {written} both give {metric} of {name}; keep one, or use --metric")
                merged.setdefault(name, {})[metric] = series
        return merged

    def _matched(self, names: Iterable[str], state: str) -> dict[str, str | None]:
        found = {written: self._matcher.find(written) for written in names}
        self._leave_out([written for written in found if not found[written]], f"{state}, but not in {self._path.name}")
        return found

    def _having(self, videos: list[Video], names: Iterable[str], otherwise: str) -> list[Video]:
        present = set(names)
        self._leave_out([video.name for video in videos if video.name not in present], otherwise)
        kept = [video for video in videos if video.name in present]
        if len(kept) < MIN_VIDEOS:
            causes = " ".join(self._notes)
            raise InputError(f"a study needs {MIN_VIDEOS} videos or more, and this has {len(kept)}. {causes}".strip())
        return kept

    def _leave_out(self, names: list[str], reason: str) -> None:
        self._left_out += (LeftOut(as_utf8(name), as_utf8(reason)) for name in names)
        if names:
            self._notes.append(f"Left out, {reason}: {listed(names)}.")

    def _metrics(self, videos: list[Video], traces: Traces, flagged: set[str]) -> list[MetricTraces]:
        if unknown := sorted(flagged - set(traces.metrics)):
            raise InputError(f"--lower-is-better {unknown[0]} is not among the metrics: {', '.join(traces.metrics)}")
        lower = {*flagged, *traces.lower_is_better, *_LOWER_IS_BETTER}
        metrics = []
        for name in traces.metrics:
            if lacking := [video.name for video in videos if name not in traces.series[video.name]]:
                raise InputError(f"there is no {name} for {listed(lacking)}; choose the metrics with --metric")
            psnr = "psnr" in name
            if psnr and name in lower:
                raise InputError(f"{name} is a PSNR, so it cannot be lower-is-better")
            ordered = [self._in_order(video, name, traces.series[video.name][name], psnr) for video in videos]
            metrics.append(MetricTraces(name, name in lower, psnr, ordered))
        return metrics

    def _in_order(self, video: Video, metric: str, series: Series, psnr: bool) -> FrameScores:
        order = np.argsort(series.frames, kind="stable")
        frames = series.frames[order]
        scores = series.scores[order]
        steps = np.diff(frames)
        if not steps.all():
            raise InputError(f"{video.name} has frame {frames[steps.argmin()]:.0f} twice")
        if psnr and (scores > MAX_PSNR_DB).any():  # logs give an identical frame 60 dB, 72 or infinity
            scores = scores.clip(max=MAX_PSNR_DB)
            cap = f"{MAX_PSNR_DB:g} dB"
            self._notes.append(f"{metric} above {cap}, as of identical frames, counts as {cap}.")
        finite = np.isfinite(scores)
        if not finite.all():
            cause = f"{video.name} has no finite {metric} at frame {frames[finite.argmin()]:.0f}"
            raise InputError(f"{cause}; mend it, or choose other metrics with --metric")
        step = float(np.median(steps)) if len(steps) else 1
        if (steps != step).any():
            self._notes.append(f"{video.name} lacks frames after {frames[steps.argmax()]:.0f}; the gaps are closed up.")
        return FrameScores(scores, (video.fps or 0) / step)
