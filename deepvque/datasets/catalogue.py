"""The datasets known by name: the shipped descriptions, and a user's own."""

import re
from dataclasses import dataclass
from pathlib import Path
from string import Formatter
from typing import Any, cast

from deepvque import resources
from deepvque.datasets.items import SCALES, ScaleName
from deepvque.datasets.written_options import OPTION_PARSERS, parse_flag
from deepvque.datasets.yaml_fields import Field, read_yaml
from deepvque.errors import InputError
from deepvque.tables import portable_path
from deepvque.tables.human_scores import ScoreRange, parse_score_range
from deepvque.video import VideoOptions

_PROSE = ("title", "url", "credit", "terms", "notes", "unverified")
_COMMON_FIELDS = (*_PROSE, "scale", "higher_is_better", "score_range", "root", "options")
_LAYOUT_FIELDS = ("scores", "videos", "names", "distorted", "reference", "rules")


@dataclass(frozen=True)
class ScoreFile:
    """`columns` maps a role (name, score, frames) to the file's own column or MATLAB variable."""

    file_names: tuple[str, ...]
    columns: dict[str, str]
    has_header: bool


@dataclass(frozen=True)
class Rule:
    """What holds for the videos whose listed name contains `match`."""

    match: re.Pattern[str]
    skip: bool
    distortion: str | None
    options: VideoOptions


@dataclass(frozen=True)
class Layout:
    """How a database's own score files lead to its videos. The templates take `name` and the groups of `names`."""

    score_files: tuple[ScoreFile, ...]
    videos: int | None
    names: re.Pattern[str]
    distorted: tuple[str, ...]
    reference: tuple[str, ...]
    rules: tuple[Rule, ...]


@dataclass(frozen=True)
class Entry:
    """A described dataset. `source` is its layout, or its manifest's path below the root."""

    name: str
    scale: ScaleName
    higher_is_better: bool
    score_range: ScoreRange | None
    root: Path | None
    options: VideoOptions
    source: Layout | Path
    title: str = ""
    url: str = ""
    credit: str = ""
    terms: str = ""
    notes: str = ""
    unverified: str = ""

    @property
    def has_references(self) -> bool:
        return isinstance(self.source, Path) or bool(self.source.reference)


def read_catalogue(own_file: Path | None = None) -> dict[str, Entry]:
    """The shipped entries, and those of `own_file`, which replace shipped ones of the same name."""
    paths = [resources.DATASETS, *([own_file] if own_file else [])]
    return {name: _entry(field) for path in paths for name, field in read_yaml(path).fields().items()}


def _entry(entry: Field) -> Entry:
    fields = entry.fields(allowed=(*_COMMON_FIELDS, "manifest", *_LAYOUT_FIELDS), required=["scale"])
    source: Layout | Path
    if "manifest" in fields:
        if unused := [key for key in _LAYOUT_FIELDS if key in fields]:
            raise fields[unused[0]].error("cannot be combined with manifest")
        source = fields["manifest"].parsed(portable_path)
    elif "scores" in fields:
        source = _layout(fields)
    else:
        raise entry.error("lacks manifest or scores")
    scale = fields["scale"].parsed(_scale)
    return Entry(
        name=entry.key,
        scale=scale,
        higher_is_better=_flag(fields, "higher_is_better", default=scale == "mos"),
        score_range=fields["score_range"].parsed(parse_score_range) if "score_range" in fields else None,
        root=entry.path.parent / fields["root"].parsed(portable_path) if "root" in fields else None,
        options=_options(fields["options"].fields(allowed=OPTION_PARSERS)) if "options" in fields else {},
        source=source,
        **{key: fields[key].prose() for key in _PROSE if key in fields},
    )


def _layout(fields: dict[str, Field]) -> Layout:
    score_files = tuple(_score_file(field) for field in fields["scores"].items())
    for role in ("name", "score"):
        if sum(role in score_file.columns for score_file in score_files) != 1:
            raise fields["scores"].error(f"must have exactly one {role} column")
    names = fields["names"].parsed(re.compile) if "names" in fields else re.compile(".+")
    placeholders = {"name", *names.groupindex}

    def template(text: str) -> str:
        if unknown := {part[1] for part in Formatter().parse(text) if part[1] is not None} - placeholders:
            raise InputError(f"{{{min(unknown)}}} is neither {{name}} nor a group of names")
        text.format_map(dict.fromkeys(placeholders, ""))
        return text

    def templates(key: str) -> tuple[str, ...]:
        return tuple(field.parsed(template) for field in fields[key].items()) if key in fields else ()

    return Layout(
        score_files=score_files,
        videos=fields["videos"].parsed(_count) if "videos" in fields else None,
        names=names,
        distorted=templates("distorted") or ("{name}",),
        reference=templates("reference"),
        rules=tuple(_rule(field) for field in fields["rules"].items()) if "rules" in fields else (),
    )


def _score_file(score_file: Field) -> ScoreFile:
    fields = score_file.fields(allowed=["file", "columns"], required=["file", "columns"])
    columns = fields["columns"]
    if columns.is_mapping:
        roles = {role: field.text() for role, field in columns.fields(allowed=["name", "score", "frames"]).items()}
    else:
        roles = {field.text(): field.text() for field in columns.items()}
        if len(roles) < len(columns.items()):
            raise columns.error("has the same name twice")
    return ScoreFile(tuple(field.text() for field in fields["file"].items()), roles, has_header=columns.is_mapping)


def _rule(rule: Field) -> Rule:
    fields = rule.fields(allowed=["match", "skip", "distortion", *OPTION_PARSERS], required=["match"])
    return Rule(
        match=fields["match"].parsed(re.compile),
        skip=_flag(fields, "skip", default=False),
        distortion=fields["distortion"].text() if "distortion" in fields else None,
        options=_options(fields),
    )


def _options(fields: dict[str, Field]) -> VideoOptions:
    options: dict[str, Any] = {key: fields[key].parsed(parse) for key, parse in OPTION_PARSERS.items() if key in fields}
    return cast(VideoOptions, options)


def _flag(fields: dict[str, Field], key: str, *, default: bool) -> bool:
    return fields[key].parsed(parse_flag) if key in fields else default


def _scale(text: str) -> ScaleName:
    if text.lower() not in SCALES:
        raise InputError(f"{text!r} is neither mos nor dmos")
    return cast(ScaleName, text.lower())


def _count(text: str) -> int:
    if not text.isdecimal():
        raise InputError(f"{text!r} is not a whole number")
    return int(text)
