"""The datasets known by name: the shipped descriptions, and a user's own.

The structs say what an entry holds, and msgspec checks it against them. YAML is read as nodes, where every scalar is
still text and knows its line: `no` and `010` are not guessed into other types, and a repeated key cannot silently win.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from string import Formatter
from typing import Any, cast

import msgspec
import yaml

from deepvque import resources
from deepvque.datasets.items import SCALES, ScaleName
from deepvque.datasets.manifest import OPTION_PARSERS, parse_flag
from deepvque.errors import InputError
from deepvque.tables import portable_path
from deepvque.tables.human_scores import ScoreRange, parse_score_range
from deepvque.video import VideoOptions

_MAX_CHARACTERS = 1_000_000  # enough for a rule for each of 10,000 videos
_MAX_DEPTH = 20  # a catalogue goes five levels deep
_PROSE = ("title", "url", "credit", "terms", "notes", "unverified")
_LAYOUT_FIELDS = ("scores", "videos", "names", "distorted", "reference", "rules")
_LISTS = ("scores", "file", "columns", "distorted", "reference", "rules")  # where a lone value is a list of one

_OptionFields: Any = msgspec.defstruct("_OptionFields", [(name, Any, None) for name in OPTION_PARSERS], kw_only=True)


class EntryOptions(_OptionFields):
    """The video options that a manifest has as columns."""

    def given(self) -> VideoOptions:
        values = {name: getattr(self, name) for name in OPTION_PARSERS}
        return cast(VideoOptions, {name: value for name, value in values.items() if value is not None})


class NameRule(EntryOptions):
    """What holds for the videos whose listed name contains `match`."""

    match: re.Pattern
    skip: bool = False
    distortion: str | None = None


class ScoreFile(msgspec.Struct):
    """`columns` maps each role to a header or a MATLAB variable. A file without a header lists its columns instead."""

    file: list[str]  # alternative names
    columns: dict[str, str] | list[str]

    def __post_init__(self) -> None:
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("columns has the same name twice")
        if self.has_header and not set(self.columns) <= {"name", "score", "frames"}:
            raise ValueError("the keys of columns are name, score and frames")

    @property
    def has_header(self) -> bool:
        return isinstance(self.columns, dict)

    @property
    def column_by_role(self) -> dict[str, str]:
        if isinstance(self.columns, dict):
            return self.columns
        return {role: role for role in self.columns}


class Entry(msgspec.Struct):
    """A described dataset: it has a manifest below its root, or `scores` and the fields after it."""

    scale: ScaleName
    higher_is_better: bool | None = None  # where it is not the scale's usual direction
    score_range: ScoreRange | None = None
    root: Path | None = None
    options: EntryOptions = msgspec.field(default_factory=EntryOptions)
    title: str = ""
    url: str = ""
    credit: str = ""
    terms: str = ""
    notes: str = ""
    unverified: str = ""
    manifest: Path | None = None
    scores: tuple[ScoreFile, ...] = ()
    videos: int | None = None
    names: re.Pattern = re.compile(".+")
    distorted: tuple[str, ...] = ("{name}",)  # templates, which take `name` and the groups of `names`
    reference: tuple[str, ...] = ()
    rules: tuple[NameRule, ...] = ()

    @property
    def rises_with_quality(self) -> bool:
        return self.scale == "mos" if self.higher_is_better is None else self.higher_is_better

    @property
    def has_references(self) -> bool:
        return bool(self.manifest or self.reference)


def read_catalogue(own_file: Path | None = None) -> dict[str, Entry]:
    """The shipped entries, and those of `own_file`, which replace shipped ones of the same name."""
    paths = [resources.DATASETS, *([own_file] if own_file else [])]
    return {name: _entry(field) for path in paths for name, field in _read_yaml(path).members().items()}


def _entry(field: "_Field") -> Entry:
    entry: Entry = field.converted(Entry)
    members = field.members()
    if entry.root:
        entry.root = field.path.parent / entry.root
    if entry.manifest:
        if unused := [key for key in _LAYOUT_FIELDS if key in members]:
            raise members[unused[0]].error("cannot be combined with manifest")
        return entry
    if not entry.scores:
        raise field.error("lacks manifest or scores")
    for role in ("name", "score"):
        if sum(role in score_file.column_by_role for score_file in entry.scores) != 1:
            raise members["scores"].error(f"must have exactly one {role} column")
    for key in ("distorted", "reference"):
        for template in members[key].items() if key in members else ():
            template.parsed(lambda text: _check_template(text, entry.names))
    return entry


def _check_template(text: str, names: re.Pattern[str]) -> None:
    known = {"name", *names.groupindex}
    used = {placeholder for _, placeholder, _, _ in Formatter().parse(text) if placeholder is not None}
    if unknown := used - known:
        raise InputError(f"{{{min(unknown)}}} is neither {{name}} nor a group of names")
    text.format_map(dict.fromkeys(known, ""))


def _scale(text: str) -> str:
    if text.lower() not in SCALES:
        raise InputError(f"{text!r} is neither mos nor dmos")
    return text.lower()


def _count(text: str) -> int:
    if not text.isdecimal():
        raise InputError(f"{text!r} is not a whole number")
    return int(text)


_STRUCTS: dict[str, Any] = {"options": EntryOptions, "scores": ScoreFile, "rules": NameRule}
# The other fields are single values, and each is read as a manifest's cell would be.
_PARSERS: dict[str, Callable[[str], Any]] = {
    "scale": _scale,
    "videos": _count,
    "score_range": parse_score_range,
    **dict.fromkeys(["higher_is_better", "skip"], parse_flag),
    **dict.fromkeys(["root", "manifest"], portable_path),
    **dict.fromkeys(["names", "match"], re.compile),
    **dict.fromkeys(["file", "columns", "distorted", "reference", "distortion"], str),
    **OPTION_PARSERS,
}


@dataclass(frozen=True)
class _Field:
    """One value in a YAML file, and the key under which it stands."""

    path: Path
    key: str
    line: int  # of the key, or of an item in a list
    node: yaml.Node

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path.name} line {self.line}: {self.key} {cause}")

    def converted(self, struct: Any) -> Any:
        """Each struct is converted by itself, from the inside out, so that a mistake is known by its line."""
        members = self.members()
        if unknown := [key for key in members if key not in struct.__struct_fields__]:
            key = unknown[0]
            choices = get_close_matches(key.lower(), struct.__struct_fields__, n=1) or struct.__struct_fields__
            raise replace(members[key], key=repr(key)).error(f"is not a field of {self.key}; use {', '.join(choices)}")
        try:
            return msgspec.convert({key: member.value() for key, member in members.items()}, struct)
        except msgspec.ValidationError as error:
            required = [field.name for field in msgspec.structs.fields(struct) if field.required]
            missing = [key for key in required if key not in members]
            raise self.error(f"lacks {' and '.join(missing)}" if missing else f"is not valid: {error}") from error

    def value(self) -> Any:
        if self.key in _PROSE:
            return "" if self.node.value == "" else " ".join(self.text().split())
        if self.key == "columns" and isinstance(self.node, yaml.MappingNode):
            return {role: member.text() for role, member in self.members().items()}
        return [item.single_value() for item in self.items()] if self.key in _LISTS else self.single_value()

    def single_value(self) -> Any:
        return self.converted(_STRUCTS[self.key]) if self.key in _STRUCTS else self.parsed(_PARSERS[self.key])

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.error("must be text; put quotes around it if it starts with a bracket")
        if not self.node.value.strip():
            raise self.error("is empty")
        return self.node.value.strip()

    def parsed(self, parse: Callable[[str], Any]) -> Any:
        text = self.text()
        try:
            return parse(text)
        except (ValueError, KeyError, OverflowError, RecursionError, re.error) as error:
            raise self.error(f"is not valid: {error}") from error

    def items(self) -> list["_Field"]:
        nodes = self.node.value if isinstance(self.node, yaml.SequenceNode) else [self.node]
        if not nodes:
            raise self.error("is empty")
        return [_Field(self.path, self.key, node.start_mark.line + 1, node) for node in nodes]

    def members(self) -> dict[str, "_Field"]:
        if not isinstance(self.node, yaml.MappingNode):
            raise self.error("must consist of 'key: value' pairs")
        members = {}
        for key_node, node in self.node.value:
            line = key_node.start_mark.line + 1
            key = _Field(self.path, "a key", line, key_node).text()
            if key in members:
                raise _Field(self.path, repr(key), line, node).error("appears more than once")
            members[key] = _Field(self.path, key, line, node)
        return members


def _read_yaml(path: Path) -> _Field:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_CHARACTERS + 1)
        _check_extent(text, path)
        node = yaml.compose(text, yaml.BaseLoader)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (UnicodeDecodeError, yaml.reader.ReaderError) as error:
        raise InputError(f"{path.name} is not UTF-8 text; save it as UTF-8") from error
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise InputError(f"{path.name}{line}: not valid YAML: {cause}") from error
    if node is None:
        raise InputError(f"{path.name} is empty")
    return _Field(path, "the file", node.start_mark.line + 1, node)


def _check_extent(text: str, path: Path) -> None:
    """Composing recurses into every level, and reading the fields follows every alias, so both are bounded first."""
    if len(text) > _MAX_CHARACTERS:
        raise InputError(f"{path.name} is longer than {_MAX_CHARACTERS:,} characters")
    characters = 0  # so far, with each alias written out
    anchored: dict[str | None, int] = {}
    open_levels: list[tuple[str | None, int]] = []  # the anchor of each, and the characters before it
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value) or 1
            characters += anchored[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            characters += anchored.get(event.anchor, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            open_levels.append((event.anchor, characters))
            anchored[event.anchor] = _MAX_CHARACTERS  # an alias within it would repeat without end
            characters += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_levels.pop()
            anchored[anchor] = characters - before
        assert event.start_mark
        place = f"{path.name} line {event.start_mark.line + 1}"
        if len(open_levels) > _MAX_DEPTH:
            raise InputError(f"{place}: nested more than {_MAX_DEPTH} levels deep")
        if characters > _MAX_CHARACTERS:
            raise InputError(f"{place}: with its aliases written out, it is longer than {_MAX_CHARACTERS:,} characters")
