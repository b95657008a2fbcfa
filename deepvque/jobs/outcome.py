"""What became of one row of a manifest."""

import json
from typing import Self

from msgspec import Struct, convert
from msgspec.structs import asdict

from deepvque.scoring.result import Result


class Outcome(Struct, frozen=True):
    """Its fields are the columns that the output adds, in their order."""

    score: float | None = None
    error: str | None = None
    offset: int | None = None  # in reference frames
    alignment: tuple[str, ...] = ()
    conversions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(
            score=result.score,
            offset=result.alignment.offset,
            alignment=tuple(result.alignment.describe()),
            conversions=result.conversions,
            warnings=result.warnings,
        )

    def to_json(self) -> str:
        """In ASCII, because a path need not be UTF-8."""
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return convert(json.loads(text), cls)
