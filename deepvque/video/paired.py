"""The reader's two entry points: a pair of videos side by side, and one video alone."""

import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self, Unpack

from deepvque.errors import InputError
from deepvque.video.align.fields.matching import match_fields
from deepvque.video.align.lookahead import side_by_side
from deepvque.video.align.matched_inputs import MatchedInputs
from deepvque.video.align.time.copies import Copies
from deepvque.video.align.time.frame_pairs import FramePairs
from deepvque.video.align.time.pairing import Pairing
from deepvque.video.align.time.screen import Match
from deepvque.video.align.time.timeline import Timeline
from deepvque.video.convert.normalise import Normaliser
from deepvque.video.convert.pair_checks import PairedColours
from deepvque.video.frame import Header
from deepvque.video.options import Crop, InputSettings, VideoOptions, parse_options
from deepvque.video.picture import FramePair, Picture
from deepvque.video.read.inputs import (
    DEFAULT_FPS,
    Input,
    inspect_inputs,
    refuse_unused_raw_options,
)
from deepvque.video.read.prefetching import Prefetched, Prefetcher
from deepvque.video.read.raw import with_own_pix_fmt
from deepvque.video.read.sources import Source, is_on_disk, name_of, read_frames
from deepvque.video.report import Alignment, InputInfo, Notes, PairReport
from deepvque.video.tags import Colour
from deepvque.video.workers import Workers, share_of


class SharedReference(NamedTuple):
    """One pair's place at a reference that is decoded once for several."""

    header: Header
    frames: Prefetched
    any_encode_is_raw: bool  # then --size has a use, if not in this pair
    threads: int  # the pair's share


def share_reference(
    reference: Source, pairs: int, threads: int, options: VideoOptions, *, any_encode_is_raw: bool
) -> list[SharedReference]:
    """One for each of the pairs. Each is read on a thread of its own, or stopped: they wait for each other."""
    header, settings = Header(name_of(reference, "reference")), parse_options(options).reference
    decoder = _decoder(reference, header, settings, threads, readers=pairs, share=0.75)
    share = max(2 * threads // (pairs + 1), 1)  # so that each decoder gets what one of a lone pair would of these
    return [SharedReference(header, frames, any_encode_is_raw, share) for frames in decoder.readers]


def _decoder(
    source: Source, header: Header, settings: InputSettings, threads: int, *, readers: int = 1, share: float = 1
) -> Prefetcher:
    frames = read_frames(source, header, settings, threads)
    decoder = Prefetcher(frames, threads, readers=readers, share=share, in_batches=is_on_disk(source))
    decoder.start()
    return decoder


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
        self._sources = reference, distorted
        reference_header = shared.header if shared else Header(name_of(reference, "reference"))
        self._headers = reference_header, Header(name_of(distorted, "distorted"))
        self._threads = shared.threads if shared else max(threads, 1)
        self._notes = Notes()
        self._pairing: Pairing | None = None
        self._cleanup = ExitStack()
        if _is_one_stream(reference, distorted):
            raise InputError(f"{self._headers[0].name} can be read only once, so it cannot be both inputs; use a file")

    def __enter__(self) -> Self:
        self._decoded = []
        sides = self._settings.reference, self._settings.distorted
        for source, header, settings in zip(self._sources, self._headers, sides, strict=True):
            if self._shared and settings.role == "reference":
                decoded = self._shared.frames
            else:
                # The other encodes keep the cores busy, so a long queue would only cost memory.
                (decoded,) = _decoder(
                    source, header, settings, self._threads, share=0.25 if self._shared else 1
                ).readers
            self._cleanup.callback(decoded.producer.wait)
            self._decoded.append(decoded)
        frames = side_by_side(*self._decoded) if all(map(_is_piped, self._sources)) else self._decoded
        self._inputs = list(map(Input, frames, self._headers, sides))
        return self

    def __exit__(self, *exception: object) -> None:
        for decoded in self._decoded:
            decoded.stop()
        self._cleanup.close()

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
        inputs = self._inputs
        inspect_inputs(*inputs)
        if not (self._shared and self._shared.any_encode_is_raw):
            refuse_unused_raw_options(*inputs)
        inputs = list(match_fields(inputs[0], inputs[1], self._settings, self._notes, share_of(self._threads)))
        self._headers = inputs[0].header, inputs[1].header  # they count the new frames after a change of rate
        matched = MatchedInputs(inputs[0], inputs[1], self._settings, self._notes)
        self._normalisers = matched.normalisers
        self._colours = PairedColours(self._normalisers[0].colouring, self._normalisers[1].colouring)
        # An input that states no rate takes its partner's.
        rates = [source.fps or other.fps or DEFAULT_FPS for source, other in zip(inputs, inputs[::-1], strict=True)]
        reference, distorted = (
            self._cleanup.enter_context(closing(Timeline(normaliser, 1 / rate)))
            for normaliser, rate in zip(self._normalisers, rates, strict=True)
        )
        self._matched = matched
        workers = self._cleanup.enter_context(closing(Workers(self._threads)))
        for normaliser, decoded in zip(self._normalisers, self._decoded, strict=True):
            normaliser.work_ahead(workers, decoded.upcoming)
        self._pairs = FramePairs(reference, distorted, matched, self._colours, workers)
        if inputs[0].is_picture or inputs[1].is_picture:
            matches = _against_a_picture(reference, distorted)
        else:
            self._pairing = Pairing(reference, distorted, self._settings, self._notes)
            if self._follows_playback:
                self._with_copy = Copies(reference, distorted)
            matches = map(self._with_copy, self._pairing.matches())
        yield from self._pairs.of(self._in_range(matches))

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
        cuts = self._pairs.cuts.so_far()
        return PairReport(infos[0], infos[1], conversions, alignment, tuple(warnings), self._pairs.shown, cuts)


def read_pictures(source: Source, **options: Unpack[VideoOptions]) -> Iterator[Picture]:
    """One input's pictures, read as a reference is, on the calling thread."""
    settings = parse_options(options)
    header = Header(name_of(source, "input"))
    with closing(read_frames(source, header, settings.reference, threads=1)) as decoded:
        video = Input(decoded, header, settings.reference)
        inspect_inputs(video)
        refuse_unused_raw_options(video)
        start = settings.start or 0
        yield from map(Normaliser(video, Notes()), islice(video, start, settings.frames and start + settings.frames))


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
