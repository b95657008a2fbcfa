"""Aligning in space: bars on either input, and then a shift, crop or pad of the distorted picture."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from deepvque.video.align.lookahead import Lookahead
from deepvque.video.align.space.bars import Bars
from deepvque.video.align.space.borders import reframed, with_fitting_chroma
from deepvque.video.align.space.moments import Stretch
from deepvque.video.align.space.placement import REACH, Placement
from deepvque.video.align.space.placing import Placing
from deepvque.video.align.space.registration import is_plainly_aligned
from deepvque.video.align.space.stretches import Stretches
from deepvque.video.frame import Frame
from deepvque.video.geometry import Shape, crop_plane
from deepvque.video.options import Crop
from deepvque.video.picture import Picture, Plane
from deepvque.video.read.inputs import DEFAULT_FPS, Input, fill_previews

_FRAMES_SEARCHED_FOR_BARS = 5
_MOST_STRETCH = REACH / 240  # from scaling a small rung to whole blocks; a viewer would notice more


class View(Protocol):
    """One input, upright and cropped as the user asked."""

    source: Input
    crop: Crop | None

    @property
    def cropped_shape(self) -> Shape: ...

    def detail_plane(self, frame: Frame) -> Plane: ...

    def picture(self, frame: Frame) -> Picture: ...


class Layout(NamedTuple):
    placement: Placement
    reference_area: Crop | None = None  # between bars
    distorted_area: Crop | None = None
    must_fit: bool = False  # the shapes still differ, so the placement is only where a search starts
    is_seen: bool = False  # the pixels of both inputs bear it out
    best_pair: tuple[int, int] = (0, 0)  # the frames that show it best


def find_layout(reference: View, distorted: View, offset: int) -> Layout | None:
    """None if nothing explains another shape. Sources that were read ahead are replaced by ones that replay them."""
    views, shapes = (reference, distorted), (reference.cropped_shape, distorted.cropped_shape)
    plain = Layout(Placement.of_area(Crop(*shapes[1].size, 0, 0), shapes[0].size, shapes[1].size))
    firsts = (view.detail_plane(view.source.preview[0]) for view in views)
    if shapes[1].matches(shapes[0]) and is_plainly_aligned(*firsts):
        return plain._replace(is_seen=True)

    sources = Lookahead(reference.source, distorted.source), Lookahead(distorted.source, reference.source)
    offset_seconds = offset / (reference.source.fps or distorted.source.fps or DEFAULT_FPS)
    stretches = Stretches(sources, (reference.detail_plane, distorted.detail_plane), offset_seconds)
    if shapes[1].matches(shapes[0]):
        layout: Layout | None = _layout_of_one_shape(stretches, plain)
    else:
        layout = _layout_of_two_shapes(stretches, plain, views, sources)
    layout = layout and _with_chroma(layout, views, sources)
    reference.source, distorted.source = (source.rewound() for source in sources)
    fill_previews(reference.source, distorted.source)
    return layout


def _layout_of_one_shape(stretches: Stretches, plain: Layout) -> Layout:
    def glance(*lumas: Plane) -> bool:
        if is_plainly_aligned(*lumas):
            return True
        reference, distorted = map(Stretch.of_one, lumas)
        return Placing(reference, distorted, plain.placement, must_fit=False).is_plainly_in_place

    for pair in stretches.read(glance):
        if seen := _seen(*pair, plain):
            return seen
    return plain._replace(is_seen=stretches.look_aligned)


def _layout_of_two_shapes(
    stretches: Stretches, plain: Layout, views: tuple[View, View], sources: tuple[Lookahead, Lookahead]
) -> Layout | None:
    may_be_trimmed = bool(plain.placement.shape_keeping_warps)
    stretch = abs(views[1].cropped_shape.display_aspect / views[0].cropped_shape.display_aspect - 1)
    with_bars = None
    for pair in stretches.read(glance=None):
        with_bars = [*_layouts_with_bars(views, sources, [each.indices for each in pair])]
        if seen := _best_layout(*pair, with_bars, [plain._replace(must_fit=True)] if may_be_trimmed else []):
            is_misshapen = seen.placement == plain.placement and not seen.reference_area and stretch > _MOST_STRETCH
            return None if is_misshapen else seen
        if not with_bars and not may_be_trimmed:
            return None
    if with_bars is None:  # one input is flat throughout
        with_bars = [*_layouts_with_bars(views, sources, [range(len(each.seconds)) for each in sources])]
    return next((layout for layout in with_bars if not layout.must_fit), None)


def _seen(reference: Stretch, distorted: Stretch, layout: Layout) -> Layout | None:
    """The layout as the pixels confirm or correct it."""
    placing = Placing(_within(reference, layout.reference_area), distorted, layout.placement, must_fit=layout.must_fit)
    placement = placing.verdict()
    return placement and layout._replace(placement=placement, is_seen=True, best_pair=placing.best_pair)


def _best_layout(
    reference: Stretch, distorted: Stretch, with_bars: list[Layout], without_bars: list[Layout]
) -> Layout | None:
    """The simplest that the pixels bear out. Dark scenery passes for bars, but those then need a correction."""
    corrected = []
    for layout in with_bars:
        found = _seen(reference, distorted, layout)
        if found and (not any(found.placement.added) if layout.must_fit else found.placement == layout.placement):
            return found
        corrected.append(found)
    trimmed = [_seen(reference, distorted, layout) for layout in without_bars]
    return next(filter(None, trimmed + corrected), None)


def _with_chroma(layout: Layout, views: tuple[View, View], sources: tuple[Lookahead, Lookahead]) -> Layout:
    placement = layout.placement
    if not layout.is_seen or not any(start % 2 for start in (*placement.source[2:], *placement.target[2:])):
        return layout
    reference, distorted = (views[side].picture(sources[side].frame(layout.best_pair[side])) for side in (0, 1))
    if layout.reference_area:
        reference = reframed(reference, layout.reference_area)
    return layout._replace(placement=with_fitting_chroma(placement, reference, distorted))


def _layouts_with_bars(
    views: tuple[View, View], sources: tuple[Lookahead, Lookahead], indices: list[range]
) -> Iterator[Layout]:
    reference, distorted = (view.cropped_shape for view in views)
    ours, theirs = (bars_of(views[side], sources[side].frame, indices[side]) for side in (0, 1))

    def between_bars(area: Crop) -> Layout:
        placement = Placement.of_area(Crop(*distorted.size, 0, 0), (area.width, area.height), distorted.size)
        return Layout(placement, reference_area=area, must_fit=not reference.cropped(area).matches(distorted))

    # FFmpeg's cropdetect rounds down to whole blocks, and so takes some picture with the bars.
    overcropped = between_bars(ours.plain_crop) if ours.plain_crop else None
    if overcropped and overcropped.must_fit and overcropped.placement.shape_keeping_warps:
        yield overcropped
    yield from map(between_bars, ours.crops_to(distorted))
    for crop in theirs.crops_to(reference):
        yield Layout(Placement.of_area(crop, reference.size, distorted.size), distorted_area=crop)


def bars_of(view: View, frame_at: Callable[[int], Frame], indices: range) -> Bars:
    """A crop by the user rules them out."""
    chosen = np.unique(np.linspace(indices[0], indices[-1], _FRAMES_SEARCHED_FOR_BARS).astype(int))
    return Bars([] if view.crop else (view.picture(frame_at(index)).y for index in chosen), view.cropped_shape)


def _within(stretch: Stretch, area: Crop | None) -> Stretch:
    def luma(index: int) -> Plane:
        whole = stretch.luma(index)
        return crop_plane(whole, area, whole) if area else whole

    return replace(stretch, luma=luma)
