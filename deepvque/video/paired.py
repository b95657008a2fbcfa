"""The reader's two entry points: a pair of videos side by side, and one video alone."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self, Unpack

from deepvque.errors import InputError
from deepvque.video.align.fields.matching import match_fields
from deepvque.video.align.lookahead import side_by_side
from deepvque.video.align.matched_inputs import MatchedInputs
from deepvque.video.align.time.copies import Copies
from deepvque.video.align.time.frame_pairs import FramePairs
from deepvque.video.align.time.pairing import Pairing, until_settled
from deepvque.video.align.time.screen import Match
from deepvque.video.align.time.timeline import Timeline
from deepvque.video.convert.normalise import Normaliser
from deepvque.video.convert.pair_checks import PairedColours
from deepvque.video.frame import Header, Place
from deepvque.video.options import Crop, VideoOptions, parse_options
from deepvque.video.picture import FramePair, Picture
from deepvque.video.read.inputs import (
    DEFAULT_FPS,
    Input,
    inspect_inputs,
    refuse_unused_raw_options,
)
from deepvque.video.read.prefetching import Prefetched, Prefetcher
from deepvque.video.read.raw import with_own_pix_fmt
from deepvque.video.read.sources import Source, is_on_disk, name_of, path_of, read_frames
from deepvque.video.report import Alignment, InputInfo, Notes, PairReport
from deepvque.video.tags import Colour
from deepvque.video.workers import FrameWorkers

if TYPE_CHECKING:
    from deepvque.video.align.time.resuming import Resumption


# The reference frames before --start that must confirm the alignment. Longer runs are for a video that rests there.
RUN_IN_FRAMES = 48, 240, 1200


class SharedReference(NamedTuple):
    """One pair's place at a reference that is decoded once for several."""

    header: Header
    frames: Prefetched
    later_frames: Prefetched  # from the first run-in on, for the pairs that seek
    any_encode_is_raw: bool  # then --size has a use, if not in this pair
    threads: int  # the pair's share


