"""Typed access to a YAML file that a person wrote, with the line of every mistake.

It works on YAML's nodes, where every scalar is still text: `no` and `010` are not guessed into other types, and a
repeated key is seen instead of silently winning.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar

import yaml

from deepvque.errors import InputError

Value = TypeVar("Value")

_MAX_CHARACTERS = 1_000_000  # enough for a rule for each of 10,000 videos
_MAX_DEPTH = 20  # a catalogue goes five levels deep


@dataclass(frozen=True)
class Field:
    """One value in a YAML file, and the key under which it stands."""

    path: Path
    key: str
    node: yaml.Node

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path.name} line {self.node.start_mark.line + 1}: {self.key} {cause}")

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    def prose(self) -> str:
        """The text on one line; it may be empty."""
        return "" if self.node.value == "" else " ".join(self.text().split())

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.error("must be text; put quotes around it if it starts with a bracket")
        if not self.node.value.strip():
            raise self.error("is empty")
        return self.node.value.strip()

    def parsed(self, parse: Callable[[str], Value]) -> Value:
        text = self.text()
        try:
            return parse(text)
        except (ValueError, KeyError, OverflowError, RecursionError, re.error) as error:
            raise self.error(f"is not valid: {error}") from error

    def items(self) -> list["Field"]:
        """The members of a list. A lone value counts as a list of one."""
        nodes = self.node.value if isinstance(self.node, yaml.SequenceNode) else [self.node]
        if not nodes:
            raise self.error("is empty")
        return [Field(self.path, self.key, node) for node in nodes]

    def fields(self, *, allowed: Collection[str] = (), required: Collection[str] = ()) -> dict[str, "Field"]:
        """The members of a mapping. Any key is taken unless some are `allowed`."""
        if not self.is_mapping:
            raise self.error("must consist of 'key: value' pairs")
        fields: dict[str, Field] = {}
        for key_node, node in self.node.value:
            key = Field(self.path, "a key", key_node).text()
            place = Field(self.path, repr(key), key_node)
            if key in fields:
                raise place.error("appears more than once")
            if allowed and key not in allowed:
                choices = get_close_matches(key.lower(), allowed, n=1) or allowed
                raise place.error(f"is not a field of {self.key}; use {', '.join(choices)}")
            fields[key] = Field(self.path, key, node)
        if missing := [key for key in required if key not in fields]:
            raise self.error(f"lacks {' and '.join(missing)}")
        return fields


def read_yaml(path: Path) -> Field:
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
    return Field(path, "the file", node)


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
