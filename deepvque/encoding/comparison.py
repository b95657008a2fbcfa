"""A ladder's encodes compared: in groups, on curves, by their convex hull and by BD-rate."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from pathlib import PurePath

from deepvque.encoding.curves import LEAST_POINTS, Point, hull, measured_bd_rate, with_gaps_filled
from deepvque.encoding.ladder import Rung
from deepvque.errors import InputError

Groups = Mapping[str, str | Iterable[str]]  # each group's name, with the patterns of its encodes' names

SCORE = "score"


@dataclass(frozen=True)
class BdRate:
    """`group` needs `percent` more bits than `anchor` where `metric` is from `lowest` to `highest`.

    Where the curves allow no answer, those three are None and `refusal` says why.
    """

    group: str
    anchor: str
    metric: str  # "score", or one of the results' `metrics`
    percent: float | None = None
    lowest: float | None = None
    highest: float | None = None
    refusal: str | None = None


@dataclass(frozen=True)
class Curve:
    """The encodes of one group, size and frame rate, from the lowest bitrate up."""

    group: str
    shape: str  # such as "1280x720", with the frame rate if the ladder has several
    rungs: tuple[Rung, ...]


@dataclass(frozen=True)
class Comparison:
    """`hull` has the encodes that are worth their bits, from the lowest bitrate up."""

    rungs: tuple[Rung, ...]
    curves: tuple[Curve, ...]
    hull: tuple[Rung, ...]
    bd_rates: tuple[BdRate, ...]

    @property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(curve.group for curve in self.curves))

    def group_of(self, rung: Rung) -> str | None:
        """None for an encode without a score or a bitrate."""
        return next((curve.group for curve in self.curves if rung in curve.rungs), None)

    def to_json(self) -> str:
        """A line for each encode. Each has the BD-rates of its group."""
        lines = []
        for rung in self.rungs:
            group = self.group_of(rung)
            bd_rates = [asdict(one) for one in self.bd_rates if one.group == group]
            compared = {"group": group, "on_hull": rung in self.hull, "bd_rates": bd_rates}
            lines.append(json.dumps(rung.to_builtins() | compared, allow_nan=False) + "\n")
        return "".join(lines)


def compare(rungs: Iterable[Rung], groups: Groups | None = None) -> Comparison:
    """Compare what `score_ladder` returned, by codec or by `groups`, such as {"fast": "fast_*", "slow": "slow_*"}.

    The first group is the anchor of the BD-rates. A group with several sizes is represented by its own hull.
    """
    rungs = tuple(rungs)
    named = named_groups([rung.name for rung in rungs], groups) if groups else {}
    members: dict[str, list[Rung]] = {group: [] for group in groups or ()}
    for rung in rungs:
        if rung.result and rung.bitrate:
            members.setdefault(named.get(rung.name) or rung.codec or "unknown", []).append(rung)
    placed = [rung for of_group in members.values() for rung in of_group]
    has_several_rates = len(set(map(_frame_rate, placed))) > 1
    curves = {group: _curves(group, of_group, has_several_rates) for group, of_group in members.items()}
    metrics = [SCORE, *(placed[0].result.metrics if placed and placed[0].result else ())]
    names = list(curves)
    bd_rates = (_bd_rate(names[0], group, metric, curves) for group in names[1:] for metric in metrics)
    all_curves = tuple(curve for of_group in curves.values() for curve in of_group)
    return Comparison(rungs, all_curves, tuple(_on_hull(placed, SCORE)), tuple(bd_rates))


def named_groups(names: Sequence[str], groups: Groups) -> dict[str, str]:
    """The group of each encode. A pattern matches its name as given, or the end of that after a folder."""
    found: dict[str, str] = {}
    for group, patterns in groups.items():
        for pattern in [patterns] if isinstance(patterns, str) else map(str, patterns):
            matching = [name for name in names if _matches(name, pattern)]
            if not matching:
                raise InputError(f"no encode matches {pattern!r}, of the group {group}")
            for name in matching:
                if found.setdefault(name, group) != group:
                    raise InputError(f"{name} is in two groups, {found[name]} and {group}; narrow their patterns")
    for name in names:
        if name not in found:
            raise InputError(f"{name} is in none of the groups; add a --group for it")
    return found


def _matches(name: str, pattern: str) -> bool:
    parts = PurePath(name).parts
    endings = [name, *("/".join(parts[first:]) for first in range(len(parts)))]
    return any(ending == pattern or fnmatchcase(ending, pattern) for ending in endings)


def point_of(rung: Rung, metric: str = SCORE) -> Point:
    assert rung.result
    assert rung.bitrate
    return rung.bitrate, rung.result.score if metric == SCORE else rung.result.metrics[metric]


def _frame_rate(rung: Rung) -> int:
    assert rung.result
    return round(rung.result.distorted.fps or 0)


def _curves(group: str, rungs: list[Rung], has_several_rates: bool) -> list[Curve]:
    """The largest pictures first."""
    by_shape = defaultdict(list)
    for rung in sorted(rungs, key=point_of):
        assert rung.result
        by_shape[rung.result.distorted.height, rung.result.distorted.width, _frame_rate(rung)].append(rung)
    curves = []
    for height, width, fps in sorted(by_shape, reverse=True):
        shape = f"{width}x{height}, {fps} fps" if has_several_rates else f"{width}x{height}"
        curves.append(Curve(group, shape, tuple(by_shape[height, width, fps])))
    return curves


def _on_hull(rungs: Sequence[Rung], metric: str) -> list[Rung]:
    is_damage = metric == SCORE and any(rung.result and not rung.result.scale.higher_is_better for rung in rungs)
    points = [point_of(rung, metric) for rung in rungs]
    return [rungs[number] for number in hull([(rate, -value if is_damage else value) for rate, value in points])]


def _bd_rate(anchor: str, group: str, metric: str, curves: Mapping[str, list[Curve]]) -> BdRate:
    points = {}
    for name in anchor, group:
        rungs = [rung for curve in curves[name] for rung in curve.rungs]
        if len(curves[name]) > 1:
            corners = [point_of(rung, metric) for rung in _on_hull(rungs, metric)]
            points[f"the hull of {name}"] = with_gaps_filled(corners) if len(corners) >= LEAST_POINTS else corners
        else:
            points[name] = [point_of(rung, metric) for rung in rungs]
    try:
        return BdRate(group, anchor, metric, *measured_bd_rate(points))
    except InputError as error:
        return BdRate(group, anchor, metric, refusal=str(error))