def share_reference(
    reference: Source, pairs: int, threads: int, options: VideoOptions, *, any_encode_is_raw: bool
) -> list[SharedReference]:
    """One for each of the pairs. Each is read on a thread of its own, or stopped: they wait for each other."""
    header, settings = Header(name_of(reference, "reference")), parse_options(options).reference
    first, later = (Prefetcher(threads, readers=pairs, share=0.75, in_batches=is_on_disk(reference)) for _ in range(2))
    first.start(partial(read_frames, reference, header, settings, threads))
    share = max(2 * threads // (pairs + 1), 1)  # so that each decoder gets what one of a lone pair would of these
    readers = zip(first.readers, later.readers, strict=True)
    return [SharedReference(header, *frames, any_encode_is_raw, share) for frames in readers]


class PairedVideos:
    """A context manager that decodes both inputs on threads. Iterate over it once, then read `report`.

    With `follows_playback`, the same pairs also have their `showing` and `own_source`.
    """

    def __init__(
        self,
        reference: Source,
        distorted: Source,
        *,
        threads: int = 1,
        shared: SharedReference | None = None,
        follows_playback: bool = False,
        **options: Unpack[VideoOptions],
    ) -> None:
        self._shared = shared
        self._follows_playback = follows_playback
        self._with_copy: Callable[[Match], Match] = lambda match: match
        names = name_of(reference, "reference"), name_of(distorted, "distorted")
        self._settings = parse_options(with_own_pix_fmt(options, *names))
        self._sides = self._settings.reference, self._settings.distorted
        self._sources = reference, distorted
        reference_header = shared.header if shared else Header(name_of(reference, "reference"))
        self._headers = reference_header, Header(name_of(distorted, "distorted"))
        self._threads = shared.threads if shared else max(threads, 1)
        self._notes = Notes()
        self._pairing: Pairing | None = None
        self._decoded: list[Prefetched] = []
        self._timelines: list[Timeline] = []
        self._cleanup = ExitStack()
        if _is_one_stream(reference, distorted):
            raise InputError(f"{self._headers[0].name} can be read only once, so it cannot be both inputs; use a file")

    def __enter__(self) -> Self:
        self.workers = self._cleanup.enter_context(closing(FrameWorkers(self._threads)))
        self._open(self._shared and self._shared.frames)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop_sharing_later_frames()
        self._stop_decoding()
        self._cleanup.close()

    def _open(self, shared: Prefetched | None) -> None:
        self._decode(shared, self._headers, (None, None))
        frames = side_by_side(*self._decoded) if all(map(_is_piped, self._sources)) else self._decoded
        self._inputs = list(map(Input, frames, self._headers, self._sides))

    def _decode(self, shared: Prefetched | None, headers: Iterable[Header], places: Iterable[Place | None]) -> None:
        """In place of any earlier decoders. `shared` is the reference's."""
        self._stop_decoding()
        for source, header, settings, place in zip(self._sources, headers, self._sides, places, strict=True):
            if shared and settings.role == "reference":
                decoded, threads = shared, shared.producer.threads
            else:
                # The other encodes keep the cores busy, so a long queue would only cost memory.
                share, threads = 0.25 if self._shared else 1, self._threads
                (decoded,) = Prefetcher(threads, share=share, in_batches=is_on_disk(source)).readers
            decoded.producer.start(partial(read_frames, source, header, settings, threads, place))
            self._cleanup.callback(decoded.producer.wait)
            self._decoded.append(decoded)

    def _stop_decoding(self) -> None:
        while self._decoded:
            self._decoded.pop().stop()
        for line in self._timelines:
            line.close()

    def _stop_sharing_later_frames(self) -> None:
        if self._shared:
            self._shared.later_frames.stop()

    @property
    def expected_frames(self) -> int | None:
        """An estimate for a progress bar. It improves once the first pair has arrived."""
        total = self._headers[0].frames
        left = max(total - (self._settings.start or 0), 1) if total else None
        return min(filter(None, (left, self._settings.frames)), default=None)

    @property
    def reference_form(self) -> Hashable:
        """What the distorted video decides about the reference's pictures. Known once the first pair has arrived."""
        return self._normalisers[0].form

    @property
    def ignored(self) -> tuple[Crop, ...]:
        """The areas of the pictures that are grey in both. Known once the first pair has arrived."""
        return self._normalisers[0].ignored

    @property
    def scored_share(self) -> float:
        """Of each picture, beside the areas that are ignored. Known once the first pair has arrived."""
        return self._matched.scored_share

    @property
    def colour(self) -> Colour:
        """That of all the pictures of both inputs. Known once the first pair has arrived."""
        return self._normalisers[0].colouring.target

    def __iter__(self) -> Iterator[FramePair]:
        matches = self._near_the_start(self._from_the_first_frames())
        if not (self._shared and self._shared.later_frames in self._decoded):
            self._stop_sharing_later_frames()
        reference, distorted = self._timelines
        self._pairs = FramePairs(reference, distorted, self._matched, self._colours, self.workers)
        yield from self._pairs.of(self._in_range(matches))

    def _from_the_first_frames(self) -> Iterator[Match]:
        inspect_inputs(*self._inputs)
        if not (self._shared and self._shared.any_encode_is_raw):
            refuse_unused_raw_options(*self._inputs)
        inputs = self._with_fields_matched(self._inputs)
        self._headers = inputs[0].header, inputs[1].header  # they count the new frames after a change of rate
        self._matched = MatchedInputs(*inputs, self._settings, self._notes)
        self._normalisers = self._matched.normalisers
        self._colours = PairedColours(self._normalisers[0].colouring, self._normalisers[1].colouring)
        # An input that states no rate takes its partner's.
        rates = [source.fps or other.fps or DEFAULT_FPS for source, other in zip(inputs, inputs[::-1], strict=True)]
        return self._matches(map(Timeline, self._normalisers, [1 / rate for rate in rates]))

    def _with_fields_matched(self, inputs: list[Input]) -> tuple[Input, Input]:
        return match_fields(inputs[0], inputs[1], self._settings, self._notes, self.workers.count)

    def _matches(self, timelines: Iterable[Timeline], head: Pairing | None = None) -> Iterator[Match]:
        reference, distorted = self._timelines = list(timelines)
        for normaliser, decoded in zip(self._normalisers, self._decoded, strict=True):
            normaliser.work_ahead(self.workers, decoded.upcoming)
        if reference.source.is_picture or distorted.source.is_picture:
            return _against_a_picture(reference, distorted)
        self._pairing = Pairing(reference, distorted, self._settings, self._notes, head)
        if self._follows_playback:
            self._with_copy = Copies(reference, distorted)
        return map(self._with_copy, self._pairing.matches())

    def _near_the_start(self, matches: Iterator[Match]) -> Iterator[Match]:
        """These matches, or others that leave out most of those before --start, and are the same from there on."""
        head, start = self._pairing, self._settings.start or 0
        reference, distorted = (path_of(source) if is_on_disk(source) else None for source in self._sources)
        last_of_head = start - 2 * RUN_IN_FRAMES[0]  # from a later frame, reading on is as fast
        if not (head and reference and distorted and last_of_head > 0):
            return matches
        from deepvque.video.align.time.resuming import Resumer

        is_settled, matches = until_settled(head, matches, last_of_head)
        resumer = Resumer.of(head, (reference, distorted), start) if is_settled and self._has_plain_fields() else None
        numbers = (
            [start - frames for frames in RUN_IN_FRAMES if start - frames > head.latest[0].index] if resumer else []
        )
        if not resumer or not resumer.at(numbers[0]):
            return matches
        notes = dict(self._notes.conversions), dict(self._notes.warnings)
        for number in numbers:
            shared = self._shared.later_frames if self._shared and number == numbers[0] else None
            is_settled, matches = self._run_in(head, resumer.at(number), shared)
            if is_settled:
                return matches
            self._notes.conversions, self._notes.warnings = map(dict, notes)
            if is_settled is False:
                break
        self._notes = Notes()
        self._headers = Header(self._headers[0].name), Header(self._headers[1].name)
        self._open(None)
        return self._from_the_first_frames()

    def _run_in(
        self, head: Pairing, resumptions: "tuple[Resumption, Resumption] | None", shared: Prefetched | None
    ) -> tuple[bool | None, Iterator[Match]]:
        """Whether the frames from there to --start confirm the head's alignment, and the matches that are left."""
        if not resumptions:
            return False, iter(())
        self._decode(shared, [Header(header.name) for header in self._headers], [each.place for each in resumptions])
        try:
            numbers = [each.place.number for each in resumptions]
            inputs = self._with_fields_matched(list(map(Input.from_number, self._inputs, numbers, self._decoded)))
            for normaliser, source in zip(self._normalisers, inputs, strict=True):
                normaliser.resume(source)
            matches = self._matches(map(Timeline.resumed, head.timelines, [each.entry for each in resumptions]), head)
            assert self._pairing
            is_settled, matches = until_settled(self._pairing, matches, self._settings.start or 0)
        except InputError:  # reading from the first frames tells whether it matters
            return False, iter(())
        return is_settled and self._has_plain_fields(), matches

    def _has_plain_fields(self) -> bool:
        reference, distorted = (normaliser.source for normaliser in self._normalisers)
        is_rearranged = reference.rearranged or distorted.rearranged
        return not is_rearranged and reference.format.interlaced == distorted.format.interlaced

    def _in_range(self, matches: Iterator[Match]) -> Iterator[Match]:
        """Apply --start and --frames, which count reference frames, unless the reference is a picture."""
        start, wanted, numbered = self._settings.start, self._settings.frames, self._pairs.numbered
        name = self._headers[numbered].name
        count, index = 0, None
        for match in matches:
            is_new = match[numbered].index != index
            index = match[numbered].index
            if index < (start or 0):
                continue
            if not count and start is not None and index > start and not self._settings.shortest:
                raise InputError(f"frame {start} of {name} has no counterpart after the offset; use --start {index}")
            count += is_new
            yield match
            if count == wanted:
                yield from map(self._with_copy, self._pairing.stop()) if self._pairing else ()
                return
        if index is None:
            raise InputError(f"no frame of {name} has a counterpart in the other input; check --offset")
        if not count:
            raise InputError(f"--start {start} is past the end of {name}: the last frame to compare is {index}")
        if wanted and not self._settings.shortest:
            raise InputError(f"--frames {wanted} is too many: {name} has {count} to compare; --shortest scores those")

    @property
    def report(self) -> PairReport:
        infos, warnings = [], [*self._notes.warnings, *self._colours.warnings()]
        for normaliser, damaged in zip(self._normalisers, self._pairs.damaged, strict=True):
            source = normaliser.source
            fps = None if source.is_picture else source.stored_fps
            stored = *normaliser.shape.size, fps, source.format.pix_fmt
            infos.append(InputInfo(source.name, *stored, damaged.count, source.header.timecode, source.header.codec))
            if source.header.starts_undecodable:
                warnings.append(
                    f"{source.name} begins with frames that cannot be decoded, as after packet loss or a cut "
                    "between keyframes; they are left out, so the score does not show them"
                )
            if damaged.count:
                warnings.append(
                    f"{source.name} is damaged, with decoding errors or lost packets at {damaged}; "
                    "it is scored as a player would show it"
                )
        if self._pairing:
            alignment = self._pairing.alignment()
            warnings += self._pairing.warnings()
        else:
            both_pictures = all(normaliser.source.is_picture for normaliser in self._normalisers)
            alignment = Alignment("order" if both_pictures else "picture")
        conversions = (*self._notes.conversions, *self._colours.conversions())
        shown, cuts = self._pairs.shown, self._pairs.cuts.so_far()
        return PairReport(infos[0], infos[1], conversions, alignment, tuple(warnings), shown, cuts, self.scored_share)


def read_pictures(source: Source, **options: Unpack[VideoOptions]) -> Iterator[Picture]:
    """One input's pictures, read as a reference is, on the calling thread."""
    settings = parse_options(options)
    header = Header(name_of(source, "input"))
    with ExitStack() as cleanup:
        decoded = cleanup.enter_context(closing(read_frames(source, header, settings.reference, threads=1)))
        video = Input(decoded, header, settings.reference)
        inspect_inputs(video)
        refuse_unused_raw_options(video)
        normalise, start = Normaliser(video, Notes()), settings.start or 0
        if start > RUN_IN_FRAMES[0]:
            video = _entered(source, video, start, cleanup) or video
        skipped = start - video.first_number
        yield from map(normalise, islice(video, skipped, settings.frames and skipped + settings.frames))


def _entered(source: Source, video: Input, number: int, cleanup: ExitStack) -> Input | None:
    """The inspected video from this frame on, unless only decoding can find it."""
    from deepvque.video.read.seeking import frame_table

    path = path_of(source) if is_on_disk(source) else None
    table = path and frame_table(path, video, lambda reached, _: reached >= number)
    if not table or table.length <= number:
        return None
    frames = read_frames(source, Header(video.name), video.settings, 1, table.place(number))
    try:
        return video.from_number(number, cleanup.enter_context(closing(frames)))
    except InputError:
        return None


def _against_a_picture(reference: Timeline, distorted: Timeline) -> Iterator[Match]:
    """A picture is a static video, as long as its partner."""
    still, video = (reference, distorted) if reference.source.is_picture else (distorted, reference)
    picture, index = still.at(0), 0
    while picture and (frame := video.at(index)):
        video.release_before(index)
        video.at(index + 1)  # which ends its time on screen
        source, shown = (picture, frame) if still is reference else (frame, picture)
        yield Match(source, shown, source, source, frame.on_screen)
        index += 1
    if video.failure:
        raise video.failure


def _is_piped(source: Source) -> bool:
    """Whether reading it may have to wait until the other input has been read."""
    if isinstance(source, str | os.PathLike):
        return source == "-" or Path(source).is_fifo()
    return hasattr(source, "read") and not (hasattr(source, "seekable") and source.seekable())


def _is_one_stream(reference: Source, distorted: Source) -> bool:
    if isinstance(reference, str | os.PathLike) and isinstance(distorted, str | os.PathLike):
        path = os.fspath(reference)
        return path == os.fspath(distorted) and (path == "-" or Path(path).is_fifo())
    return reference is distorted and (hasattr(reference, "read") or isinstance(reference, Iterator))
