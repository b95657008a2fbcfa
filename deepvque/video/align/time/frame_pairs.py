"""From matches of frames to the pairs of pictures that are scored."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from deepvque.video.align.matched_inputs import MatchedInputs
from deepvque.video.align.time.cuts import Cuts
from deepvque.video.align.time.screen import Match
from deepvque.video.align.time.timeline import Timeline
from deepvque.video.convert.pair_checks import PairedColours
from deepvque.video.geometry import scale_plane
from deepvque.video.picture import FramePair, OwnSource, Picture, Plane, Showing
from deepvque.video.report import NO_SOURCE, FrameList, Shown
from deepvque.video.workers import FrameWorkers

_FORGIVEN = 7 / 8  # of the way from the earlier frame; not all of it, or a mere blend would pass for identical


class _Made(NamedTuple):
    pair: FramePair | None  # None if it is the pair before
    pictures: tuple[Picture, Picture] | None  # its own, in the same colours but otherwise untouched
    added_seconds: float | None  # to the pair before, if the two become one


class FramePairs:
    def __init__(
        self,
        reference: Timeline,
        distorted: Timeline,
        matched: MatchedInputs,
        colours: PairedColours,
        workers: FrameWorkers,
    ) -> None:
        self._timelines = reference, distorted
        self._matched = matched
        self._colours = colours
        self._workers = workers
        self._last_noted = -1
        self.numbered: Literal[0, 1] = 1 if reference.source.is_picture else 0  # the input whose frames are counted
        self.shown = Shown()
        self.cuts = Cuts(reference.own_interval)
        self.damaged = FrameList(), FrameList()

    def of(self, matches: Iterator[Match]) -> Iterator[FramePair]:
        """Matches of the very same two pictures become one pair, so that doubling every frame changes nothing."""
        waiting: FramePair | None = None
        for made in self._workers.in_order(self._begun(matches)):
            if made.pictures:
                self._colours.see(*made.pictures)
            if waiting and made.added_seconds is not None:
                weight = waiting.weight + made.added_seconds / self._timelines[0].interval
                showing = waiting.showing._replace(seconds=waiting.showing.seconds + made.added_seconds)
                waiting = replace(made.pair or waiting, weight=weight, showing=showing, own_source=waiting.own_source)
                continue
            if waiting:
                yield waiting
            waiting = made.pair
        if waiting:
            yield waiting

    def _begun(self, matches: Iterator[Match]) -> Iterator[_Made | Future[_Made]]:
        reference, distorted = self._timelines
        may_merge = not any(line.source.is_picture for line in self._timelines)
        last: Match | None = None
        for match in matches:
            self._note(match)
            added_seconds = match.duration if last and may_merge and _are_one_pair(last, match) else None
            is_known = last and added_seconds is not None and last.reference is match.reference
            last = match
            if is_known:
                yield _Made(None, None, added_seconds)
                continue
            pictures = reference.picture(match.compared), distorted.picture(match.distorted)
            pair = self._pair_of(match, *pictures)
            recolour = self._colours.conversion(*pictures)
            following = reference.picture(match.leads_to) if match.leads_to else None
            if recolour or following or self._matched.framing:
                yield self._workers.begin(partial(self._finished, pair, recolour, following, added_seconds))
            else:
                yield _Made(pair, pictures, added_seconds)

    def _finished(
        self,
        pair: FramePair,
        recolour: Callable[[], Picture] | None,
        following: Picture | None,
        added_seconds: float | None,
    ) -> _Made:
        """The slow steps, which any thread may take."""
        source, own_source = pair.reference, pair.own_source
        coloured = recolour() if recolour else pair.distorted
        shown = self._matched.finish(source, coloured)
        if own_source:
            own_source = own_source._replace(distorted=self._matched.finish(own_source.reference, coloured))
        compared = _source_between(source, following, shown) if following else source
        pair = replace(pair, reference=compared, distorted=shown, own_source=own_source)
        return _Made(pair, (source, coloured), added_seconds)

    def _pair_of(self, match: Match, source: Picture, shown: Picture) -> FramePair:
        copy = match.copy
        own_source = OwnSource(copy.source, shown, copy.source_index, copy.is_held) if copy and copy.source else None
        numbered, crop = match[self.numbered], self._matched.normalisers[0].crop
        return FramePair(
            reference=source,
            distorted=shown,
            index=numbered.index,
            seconds=numbered.seconds + match.later_by,
            distorted_index=match.distorted.number,
            source_index=match.source.index if match.source else None,
            weight=match.duration / self._timelines[self.numbered].interval,
            stalled=match.stalled,
            reference_key=None if match.leads_to else match.compared.index,
            origin=(crop.left, crop.top) if crop else (0, 0),
            showing=copy.showing if copy else Showing(match.duration),
            own_source=own_source,
            cuts=self.cuts.known,
        )

    def _note(self, match: Match) -> None:
        frame, index = match.distorted, match[self.numbered].index
        source = match.source.index if match.source else NO_SOURCE
        self.shown.add(frame.number, frame.picture_key, source, self._timelines[1].played_at(frame), match.duration)
        self.cuts.see(match.reference)
        if match.reference.damaged:
            self.damaged[0].add(index)
        if frame.damaged and frame.number != self._last_noted:
            self.damaged[1].add(index)
        self._last_noted = frame.number


def _are_one_pair(earlier: Match, later: Match) -> bool:
    is_extra = earlier.reference is later.reference or earlier.compared is not earlier.reference
    has_one_reference = earlier.compared is later.compared and earlier.leads_to is later.leads_to
    is_one_moment = is_extra and has_one_reference and earlier.is_stalled == later.is_stalled
    return is_one_moment and earlier.distorted.picture_key == later.distorted.picture_key


def _source_between(before: Picture, after: Picture, shown: Picture) -> Picture:
    """For an interpolated picture. A sample may lie anywhere between the two frames', so the nearest is taken."""
    return before.with_planes(map(_plane_between, before.planes, after.planes, shown.planes))


def _plane_between(before: Plane, after: Plane, shown: Plane) -> Plane:
    start = before.samples[:, : before.width].astype(np.float32)
    ways = []
    for plane in (after, shown):
        samples = scale_plane(plane, before.width, before.height).samples[:, : before.width]
        way = samples * np.float32(plane.gain / before.gain)
        way += np.float32((plane.offset - before.offset) / before.gain)
        ways.append(np.subtract(way, start, out=way))
    whole_way, way = ways
    way.clip(np.minimum(whole_way, 0), np.maximum(whole_way, 0, out=whole_way), out=way)
    start += _FORGIVEN * way
    dtype = before.samples.dtype
    if dtype.kind == "u":
        np.rint(start, out=start).clip(0, np.iinfo(dtype).max, out=start)
    return replace(before, samples=start.astype(dtype))
